#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/core/wording.hpp"
#include "probedyn/numerics/quantiles.hpp"
#include "probedyn/rigid/detail/base_parameters.hpp"
#include "probedyn/rigid/detail/conventions.hpp"

namespace probedyn {

struct RobotFitOptions {
  /// Holds each gain at the robot's. Otherwise they are fitted, unless the robot's explain the data as well.
  bool gains_known = false;
  double delta = 0.05;  ///< the probability that an interval misses
};

/// A value, and half the width of its interval.
struct Estimate {
  double value = 0, margin = 0;

  bool determined() const { return margin < std::abs(value); }
};

struct RobotFit {
  /// The friction and the bias are in the input's unit, in which the data fix them whatever the gain.
  struct Drive {
    Estimate gain, viscous, dry, bias;
  };

  Robot robot{};   ///< the most probable one, whose links are all possible
  double lag = 0;  ///< from a logged input to its torque, in seconds
  /// If so, the data fix all only up to a common factor, which comes from the masses that were given.
  bool gains_fitted = false;
  std::vector<Index> guessed{};  ///< the joints whose links had no inertia, or an impossible one
  /// For each joint, the seconds in which its input was so far from the model's that the fit left it out.
  std::vector<double> left_out{};
  /// A change of sign, zero or mounting with which the log would fit somewhat better, if there is one.
  std::string doubt{};
  std::vector<Drive> drives{};
  BaseParameters base{};
  std::vector<Estimate>
      estimates{};                ///< of the base parameters. The intervals rest on the data, and that factor
  Eigen::MatrixXd information{};  ///< that the data hold on the base parameters, at the fitted gains
  Eigen::VectorXd precision{};    ///< the information in a second of each joint's torque
};

namespace detail {

/// Sets the estimates, from the information on the base parameters, the gains and the lag.
inline Outcome add_intervals(RobotFit& fit, const InputErrors& errors, double scale_variance, double width) {
  constexpr double rounding = 1e-12;
  const Index n = fit.robot.size(), terms = joint_terms * n, count = fit.base.size();
  Eigen::VectorXd gradient;
  Eigen::MatrixXd H, chosen = Eigen::MatrixXd::Zero(count + n + 1, errors.unknowns());
  errors.cost(fit.robot, fit.lag, &gradient, &H);
  for (Index b = 0; b < count; ++b) chosen(b, fit.base.leading[b]) = 1;
  for (Index k = fit.gains_fitted ? 0 : n; k <= n; ++k) chosen(count + k, terms + k) = 1;
  H = congruence(chosen, H);
  H.diagonal().array() += rounding * (H.diagonal().array() + 1);
  fit.information = H.topLeftCorner(count, count);
  H.diagonal().segment(count, n).array() += 1 / (free_gain_width * free_gain_width);
  if (fit.gains_fitted)
    H.block(count, count, n, n).array() += 1 / (scale_variance * static_cast<double>(n * n));
  const auto C = invert_definite(H);
  if (!C) return {Status::non_finite, "the log's numbers are too large or too small to compute with"};

  const Eigen::VectorXd values = product_of(fit.base.weights, linear_parameters(fit.robot));
  for (Index b = 0; b < count; ++b) fit.estimates.push_back({values(b), width * std::sqrt((*C)(b, b))});
  for (Index j = 0; j < n; ++j) {
    const Joint& joint = fit.robot.joints[j];
    const Index g = count + j;
    const double gain_variance = fit.gains_fitted ? (*C)(g, g) : 0;
    const auto over_gain = [&](Index term, double value) -> Estimate {
      const Index b = std::ranges::find(fit.base.leading, joint_terms * j + term) - fit.base.leading.begin();
      const double variance =
          b == count ? unlimited : (*C)(b, b) - 2 * value * (*C)(b, g) + value * value * gain_variance;
      return {value / joint.gain, width * std::sqrt(std::max(variance, 0.0)) / std::abs(joint.gain)};
    };
    fit.drives.push_back({{joint.gain, width * std::abs(joint.gain) * std::sqrt(gain_variance)},
                          over_gain(viscous_term, joint.viscous),
                          over_gain(dry_term, joint.dry),
                          over_gain(bias_term, joint.bias)});
  }
  return {};
}

}  // namespace detail

/// Fits a robot's inertias, rotors, friction and gains to the inputs that a logged motion took, with the
/// robot as the prior. It fits torque and not motion, since on a geared arm friction swamps a simulation.
/// Each joint is weighted by its own errors, and by how long they stay correlated. It fails if the log fits
/// far better with another sign or zero of a joint, or another mounting.
inline Result<RobotFit> fit_robot(const Robot& robot, const JointMotion& motion,
                                  const RobotFitOptions& options = {}) {
  constexpr int most_passes = 4;
  if (Outcome valid = robot.check(); !valid) return valid;
  if (motion.q.rows() != robot.size() || motion.u.rows() != robot.size() || motion.size() == 0)
    return {Status::wrong_size, "the motion is not of this robot"};
  const Result<double> squared_width = chi_square_quantile(1, options.delta);
  if (!squared_width) return squared_width.outcome();
  for (Index j = 0; j < robot.size(); ++j) {
    if (motion.u.row(j).isZero(0))
      return {Status::rank_deficient, "the input of " + robot.name_of(j) + " is always zero"};
  }
  const detail::JointColumns telling = detail::telling_columns(motion);
  detail::InputErrors errors(robot, motion, telling);
  detail::LikeliestFit best = detail::likeliest_fit(robot, errors, motion, options.gains_known);
  for (int pass = 0; pass < most_passes; ++pass) {
    detail::JointColumns kept = detail::explained_columns(best.fit, motion);
    if (kept == errors.columns()) break;
    errors = {robot, motion, std::move(kept)};
    best = detail::likeliest_fit(robot, errors, motion, options.gains_known);
  }
  const detail::RivalDrawing rival = detail::best_drawing(robot, best.fit, motion, errors.columns());
  RobotFit fit{.robot = best.fit.robot(),
               .lag = best.fit.lag(),
               .gains_fitted = best.scale_variance.has_value(),
               .guessed = RobotParameters(robot).guessed(),
               .doubt = detail::joined(rival.changes, " and "),
               .base = base_parameters(robot)};
  if (rival.gain > std::numbers::ln10) {
    return {Status::invalid_option,
            "the log and the robot differ in a joint's sign or zero, or in the mounting; one reading of the "
            "log that fits far better has " +
                fit.doubt};
  }
  for (Index j = 0; j < robot.size(); ++j)
    fit.left_out.push_back(static_cast<double>(telling[j].size() - errors.columns()[j].size()) *
                           motion.spacing);
  fit.precision = errors.weights / motion.spacing;
  for (Index j = 0; j < robot.size(); ++j) fit.precision(j) /= std::pow(fit.robot.joints[j].gain, 2);
  if (Outcome found =
          detail::add_intervals(fit, errors, best.scale_variance.value_or(0), std::sqrt(*squared_width));
      !found)
    return found;
  return fit;
}

}  // namespace probedyn
