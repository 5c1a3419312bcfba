#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/numerics/riccati.hpp"

namespace probedyn {

/// A linear plant with its noise, in innovation form:
///
///     x(t+1) = A x(t) + B v(t) + drift + K e(t),    v_j(t) = u_j(t − delays[j]) − input_offset_j,
///     y(t)   = C x(t) + output_offset + e(t),       e white, with the covariance `noise`.
///
/// A − K C is stable, whether or not A is. A delay of −1 marks an input that shows in its own row of the log.
struct StateSpaceModel {
  Eigen::MatrixXd A, B, C, K;
  Eigen::MatrixXd noise;
  Eigen::VectorXd drift, input_offset, output_offset;
  std::vector<Index> delays;

  Index order() const { return A.rows(); }
  Index inputs() const { return B.cols(); }
  Index outputs() const { return C.rows(); }

  /// The delay that a controller meets. It reads y before it writes u, so no input acts sooner than 0.
  Index loop_delay(Index input) const { return std::max<Index>(delays[input], 0); }
};

/// The mean and standard deviation of each entry of [y; u]. A constant column has the spread 1.
struct Scaling {
  Eigen::VectorXd centre;
  Eigen::VectorXd spread;

  Scaling inverse() const { return {-centre.cwiseQuotient(spread), spread.cwiseInverse()}; }

