#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "probedyn/design/guard.hpp"
#include "probedyn/learn/detail/delayed_fit.hpp"
#include "probedyn/learn/surprise.hpp"

namespace probedyn::detail {

/// What a regulator has before any controller, and beside it: a rough fit that needs no units, and the guard
/// over it. It spots wild readings, chooses probing inputs, and vets the inputs of others. All of that is
/// best effort, and carries no certificate. Nothing allocates after construction.
class Prober {
 public:
  using Signal = Eigen::VectorXd;

  /// The limits must have passed their checks.
  Prober(Index readings, const InputSet<double>& inputs, const Box& limits, std::uint64_t seed)
      : n_(readings),
        fit_(readings, inputs.safe().size()),
        surprise_(readings),
        setting_{1, 1, inputs, {{}, fit_.states()}, {{}, fit_.states()}, {limits, fit_.states()}},
        recoverable_(setting_),
        guard_(fit_, {.ramp = setting_.limits.active ? limited_ramp : free_ramp, .room = room}),
        catcher_(fit_),
        sketch_(fit_),
        random_(seed, probing_stream),
        excitation_(Signal::Zero(fit_.inputs())),
        held_for_(excitation_),
        allowed_(excitation_),
        expected_(Signal::Zero(readings)),
        largest_change_(expected_),
        start_(Signal::Zero(fit_.states())),
        span_(start_) {
    fit_.rest(inputs.safe());
  }

  void rest(const Signal& input) { fit_.rest(input); }

  /// Random levels in the unit ball. Their holds fill each octave of time equally, up to a share of the run.
  const Signal& excite() {
    const double longest = std::clamp(static_cast<double>(samples_) / holds_in_a_run, 2.0, longest_hold);
    for (Index j = 0; j < excitation_.size(); ++j) {
      if ((held_for_(j) -= 1) > 0.5) continue;
      // Uniform levels, since two would hide a saturating actuator from the checks.
      excitation_(j) = random_.uniform(-1, 1) / std::sqrt(excitation_.size());
      held_for_(j) = 1 / random_.uniform(1 / longest, 1);
    }
    return excitation_;
  }

  /// Inputs that start small and grow while the guard allows.
  void probe(const Signal& y, const Signal& previous, Signal& wanted) {
    if (samples_ == 0) return void(wanted = setting_.inputs.safe());  // the first reading may be a glitch
    const Moment now = look(y, previous);
    // A plant that is falling by itself leaves no time for a gentle start.
    const bool falling = receding_ && growth_ > falling_growth;
    if (!fit_.informed())
      hurry_ = falling ? std::min(haste * std::max(hurry_, setting_.amplitude), most_hurry) : 0;
    if (fit_.informed() && unstable()) return steady(now, wanted);
    const bool hurried = !fit_.informed() && falling;
    if (hurried) setting_.amplitude = std::max(setting_.amplitude, hurry_);
    setting_.input_for(now.x, excite(), previous, wanted);
    if (setting_.limits.active && !hurried && !guard_.admit(now, excitation_, wanted))
      guard_.fall_back(now, wanted);
  }

  /// Whether the guard lets a controller's input pass. If not, it sets its own. Outside the limits, and on an
  /// unstable plant, it knows no better than the controller.
  bool vet(const Signal& y, const Signal& previous, Signal& wanted) {
    if (!setting_.limits.active || samples_ == 0) return true;
    const Moment now = look(y, previous);
    setting_.inputs.project(previous, allowed_ = wanted);
    const bool judges = fit_.informed() && !unstable() && setting_.limits.contains(fit_.state());
    if (!judges || guard_.tolerates(now, allowed_)) return true;
    guard_.fall_back(now, wanted);
    return false;
  }

  /// Takes a transition. If `next` is wild or missing, replaces it by what was expected and returns false.
  /// One that is not `clean` is believed, and not learned from.
  bool observe(const Signal& y, const Signal& applied, Signal& next, bool clean, bool learn) {
    fit_.sense(y);
    fit_.expect(applied, expected_);
    const bool believed = next.allFinite() ? !clean || !wild(y, next) : !surprise_.refuse();
    if (!believed) next = expected_;
    if (!next.allFinite()) return true;
    fit_.advance(next, believed && clean && learn);
    if (!believed) return false;
    if (samples_++ == 0) start_ = fit_.state();
    receding_ = ((fit_.state() - start_).cwiseAbs() - span_).head(n_).minCoeff() > 0;
    span_ = span_.cwiseMax((fit_.state() - start_).cwiseAbs());
    if (!clean) return true;
    surprise_.accept();
    if (learn) largest_change_ = largest_change_.cwiseMax((next - y).cwiseAbs());
    return true;
  }

  void serialise(Archive auto& archive) {
    archive.section("prober", 1, [&](int) {
      archive.sized(fit_, surprise_, guard_, catcher_, random_, excitation_, held_for_, largest_change_,
                    start_, span_, samples_, review_at_, growth_, hurry_, receding_);
    });
  }

