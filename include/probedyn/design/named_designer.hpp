#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "probedyn/core/wording.hpp"
#include "probedyn/design/baselines.hpp"
#include "probedyn/design/greedy.hpp"
#include "probedyn/design/lookahead.hpp"
#include "probedyn/design/signals.hpp"

namespace probedyn {

inline const std::vector<std::string> designer_names{"lookahead",      "greedy",  "random",   "held-random",
                                                     "held-amplitude", "uniform", "periodic", "prbs",
                                                     "multisine",      "chirp"};

/// Any of the library's designers, chosen by name at run time.
template <DynamicsModel M>
class NamedDesigner {
 public:
  /// `period` is the plant's natural period in seconds, around which the signals are placed.
  [[gnu::noinline]] NamedDesigner(const std::string& name, const M& model, double period = 1,
                                  std::uint64_t seed = 0)
      : outcome_(detail::check_name("designer", name, designer_names)),
        designer_(make(name, model, period, seed)) {}

  Outcome check(const M& model) const {
    if (!outcome_) return outcome_;
    return std::visit(
        [&](const auto& designer) -> Outcome {
          if constexpr (requires { designer.check(model); }) return designer.check(model);
          return {};
        },
        designer_);
  }

  [[gnu::noinline]] void choose(const Situation<M>& now, typename M::Input& excitation) {
    std::visit([&](auto& designer) { designer.choose(now, excitation); }, designer_);
  }

  void serialise(Archive auto& archive) {
    std::visit([&](auto& designer) { archive(designer); }, designer_);
  }

 private:
  using Any = std::variant<Lookahead<M>, Greedy<M>, RandomInputs, HeldRandom<M>, Uniform<M>, Periodic, Prbs,
                           Multisine, Chirp>;

  static Any make(const std::string& name, const M& model, double period, std::uint64_t seed) {
    if (name == "lookahead") return Lookahead(model);
    if (name == "greedy") return Greedy(model);
    if (name == "held-random") return HeldRandom(model);
    if (name == "held-amplitude") return HeldRandom(model, {.random_amplitude = true});
    if (name == "uniform") return Uniform(model);
    if (name == "periodic") return Periodic({.period = period});
    if (name == "prbs")
      return Prbs({.shift_register = static_cast<std::uint32_t>(Random(seed).bits() >> 33) | 1U});
    if (name == "multisine") return Multisine({.low = 0.25 / period, .high = 3 / period});
    if (name == "chirp") return Chirp({.low = 0.25 / period, .high = 3 / period, .duration = 10 * period});
    return RandomInputs();
  }

  Outcome outcome_;
  Any designer_;
};

PROBEDYN_PRECOMPILE_CLASS(NamedDesigner<NeuralModel<double>>);

}  // namespace probedyn
