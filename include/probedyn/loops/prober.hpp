#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "probedyn/core/input_limiter.hpp"
#include "probedyn/design/guard.hpp"
#include "probedyn/learn/affine_fit.hpp"

namespace probedyn {

/// Gathers data for a linear model from a plant of which nothing is known, not even its units: random inputs,
/// held for a few samples, that start small and grow while the guard allows. An unstable plant is also kept
/// within what its inputs can undo. That is best effort, and carries no certificate.
class Prober {
 public:
  using Fit = AffineFit<double>;

  /// The limits must have passed their checks.
  Prober(Index states, Index inputs, double dt, const InputLimits& input_limits, const Box& state_limits,
         std::uint64_t seed)
      : fit_(states, inputs, {}),
        limiter_(input_limits, inputs),
        limits_(state_limits, states),
        setting_{dt, limiter_.hold(), limiter_.allowed(), {{}, states}, {{}, states}, limits_},
        guard_(fit_, {.first_amplitude = first_amplitude, .ramp = limits_.active ? 40 : 16, .room = room}),
        sketch_(fit_),
        random_(seed, probing_stream),
        excitation_(Eigen::VectorXd::Zero(inputs)),
        wanted_(excitation_),
        drift_(Eigen::VectorXd::Zero(states)),
        start_(drift_),
        span_(drift_) {}

  /// Whether the fit says that the plant runs away under a constant input.
  bool unstable() const { return growth_ > runaway_growth; }

  const Eigen::VectorXd& propose(const Eigen::VectorXd& x) {
    if (!limiter_.due()) return limiter_.pass(wanted_);
    const Guard<Fit>::Moment<Fit> now{fit_, setting_, no_fallback_, x, limiter_.input()};
    setting_.amplitude = full_amplitude * guard_.watch(now);
    // Uniform levels, since two would hide a saturating actuator from the checks.
    for (double& level : excitation_) {
      if (!fit_.informed() || random_.uniform() < 0.5)
        level = random_.uniform(-1, 1) / std::sqrt(excitation_.size());
    }
    setting_.input_for(x, excitation_, limiter_.input(), wanted_);
    if (setting_.limits.active && !guard_.admit(now, excitation_, wanted_)) guard_.fall_back(now, wanted_);
    return limiter_.pass(wanted_);
  }

  void observe(const Eigen::VectorXd& x, const Eigen::VectorXd& applied, const Eigen::VectorXd& next) {
    if (samples_ == 0) start_ = x;
    span_ = span_.cwiseMax((next - start_).cwiseAbs());
    fit_.add(x, applied, drift_ = (next - x) / setting_.dt);
    ++samples_;
    if (samples_ % (1 + samples_ / 64) == 0 && fit_.informed()) review();
  }

  void serialise(Archive auto& archive) {
    archive.section("prober", 1, [&](int) {
      archive.sized(fit_, limiter_, guard_, random_, excitation_, wanted_, start_, span_, samples_, growth_,
                    setting_.limits.lower, setting_.limits.upper, setting_.limits.active);
    });
  }

 private:
  static constexpr double first_amplitude = 0.03, full_amplitude = 0.7;
  static constexpr double room = 0.65;            // of the way to a limit
  static constexpr double runaway_growth = 0.01;  // each sample; a double integrator shows 0.005
  static constexpr double recovery_share =
      0.3;  // of the inputs' reach, that an unstable plant's room may call on
  static constexpr std::uint64_t probing_stream = 0x70726f6265;

  void review() {
    const Index n = start_.size();
    sketch_.draw(fit_, setting_.dt, start_, span_, setting_.inputs.safe(), setting_.inputs.reach());
    // How the powers of A grow from the 128th to the 256th gives its spectral radius, roughly.
    const auto size_of_power = [&](int doublings) {
      return std::log(sketch_.power(doublings)
                          .topLeftCorner(n, n)
                          .cwiseAbs()
                          .lazyProduct(span_)
                          .cwiseQuotient(span_)
                          .sum());
    };
    const double early = size_of_power(7), late = size_of_power(8);
    growth_ = std::isfinite(late) ? (late - early) / 128 : early > 0 ? 1 : -1;
    setting_.limits.lower = limits_.lower, setting_.limits.upper = limits_.upper;
    setting_.limits.active = limits_.active || unstable();
    if (!unstable()) return;
    // What the inputs can do to a state in about a time constant, they can also undo.
    const auto& step = sketch_.power(std::max(std::ilogb(1.4 / growth_), 1));
    for (Index i = 0; i < n; ++i) {
      const double reach =
          recovery_share *
          step.row(i).tail(wanted_.size()).cwiseProduct(setting_.inputs.reach().transpose()).norm();
      if (!(reach > 0)) continue;
      setting_.limits.lower(i) = std::max(limits_.lower(i), std::min(start_(i), 0.0) - reach);
      setting_.limits.upper(i) = std::min(limits_.upper(i), std::max(start_(i), 0.0) + reach);
    }
  }

  Fit fit_;
  InputLimiter<double> limiter_;
  Bounds<double> limits_;  // the user's
  Setting<Fit> setting_;
  Guard<Fit> guard_;
  Setting<Fit>::Controller no_fallback_;
  detail::LinearSketch<Fit> sketch_;
  Random random_;
  Eigen::VectorXd excitation_, wanted_, drift_;
  Eigen::VectorXd start_, span_;  // the first state, and how far each has been from it
  std::int64_t samples_ = 0;
  double growth_ = -1;  // the logarithm of the fit's spectral radius
};

}  // namespace probedyn