  /// centre + spread × values. Where the two cancel but for rounding, it is zero.
  Eigen::VectorXd restored(const Eigen::VectorXd& values) const {
    constexpr double rounding = 1e-12;
    const Eigen::ArrayXd sum = centre + spread.cwiseProduct(values);
    return (sum.abs() < rounding * centre.array().abs()).select(0, sum);
  }
};

/// The model of centre + spread × [y; u].
inline StateSpaceModel rescaled(StateSpaceModel model, const Scaling& scaling) {
  const Eigen::VectorXd y = scaling.spread.head(model.outputs());
  const Eigen::VectorXd u = scaling.spread.tail(model.inputs());
  for (Index j = 0; j < u.size(); ++j) model.B.col(j) /= u(j);
  for (Index i = 0; i < y.size(); ++i) {
    model.C.row(i) *= y(i);
    model.K.col(i) /= y(i);
    model.noise.row(i) *= y(i);
    model.noise.col(i) *= y(i);
  }
  model.output_offset = scaling.centre.head(y.size()) + y.cwiseProduct(model.output_offset);
  model.input_offset = scaling.centre.tail(u.size()) + u.cwiseProduct(model.input_offset);
  return model;
}

/// x⁺ = A x + B (u − input_offset) + drift + K e and y = C x + D (u − input_offset) + output_offset + e, with
/// the rows of the log as they are. Each sample of delay is a further state.
struct StandardForm {
  Eigen::MatrixXd A, B, C, D, K;
  Eigen::VectorXd drift;
};

inline StandardForm standard_form(const StateSpaceModel& model) {
  using Eigen::MatrixXd;
  const Index n = model.order();
  const Index p = model.outputs();
  Index size = n;
  for (Index j = 0; j < model.inputs(); ++j) size += model.loop_delay(j);
  StandardForm form{MatrixXd::Zero(size, size), MatrixXd::Zero(size, model.inputs()),
                    MatrixXd::Zero(p, size),    MatrixXd::Zero(p, model.inputs()),
                    MatrixXd::Zero(size, p),    Eigen::VectorXd::Zero(size)};
  form.A.topLeftCorner(n, n) = model.A;
  form.C.leftCols(n) = model.C;
  form.K.topRows(n) = model.K;
  form.drift.head(n) = model.drift;
  Index next = n;
  for (Index j = 0; j < model.inputs(); ++j) {
    const MatrixXd b = model.B.col(j);
    if (model.delays[j] < 0) form.D.col(j) = detail::product_of(model.C, b);
    if (model.delays[j] <= 0) {
      form.B.block(0, j, n, 1) = model.delays[j] < 0 ? detail::product_of(model.A, b) : b;
      continue;
    }
    form.B(next, j) = 1;
    for (Index k = 1; k < model.delays[j]; ++k, ++next) form.A(next + 1, next) = 1;
    form.A.block(0, next++, n, 1) = b;
  }
  return form;
}

/// A real pole or a conjugate pair, read in continuous time: s = log(pole) / sample_time.
struct Mode {
  std::complex<double> pole;  ///< in discrete time, with no negative imaginary part
  double time_constant = 0;   ///< −1 / Re s; negative if the mode grows
  double frequency = 0;       ///< |s|, in radians a unit of time
  double damping = 1;         ///< −Re s / |s|
};

/// The slowest first.
PROBEDYN_HEAVY std::vector<Mode> modes(const StateSpaceModel& model, double sample_time = 1) {
  std::vector<Mode> found;
  for (const std::complex<double> pole : eigenvalues(model.A)) {
    if (pole.imag() < 0) continue;
    const double decay = -std::log(std::max(std::abs(pole), 1e-300)) / sample_time;
    const double size = std::hypot(decay, std::abs(std::arg(pole)) / sample_time);
    found.push_back({pole, 1 / decay, size, size > 0 ? decay / size : 0});
  }
  std::ranges::sort(found, {}, &Mode::frequency);
  return found;
}

namespace detail {

inline Eigen::MatrixXd times(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) { return product_of(A, B); }

inline Eigen::MatrixXd identity(Index n) { return Eigen::MatrixXd::Identity(n, n); }

/// Noise below this share of an output's standard deviation is not believed.
inline constexpr double noise_floor = 1e-6;

/// The Cholesky factor of M + ridge diag(M), with a larger ridge if rounding asks for it.
inline Eigen::MatrixXd ridged_factor(const Eigen::MatrixXd& M, double ridge = 1e-13) {
  for (; ridge < 1e3; ridge *= 100) {
    Eigen::MatrixXd lifted = M;
    lifted.diagonal().array() += ridge * M.diagonal().array().abs() + 1e-200;
    if (auto L = cholesky_factor(lifted)) return *std::move(L);
  }
  return identity(M.rows());
}

/// M⁻¹ b for a semidefinite M.
inline Eigen::MatrixXd ridged_solve(const Eigen::MatrixXd& M, Eigen::MatrixXd b, double ridge = 1e-13) {
  return solve_factored(ridged_factor(M, ridge), std::move(b));
}

inline Eigen::MatrixXd floored(Eigen::MatrixXd noise) {
  noise.diagonal().array() += noise_floor * noise_floor;
  return noise;
}

/// W with W noise Wᵀ = I.
inline Eigen::MatrixXd whitener(const Eigen::MatrixXd& noise) { return invert_lower(ridged_factor(noise)); }

inline double log_determinant(const Eigen::MatrixXd& M) {
  return M.allFinite() ? 2 * ridged_factor(M).diagonal().array().log().sum() : HUGE_VAL;
}

/// The stabilising solution of the Riccati equation of (A, B, Q, R), unchecked and of any size. Q is lifted a
/// little, so that every mode is seen.
inline std::optional<Eigen::MatrixXd> quick_riccati(const Eigen::MatrixXd& A, const Eigen::MatrixXd& B,
                                                    const Eigen::MatrixXd& Q, const Eigen::MatrixXd& R) {
  const Eigen::MatrixXd unit_B = times(B, whitener(R).transpose());
  const double reach = unit_B.squaredNorm();
  if (!(reach > 0) || !std::isfinite(reach) || !Q.allFinite()) return std::nullopt;
  return BalancedRiccati{A, unit_B, Q}.lifted_solution(1e-13 * Q.norm() + 1e-14 / reach);
}

struct KalmanGain {
  Eigen::MatrixXd L;           ///< x̂⁺ = A x̂ + L (y − C x̂)
  Eigen::MatrixXd innovation;  ///< the covariance of y − C x̂
};

/// For process noise Q and sensor noise R, whose cross covariance is N.
inline std::optional<KalmanGain> kalman_gain(const Eigen::MatrixXd& A, const Eigen::MatrixXd& C,
                                             const Eigen::MatrixXd& Q, const Eigen::MatrixXd& R,
                                             const Eigen::MatrixXd& N) {
  const Eigen::MatrixXd shared = ridged_solve(R, N.transpose()).transpose();
  const Eigen::MatrixXd rest = A - times(shared, C);
  const Eigen::MatrixXd own =
      square_of(semidefinite_factor(symmetric_part(Q - times(shared, N.transpose()))));
  const auto P = quick_riccati(rest.transpose(), C.transpose(), own, R);
  if (!P) return std::nullopt;
  const Eigen::MatrixXd innovation = congruence(C, *P) + R;
  const Eigen::MatrixXd pull = times(times(C, *P), rest.transpose());
  return KalmanGain{shared + ridged_solve(innovation, pull).transpose(), innovation};
}

}  // namespace detail
}  // namespace probedyn
