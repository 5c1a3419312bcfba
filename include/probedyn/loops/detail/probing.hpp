#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "probedyn/design/brake.hpp"
#include "probedyn/design/random_levels.hpp"
#include "probedyn/estimate/rough_observer.hpp"
#include "probedyn/loops/detail/policy.hpp"

namespace probedyn::detail {

/// The part of a policy that probes a plant with no model, and catches one that turns out to be unstable. All
/// of that is best effort, and carries no certificate. Nothing allocates after construction.
class Probing {
 public:
  using Signal = Eigen::VectorXd;
  using Now = Occasion<RoughObserver>;

  Probing(const RoughObserver& observer, const InputSet<double>& inputs, const Box& limits)
      : recoverable_{1,
                     1,
                     inputs,
                     {{}, observer.states()},
                     {{}, observer.states()},
                     {limits, observer.states()}},
        catcher_(observer),
        sketch_(observer) {}

  Proposal choose(const Now& now, RandomLevels& levels, Signal& wanted) {
    const auto& [observer, setting, x, previous, stabilised] = now;
    wanted = setting.inputs.safe();
    if (observer.samples() == 0) return {Proposal::unguarded};  // the first reading may be a glitch
    review(now);
    const Signal& excitation = levels.next(observer.samples());
    if (observer.informed() && unstable())
      return steady(now, excitation, wanted), Proposal{Proposal::unguarded};

    // A plant that is falling by itself leaves no time for a gentle start.
    const bool falling = !observer.informed() && observer.receding() && growth_ > falling_growth;
    if (!observer.informed())
      hurry_ = falling ? std::min(haste * std::max(hurry_, setting.amplitude), most_hurry) : 0;
    if (!falling) return wanted = excitation, Proposal{Proposal::excitation};
    wanted += std::max(setting.amplitude, hurry_) *
              (setting.inputs.centre() + setting.inputs.reach().cwiseProduct(excitation) - wanted);
    return {Proposal::unguarded};
  }

  /// Outside the limits, and on an unstable plant, the guard knows no better than a controller.
  bool guard_can_judge(const Now& now) {
    if (!now.setting.limits.active || !now.observer.informed()) return false;
    review(now);
    return !unstable() && now.setting.limits.contains(now.observer.state());
  }

  /// Its members lie in two places of a regulator's section.
  void serialise_catcher(Archive auto& archive) { archive.sized(catcher_); }
  void serialise_review(Archive auto& archive) { archive(review_at_, growth_, hurry_); }

  static constexpr double room = 0.65;  ///< of the way to a limit

 private:
  static constexpr double runaway_growth = 0.01;          // each sample; a double integrator shows 0.005
  static constexpr double falling_growth = 0.03;          // each sample
  static constexpr double haste = 2.5, most_hurry = 0.5;  // the amplitude's factor in a sample, and its bound
  static constexpr double steadied_amplitude = 0.2;
  static constexpr double recovery_reach = 1.5;  // of what the inputs do in a time constant
  static constexpr std::int64_t reviews_in_a_run = 64;

  /// Whether the fit says that the plant runs away under a constant input.
  bool unstable() const { return growth_ > runaway_growth; }

  /// A feedback of full strength that keeps an unstable plant within what its inputs can undo, and weak
  /// probing.
  void steady(const Now& now, const Signal& excitation, Signal& wanted) const {
    const auto& [observer, setting, x, previous, stabilised] = now;
    catcher_.steer(setting, observer.start(), x, wanted);
    setting.inputs.project(wanted);
    const double used = setting.limits.contains(observer.start())
                            ? Coordinates::usage(setting.limits, observer.start(), x)
                            : 0;
    const double share = std::max(1 - used / room, 0.0);
    wanted += share * std::min(std::max(setting.amplitude, hurry_), steadied_amplitude) *
              setting.inputs.reach().cwiseProduct(excitation);
  }

  /// The logarithm of the size of A^(2^doublings), in units of the spans.
  double size_of_power(const RoughObserver& observer, int doublings) {
    const auto& power = sketch_.power(doublings);
    const Signal& span = observer.span();
    double size = 0;
    for (Index i = 0; i < observer.readings(); ++i)
      size += span(i) > 0 ? power.row(i).head(span.size()).cwiseAbs().dot(span) / span(i) : 0;
    return std::log(size);
  }

  /// Brings the growth and the catcher up to date, now and then.
  void review(const Now& now) {
    const auto& [observer, setting, x, previous, stabilised] = now;
    if (observer.samples() < review_at_) return;
    review_at_ = observer.samples() + 1 + observer.samples() / reviews_in_a_run;
    const Signal& start = observer.start();
    sketch_.draw(observer, 1, start, observer.span(), setting.inputs.safe(), setting.inputs.reach());
    // How the powers grow from the 128th to the 256th gives the spectral radius, roughly.
    const double early = size_of_power(observer, 7), late = size_of_power(observer, 8);
    growth_ = std::isfinite(late) ? (late - early) / 128 : early > 0 ? 1 : -1;
    if (!unstable() || !observer.informed()) return;
    // What the inputs can do to a reading in about a time constant, they can also undo.
    const auto& step = sketch_.power(std::max(std::ilogb(1.4 / growth_), 1));
    for (Index i = 0; i < observer.readings(); ++i) {
      const double reach =
          step.row(i).tail(observer.inputs()).cwiseProduct(setting.inputs.reach().transpose()).norm();
      const double radius = reach > 0 ? recovery_reach * reach : unlimited;
      recoverable_.limits.lower(i) = std::max(start(i) - radius, setting.limits.lower(i));
      recoverable_.limits.upper(i) = std::min(start(i) + radius, setting.limits.upper(i));
    }
    catcher_.design(observer, recoverable_, start, observer.span(), 1);
  }

  Setting<RoughObserver> recoverable_;  // its limits are what the inputs of an unstable plant can undo
  Brake<RoughObserver> catcher_;
  LinearSketch<RoughObserver> sketch_;
  std::int64_t review_at_ = 0;
  double hurry_ = 0;    // an amplitude
  double growth_ = -1;  // the logarithm of the fit's spectral radius
};

}  // namespace probedyn::detail
