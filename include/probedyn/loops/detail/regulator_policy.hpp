#pragma once

#include <optional>

#include "probedyn/loops/detail/probing.hpp"
#include "probedyn/loops/detail/regulation.hpp"

namespace probedyn::detail {

/// The Policy of a regulator: its checked controller if it has one, or else the caller's own with dither, or
/// else probing.
template <RegulatorMethod Method>
struct RegulatorPolicy {
  using Signal = Eigen::VectorXd;

  Regulation<Method> regulation;
  std::optional<Probing> probing{};  ///< needs limits on the inputs
  const Signal* nominal = nullptr;   ///< the input of the caller's controller, for the length of a call

  Proposal choose(const Occasion<RoughObserver>& now, Signal& wanted) {
    const Signal& y = now.observer.y();
    Source source = Source::policy;
    if (regulation.takes(y, nominal != nullptr)) {
      regulation.steer(y, now.setting.inputs, wanted);
    } else if (nominal == nullptr) {
      return probing ? probing->choose(now, regulation.levels, wanted) : Proposal{Proposal::none};
    } else if constexpr (TrackingMethod<Method>) {
      regulation.excite(y, now.setting.inputs, wanted = *nominal);
      source = Source::designer;
    }
    // A rough fit that cannot express the checked model's delay would brake at the wrong times.
    const bool guarded =
        probing && regulation.delay() <= DelayedFit::longest_delay && probing->guard_can_judge(now);
    return {guarded ? Proposal::input : Proposal::unguarded, source};
  }

  void sent(const Signal& u, Source source, Status) { regulation.sent(u, source); }
  bool learns(const RoughObserver& observer) const {
    return regulation.territory.distance(observer.before()) <= 1;
  }

  Status observe(const Sequel<RoughObserver>& sequel) {
    const RoughObserver& seen = sequel.observer;
    if (!seen.moved()) return regulation.end_segment(), Status::ok;
    return regulation.observe({seen.before(), sequel.sent, sequel.applied, seen.y(), sequel.mark,
                               seen.believed(), seen.sound(), sequel.trusted},
                              sequel.setting.inputs);
  }

  Stage stage() const {
    return !regulation.steering() ? Stage::exploring : regulation.holding() ? Stage::holding : Stage::moving;
  }

  Intent intent() const {
    if (!TrackingMethod<Method> || !regulation.steering()) return {.local = true};
    return {&regulation.goal(), regulation.there(), regulation.delay(), true};
  }

  void interrupt() { regulation.jump(); }
  void restart() {}
  void forget() { regulation.method.forget(); }
};

}  // namespace probedyn::detail
