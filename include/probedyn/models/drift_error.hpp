#pragma once

#include <limits>
#include <utility>
#include <vector>

#include "probedyn/core/random.hpp"
#include "probedyn/models/dynamics.hpp"
#include "probedyn/plants/plant.hpp"

namespace probedyn {

/// `count` even steps from -reach to reach along one entry of (x, u).
struct GridAxis {
  Index entry;
  double reach;
  Index count;
};

/// The product of the axes, a point a column; other entries are zero. No points if an axis is not among the
/// entries or has one step.
inline Eigen::MatrixXd grid_points(Index size, const std::vector<GridAxis>& axes) {
  Index total = 1;
  for (const GridAxis& axis : axes)
    total *= axis.entry >= 0 && axis.entry < size && axis.count > 1 ? axis.count : 0;
  Eigen::MatrixXd points = Eigen::MatrixXd::Zero(size, total);
  for (Index point = 0; point < total; ++point) {
    Index rest = point;
    for (const GridAxis& axis : axes) {
      points(axis.entry, point) =
          axis.reach *
          (2.0 * static_cast<double>(rest % axis.count) / static_cast<double>(axis.count - 1) - 1);
      rest /= axis.count;
    }
  }
  return points;
}

/// Uniform draws from the box whose entries reach this far either side of zero.
inline Eigen::MatrixXd random_points(const std::vector<double>& reach, Index count) {
  Random random;
  Eigen::MatrixXd points(std::ssize(reach), count);
  for (Index point = 0; point < count; ++point) {
    for (Index i = 0; i < points.rows(); ++i) points(i, point) = random.uniform(-reach[i], reach[i]);
  }
  return points;
}

/// The squared error of a model's drift, as a mean over some points and the learned rows. It is NaN if the
/// sizes of the plant, the points and the model differ.
class DriftError {
 public:
  /// `points` has one (x, u) a column.
  template <Plant P>
  DriftError(const P& plant, Eigen::MatrixXd points) : points_(std::move(points)) {
    using Scalar = typename P::State::Scalar;
    const Index n = std::ssize(plant.settings().start), m = points_.rows() - n;
    const auto fits = [](Index size, int fixed) { return size > 0 && (fixed == Dynamic || fixed == size); };
    if (!fits(n, P::State::SizeAtCompileTime) || !fits(m, P::Input::SizeAtCompileTime)) return;
    truth_.resize(n, points_.cols());
    for (Index i = 0; i < points_.cols(); ++i) {
      const Vector<Scalar> point = points_.col(i).cast<Scalar>();
      truth_.col(i) = typename P::State(plant.drift(point.head(n), point.tail(m))).template cast<double>();
    }
  }

  template <DynamicsModel M>
  double operator()(const M& model) const {
    using Scalar = typename M::Scalar;
    if (model.states() != truth_.rows() || model.states() + model.inputs() != points_.rows())
      return std::numeric_limits<double>::quiet_NaN();
    typename M::State x, f;
    typename M::Input u;
    double sum = 0;
    for (Index i = 0; i < points_.cols(); ++i) {
      x = points_.col(i).head(model.states()).template cast<Scalar>();
      u = points_.col(i).tail(model.inputs()).template cast<Scalar>();
      model.drift(x, u, f);
      sum += (f.template cast<double>() - truth_.col(i)).squaredNorm();
    }
    return sum / static_cast<double>(points_.cols() * model.outputs());
  }

 private:
  Eigen::MatrixXd points_, truth_;
};

}  // namespace probedyn
