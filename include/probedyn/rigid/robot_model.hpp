#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "probedyn/models/dynamics.hpp"
#include "probedyn/rigid/detail/robot_parameters.hpp"

namespace probedyn {

/// A Robot as a FilteredModel. The state is the joints' positions and then their speeds, each joint has an
/// input, and the parameters are those of RobotParameters. All derivatives are exact.
///
/// One that fails check() must not be evaluated. Nothing allocates after construction but prior() and
/// robot(). It has scratch space inside, so give each thread its own copy.
class RobotModel {
 public:
  using Scalar = double;
  using State = Eigen::VectorXd;
  using Input = Eigen::VectorXd;
  static constexpr int fixed_states = Dynamic, fixed_inputs = Dynamic;

  explicit RobotModel(const Robot& robot)
      : outcome_(robot.check()),
        map_(outcome_ ? robot : Robot{.joints = {Joint{}}}),
        n_(map_.start().size()),
        theta_(Eigen::VectorXd::Zero(map_.size())),
        scale_(Eigen::VectorXd::Constant(n_, RobotParameters::usual_acceleration)),
        dynamics_(map_.start()),
        slopes_(n_),
        applied_(Eigen::VectorXd::Constant(map_.size(), unlimited)),
        gains_(scale_),
        torque_(scale_),
        a_(scale_),
        Y_(Eigen::MatrixXd::Zero(joint_terms * n_, n_)) {
    std::vector<Index> angles;
    for (Index i = 0; i < n_; ++i) {
      if (map_.start().joints[i].endless()) angles.push_back(i);
      rates_.push_back({i, n_ + i});
      rows_.push_back(n_ + i);
    }
    coordinates_ = Coordinates(angles);
  }

  /// As learned so far.
  Robot robot() const { return map_.robot(theta_); }

  const Outcome& check() const { return outcome_; }
  Index states() const { return 2 * n_; }
  Index inputs() const { return n_; }
  Index outputs() const { return n_; }
  const Coordinates& coordinates() const { return coordinates_; }
  Integration integration() const { return Integration::runge_kutta; }
  const std::vector<std::array<Index, 2>>& rates() const { return rates_; }
  const std::vector<Index>& learned_rows() const { return rows_; }
  const Eigen::VectorXd& output_scale() const { return scale_; }
  const Eigen::VectorXd& parameters() const { return theta_; }
  Eigen::VectorXd& parameters() { return theta_; }
  Prior<double> prior() const { return map_.prior(); }
  void adopt(const RobotModel& other) { theta_ = other.theta_; }

  void drift(const State& x, const Input& u, State& f) const {
    prepare(u);
    f.head(n_) = x.tail(n_);
    dynamics_.accelerations(x.head(n_), x.tail(n_), torque_, f.tail(n_));
  }

  /// The drift comes free with A and B, if `f` is given.
  void linearise(const State& x, const Input& u, Eigen::MatrixXd& A, Eigen::MatrixXd& B,
                 State* f = nullptr) const {
    prepare(u);
    A.setZero(2 * n_, 2 * n_);
    B.setZero(2 * n_, n_);
    dynamics_.acceleration_slopes(x.head(n_), x.tail(n_), torque_, a_, A.block(n_, 0, n_, n_),
                                  A.block(n_, n_, n_, n_), B.block(n_, 0, n_, n_));
    for (Index j = 0; j < n_; ++j) {
      A(j, n_ + j) = 1;
      for (Index i = 0; i < n_; ++i) B(n_ + i, j) *= gains_(j);
    }
    if (f != nullptr) f->head(n_) = x.tail(n_), f->tail(n_) = a_;
  }

  /// da/dtheta = M⁻¹ d(gain u - torque)/dtheta, at the model's own accelerations.
  void jacobian(const State& x, const Input& u, Eigen::MatrixXd& J, Index first = 0) const {
    prepare(u);
    dynamics_.accelerations(x.head(n_), x.tail(n_), torque_, a_);
    const Eigen::MatrixXd& mobility = dynamics_.invert_mass_matrix();
    dynamics_.regressor(x.head(n_), x.tail(n_), a_, Y_);
    for (Index row = 0; row < n_; ++row) {
      for (Index k = 0; k < n_; ++k) {
        Vector<double, joint_terms> terms = Vector<double, joint_terms>::Zero();
        for (Index i = k; i >= 0; i = map_.start().joints[i].parent)
          terms -= mobility(i, row) / scale_(row) * Y_.block<joint_terms, 1>(joint_terms * k, i);
        double* const out = &J(joint_parameters * k, first + row);
        for (Index p = 0; p < joint_terms; ++p) out[p] = slopes_[k].col(p).dot(terms);
        out[gain_parameter] = mobility(k, row) * torque_(k) / scale_(row);
      }
    }
  }

  /// It loads only into a model with the same joints, and the same masses and gains at the start.
  void serialise(Archive auto& archive) {
    archive.section("robot", 1, [&](int) {
      archive.expect(n_);
      for (const Joint& joint : map_.start().joints)
        archive.expect(joint.name, joint.parent, joint.kind, joint.inertia.mass, joint.gain);
      archive.sized(theta_);
    });
  }

 private:
  /// Follows any change of theta, and sets the motors' torques.
  void prepare(const Input& u) const {
    if (!std::equal(theta_.data(), theta_.data() + theta_.size(), applied_.data())) {
      for (Index i = 0; i < n_; ++i) {
        Joint joint{.slip_speed = map_.start().joints[i].slip_speed};
        map_.apply(theta_, i, joint, &slopes_[i]);
        dynamics_.set_parameters(i, joint);
        gains_(i) = joint.gain;
      }
      applied_ = theta_;
    }
    for (Index i = 0; i < n_; ++i) torque_(i) = gains_(i) * u(i);
  }

  Outcome outcome_;
  RobotParameters map_;
  Index n_;
  Eigen::VectorXd theta_, scale_;
  Coordinates coordinates_;
  std::vector<std::array<Index, 2>> rates_;
  std::vector<Index> rows_;
  mutable RigidDynamics dynamics_;
  mutable std::vector<RobotParameters::Slopes> slopes_;
  mutable Eigen::VectorXd applied_, gains_, torque_, a_;
  mutable Eigen::MatrixXd Y_;
};

}  // namespace probedyn
