#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "probedyn/core/wording.hpp"
#include "probedyn/loops/background_planner.hpp"
#include "probedyn/loops/loop.hpp"
#include "rig/settings.hpp"
#include "support/errors.hpp"

namespace examples::rig {

inline constexpr const char* log_name = "log.csv";
inline constexpr const char* checkpoint_name = "checkpoint.bin";
inline constexpr const char* network_name = "network.bin";
inline constexpr const char* mechanism_name = "mechanism.bin";
inline constexpr const char* report_name = "report.json";

/// Asked while slow work on another thread is unfinished. True means that the plant can wait a little longer.
using Patience = std::function<bool()>;

/// What a mode has to say at the end of a run.
struct Findings {
  nlohmann::ordered_json json;
  std::string summary;
  std::string shortfall{};  ///< why it did not find what its mode is for, if it did not, and what to try
};

/// One of rig's modes: a loop of the library, and its report. plan() comes before each step's input.
/// conclude() is told whether all steps are done. It may change the loop, so it is called on a copy.
template <class M>
concept Mode =
    std::copyable<M> && std::constructible_from<M, const Settings&> && probedyn::Loop<decltype(M::loop)> &&
    requires(M& mode, typename M::Planner& planner, const Patience& patience) {
      mode.plan(planner, std::int64_t{}, patience);
      { mode.controller() } -> std::convertible_to<std::string>;
      { mode.target() } -> std::same_as<VectorXd>;
      { mode.set_target(VectorXd()) } -> std::same_as<probedyn::Status>;
      { M::name } -> std::convertible_to<std::string>;
      { mode.conclude(std::filesystem::path(), true) } -> std::same_as<Findings>;
    };

/// Polls for as long as the plant can wait.
template <probedyn::PlanningLoop L>
std::optional<probedyn::Outcome> poll(probedyn::BackgroundPlanner<L>& planner, L& loop,
                                      const Patience& patience) {
  std::optional<probedyn::Outcome> outcome = planner.poll(loop);
  while (planner.busy() && patience()) outcome = planner.poll(loop, std::chrono::milliseconds(1));
  return outcome;
}

/// Gives a mode's loop the controller of --stabiliser, if there is one.
template <Mode M>
M stabilised(M mode, const Settings& settings) {
  if constexpr (requires { mode.loop.set_stabiliser(*settings.stabiliser); }) {
    if (!mode.loop.check() || !settings.stabiliser) return mode;
    if (const probedyn::Outcome outcome = mode.loop.set_stabiliser(*settings.stabiliser); !outcome)
      throw BadInput("--stabiliser: " + outcome.message);
  }
  return mode;
}

/// Gives a loop the path of --follow, if there is one.
void follow_path(probedyn::Loop auto& loop, const Settings& settings) {
  if (!loop.check() || settings.path.times.empty()) return;
  if (const probedyn::Outcome outcome = loop.follow(settings.path); !outcome)
    throw BadInput("--follow: " + outcome.message);
}

void report_arrival(const probedyn::Loop auto& loop, const Settings& settings, Findings& found) {
  const std::optional<std::int64_t> step = loop.reached_at();
  found.json.update(
      {{"reached", loop.reached()}, {"reached_at", step ? nlohmann::ordered_json(*step) : nullptr}});
  found.summary += step ? "The target is held from " +
                              probedyn::detail::brief(settings.dt * static_cast<double>(*step)) + " s on.\n"
                        : "The target is not held.\n";
  found.shortfall = loop.shortfall();
}

inline std::string brief(const VectorXd& values) {
  std::string text;
  for (const double value : values) text += (text.empty() ? "" : " ") + probedyn::detail::brief(value);
  return text;
}

}  // namespace examples::rig
