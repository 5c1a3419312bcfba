#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <future>
#include <nlohmann/json.hpp>
#include <string>

#include "probedyn/learn/detail/wording.hpp"
#include "rig/samples.hpp"

namespace examples::rig {

inline constexpr const char* log_name = "log.csv";
inline constexpr const char* checkpoint_name = "checkpoint.bin";
inline constexpr const char* network_name = "network.bin";
inline constexpr const char* mechanism_name = "mechanism.bin";
inline constexpr const char* report_name = "report.json";

/// Asked while slow work on another thread is unfinished. True means that the plant can wait a little longer.
using Patience = std::function<bool()>;

/// What a loop has to say at the end of a run.
struct Findings {
  nlohmann::ordered_json json;
  std::string summary;
  bool answered = true;  ///< false if it did not find what its mode is for
};

/// What a run drives. `samples` holds everything before x in decide(), and x too in learn(), whose
/// input is NaN if it is not known. interrupt() says
/// that the next state does not follow from the last. conclude() may change the loop, so it is called on a
/// copy.
template <class L>
concept Loop = std::copyable<L> && std::constructible_from<L, const Settings&> &&
               requires(L& loop, const Samples& samples, const VectorXd& x, const Patience& patience) {
                 { loop.decide(samples, x, patience) } -> std::same_as<VectorXd>;
                 loop.learn(samples, x, x, x);
                 loop.interrupt();
                 { L::mode } -> std::convertible_to<std::string>;
                 { loop.conclude(samples, std::filesystem::path(), true) } -> std::same_as<Findings>;
               };

inline std::string brief(const VectorXd& values) {
  std::string text;
  for (const double value : values) text += (text.empty() ? "" : " ") + probedyn::detail::brief(value);
  return text;
}

}  // namespace examples::rig
