#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "probedyn/core/work_pace.hpp"
#include "probedyn/design/criteria.hpp"
#include "probedyn/design/detail/model_sizes.hpp"
#include "probedyn/design/detail/rivals.hpp"
#include "probedyn/design/detail/rollout.hpp"
#include "probedyn/models/precompiled_models.hpp"

namespace probedyn {

struct LookaheadOptions {
  /// Steps in a plan, from 5 to 1000. Each lasts about 0.4 of the plant's fastest time constant.
  Index horizon = 14;
  /// Plans scored at each replanning, from 2 to 10000.
  Index candidates = 6;
};

/// The default designer. It keeps a plan of inputs, and every few samples scores it and some rivals on the
/// model, by what the criterion makes of a few samples along each predicted path. Samples outside the
/// region count for less. The rivals include feedback laws that pump energy, so that weak actuators find the
/// plant's resonance.
template <DynamicsModel M, Criterion<M> C = DOptimal<M>>
class Lookahead {
 public:
  using Scalar = typename M::Scalar;

  explicit Lookahead(const M& model, const LookaheadOptions& options = {})
      : built_for_(model),
        options_(options),
        view_(model),
        rivals_(model),
        rollout_(model),
        plan_(Matrix<Scalar>::Zero(model.inputs(), check(model) ? options.horizon : 0)),
        rival_(plan_),
        jacobians_(Matrix<Scalar>::Zero(model.parameters().size(), probes * model.outputs())),
        whitened_(jacobians_),
        criterion_(model, jacobians_.cols()),
        weight_(probes),
        mixer_(model.outputs(), most_mixtures),
        excitation_(M::Input::Zero(model.inputs())) {}

  Outcome check(const M& model) const {
    if (options_.horizon < probes || options_.horizon > 1000 || options_.candidates < 2 ||
        options_.candidates > 10000) {
      return {Status::invalid_option,
              "the horizon must be from 5 to 1000, and the candidates from 2 to 10000"};
    }
    return built_for_.check(model);
  }

  C& criterion() { return criterion_; }

  void choose(const Situation<M>& now, typename M::Input& excitation) {
    if (now.restarted || played_ >= steps_played() * step_) replan(now);
    excitation = plan_.col(played_ / step_);
    played_ += now.setting.hold;
    // Plans use full-size inputs, which alone would leave a network free to bend between them.
    const auto& features = features_of(now.model);
    if (!features.linear() && features.learns_inputs() && now.random.uniform() < weakened_share) {
      excitation *= static_cast<Scalar>(now.random.uniform());
    }
  }

  void serialise(Archive auto& archive) {
    archive.section("designer", 1, [&](int) {
      archive.expect(std::string("lookahead"), options_.horizon, options_.candidates);
      archive.sized(view_, plan_, step_, played_);
      archive.require(step_ >= 1 && played_ >= 0);
    });
  }

 private:
  /// Samples scored along a path.
  static constexpr Index probes = 5;
  static constexpr Index most_mixtures = 2;
  /// In time constants. Between state limits there is less room, and steps are shorter.
  static constexpr Scalar step_length = Scalar(0.4);
  static constexpr Scalar confined_step_length = Scalar(0.26);
  /// The weight of a predicted sample now, and the factor on it at the end of the horizon.
  static constexpr Scalar confidence = Scalar(0.4);
  static constexpr Scalar end_discount = Scalar(0.45);
  /// The distance outside the region, in radii, that divides a sample's weight by e.
  static constexpr Scalar region_softness = Scalar(0.15);
  /// Likewise, for the rest of a path that crosses a state limit.
  static constexpr Scalar limit_softness = Scalar(0.05);
  static constexpr Scalar weakened_share = Scalar(0.12);

  Index horizon() const { return plan_.cols(); }

  /// Replanning comes about every sixth sample, unless one step lasts longer.
  Index steps_played() const { return std::clamp<Index>((6 + step_ / 2) / step_, 1, 3); }

  void replan(const Situation<M>& now);

  /// A stabiliser may be much faster than the plant, so with one the rollout takes every sample.
  void choose_step(const Setting<M>& setting) {
    const Scalar length = setting.limits.active ? confined_step_length : step_length;
    const Index natural =
        std::clamp<Index>(std::lround(length / view_.rate()), 1, setting.stabiliser ? 3 : 200);
    step_ = std::max<Index>(natural / setting.hold, 1) * setting.hold;
    stride_ = setting.stabiliser ? 1 : natural;
  }

  /// Scoring each of many outputs is dear. Sums of them with random signs carry the same information on
  /// average, so a few such mixtures stand in, as many as the sample time allows.
  void draw_mixtures(const Situation<M>& now) {
    const Index outputs = now.model.outputs(), work = now.information.column_work();
    if (!detail::has_many_outputs(outputs, work)) return;
    const auto affordable =
        static_cast<Index>(detail::allowed_work(now.setting.dt)) / (options_.candidates * probes * work);
    mixtures_ = std::clamp<Index>(affordable, 1, most_mixtures);
    mixer_.setZero();
    for (Index k = 0; k < outputs; ++k)
      mixer_(k, k % mixtures_) =
          (now.random.uniform() < 0.5 ? 1 : -1) / std::sqrt(now.information.noise()(k));
  }

