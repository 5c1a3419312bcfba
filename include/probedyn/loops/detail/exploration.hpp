#pragma once

#include <cstdint>
#include <utility>

#include "probedyn/design/opening.hpp"
#include "probedyn/loops/detail/policy.hpp"

namespace probedyn::detail {

/// The Policy that explores a model: the opening until the data show what the inputs do, and then the
/// designer.
template <DynamicsModel M, Designer<M> D>
struct Exploration {
  static constexpr std::uint64_t design_stream = 3;

  D designer;
  Opening<typename M::Scalar, M::fixed_inputs> opening;
  Random random;
  bool restarted = true;

  Exploration(D given, Index inputs, std::uint64_t seed)
      : designer(std::move(given)), opening(inputs), random(seed, design_stream) {}

  Outcome check(const M& model) const {
    if constexpr (requires { designer.check(model); }) return designer.check(model);
    return {};
  }

  /// With exact states and no limits a model learns from the first sample, and the designer starts at once.
  template <Observer O>
  Proposal choose(const Occasion<O>& now, typename M::Input& excitation) {
    const bool guarded = now.setting.limits.active;
    if (!now.observer.informed() && (guarded || Belief<O>)) {
      opening.choose(random, !guarded, excitation);
    } else {
      designer.choose(Situation<M>{now.observer.model(), now.observer.information(), now.setting, now.x,
                                   now.previous, std::exchange(restarted, false), random},
                      excitation);
    }
    return {Proposal::excitation};
  }

  template <Observer O>
  Status observe(const Sequel<O>& sequel) {
    restarted = restarted || sequel.mark == Mark::reset;
    return Status::ok;
  }

  static void sent(const typename M::Input&, Source, Status) {}
  static bool learns(const Observer auto&) { return true; }
  static Stage stage() { return Stage::exploring; }
  static Intent intent() { return {}; }
  void interrupt() { restarted = true; }
  void restart() { interrupt(); }
  void forget() { interrupt(), opening.restart(); }
};

}  // namespace probedyn::detail
