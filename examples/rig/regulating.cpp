#include "rig/regulating.hpp"

#include <stdexcept>

#include "probedyn/io/c_header.hpp"
#include "probedyn/io/controller_report.hpp"
#include "probedyn/io/model_json.hpp"
#include "probedyn/io/replace_file.hpp"

namespace examples::rig {
namespace {

using probedyn::Assurance;

probedyn::RegulatorOptions regulator_options(const Settings& s) {
  const auto given = [](std::int64_t samples) {
    return samples > 0 ? std::optional<Index>(samples) : std::nullopt;
  };
  return {.inputs = s.input_limits(),
          .limits = s.state_box,
          .set_point = s.set_point,
          .angles = s.angles,
          .weights = {to_vector(s.q).asDiagonal(), to_vector(s.r).asDiagonal()},
          .lags = s.lags,
          .confidence = {.delta = s.delta},
          .plain_gain = s.plain_gain,
          .strategy = s.strategy == "nom" ? probedyn::EpochStrategy::nom : probedyn::EpochStrategy::rrl,
          .steps = s.steps,
          .initial = given(s.initial),
          .epoch = given(s.epoch),
          .seed = s.seed,
          .tolerance = s.tolerance,
          .dt = s.dt,
          .supervisor = {.patience = s.patience}};
}

nlohmann::ordered_json to_json(const Assurance& assurance, const Settings& s) {
  nlohmann::ordered_json json = {{"verdict", name_of(assurance.verdict)},
                                 {"verdict_reason", assurance.reason}};
  if (assurance.controller) json["controller"] = controller_to_json(*assurance.controller, s.dt);
  if (!assurance.certificate) return json;
  const auto& [certified, lags, point] = *assurance.certificate;
  json.update({{"lags", lags},
               {"K", probedyn::matrix_to_json(certified.policy.K)},
               {"Sigma", probedyn::matrix_to_json(certified.policy.Sigma)},
               {"cost", certified.cost},
               {"operating_point", {{"x", to_list(point.x)}, {"u", to_list(point.u)}}},
               {"q", s.q.empty() ? std::vector(s.states, 1.0) : s.q},
               {"r", s.r.empty() ? std::vector(s.inputs, 1.0) : s.r}});
  return json;
}

}  // namespace

void report_assurance(const Assurance& assurance, const Settings& settings,
                      const std::filesystem::path& folder, Findings& found) {
  found.json.update(to_json(assurance, settings));
  const std::string verdict = "Verdict: " + std::string(name_of(assurance.verdict)) + ". ";
  found.summary += verdict + assurance.reason + "\n";
  const std::filesystem::path file = folder / (settings.exported("controller") + ".h");
  if (!assurance.controller) {
    // That of an earlier sitting must not pass for this one's.
    if (std::filesystem::exists(file))
      std::filesystem::rename(file, folder / (settings.exported("controller") + "-withdrawn.h"));
    return;
  }
  const std::string guarantee =
      describe(*assurance.controller, {.sample_time = settings.dt, .delta = settings.delta});
  const auto header = c_header(in_units(assurance.controller->law, settings.units()),
                               {.prefix = settings.exported("controller"),
                                .sample_time = settings.dt,
                                .note = verdict + guarantee,
                                .inputs = settings.input_limits()});
  if (const auto saved = header ? probedyn::replace_file(file, *header) : header.outcome(); !saved)
    throw std::runtime_error(saved.message);
  found.json["controller"]["file"] = file.string();
  found.summary += guarantee + "\nController: " + file.string() + "\n";
}

Regulating::Regulating(const Settings& settings)
    : loop(probedyn::Recording(settings.states, settings.inputs), regulator_options(settings)),
      settings_(&settings) {}

void Regulating::plan(Planner& planner, std::int64_t step, const Patience& patience) {
  if (std::exchange(setbacks_, loop.setbacks()) < loop.setbacks()) {
    record(step,
           loop.policy_epoch() < 0 ? "it failed, so back to probing" : "it failed, so back to the one before",
           false);
  }
  const std::optional<probedyn::Outcome> outcome = poll(planner, loop, patience);
  if (!outcome || loop.policy_epoch() < 0) return;
  const bool kept = loop.policy_epoch() < loop.epoch();
  record(step,
         !kept      ? "a new controller"
         : *outcome ? "the same controller"
                    : "no new controller, so the same",
         kept);
}

void Regulating::record(std::int64_t step, const std::string& event, bool kept) {
  nlohmann::ordered_json epoch = {{"step", step}, {"kept_last_policy", kept}};
  epoch.update(to_json(loop.policy(), *settings_));
  if (loop.policy_epoch() >= 0) {
    epoch["dither"] = {{"covariance", probedyn::matrix_to_json(loop.dither().covariance())},
                       {"pole", loop.dither().pole}};
  }
  epochs_.push_back(epoch.dump());
  summary_ += "From step " + std::to_string(step) + ": " + event + "; " +
              std::string(name_of(loop.policy().verdict)) + "\n";
}

Findings Regulating::conclude(const std::filesystem::path& folder, bool completed) {
  Findings found{.json = {{"reached", loop.reached()}},
                 .summary = summary_.empty() ? "No controller was applied.\n" : summary_};
  found.summary += loop.reached() ? "The set point is held.\n" : "The set point is not held.\n";
  if (completed) found.shortfall = loop.conclude().message;
  report_assurance(loop.policy(), *settings_, folder, found);
  found.json.update({{"strategy", settings_->strategy},
                     {"clipped_inputs", loop.clipped_inputs()},
                     {"failed_controllers", loop.setbacks()}});
  auto& listed = found.json["epochs"] = nlohmann::ordered_json::array();
  for (const std::string& epoch : epochs_) listed.push_back(nlohmann::ordered_json::parse(epoch));
  if (loop.clipped_inputs() > 0) {
    found.summary +=
        std::to_string(loop.clipped_inputs()) +
        " of the controllers' inputs were cut to the input limits, which no certificate covers.\n";
  }
  return found;
}

}  // namespace examples::rig
