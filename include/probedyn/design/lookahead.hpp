#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "probedyn/design/detail/local_view.hpp"
#include "probedyn/design/detail/rollout.hpp"

namespace probedyn {

struct LookaheadOptions {
  Index horizon =
      16;  ///< steps in a plan, from 5 to 1000; each lasts about half the plant's fastest time constant
  Index candidates = 6;  ///< plans scored at each replanning, from 2 to 10000
};

/// The default designer. It keeps a plan of inputs, and every few samples scores it and some rivals on the
/// model, by the information that a few samples along each predicted path would add. Samples outside the
/// region count for less. The rivals include feedback laws that pump energy, so that weak actuators find the
/// plant's resonance.
template <DynamicsModel M>
class Lookahead {
 public:
  using Scalar = typename M::Scalar;

  explicit Lookahead(const M& model, const LookaheadOptions& options = {})
      : built_for_{model.shape()},
        options_(options),
        view_(model),
        rollout_(model),
        plan_(Matrix<Scalar>::Zero(model.inputs(), check(model) ? options.horizon : 0)),
        rival_(plan_),
        jacobians_(Matrix<Scalar>::Zero(model.parameters().size(), probes * model.outputs())),
        whitened_(jacobians_),
        gram_(Matrix<Scalar>::Zero(jacobians_.cols(), jacobians_.cols())),
        weight_(Vector<Scalar>::Zero(jacobians_.cols())),
        gain_(M::State::Zero(model.states())),
        target_(gain_),
        first_(M::Input::Zero(model.inputs())),
        second_(first_) {}

  Outcome check(const M& model) const {
    if (options_.horizon >= probes && options_.horizon <= 1000 && options_.candidates >= 2 &&
        options_.candidates <= 10000) {
      return built_for_.check(model);
    }
    return {Status::invalid_option, "the horizon must be from 5 to 1000, and the candidates from 2 to 10000"};
  }

  void choose(const Situation<M>& now, typename M::Input& excitation) {
    if (now.restarted || played_ >= steps_played() * step_) replan(now);
    excitation = plan_.col(played_ / step_);
    played_ += now.setting.hold;
  }

  void serialise(Archive auto& archive) {
    archive.expect(std::string("lookahead"), options_.horizon, options_.candidates);
    archive(view_, plan_, step_, played_);
  }

 private:
  static constexpr Index probes = 5;                   // samples scored along a path
  static constexpr Scalar step_length = Scalar(0.55);  // in time constants
  static constexpr Scalar confidence = Scalar(0.25);   // predicted samples count as if this much less precise
  static constexpr Scalar end_discount = Scalar(0.5);  // the weight of the last sample, against the present
  static constexpr Scalar region_softness = Scalar(0.35);  // the excess, in radii, that divides a weight by e
  static constexpr Scalar limit_softness =
      Scalar(0.05);  // likewise, for the rest of a path that crosses a limit
  static constexpr Scalar w_pump = 1.2;
  static constexpr Scalar w_fb = 1.3;
  static constexpr Scalar w_const = 1.5;
  static constexpr Scalar w_switch = 0.3;
  static constexpr Scalar w_wave = 1.3;
  static constexpr Scalar w_mut = 2.7;
  static constexpr Scalar single = 0.3;
  static constexpr Scalar late = 0.35;
  static constexpr Scalar wave_period = 1.4;
  static constexpr Scalar limit_step = 1;

  Index horizon() const { return plan_.cols(); }

  /// Replanning comes about every sixth sample, unless one step lasts longer.
  Index steps_played() const { return std::clamp<Index>((6 + step_ / 2) / step_, 1, 3); }

  void replan(const Situation<M>& now) {
    if (now.restarted) {
      now.random.fill_direction(first_);
      plan_.colwise() = first_;
    }
    for (Index s = 0; s < horizon(); ++s)
      plan_.col(s) = plan_.col(std::min(s + steps_played(), horizon() - 1));
    view_.update(now);
    choose_step(now.setting);

    rival_ = plan_;
    Scalar best = score(now, horizon());
    const double offset = now.random.uniform();
    for (Index k = 1; k < options_.candidates; ++k) {
      const Index feedback_from = draw_rival(
          now.random, (static_cast<double>(k) - offset) / static_cast<double>(options_.candidates - 1));

      const Scalar value = score(now, feedback_from);
      if (!(value < best)) {
        best = value;
        plan_.swap(rival_);
      }
    }
    played_ = 0;
  }

  /// A stabiliser may be much faster than the plant, so with one the rollout takes every sample.
  void choose_step(const Setting<M>& setting) {
    const Index natural =
        std::clamp<Index>(std::lround(step_length * (setting.limits.active ? limit_step : 1) / view_.rate()),
                          1, setting.stabiliser ? 3 : 200);
    step_ = std::max<Index>(natural / setting.hold, 1) * setting.hold;
    stride_ = setting.stabiliser ? 1 : natural;
  }

  /// Fills rival_ with the kind of plan that `kind`, in [0, 1], selects. Returns the step from which a
  /// feedback law takes over, or the horizon.
  Index draw_rival(Random& random, double kind) {
    random.fill_direction(first_);
    rival_ = plan_;
    kind *= w_pump + w_fb + w_const + w_switch + w_wave + w_mut;
    if (kind < w_pump + w_fb) return draw_feedback(random, kind < w_pump);
    if ((kind -= w_pump + w_fb + w_const) < 0) {
      rival_.colwise() = first_;
    } else if ((kind -= w_switch) < 0) {
      draw_switch(random);
    } else if (kind < w_wave) {
      draw_wave(random);
    } else {
      draw_mutation(random);
    }
    return horizon();
  }

