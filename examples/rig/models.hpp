#pragma once

#include <filesystem>
#include <stdexcept>

#include "probedyn/io/checkpoint.hpp"
#include "probedyn/io/export_dynamics.hpp"
#include "probedyn/io/learned_dynamics.hpp"
#include "probedyn/models/mechanism.hpp"
#include "rig/loop.hpp"
#include "support/errors.hpp"

namespace examples::rig {

using probedyn::AnyModel;

/// A network of `--states`, or a mechanism of `--positions`.
inline AnyModel blank_model(const Settings& s) {
  if (s.mechanism)
    return AnyModel(probedyn::mechanism_model({s.states, s.angles, s.actuated, s.hidden, s.seed}));
  return AnyModel(probedyn::neural_model<double>({.states = s.states, .inputs = s.inputs, .angles = s.angles},
                                                 {s.hidden, s.seed, s.shortcut}));
}

/// The model that a loop starts from, with what is known of it.
struct Start {
  AnyModel model;
  probedyn::Sensors sensors{};
  probedyn::SensorLearnerOptions learner{};
};

inline Start start_of(const Settings& s) {
  if (!s.model) return {blank_model(s), {.delay = s.delay}};
  probedyn::StoredModel stored = value_of(probedyn::stored_model(*s.model, s.dt), "--model: ");
  if (s.delay) stored.sensors.delay = s.delay;
  return {stored.model, stored.sensors, {.known = stored.known}};
}

/// Saves and exports the model, and reports where.
inline void report_model(const AnyModel& model, const probedyn::Result<probedyn::DynamicsFile>& dynamics,
                         const Settings& settings, std::int64_t samples, const std::filesystem::path& folder,
                         Findings& found) {
  const std::string kind = settings.mechanism ? "mechanism" : "network";
  const std::string file = (folder / (settings.mechanism ? mechanism_name : network_name)).string();
  if (const auto saved = probedyn::save(file, model); !saved) throw std::runtime_error(saved.message);
  if (const auto written =
          dynamics ? export_dynamics(folder, *dynamics, settings.exported("dynamics")) : dynamics.outcome();
      !written)
    throw std::runtime_error(written.message);
  found.json.update({{"samples_learned", samples},
                     {kind, file},
                     {"dynamics", (folder / (settings.exported("dynamics") + ".json")).string()},
                     {"hidden", settings.hidden},
                     {"shortcut", settings.shortcut}});
  found.summary += "The " + kind + " learned from " + std::to_string(samples) + " samples: " + file + "\n";
}

inline void report_sensors(const probedyn::SensorLearner<AnyModel>& learner, Findings& found) {
  const VectorXd noise = learner.imperfections().sensor.cwiseSqrt();
  if (!learner.informed()) return;
  found.json.update({{"delay", learner.delay()}, {"sensor_noise", to_list(noise)}});
  found.summary +=
      "Delay: " + std::to_string(learner.delay()) + " samples. Sensor noise: " + brief(noise) + "\n";
}

inline void report_skill(bool skilled, Findings& found) {
  found.json["model_has_skill"] = skilled;
  if (skilled) return;
  found.shortfall =
      "the model predicts no better than assuming that nothing changes. Check that the inputs reach the "
      "plant, and that --dt is short enough to follow it";
}

}  // namespace examples::rig
