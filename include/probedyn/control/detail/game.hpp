#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "probedyn/control/detail/frame.hpp"
#include "probedyn/numerics/doubling.hpp"
#include "probedyn/numerics/kernels/padded_cholesky.hpp"

namespace probedyn::detail {

/// The saddle point of the game at one price ε.
struct Saddle {
  double price = 0;
  Eigen::MatrixXd P;  ///< the value, ε times the cost-to-go
  Eigen::MatrixXd K;
  Eigen::MatrixXd W{};  ///< the state's covariance under the worst disturbance
  double value = 0;     ///< ε times the bound on the cost
  double cost = 0;      ///< the mean cost of a step under the worst disturbance
  double granted = 0;   ///< the disturbance's mean square that the set allows
  double spent = 0;     ///< the mean square that the disturbance takes
  double radius = 0;    ///< ρ(P S), or a bound on it that is below the square root of spent / granted

  bool admissible() const { return radius < 1; }
  double bound() const { return value / price; }

  /// Rises with the price, about linearly, and is 1 where the bound is least.
  double pressure() const { return std::max(std::sqrt(spent / granted), radius); }
};

/// The model error as an opponent: x⁺ = Θ z + F d + w with |d|² ≤ zᵀΩ z, where Ω = spreadᵀ spread. Relaxing
/// that limit at the price ε gives the game with the stage cost zᵀ(ε C + Ω) z − |d|², whose value solves
///
///     P = [I; K]ᵀ (ε C + Ω + Θᵀ (P⁻¹ − S)⁻¹ Θ) [I; K].
///
/// A solution with ρ(P S) < 1 proves stability on the whole set. One exists for some ε ≥ 0 exactly when one
/// exists for ε = 0, and exactly when the semidefinite program is strictly feasible.
class Game {
 public:
  /// The gain is chosen unless a policy is given. The data are inflated by `margin`, so that the solution
  /// meets the true inequality strictly.
  Game(const Frame& frame, const LinearPolicy* policy, double margin)
      : policy_(policy), n_(frame.states()), m_(frame.inputs()), p_(n_ + m_), doubling_(n_) {
    const double inflation = 1 + margin;
    const auto load = [&](Matrix& to, const Eigen::MatrixXd& from) {
      to.reset(from.rows(), from.cols());
      to.assign(from);
      set_scaled(to, inflation, to);
    };
    load(theta_, frame.theta);
    load(cost_, frame.cost);
    load(root_, frame.noise_root);
    load(work_, frame.spread.transpose());
    for (Matrix* square : {&omega_, &weight_}) square->reset(p_, p_);
    multiply(omega_, work_, work_.transposed());
    for (Matrix* square : {&S_, &A_, &G_, &P_, &loop_, &product_}) square->reset(n_, n_);
    multiply(S_, root_, root_.transposed());
    gain_.reset(n_, p_);
    add_to_diagonal(gain_, 1);
    if (policy) gain_.middle_cols(n_, m_).assign(policy->K.transpose());
    square_.reset(2 * padded::round_up(m_) + 2 * padded::round_up(n_), m_);
  }

  /// Whether a certificate would exist with `growth` times the information.
  bool feasible(double growth) { return solve(0, 1 / growth) && is_definite() && radius() < growth; }

  /// The value when there is no disturbance, even if rounding has left it indefinite.
  std::optional<Eigen::MatrixXd> undisturbed_value(double price) {
    return solve(price, 0) ? std::optional(P_.values()) : std::nullopt;
  }

  std::optional<Saddle> at(double price) {
    if (!solve(price, 1) || !is_definite() || !doubling_.invert_loop(G_, P_)) return std::nullopt;
    multiply(loop_, doubling_.loop_inverse(), A_);  // the closed loop under the worst disturbance
    if (!policy_) add_optimal_feedback();
    Saddle saddle{.price = price, .P = P_.values(), .K = gain_.middle_cols(n_, m_).values().transpose()};
    saddle.value = dot(P_, S_);
    const Matrix& drive = G_;  // becomes W − S, the covariance of the state before its noise
    multiply(product_, loop_, S_);
    multiply(drive, product_, loop_.transposed());
    if (policy_) add_dither(saddle, drive);
    if (!doubling_.lyapunov(loop_, drive, 1e-5)) return std::nullopt;

    multiply(product_, P_, S_);
    multiply(A_, product_, P_);
    saddle.spent = std::max(0.0, dot(A_, drive));
    saddle.radius = std::sqrt(dot(A_, S_));
    if (!std::isfinite(saddle.value + saddle.spent + saddle.radius)) return std::nullopt;
    add_scaled(drive, 1, S_);
    saddle.W = drive.values();
    saddle.granted += dot(through_gain(product_, omega_), drive);
    saddle.cost += dot(through_gain(product_, cost_), drive);
    if (saddle.radius >= std::min(1.0, std::sqrt(saddle.spent / saddle.granted))) saddle.radius = radius();
    return std::isfinite(saddle.pressure()) ? std::optional(std::move(saddle)) : std::nullopt;
  }

