#pragma once

#include <filesystem>
#include <stdexcept>

#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/io/checkpoint.hpp"
#include "probedyn/io/export_dynamics.hpp"
#include "probedyn/models/mechanism.hpp"
#include "rig/loop.hpp"

namespace examples::rig {

using Network = probedyn::NeuralModel<double>;
using Mechanism = probedyn::MechanismModel<double>;

/// A network of `--states`, or a mechanism of `--positions`.
template <class M>
concept RigModel = std::same_as<M, Network> || std::same_as<M, Mechanism>;

template <RigModel M>
M blank_model(const Settings& s) {
  if constexpr (std::same_as<M, Network>) {
    return probedyn::neural_model<double>({.states = s.states, .inputs = s.inputs, .angles = s.angles},
                                          {.hidden = s.hidden, .seed = s.seed});
  } else {
    return probedyn::mechanism_model({s.states, s.angles, s.actuated, s.hidden, s.seed});
  }
}

/// Saves and exports the model, and reports where.
template <RigModel M>
void report_model(const M& model, const probedyn::Discretisation& steps, const Settings& settings,
                  std::int64_t samples, const std::filesystem::path& folder, Findings& found) {
  const std::string kind = std::same_as<M, Network> ? "network" : "mechanism";
  const std::string file = (folder / (std::same_as<M, Network> ? network_name : mechanism_name)).string();
  if (const auto saved = probedyn::save(file, model); !saved) throw std::runtime_error(saved.message);
  if (const auto written = export_dynamics(folder, model, steps); !written)
    throw std::runtime_error(written.message);
  found.json.update({{"samples_learned", samples},
                     {kind, file},
                     {"dynamics", (folder / "dynamics.json").string()},
                     {"hidden", settings.hidden}});
  found.summary += "The " + kind + " learned from " + std::to_string(samples) + " samples: " + file + "\n";
}

template <RigModel M>
void report_sensors(const probedyn::SensorLearner<M>& learner, Findings& found) {
  const VectorXd noise = learner.imperfections().sensor.cwiseSqrt();
  if (!learner.informed()) return;
  found.json.update({{"delay", learner.delay()}, {"sensor_noise", to_list(noise)}});
  found.summary +=
      "Delay: " + std::to_string(learner.delay()) + " samples. Sensor noise: " + brief(noise) + "\n";
}

inline void report_skill(bool skilled, Findings& found) {
  found.json["model_has_skill"] = skilled;
  if (skilled) return;
  found.summary +=
      "The model predicts no better than assuming that nothing changes. Do the inputs reach the plant?\n";
  found.answered = false;
}

}  // namespace examples::rig
