#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/core/types.hpp"

namespace probedyn {

/// M V = U diag(values), with V square and orthogonal and the values decreasing. A column of U is zero where
/// its value is, so the last columns of V span the null space.
struct SingularValues {
  Eigen::MatrixXd U;
  Eigen::VectorXd values;
  Eigen::MatrixXd V;

  Index rank(double least) const { return (values.array() > least).count(); }

  /// The pseudo-inverse on the `count` largest values.
  Eigen::MatrixXd inverse(Index count) const {
    const Eigen::MatrixXd scaled = V.leftCols(count) * values.head(count).cwiseInverse().asDiagonal();
    const Eigen::MatrixXd across = U.leftCols(count).transpose();
    return scaled * across;
  }
};

/// By one-sided Jacobi rotations (Hestenes), which find small values accurately. Eigen's JacobiSVD takes 1.4
/// times as long, and gives another basis of a null space. The observer is tuned along that basis, and a loop
/// of three inputs lost a tenth of its bandwidth by it.
inline SingularValues singular_values(Eigen::MatrixXd M) {
  constexpr int most_sweeps = 40;
  const Index n = M.cols();
  const double negligible = 1e-32 * M.squaredNorm();
  Eigen::MatrixXd V = Eigen::MatrixXd::Identity(n, n);
  bool rotated = true;
  for (int sweep = 0; rotated && sweep < most_sweeps; ++sweep) {
    rotated = false;
    for (Index j = 1; j < n; ++j) {
      for (Index i = 0; i < j; ++i) {
        const double a = M.col(i).squaredNorm();
        const double b = M.col(j).squaredNorm();
        const double cross = M.col(i).dot(M.col(j));
        if (!(std::abs(cross) > 1e-15 * std::sqrt(a * b)) || std::min(a, b) <= negligible) continue;
        const double zeta = (b - a) / (2 * cross);
        const double tangent = std::copysign(1.0, zeta) / (std::abs(zeta) + std::hypot(1.0, zeta));
        const double cosine = 1 / std::hypot(1.0, tangent);
        for (Eigen::MatrixXd* turned : {&M, &V}) {
          for (Index k = 0; k < turned->rows(); ++k) {
            double& left = (*turned)(k, i);
            double& right = (*turned)(k, j);
            const double old = std::exchange(left, cosine * (left - tangent * right));
            right = cosine * (right + tangent * old);
          }
        }
        rotated = true;
      }
    }
  }
  std::vector<std::pair<double, Index>> order;
  order.reserve(static_cast<std::size_t>(n));
  for (Index j = 0; j < n; ++j) order.emplace_back(M.col(j).allFinite() ? -M.col(j).norm() : 0, j);
  std::ranges::sort(order);
  SingularValues found{Eigen::MatrixXd::Zero(M.rows(), n), Eigen::VectorXd(n), V};
  for (Index k = 0; k < n; ++k) {
    found.values(k) = -order[k].first;
    found.V.col(k) = V.col(order[k].second);
    if (found.values(k) > 0) found.U.col(k) = M.col(order[k].second) / found.values(k);
  }
  return found;
}

}  // namespace probedyn
