#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "probedyn/design/baselines.hpp"
#include "probedyn/design/greedy.hpp"
#include "probedyn/design/lookahead.hpp"
#include "probedyn/design/signals.hpp"

namespace examples {

inline const std::vector<std::string> policy_names{"lookahead",      "greedy",  "random",   "held-random",
                                                   "held-amplitude", "uniform", "periodic", "prbs",
                                                   "multisine",      "chirp"};

/// Any of the library's designers, chosen by name at run time.
template <probedyn::DynamicsModel M>
class Policy {
 public:
  /// `period` is the plant's natural period in seconds, around which the signals are placed.
  Policy(const std::string& name, const M& model, double period, std::uint64_t seed)
      : designer_(make(name, model, period, seed)) {}

  probedyn::Outcome check(const M& model) const {
    return std::visit(
        [&](const auto& designer) -> probedyn::Outcome {
          if constexpr (requires { designer.check(model); }) return designer.check(model);
          return {};
        },
        designer_);
  }

  void choose(const probedyn::Situation<M>& now, typename M::Input& excitation) {
    std::visit([&](auto& designer) { designer.choose(now, excitation); }, designer_);
  }

  void serialise(probedyn::Archive auto& archive) {
    std::visit([&](auto& designer) { archive(designer); }, designer_);
  }

 private:
  using Any = std::variant<probedyn::Lookahead<M>, probedyn::Greedy<M>, probedyn::RandomInputs,
                           probedyn::HeldRandom<M>, probedyn::Uniform<M>, probedyn::Periodic, probedyn::Prbs,
                           probedyn::Multisine, probedyn::Chirp>;

  static Any make(const std::string& name, const M& model, double period, std::uint64_t seed) {
    using namespace probedyn;
    if (name == "lookahead") return Lookahead(model);
    if (name == "greedy") return Greedy(model);
    if (name == "random") return RandomInputs();
    if (name == "held-random") return HeldRandom(model);
    if (name == "held-amplitude") return HeldRandom(model, {.random_amplitude = true});
    if (name == "uniform") return Uniform(model);
    if (name == "periodic") return Periodic({.period = period});
    if (name == "prbs")
      return Prbs({.shift_register = static_cast<std::uint32_t>(Random(seed).bits() >> 33) | 1U});
    if (name == "multisine") return Multisine({.low = 0.25 / period, .high = 3 / period});
    if (name == "chirp") return Chirp({.low = 0.25 / period, .high = 3 / period, .duration = 10 * period});
    throw std::invalid_argument("unknown policy " + name);
  }

  Any designer_;
};

}  // namespace examples
