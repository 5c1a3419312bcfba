#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "probedyn/statespace/friction.hpp"

// How find_friction() fits its equation.

namespace probedyn {
namespace detail {

/// The equation of Friction, averaged over windows in which the plant moves one way. Noise in v then hardly
/// enters dv/dt, and a short delay does not matter.
class FrictionFit {
 public:
  FrictionFit(const Dataset& data, Index output, bool of_position)
      : found{output, of_position}, u_(in_units(data, data.y.rows())) {
    const Eigen::ArrayXd y = in_units(data, output);
    std::vector<double> bends{0};
    for (const Dataset::Run& run : data.runs) {
      for (Index t = run.begin + 2; t < run.end; ++t)
        bends.push_back(std::abs(y(t) - 2 * y(t - 1) + y(t - 2)));
    }
    // For white noise, three quarters of the second differences are under 2.8 deviations.
    const auto quartile = bends.begin() + 3 * std::ssize(bends) / 4;
    std::ranges::nth_element(bends, quartile);
    found.rest = *quartile * (of_position ? 1.4 : 0.7);

    std::vector<double> rows;
    for (const Dataset::Run& run : data.runs) {
      for (Index t = run.begin; t + window + 1 < run.end; t += window / 2) {
        Eigen::Array<double, window + 1, 1> v;
        for (Index k = 0; k <= window; ++k) v(k) = found.speed(y(t + k), y(t + k + 1));
        if (!(v > found.rest).all() && !(v < -found.rest).all()) continue;
        starts_.push_back(t);
        rows.insert(rows.end(), {1, mean(v), (v(window) - v(0)) / window, std::copysign(1.0, v(0))});
      }
    }
    terms_ = Eigen::MatrixXd::Map(rows.data(), 4, std::ssize(starts_));
  }

  /// The share of the input's variance that is left, or infinity if neither dry friction nor a dead zone
  /// shows. Each must halve what the equation leaves without it.
  double solve() {
    constexpr Index fewest_windows = 20;
    constexpr double most_left = 0.02, least_own_share = 0.05;
    const auto forwards = (terms_.row(3).array() > 0).count();
    if (std::min(forwards, terms_.cols() - forwards) < fewest_windows) return HUGE_VAL;
    // At one speed each way, dry and viscous friction look alike.
    if (regress(terms_.row(3).transpose(), 3).left < least_own_share) return HUGE_VAL;
    Fit best = with_dead_zone(0, 3);
    const double linear = best.left;
    for (const Fit& richer : {with_dead_zone(0, 4), best_dead_zone(3), best_dead_zone(4)}) {
      if (2 * richer.left < best.left && richer.weights(2) * richer.weights(3) >= 0) best = richer;
    }
    found.load = best.weights(0), found.viscous = best.weights(1), found.inertia = best.weights(2);
    found.dry = best.weights(3), found.dead_zone = best.dead_zone;
    return best.left < std::min(linear, most_left) ? best.left : HUGE_VAL;
  }

  Friction found;

 private:
  static constexpr Index window = 8;

  struct Fit {
    Eigen::Vector4d weights = Eigen::Vector4d::Zero();
    double left = HUGE_VAL, dead_zone = 0;
  };

  static Eigen::ArrayXd in_units(const Dataset& data, Index channel) {
    const Eigen::ArrayXd row = channel < data.y.rows() ? data.y.row(channel) : data.u.row(0);
    return data.scaling.centre(channel) + data.scaling.spread(channel) * row;
  }

  /// By the trapezium rule.
  static double mean(const Eigen::Array<double, window + 1, 1>& values) {
    return (values.sum() - (values(0) + values(window)) / 2) / window;
  }

  Fit regress(const Eigen::VectorXd& target, Index terms) const {
    const Eigen::MatrixXd used = terms_.topRows(terms);
    Fit fit;
    fit.weights.head(terms) = ridged_solve(square_of(used), times(used, target));
    fit.left = (target - times(terms_.transpose(), fit.weights)).squaredNorm() /
               (target.array() - target.mean()).square().sum();
    return fit;
  }

  Fit with_dead_zone(double width, Index terms) const {
    const Eigen::ArrayXd drive = u_ - u_.min(width).max(-width);
    Eigen::VectorXd target(terms_.cols());
    for (Index k = 0; k < target.size(); ++k) target(k) = mean(drive.segment<window + 1>(starts_[k]));
    Fit fit = regress(target, terms);
    fit.dead_zone = width;
    return fit;
  }

  /// On a grid that closes in on the best width.
  Fit best_dead_zone(Index terms) const {
    constexpr int points = 4, rounds = 4;
    Fit best;
    double step = std::min(u_.maxCoeff(), -u_.minCoeff()) / (4 * points), centre = points * step;
    for (int round = 0; round < rounds && step > 0; ++round, step /= points, centre = best.dead_zone) {
      for (int k = -points; k <= points; ++k) {
        const Fit fit = with_dead_zone(std::max(centre + k * step, 0.0), terms);
        if (fit.left < best.left) best = fit;
      }
    }
    return best;
  }

  Eigen::ArrayXd u_;
  std::vector<Index> starts_;
  Eigen::MatrixXd terms_;  ///< 1, v, dv/dt and sign(v), for each window
};

}  // namespace detail

template <class>
std::optional<Friction> find_friction(const Dataset& data) {
  std::optional<Friction> best;
  double least = HUGE_VAL;
  for (Index k = 0; k < 2 * data.y.rows() && data.u.rows() == 1; ++k) {
    detail::FrictionFit fit(data, k / 2, k % 2 == 1);
    if (const double left = fit.solve(); left < least) least = left, best = fit.found;
  }
  return best;
}
PROBEDYN_PRECOMPILE(find_friction);

}  // namespace probedyn
