#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "probedyn/models/dynamics.hpp"
#include "probedyn/numerics/square_root.hpp"

namespace probedyn {

/// Least squares of (next x - x) / dt on the states and the inputs, with a constant, and with each angle as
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
        p_(states + std::ssize(coordinates.angles()) + inputs),
        coordinates_(coordinates),
        mean_(Eigen::VectorXd::Zero(p_ + n_)),
        centre_(mean_),
        scatter_(Eigen::MatrixXd::Zero(p_ + n_, p_ + n_)),
        slopes_(Eigen::MatrixXd::Zero(p_, n_)),
        root_(Eigen::VectorXd::Ones(p_)),
        noise_(Eigen::VectorXd::Zero(n_)),
        last_error_(noise_),
        carried_(noise_),
        recent_error_(noise_),
        z_(mean_),
        whitened_(mean_),
        predicted_(State::Zero(n_)) {}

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

  /// `drift` is (next x - x) / dt.
  void add(const State& x, const Input& u, const State& drift) {
    this->drift(x, u, predicted_);
    const double fading = 1 / static_cast<double>(std::min<std::int64_t>(1 + count_ / 4, memory));
    for (Index i = 0; i < n_; ++i) {
      const double error = drift(i) - predicted_(i);
      recent_error_(i) += fading * (error * error - recent_error_(i));
      carried_(i) += fading * (error * last_error_(i) - carried_(i));
      last_error_(i) = error;
    }
    encode(x, u, mean_);
    z_.tail(n_) = drift.template cast<double>() - mean_.tail(n_);
    const double share = 1 / static_cast<double>(++count_);
    mean_ += share * z_;
    for (Index j = 0; j < z_.size(); ++j)
      detail::add_scaled(&scatter_(0, j), (1 - share) * z_(j), z_.data(), j + 1);
    if (count_ > p_ + 2 && count_ % std::min<std::int64_t>(1 + count_ / 32, 16) == 0) solve();
  }

  void drift(const State& x, const Input& u, State& f) const {
    encode(x, u, centre_);
    detail::column_dots(whitened_.data(), detail::patch(slopes_), z_.data());
    for (Index i = 0; i < n_; ++i) f(i) = static_cast<Scalar>(centre_(p_ + i) + whitened_(i));
  }

  /// The standard deviation of each row: from the fit's uncertainty, and from errors that last.
  void doubt(const State& x, const Input& u, State& deviation) const {
    encode(x, u, centre_);
    root_.whiten(z_.data(), whitened_.data());
    const double leverage = whitened_.head(p_).squaredNorm() + 1 / static_cast<double>(count_ + 1);
    for (Index i = 0; i < n_; ++i)
      deviation(i) = static_cast<Scalar>(std::sqrt(noise_(i) * leverage + std::max(carried_(i), 0.0)));
  }

  void serialise(Archive auto& archive) {
    archive.section("affine fit", 1, [&](int) {
      archive.sized(count_, mean_, centre_, scatter_, slopes_, root_, noise_, last_error_, carried_,
                    recent_error_, informed_);
      archive.require(count_ >= 0);
    });
  }

 private:
  static constexpr std::int64_t memory = 50;    // samples
  static constexpr double telling_effect = 50;  // of an input, as a chi-squared
  static constexpr double least_ridge = 1e-6;   // as a share of a feature's scatter

  /// Sets the head of z_ to the features, less `centre`.
  void encode(const State& x, const Input& u, const Eigen::VectorXd& centre) const {
    for (Index i = 0; i < n_; ++i) z_(i) = x(i) - centre(i);
    Index next = n_;
    for (const Index i : coordinates_.angles()) {
      const Scalar sine = std::sin(x(i)), cosine = std::cos(x(i));
      z_(i) = sine - centre(i), z_(next) = cosine - centre(next);
      ++next;
    }
    for (Index i = 0; i < m_; ++i, ++next) z_(next) = u(i) - centre(next);
  }

  void solve() {
    centre_ = mean_;
    // The ridge is a share of each feature's own scatter, so units do not matter. A cosine and its sine share
    // one.
    z_.head(p_) = scatter_.diagonal().head(p_);
    for (Index next = n_; const Index i : coordinates_.angles()) z_(i) = z_(next) += z_(i), ++next;
    const double share = least_ridge + 1 / static_cast<double>(count_ * count_);
    for (Index j = 0; j < p_; ++j) {
      const double ridge = z_(j) > 0 ? share * z_(j) : unlimited;
      root_.invert_column(j, &scatter_(0, j), scatter_(j, j) + ridge, ridge);
    }
    root_.variances(variances_);
    for (Index i = 0; i < n_; ++i) {
      root_.whiten(&scatter_(0, p_ + i), whitened_.data());
      root_.colour(whitened_.data(), &slopes_(0, i));
      noise_(i) = std::max(scatter_(p_ + i, p_ + i) - whitened_.head(p_).squaredNorm(), 0.0) /
                  static_cast<double>(count_ - p_ - 1);
      for (Index j = p_ - m_; j < p_ && count_ > 2 * p_; ++j)
        informed_ = informed_ || slopes_(j, i) * slopes_(j, i) > telling_effect * noise_(i) * variances_(j);
    }
  }

  Index n_, m_, p_;  // states, inputs and features
  Coordinates coordinates_;
  std::int64_t count_ = 0;
  Eigen::VectorXd mean_, centre_;  // of the features and then the drift: now, and at the last solve
  Eigen::MatrixXd scatter_;        // their upper triangle, about the mean
  Eigen::MatrixXd slopes_;         // a column for each row of the drift
  SquareRoot<double> root_;
  Eigen::VectorXd noise_, last_error_, carried_,
      recent_error_;  // carried_ is the mean product of successive errors
  Eigen::VectorXd variances_ = Eigen::VectorXd::Zero(p_);
  bool informed_ = false;
  mutable Eigen::VectorXd z_, whitened_;
  State predicted_;
};

}  // namespace probedyn
