#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "probedyn/models/dynamics.hpp"

namespace testing {

/// A user's model, with the members that DynamicsModel lists and no others:
/// angle'' = -theta_0 sin(angle) - theta_1 angle' + theta_2 u.
class OwnPendulum {
 public:
  using Scalar = double;
  using State = Eigen::Vector2d;
  using Input = Eigen::Matrix<double, 1, 1>;
  static constexpr int fixed_states = 2, fixed_inputs = 1;

  probedyn::Outcome check() const { return {}; }
  Eigen::Index states() const { return 2; }
  Eigen::Index inputs() const { return 1; }
  const probedyn::Coordinates& coordinates() const { return coordinates_; }
  probedyn::Integration integration() const { return probedyn::Integration::runge_kutta; }
  const std::vector<std::array<Eigen::Index, 2>>& rates() const { return rates_; }

  void drift(const State& x, const Input& u, State& f) const {
    f << x(1), -theta_(0) * std::sin(x(0)) - theta_(1) * x(1) + theta_(2) * u(0);
  }

  void linearise(const State& x, const Input& /*u*/, Eigen::Matrix2d& A, Eigen::Vector2d& B) const {
    A << 0, 1, -theta_(0) * std::cos(x(0)), -theta_(1);
    B << 0, theta_(2);
  }

  const Eigen::VectorXd& parameters() const { return theta_; }
  Eigen::VectorXd& parameters() { return theta_; }
  probedyn::Prior<double> prior() const { return {.deviation = Eigen::Vector3d(10, 2, 5)}; }
  Eigen::Index outputs() const { return 1; }
  const std::vector<Eigen::Index>& learned_rows() const { return rows_; }
  const Eigen::VectorXd& output_scale() const { return scale_; }

  void jacobian(const State& x, const Input& u, Eigen::MatrixXd& J, Eigen::Index first) const {
    J.col(first) = Eigen::Vector3d(-std::sin(x(0)), -x(1), u(0)) / scale_(0);
  }

  void adopt(const OwnPendulum& other) { theta_ = other.theta_; }

 private:
  probedyn::Coordinates coordinates_{std::vector<Eigen::Index>{0}};
  std::vector<std::array<Eigen::Index, 2>> rates_{{0, 1}};
  std::vector<Eigen::Index> rows_{1};
  Eigen::VectorXd theta_ = Eigen::Vector3d(10, 0, 1), scale_ = Eigen::VectorXd::Constant(1, 10);
};

}  // namespace testing