  /// Sets the columns of jacobians_ for this probe, at the rollout's present point.
  void probe(const Situation<M>& now, Index taken) {
    if (mixtures_ == 0)
      return now.model.jacobian(rollout_.x, rollout_.u, jacobians_, taken * now.model.outputs());
    const Index size = jacobians_.rows(), outputs = now.model.outputs();
    now.model.jacobian(rollout_.x, rollout_.u, whitened_, 0);
    detail::set_product(detail::patch(&jacobians_(0, taken * mixtures_), size, mixtures_),
                        detail::patch(whitened_.data(), size, outputs),
                        detail::patch(mixer_.data(), outputs, mixtures_));
  }

  /// Rolls rival_ out, writing the feedback law's inputs into it from step `feedback_from`.
  Scalar score(const Situation<M>& now, Index feedback_from) {
    Scalar overshoot = 0;
    Index taken = 0;
    rollout_.start(now);
    for (Index s = 0; s < horizon(); ++s) {
      if (s >= feedback_from) rivals_.steer(view_, rollout_.x, rival_, s);
      excitation_ = rival_.col(s);
      rollout_.play(now, excitation_, step_, stride_);
      if (now.setting.limits.active)
        overshoot = std::max(overshoot, now.model.coordinates().excess(now.setting.limits, rollout_.x));
      if ((s + 1) * probes < (taken + 1) * horizon()) continue;
      if (!rollout_.x.allFinite()) break;
      const Scalar log_weight =
          std::log(end_discount) * static_cast<Scalar>(taken + 1) / probes -
          now.model.coordinates().excess(now.setting.region, rollout_.x) / region_softness -
          overshoot / limit_softness;
      weight_(taken) = confidence * std::exp(log_weight);
      probe(now, taken++);
    }
    const Index each = mixtures_ > 0 ? mixtures_ : now.model.outputs(), count = taken * each;
    mixtures_ > 0 ? now.information.project(jacobians_, count, whitened_)
                  : now.information.whiten(jacobians_, count, whitened_);
    for (Index p = 0; p < taken; ++p) {
      Scalar* columns = &whitened_(0, p * each);
      detail::set_scaled(columns, weight_(p), columns, each * whitened_.rows());
    }
    const Scalar value = criterion_.score(now, whitened_, count);
    return std::isfinite(value) ? value : 0;
  }

  detail::ModelSizes built_for_;
  LookaheadOptions options_;
  detail::LocalView<M> view_;
  detail::Rivals<M> rivals_;
  detail::Rollout<M> rollout_;
  Matrix<Scalar> plan_, rival_;
  Index step_ = 1, stride_ = 1;  // samples in a step of the plan, and in one evaluation of the model
  Index played_ = 0;             // samples since the last replanning
  Matrix<Scalar> jacobians_, whitened_;
  C criterion_;
  Vector<Scalar> weight_;  // of each probe
  Matrix<Scalar> mixer_;
  Index mixtures_ = 0;  // none if each output is scored
  typename M::Input excitation_;
};

template <DynamicsModel M, Criterion<M> C>
void Lookahead<M, C>::replan(const Situation<M>& now) {
  if (now.restarted) {
    now.random.fill_direction(excitation_);
    plan_.colwise() = excitation_;
  }
  for (Index s = 0; s + 1 < horizon(); ++s)
    std::copy_n(&plan_(0, std::min(s + steps_played(), horizon() - 1)), plan_.rows(), &plan_(0, s));
  view_.update(now);
  choose_step(now.setting);
  draw_mixtures(now);
  if constexpr (requires { criterion_.prepare(now); }) criterion_.prepare(now);

  rival_ = plan_;
  Scalar best = score(now, horizon());
  const double offset = now.random.uniform();
  for (Index k = 1; k < options_.candidates; ++k) {
    rival_ = plan_;
    const double kind = (static_cast<double>(k) - offset) / static_cast<double>(options_.candidates - 1);
    const Scalar value = score(now, rivals_.draw(kind, view_, now.random, rival_));
    if (value < best) continue;
    best = value;
    plan_.swap(rival_);
  }
  played_ = 0;
}

PROBEDYN_PRECOMPILE_FOR_MODELS(Lookahead);
PROBEDYN_PRECOMPILE_CLASS(Lookahead<AnyModel, TaskWeighted<AnyModel>>);
PROBEDYN_PRECOMPILE_CLASS(Lookahead<MechanismModel<double>, TaskWeighted<MechanismModel<double>>>);

}  // namespace probedyn