 private:
  using Matrix = padded::Matrix;
  using View = padded::View;

  // With the weight [X N; Nᵀ R] and R = L Lᵀ, square_ holds L, L⁻ᵀ, N L⁻ᵀ and B L⁻ᵀ, one above the other.
  View inverse_root() const { return square_.block(padded::round_up(m_), 0, m_, m_); }
  View cross() const { return square_.block(2 * padded::round_up(m_), 0, n_, m_); }
  View steer() const { return square_.block(square_.rows - padded::round_up(n_), 0, n_, m_); }

  /// out = [I; K]ᵀ M [I; K].
  const Matrix& through_gain(Matrix& out, const Matrix& M) {
    const View half = work_.middle_rows(0, n_);
    multiply(half, gain_, M);
    multiply(out, half, gain_.transposed());
    return out;
  }

  bool factor(const View& M) {
    double pivots[max_states_and_inputs];
    std::fill_n(pivots, M.cols, 0.0);
    return padded::cholesky(M, pivots);
  }

  bool is_definite() {
    set_scaled(product_, 1, P_);
    return factor(product_);
  }

  double radius() const {
    return symmetric_eigenvalues(congruence(root_.values().transpose(), P_.values())).maxCoeff();
  }

  /// Sets the gain that minimises the stage cost alone, and adds B R⁻¹ Bᵀ to G.
  bool complete_square() {
    square_.reset(square_.rows, m_);
    copy_block(square_.middle_rows(0, m_), 1, weight_.block(n_, n_, m_, m_));
    add_to_diagonal(inverse_root(), 1);
    copy_block(cross(), 1, weight_.block(0, n_, n_, m_));
    copy_block(steer(), 1, theta_.middle_cols(n_, m_));
    if (!factor(square_)) return false;
    multiply(gain_.middle_cols(n_, m_), cross(), inverse_root().transposed(), -1);
    multiply_add(G_, steer(), steer().transposed());
    return true;
  }

  /// Solves the equation in the form P = X + Aᵀ P (I + G P)⁻¹ A.
  bool solve(double price, double noise_scale) {
    set_scaled(weight_, 1, omega_);
    add_scaled(weight_, price, cost_);
    set_scaled(G_, -noise_scale, S_);
    if (!policy_ && !complete_square()) return false;
    multiply(A_, theta_, gain_.transposed());
    return doubling_.riccati(A_, G_, through_gain(P_, weight_));
  }

  /// K −= R⁻¹ Bᵀ P × loop.
  void add_optimal_feedback() {
    const View half = work_.block(0, 0, n_, m_);
    transpose(A_, loop_);
    multiply(product_, A_, P_);
    multiply(half, product_, steer());
    multiply_add(gain_.middle_cols(n_, m_), half, inverse_root().transposed(), -1);
  }

  void add_dither(Saddle& saddle, const Matrix& drive) const {
    const Eigen::MatrixXd& Sigma = policy_->Sigma;
    const Eigen::MatrixXd J = doubling_.loop_inverse().values();
    const Eigen::MatrixXd dither = congruence(theta_.middle_cols(n_, m_).values(), Sigma);
    add_scaled(drive, 1, Matrix(congruence(J, dither)));
    saddle.granted = inner_product(omega_.block(n_, n_, m_, m_).values(), Sigma);
    saddle.cost = inner_product(cost_.block(n_, n_, m_, m_).values(), Sigma);
    saddle.value +=
        saddle.granted + saddle.price * saddle.cost + inner_product(product_of(saddle.P, J), dither);
  }

  const LinearPolicy* policy_;
  Index n_;
  Index m_;
  Index p_;
  Doubling doubling_;
  Matrix theta_, cost_, omega_, root_, S_;
  Matrix gain_;  ///< [I Kᵀ]
  Matrix weight_, square_, A_, G_, P_, loop_, product_, work_;
};

}  // namespace probedyn::detail
