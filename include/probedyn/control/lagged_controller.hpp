#pragma once

#include "probedyn/core/archive.hpp"
#include "probedyn/learn/lagged_model.hpp"

namespace probedyn {

/// An equilibrium: the steady input u holds the state x.
struct OperatingPoint {
  Eigen::VectorXd x;
  Eigen::VectorXd u;

  void serialise(Archive auto& archive) { archive(x, u); }
};

/// Applies u = u0 + K (s - s0) and keeps the lags in s. Only the constructor allocates.
class LaggedController {
 public:
  /// The input is zero until a policy is set.
  explicit LaggedController(const LagLayout& layout)
      : layout_(layout),
        K_(Eigen::MatrixXd::Zero(layout.inputs, layout.order())),
        rest_(Eigen::VectorXd::Zero(layout.regressors())),
        z_(rest_),
        input_(Eigen::VectorXd::Zero(layout.inputs)) {}

  /// Changes the gain and the operating point, and keeps the lags.
  Status set_policy(const Eigen::MatrixXd& K, const OperatingPoint& point) {
    if (K.rows() != layout_.inputs || K.cols() != layout_.order() || point.x.size() != layout_.states ||
        point.u.size() != layout_.inputs) {
      return Status::wrong_size;
    }
    if (!K.allFinite() || !point.x.allFinite() || !point.u.allFinite()) return Status::non_finite;
    K_ = K;
    for (Index k = 0; k < rest_.size(); ++k) {
      const Index channel = layout_.channel(k);
      rest_(k) = channel < layout_.states ? point.x(channel) : point.u(channel - layout_.states);
    }
    return Status::ok;
  }

  /// Takes the new measurement and computes input(). The first step after a reset assumes that the plant has
  /// been at x under u0.
  template <Dense State>
  Status step(const State& x) {
    if (x.size() != layout_.states) return Status::wrong_size;
    if (!x.allFinite()) return Status::non_finite;
    if (!started_) z_ = rest_;
    layout_.shift(z_);
    for (Index k = 0; k < layout_.states * (started_ ? 1 : layout_.lags); ++k) z_(k) = x(k % layout_.states);
    started_ = true;
    const Index order = layout_.order();
    for (Index i = 0; i < layout_.inputs; ++i) {
      z_(order + i) = input_(i) = rest_(order + i) + K_.row(i).dot(z_.head(order) - rest_.head(order));
    }
    return Status::ok;
  }

  const Eigen::VectorXd& input() const { return input_; }

  /// Call after step() if the plant got something other than input(): a clipped input, or one with dither.
  template <Dense Input>
  Status report_applied(const Input& u) {
    if (u.size() != layout_.inputs) return Status::wrong_size;
    if (!u.allFinite()) return Status::non_finite;
    for (Index i = 0; i < layout_.inputs; ++i) z_(layout_.order() + i) = u(i);
    return Status::ok;
  }

  /// Forgets the lags, after a reset of the plant or a gap.
  void reset() { started_ = false; }

  const LagLayout& layout() const { return layout_; }

  void serialise(Archive auto& archive) { archive.sized(K_, rest_, z_, input_, started_); }

 private:
  LagLayout layout_;
  Eigen::MatrixXd K_;
  Eigen::VectorXd rest_;  ///< [s0; u0]
  Eigen::VectorXd z_;
  Eigen::VectorXd input_;
  bool started_ = false;
};

}  // namespace probedyn