 private:
  static constexpr double full_amplitude = 0.7;            // of the inputs' reach
  static constexpr int free_ramp = 10, limited_ramp = 28;  // samples
  static constexpr double room = 0.65;                     // of the way to a limit
  static constexpr double holds_in_a_run = 4, longest_hold = 256;
  static constexpr double runaway_growth = 0.01;          // each sample; a double integrator shows 0.005
  static constexpr double falling_growth = 0.03;          // each sample
  static constexpr double haste = 2.5, most_hurry = 0.5;  // the amplitude's factor in a sample, and its bound
  static constexpr double steadied_amplitude = 0.2;
  static constexpr double recovery_reach = 1.5;  // of what the inputs do in a time constant
  static constexpr double excused_changes = 3;   // an error within this many of the largest is no glitch
  static constexpr std::int64_t reviews_in_a_run = 64;
  static constexpr std::uint64_t probing_stream = 0x70726f6265;

  using Moment = Guard<DelayedFit>::Moment<DelayedFit>;

  /// Whether the fit says that the plant runs away under a constant input.
  bool unstable() const { return growth_ > runaway_growth; }

  /// Brings the guard, the amplitude and the catcher up to date.
  Moment look(const Signal& y, const Signal& previous) {
    if (samples_ >= review_at_) review();
    fit_.sense(y);
    const Moment now{fit_, setting_, no_fallback_, fit_.ahead(), previous};
    setting_.amplitude = full_amplitude * guard_.watch(now);
    return now;
  }

  /// A feedback of full strength that keeps an unstable plant within what its inputs can undo, and weak
  /// probing.
  void steady(const Moment& now, Signal& wanted) {
    catcher_.steer(fit_.coordinates(), setting_, start_, now.x, wanted);
    setting_.inputs.project(wanted);
    const double used =
        setting_.limits.contains(start_) ? fit_.coordinates().usage(setting_.limits, start_, now.x) : 0;
    const double share = std::max(1 - used / room, 0.0);
    wanted += share * std::min(std::max(setting_.amplitude, hurry_), steadied_amplitude) *
              setting_.inputs.reach().cwiseProduct(excite());
  }

  bool wild(const Signal& y, const Signal& next) {
    surprise_.error = (next - expected_).cwiseAbs2();
    surprise_.change = (next - y).cwiseAbs2();
    return surprise_.wild(
        [&](Index i) { return std::abs(next(i) - expected_(i)) <= excused_changes * largest_change_(i); });
  }

  /// The logarithm of the size of A^(2^doublings), in units of the spans.
  double size_of_power(int doublings) {
    const auto& power = sketch_.power(doublings);
    double size = 0;
    for (Index i = 0; i < n_; ++i)
      size += span_(i) > 0 ? power.row(i).head(span_.size()).cwiseAbs().dot(span_) / span_(i) : 0;
    return std::log(size);
  }

  void review() {
    review_at_ = samples_ + 1 + samples_ / reviews_in_a_run;
    sketch_.draw(fit_, 1, start_, span_, setting_.inputs.safe(), setting_.inputs.reach());
    // How the powers grow from the 128th to the 256th gives the spectral radius, roughly.
    const double early = size_of_power(7), late = size_of_power(8);
    growth_ = std::isfinite(late) ? (late - early) / 128 : early > 0 ? 1 : -1;
    if (!unstable() || !fit_.informed()) return;
    // What the inputs can do to a reading in about a time constant, they can also undo.
    const auto& step = sketch_.power(std::max(std::ilogb(1.4 / growth_), 1));
    for (Index i = 0; i < n_; ++i) {
      const double reach =
          step.row(i).tail(fit_.inputs()).cwiseProduct(setting_.inputs.reach().transpose()).norm();
      const double radius = reach > 0 ? recovery_reach * reach : unlimited;
      recoverable_.limits.lower(i) = std::max(start_(i) - radius, setting_.limits.lower(i));
      recoverable_.limits.upper(i) = std::min(start_(i) + radius, setting_.limits.upper(i));
    }
    catcher_.design(fit_, recoverable_, start_, span_, 1);
  }

  Index n_;
  DelayedFit fit_;
  Surprise<double> surprise_;
  Setting<DelayedFit> setting_;
  Setting<DelayedFit> recoverable_;  // its limits are what the inputs of an unstable plant can undo
  Guard<DelayedFit> guard_;
  Brake<DelayedFit> catcher_;
  Setting<DelayedFit>::Controller no_fallback_;
  LinearSketch<DelayedFit> sketch_;
  Random random_;
  Signal excitation_, held_for_;  // the latter in samples to go
  Signal allowed_, expected_, largest_change_;
  Signal start_, span_;  // the first state, and how far each entry has been from it
  std::int64_t samples_ = 0, review_at_ = 0;
  double hurry_ = 0;       // an amplitude
  bool receding_ = false;  // whether every reading is farther from the start than ever
  double growth_ = -1;     // the logarithm of the fit's spectral radius
};

}  // namespace probedyn::detail
