#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "probedyn/control/identify_options.hpp"
#include "probedyn/control/output_feedback.hpp"
#include "probedyn/learn/lagged_fit.hpp"

namespace probedyn {
namespace detail {

/// The shortest v that brings M v nearest to b. The rows of M are at most of unit length.
inline Eigen::MatrixXd shortest_solution(const Eigen::MatrixXd& M, const Eigen::MatrixXd& b) {
  const SymmetricEigen eigen = symmetric_eigen(square_of(M));
  const Eigen::VectorXd inverse = (eigen.values.array() > 1e-13).select(eigen.values.cwiseInverse(), 0);
  const Eigen::MatrixXd multipliers = product_of(congruence(eigen.vectors, inverse.asDiagonal()), b);
  return product_of(M.transpose(), multipliers);
}

}  // namespace detail

/// The equilibrium of the fitted model nearest to a set point, and among those the nearest to the data's
/// mean. Distances are in each column's standard deviations. A NaN leaves that state free, and an empty set
/// point all of them. With fewer inputs than states, most set points can only be approached: compare the
/// result's x. The idle inputs stay at their means.
inline Result<OperatingPoint> operating_point(const LaggedFit& fit, const Eigen::VectorXd& set_point = {},
                                              const std::vector<Index>& idle_inputs = {}) {
  const LagLayout& layout = fit.model.layout;
  const Index n = layout.states;
  const Index size = n + layout.inputs;
  if (Outcome valid = detail::check_set_point(set_point, n); !valid) return valid;
  if (std::ranges::any_of(idle_inputs, [&](Index j) { return j < 0 || j >= layout.inputs; }))
    return Status::wrong_size;
  if (!fit.unexcited.empty()) return Status::rank_deficient;

  // With [x; u] = mean + spread v, an equilibrium has M v = gap.
  Eigen::VectorXd mean(size);
  Eigen::VectorXd spread(size);
  mean << fit.mean.head(n), fit.mean.tail(layout.inputs);
  spread << fit.spread.head(n), fit.spread.tail(layout.inputs);
  Eigen::MatrixXd M = Eigen::MatrixXd::Identity(n, size);
  for (Index k = 0; k < layout.regressors(); ++k) M.col(layout.channel(k)) -= fit.model.coefficients.col(k);
  Eigen::VectorXd gap = fit.model.offset - detail::product_of(M, mean);
  for (const Index input : idle_inputs) spread(n + input) = 0;
  M = M * spread.asDiagonal();
  for (Index i = 0; i < n; ++i) {
    const double length = std::max(M.row(i).norm(), detail::negligible_noise * spread(i));
    M.row(i) /= length;
    gap(i) /= length;
  }
  Eigen::VectorXd v = detail::shortest_solution(M, gap);

  const Eigen::MatrixXd along_equilibria =
      Eigen::MatrixXd::Identity(size, size) - detail::shortest_solution(M, M);
  Eigen::MatrixXd wanted = Eigen::MatrixXd::Zero(n, size);
  Eigen::VectorXd distance = Eigen::VectorXd::Zero(n);
  for (Index i = 0; i < set_point.size(); ++i) {
    if (std::isnan(set_point(i))) continue;
    wanted.row(i) = along_equilibria.row(i);
    distance(i) = (set_point(i) - mean(i)) / spread(i) - v(i);
  }
  v += detail::product_of(along_equilibria, detail::shortest_solution(wanted, distance));
  const Eigen::VectorXd point = mean + spread.cwiseProduct(v);
  return OperatingPoint{point.head(n), point.tail(layout.inputs)};
}

}  // namespace probedyn
