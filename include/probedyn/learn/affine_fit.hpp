#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "probedyn/learn/least_squares.hpp"
#include "probedyn/models/dynamics.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"

namespace probedyn {

/// LeastSquares of (next x - x) / dt on the states and the inputs, with a constant, and with each angle as
/// its cosine and sine. It is rough, but it needs no scales and few samples, and it extrapolates, where a
/// young network does none of these. Nothing allocates after construction.
template <Real S, int States = Dynamic, int Inputs = Dynamic>
class AffineFit {
 public:
  using Scalar = S;
  using State = Vector<Scalar, States>;
  using Input = Vector<Scalar, Inputs>;
  static constexpr int fixed_states = States;
  static constexpr int fixed_inputs = Inputs;

  AffineFit(Index states, Index inputs, const Coordinates& coordinates)
      : n_(states),
        m_(inputs),
        p_(1 + states + std::ssize(coordinates.angles()) + inputs),
        coordinates_(coordinates),
        squares_(p_, n_),
        ridged_(squares_),
        slopes_(Eigen::MatrixXd::Zero(n_, p_)),
        room_(p_ + n_, p_),
        origin_(Eigen::VectorXd::Zero(p_)),
        noise_(Eigen::VectorXd::Zero(n_)),
        last_error_(noise_),
        recent_error_(noise_),
        carried_(noise_),
        z_(origin_),
        y_(noise_),
        predicted_(State::Zero(n_)) {
    ridged_.add_ridge(z_.setOnes(), room_);
  }

  Index states() const { return n_; }
  Index inputs() const { return m_; }
  const Coordinates& coordinates() const { return coordinates_; }
  Integration integration() const { return Integration::euler; }

  /// Whether the data show beyond doubt what the inputs do.
  bool informed() const { return informed_; }

  /// Of each row: the mean squared error of the latest predictions, made before their samples were added.
  const Eigen::VectorXd& recent_error() const { return recent_error_; }

  /// Of each row: the variance of the errors of the fit to all samples.
  const Eigen::VectorXd& residual_variance() const { return noise_; }

  /// Forgets every sample.
  void clear() {
    squares_.clear();
    slopes_.setZero();
    for (Eigen::VectorXd* sums : {&origin_, &noise_, &last_error_, &recent_error_, &carried_})
      sums->setZero();
    informed_ = false;
  }

  /// `drift` is (next x - x) / dt.
  void add(const State& x, const Input& u, const State& drift) {
    this->drift(x, u, predicted_);
    const double fading = 1 / static_cast<double>(std::min<std::int64_t>(1 + squares_.samples() / 4, memory));
    for (Index i = 0; i < n_; ++i) {
      const double error = drift(i) - predicted_(i);
      recent_error_(i) += fading * (error * error - recent_error_(i));
      carried_(i) += fading * (error * last_error_(i) - carried_(i));
      last_error_(i) = error;
    }
    if (squares_.samples() == 0) origin_.tail(p_ - 1) += z_.tail(p_ - 1), encode(x, u);
    for (Index i = 0; i < n_; ++i) y_(i) = drift(i);
    if (squares_.add(z_, y_) != Status::ok) return;
    const std::int64_t count = squares_.samples();
    // A solve costs about as much as p_ samples.
    if (count > p_ + 1 && count % std::min<std::int64_t>(1 + count / 32, std::max<Index>(p_, 16)) == 0)
      solve();
  }

  void drift(const State& x, const Input& u, State& f) const {
    encode(x, u);
    detail::set_product(detail::patch(y_), detail::patch(slopes_), detail::patch(z_));
    for (Index i = 0; i < n_; ++i) f(i) = static_cast<Scalar>(y_(i));
  }

  /// The standard deviation of each row: from the fit's uncertainty, and from errors that last.
  void doubt(const State& x, const Input& u, State& deviation) const {
    encode(x, u);
    const double leverage = ridged_.leverage(z_);
    for (Index i = 0; i < n_; ++i)
      deviation(i) = static_cast<Scalar>(std::sqrt(noise_(i) * leverage + std::max(carried_(i), 0.0)));
  }

  void serialise(Archive auto& archive) {
    archive.section("affine fit", 1, [&](int) {
      archive.sized(squares_, ridged_, slopes_, origin_, noise_, last_error_, carried_, recent_error_,
                    informed_);
      archive.require(squares_.samples() >= 0);
    });
  }

 private:
  static constexpr std::int64_t memory = 50;      // samples
  static constexpr double telling_effect = 50;    // of an input, as a chi-squared
  static constexpr double least_ridge = 1e-6;     // as a share of a feature's scatter
  static constexpr double barring_ridge = 1e100;  // for a feature that has not moved

  /// Sets z_ to 1 and the features.
  void encode(const State& x, const Input& u) const {
    z_(0) = 1;
    for (Index i = 0; i < n_; ++i) z_(1 + i) = x(i) - origin_(1 + i);
    Index next = 1 + n_;
    for (const Index i : coordinates_.angles()) {
      const Scalar sine = std::sin(x(i)), cosine = std::cos(x(i));
      z_(1 + i) = sine - origin_(1 + i), z_(next) = cosine - origin_(next);
      ++next;
    }
    for (Index i = 0; i < m_; ++i, ++next) z_(next) = u(i) - origin_(next);
  }

  void solve() {
    const auto count = static_cast<double>(squares_.samples());
    // The ridge is a share of each feature's scatter about its mean, so units do not matter. A cosine and its
    // sine share one.
    for (Index j = 1; j < p_; ++j) z_(j) = squares_.factor().row(j).segment(1, j).squaredNorm();
    for (Index next = 1 + n_; const Index i : coordinates_.angles())
      z_(1 + i) = z_(next) += z_(1 + i), ++next;
    z_(0) = 0;
    for (Index j = 1; j < p_; ++j)
      z_(j) = z_(j) > 0 ? (least_ridge + 1 / (count * count)) * z_(j) : barring_ridge;
    ridged_ = squares_;
    ridged_.add_ridge(z_, room_);
    ridged_.solve(slopes_);
    for (Index i = 0; i < n_; ++i)
      noise_(i) =
          ridged_.factor().row(p_ + i).segment(p_, i + 1).squaredNorm() / (count - static_cast<double>(p_));
    for (Index j = p_ - m_; j < p_ && !informed_ && squares_.samples() > 2 * (p_ - 1); ++j) {
      z_.setZero()(j) = 1;
      const double variance = ridged_.leverage(z_);
      for (Index i = 0; i < n_; ++i)
        informed_ = informed_ || slopes_(i, j) * slopes_(i, j) > telling_effect * noise_(i) * variance;
    }
  }

  Index n_, m_, p_;  // states, inputs and regressors
  Coordinates coordinates_;
  LeastSquares squares_;
  LeastSquares ridged_;  // as of the last solve
  Eigen::MatrixXd slopes_, room_;
  Eigen::VectorXd origin_;  // the first sample's features, so that one which stays there is exactly zero
  Eigen::VectorXd noise_, last_error_, recent_error_;
  Eigen::VectorXd carried_;  // the mean product of successive errors
  bool informed_ = false;
  mutable Eigen::VectorXd z_, y_;
  State predicted_;
};

}  // namespace probedyn
