#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "probedyn/core/random.hpp"
#include "probedyn/numerics/symmetric.hpp"
#include "probedyn/rigid/rigid_dynamics.hpp"

namespace probedyn {

/// The combinations of linear_parameters() that a robot's torques depend on. No experiment can tell more.
struct BaseParameters {
  std::vector<Index> leading;  ///< the linear parameter that each is named for, and that is in no other
  Eigen::MatrixXd weights;     ///< base = weights * linear_parameters()

  Index size() const { return std::ssize(leading); }
};

/// Such as "elbow.izz". `term` is a place in linear_parameters().
inline std::string term_name(const Robot& robot, Index term) {
  constexpr std::array<const char*, joint_terms> names{
      "mass", "mx", "my", "mz", "ixx", "ixy", "iyy", "ixz", "iyz", "izz", "rotor", "viscous", "dry", "bias"};
  return robot.name_of(term / joint_terms) + "." + names[term % joint_terms];
}

/// From the regressor at random states (Gautier's numerical method). What an outer link adds is counted with
/// the inner ones. The robot must pass its check.
inline BaseParameters base_parameters(const Robot& robot) {
  // A drawing's right angles are good to a few digits, and what shows only through their error is dropped.
  constexpr double distinct = 1e-6, rounding = 1e-12;
  constexpr std::array<Index, joint_terms> preferred{
      bias_term, 9, 4, 6, 5, 7, 8, 1, 2, 3, 0, rotor_term, viscous_term, dry_term};
  const Index n = robot.size(), terms = joint_terms * n;
  RigidDynamics dynamics(robot);
  Random random;
  Eigen::MatrixXd Y(terms, n), gram = Eigen::MatrixXd::Zero(terms, terms);
  for (Index draw = 0; draw < 10 * joint_terms; ++draw) {
    const Eigen::MatrixXd state = random.normal(n, 3);
    dynamics.regressor(state.col(0), state.col(1), state.col(2), Y);
    gram += square_of(Y);
  }
  // Gauss-Jordan elimination, after which a pivot's row holds its combination.
  const Eigen::VectorXd sizes = gram.diagonal();
  BaseParameters base;
  for (const Index joint : robot.outwards()) {
    for (const Index term : preferred) {
      const Index k = joint_terms * joint + term;
      if (gram(k, k) <= distinct * sizes(k) + rounding * sizes.maxCoeff()) continue;
      base.leading.push_back(k);
      const Eigen::VectorXd pivot = gram.col(k);
      for (Index j = 0; j < terms; ++j) {
        const double share = gram(k, j) / pivot(k);
        gram.col(j) -= share * pivot;
        gram(k, j) = share;
      }
    }
  }
  base.weights.resize(base.size(), terms);
  for (Index b = 0; b < base.size(); ++b) base.weights.row(b) = gram.row(base.leading[b]);
  return base;
}

}  // namespace probedyn