  /// Pumping pushes every state away from the centre; otherwise the gains and the target are random.
  Index draw_feedback(Random& random, bool pump) {
    for (Index i = 0; i < gain_.size(); ++i) {
      const Scalar radius = view_.radius(i);
      gain_(i) = radius > 0
                     ? static_cast<Scalar>(pump ? random.uniform(0.5, 1.5) : random.uniform(-1, 1)) / radius
                     : 0;
      if (random.uniform() < single) gain_(i) *= 0.01;
      target_(i) = view_.centre(i) + (pump ? 0 : radius * static_cast<Scalar>(random.uniform(-0.5, 0.5)));
    }
    return random.uniform() < late ? random.below(horizon()) : 0;
  }

  void draw_switch(Random& random) {
    random.fill_direction(second_);
    if (first_.size() == 1) second_ = -first_;
    rival_.colwise() = second_;
    first_ *= static_cast<Scalar>(random.uniform());
    rival_.leftCols(1 + random.below(horizon())).colwise() = first_;
  }

  void draw_wave(Random& random) {
    random.fill_direction(second_);
    const double period = wave_period * static_cast<double>(horizon()) * std::exp(random.uniform(-1, 1));
    const double phase = random.uniform();
    for (Index s = 0; s < horizon(); ++s) {
      const auto angle =
          static_cast<Scalar>(2 * std::numbers::pi * (phase + static_cast<double>(s) / period));
      rival_.col(s) = std::cos(angle) * first_ + std::sin(angle) * second_;
      rival_.col(s).normalize();
    }
  }

  /// Replaces or nudges one stretch of the best plan so far.
  void draw_mutation(Random& random) {
    const Index start = std::max<Index>(random.below(horizon() + horizon() / 5) - horizon() / 5, 0);
    const Index end = std::min(start + 1 + random.below(horizon() / 2), horizon());
    const bool nudge = first_.size() > 1 && random.uniform() < 0.5;
    if (first_.size() == 1) first_(0) = plan_(0, start) > 0 ? -1 : 1;
    for (Index s = start; s < end; ++s) {
      rival_.col(s) = Scalar(0.6) * first_ + Scalar(nudge ? 1 : 0) * plan_.col(s);
      rival_.col(s).normalize();
    }
  }

  void apply_feedback(Index s) {
    first_.setZero();
    for (Index i = 0; i < gain_.size(); ++i)
      first_ += gain_(i) * (rollout_.x(i) - target_(i)) * view_.push.row(i).transpose();
    const Scalar length = first_.norm();
    if (length > 0 && std::isfinite(length)) rival_.col(s) = first_ / length;
  }

  /// Rolls rival_ out, writing the feedback law's inputs into it from step `feedback_from`.
  Scalar score(const Situation<M>& now, Index feedback_from) {
    const Index outputs = now.model.outputs();
    Scalar overshoot = 0;
    Index taken = 0;
    rollout_.start(now);
    for (Index s = 0; s < horizon(); ++s) {
      if (s >= feedback_from) apply_feedback(s);
      first_ = rival_.col(s);
      rollout_.play(now, first_, step_, stride_);
      if (now.setting.limits.active)
        overshoot = std::max(overshoot, detail::excess(now.model, now.setting.limits, rollout_.x));
      if ((s + 1) * probes < (taken + 1) * horizon()) continue;
      if (!rollout_.x.allFinite()) break;
      const Scalar log_weight = std::log(end_discount) * static_cast<Scalar>(taken + 1) / probes -
                                detail::excess(now.model, now.setting.region, rollout_.x) / region_softness -
                                overshoot / limit_softness;
      weight_.segment(taken * outputs, outputs).setConstant(confidence * std::exp(log_weight));
      now.model.jacobian(rollout_.x, rollout_.u, jacobians_, taken++ * outputs);
    }
    return information_gain(now, taken * outputs);
  }

  /// log det(I + A' A) for the weighted, whitened Jacobians A, by an LDL' factorisation. Leaving the identity
  /// out of the stored pivots keeps tiny gains apart.
  Scalar information_gain(const Situation<M>& now, Index count) {
    now.information.whiten(jacobians_, count, whitened_);
    Scalar gain = 0;
    for (Index j = 0; j < count; ++j) {
      for (Index i = 0; i <= j; ++i) {
        Scalar entry =
            weight_(i) * weight_(j) * detail::dot(&whitened_(0, i), &whitened_(0, j), whitened_.rows());
        for (Index k = 0; k < i; ++k) entry -= gram_(k, j) * gram_(i, k);
        gram_(i, j) = entry;
        if (i < j) gram_(j, i) = entry / (1 + gram_(i, i));
      }
      gram_(j, j) = std::max<Scalar>(gram_(j, j), 0);
      gain += std::log1p(gram_(j, j));
    }
    return std::isfinite(gain) ? gain : 0;
  }

  detail::BuiltFor built_for_;
  LookaheadOptions options_;
  detail::LocalView<M> view_;
  detail::Rollout<M> rollout_;
  Matrix<Scalar> plan_, rival_;  // one excitation a column
  Index step_ = 1, stride_ = 1;  // samples in a step of the plan, and in one evaluation of the model
  Index played_ = 0;             // samples since the last replanning
  Matrix<Scalar> jacobians_, whitened_, gram_;
  Vector<Scalar> weight_;
  typename M::State gain_, target_;
  typename M::Input first_, second_;
};

}  // namespace probedyn
