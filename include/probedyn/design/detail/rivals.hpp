#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "probedyn/design/detail/local_view.hpp"

namespace probedyn::detail {

/// Draws the plans that the look-ahead sets against its best so far. A plan has one excitation a column.
template <DynamicsModel M>
class Rivals {
 public:
  using Scalar = typename M::Scalar;

  explicit Rivals(const M& model)
      : gain_(M::State::Zero(model.states())),
        target_(gain_),
        first_(M::Input::Zero(model.inputs())),
        second_(first_),
        blend_(first_) {}

  /// Changes `plan` in the way that `kind`, in [0, 1], selects. Returns the step from which steer() must fill
  /// it during the rollout, or its length.
  Index draw(double kind, const LocalView<M>& view, Random& random, Matrix<Scalar>& plan) {
    random.fill_direction(first_);
    if (kind < pumping + feedback) {
      draw_law(kind < pumping, view, random);
      return random.uniform() < 0.2 ? random.below(plan.cols()) : 0;
    }
    if (kind < pumping + feedback + constant) {
      plan.colwise() = first_;
    } else if (kind < pumping + feedback + constant + wave) {
      draw_wave(random, plan);
    } else {
      mutate(random, plan);
    }
    return plan.cols();
  }

  /// Sets step s of the plan by the feedback law last drawn.
  void steer(const LocalView<M>& view, const typename M::State& x, Matrix<Scalar>& plan, Index s) {
    for (Index j = 0; j < first_.size(); ++j) {
      first_(j) = 0;
      for (Index i = 0; i < x.size(); ++i) first_(j) += gain_(i) * (x(i) - target_(i)) * view.push(i, j);
    }
    set_direction(plan, s, first_);
  }

 private:
  // The share of each kind. The rest are mutations.
  static constexpr Scalar pumping = Scalar(0.26);
  static constexpr Scalar feedback = Scalar(0.14);
  static constexpr Scalar constant = Scalar(0.22);
  static constexpr Scalar wave = Scalar(0.13);

  /// Step s stays as it is unless `along` has a direction.
  static void set_direction(Matrix<Scalar>& plan, Index s, const typename M::Input& along) {
    const Scalar length = along.norm();
    if (!(length > 0 && std::isfinite(length))) return;
    for (Index j = 0; j < along.size(); ++j) plan(j, s) = along(j) / length;
  }

  /// Pumping pushes the states away from the centre, which adds energy. Otherwise gains and target are
  /// random.
  void draw_law(bool pump, const LocalView<M>& view, Random& random) {
    for (Index i = 0; i < gain_.size(); ++i) {
      const Scalar radius = view.radius(i);
      const bool used = radius > 0 && random.uniform() < 0.8;
      gain_(i) =
          used ? static_cast<Scalar>(pump ? random.uniform(0.5, 1.5) : random.uniform(-1, 1)) / radius : 0;
      target_(i) = view.centre(i) + (pump ? 0 : radius * static_cast<Scalar>(random.uniform(-0.5, 0.5)));
    }
  }

  void draw_wave(Random& random, Matrix<Scalar>& plan) {
    random.fill_direction(second_);
    const double period = 1.7 * static_cast<double>(plan.cols()) * std::exp(random.uniform(-1, 1));
    const double phase = random.uniform();
    for (Index s = 0; s < plan.cols(); ++s) {
      const auto angle =
          static_cast<Scalar>(2 * std::numbers::pi * (phase + static_cast<double>(s) / period));
      for (Index j = 0; j < plan.rows(); ++j)
        blend_(j) = std::cos(angle) * first_(j) + std::sin(angle) * second_(j);
      set_direction(plan, s, blend_);
    }
  }

  /// Replaces or nudges one stretch.
  void mutate(Random& random, Matrix<Scalar>& plan) {
    const Index length = plan.cols();
    const Index start = std::max<Index>(random.below(length + length / 5) - length / 5, 0);
    const Index end = std::min(start + 1 + random.below(length / 2), length);
    const Scalar kept = first_.size() > 1 && random.uniform() < 0.5 ? 1 : 0;
    if (first_.size() == 1) first_(0) = plan(0, start) > 0 ? -1 : 1;
    for (Index s = start; s < end; ++s) {
      for (Index j = 0; j < plan.rows(); ++j) blend_(j) = Scalar(0.6) * first_(j) + kept * plan(j, s);
      set_direction(plan, s, blend_);
    }
  }

  typename M::State gain_, target_;
  typename M::Input first_, second_, blend_;
};

}  // namespace probedyn::detail
