#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "probedyn/control/detail/frame.hpp"
#include "probedyn/numerics/detail/doubling.hpp"

namespace probedyn::detail {

/// The saddle point of the game at one price ε.
struct Saddle {
  double price = 0;
  Eigen::MatrixXd P;  ///< the value, ε times the cost-to-go
  Eigen::MatrixXd K;
  Eigen::MatrixXd W;   ///< the state's covariance under the worst disturbance
  double value = 0;    ///< ε times the bound on the cost
  double granted = 0;  ///< the disturbance's mean square that the set allows
  double spent = 0;    ///< the mean square that the disturbance takes
  double radius = 0;   ///< ρ(P S), or a bound on it that is below the square root of spent / granted

  bool admissible() const { return radius < 1; }
  double bound() const { return value / price; }

  /// Rises with the price, about linearly, and is 1 where the bound is least.
  double pressure() const { return std::max(std::sqrt(spent / granted), radius * (1 + 1e-8)); }
};

/// The model error as an opponent: x⁺ = Θ z + F d + w with |d| ≤ |z|, in a whitened frame. Relaxing that
/// limit at the price ε gives the game with the stage cost ε zᵀC z + |z|² − |d|², whose value solves
///
///     P = [I; K]ᵀ (ε C + I + Θᵀ (P⁻¹ − S)⁻¹ Θ) [I; K].
///
/// A solution with ρ(P S) < 1 proves stability on the whole set. One exists for some ε ≥ 0 exactly when one
/// exists for ε = 0, and exactly when the semidefinite program is strictly feasible.
class Game {
 public:
  /// The gain is chosen unless a policy is given. The data are inflated by `margin`, so that the solution
  /// meets the true inequality strictly.
  Game(const Frame& frame, const LinearPolicy* policy, double margin)
      : policy_(policy),
        n_(frame.states()),
        m_(frame.inputs()),
        inflation_(1 + margin),
        theta_(inflation_ * frame.theta),
        B_(theta_.rightCols(m_)),
        root_(inflation_ * frame.noise_root),
        S_(root_ * root_.transpose()),
        cost_(frame.cost),
        doubling_(n_),
        A_(n_, n_),
        G_(n_, n_),
        P_(n_, n_) {}

  /// Whether a certificate would exist with `growth` times the information.
  bool feasible(double growth) { return solve(0, 1 / growth) && radius(P_.map()) < growth; }

  std::optional<Saddle> at(double price) {
    if (!solve(price, 1) || !doubling_.invert_loop(G_, P_)) return std::nullopt;
    Saddle saddle{.price = price, .P = P_.map(), .K = gain_};
    const Eigen::MatrixXd J = doubling_.loop_inverse().map();
    const Eigen::MatrixXd loop = J * Eigen::MatrixXd(A_.map());
    const Eigen::MatrixXd PS = saddle.P * S_;
    saddle.value = PS.trace();
    Eigen::MatrixXd drive = congruence(loop, S_);
    if (policy_) {
      const Eigen::MatrixXd dither = congruence(B_, policy_->Sigma);
      drive += congruence(J, dither);
      saddle.granted = policy_->Sigma.trace();
      saddle.value += inner_product(input_weight_, policy_->Sigma) + inner_product(saddle.P * J, dither);
    } else {
      saddle.K -= Eigen::MatrixXd(steer_ * Eigen::MatrixXd(saddle.P * loop));
    }

    A_.map() = loop;
    G_.map() = drive;
    if (!doubling_.lyapunov(A_, G_, 1e-5)) return std::nullopt;
    drive = G_.map();  // W − S, the covariance of the state before its noise
    saddle.W = drive + S_;
    saddle.granted += saddle.W.trace() + inner_product(saddle.K * saddle.W, saddle.K);
    saddle.spent = std::max(0.0, inner_product(PS * saddle.P, drive));
    saddle.radius = std::sqrt(inner_product(PS, PS.transpose()));
    if (saddle.radius >= std::min(1.0, std::sqrt(saddle.spent / saddle.granted)))
      saddle.radius = radius(saddle.P);
    if (!std::isfinite(saddle.pressure() + saddle.value)) return std::nullopt;
    return saddle;
  }

  /// The mean cost of a step under the saddle's worst disturbance.
  double mean_cost(const Saddle& saddle) const {
    const LinearPolicy policy = policy_ ? *policy_ : LinearPolicy::without_dither(saddle.K);
    return inner_product(cost_, joint_covariance(policy, saddle.W));
  }

 private:
  double radius(const Eigen::MatrixXd& P) const {
    return symmetric_eigenvalues(congruence(root_.transpose(), P)).maxCoeff();
  }

  /// Completes the square in u, which leaves P = X + Aᵀ P (I + G P)⁻¹ A.
  bool solve(double price, double noise_scale) {
    Eigen::MatrixXd weight = inflation_ * price * cost_;
    weight.diagonal().array() += inflation_;
    input_weight_ = weight.bottomRightCorner(m_, m_);
    G_.map() = -noise_scale * S_;
    if (policy_) {
      gain_ = policy_->K;
    } else {
      const auto inverse = invert_definite(input_weight_);
      if (!inverse) return false;
      gain_ = *inverse * Eigen::MatrixXd(-weight.bottomLeftCorner(m_, n_));
      steer_ = *inverse * B_.transpose();
      G_.map() += symmetric_part(B_ * steer_);
    }
    const Eigen::MatrixXd stacked = stacked_gain(gain_);
    A_.map() = Eigen::MatrixXd(theta_ * stacked);
    P_.map() = congruence(stacked.transpose(), weight);
    return doubling_.riccati(A_, G_, P_) && cholesky_factor(P_.map());
  }

  const LinearPolicy* policy_;
  Index n_;
  Index m_;
  double inflation_;
  Eigen::MatrixXd theta_, B_, root_, S_, cost_;
  Eigen::MatrixXd input_weight_, gain_, steer_;
  Doubling doubling_;
  padded::Matrix A_, G_, P_;
};

/// The admissible saddle whose bound is least, to the relative `tolerance`; nothing if there is none.
/// The bound is convex in the price, so a secant search for pressure = 1 within a bracket finds it.
inline std::optional<Saddle> best_saddle(Game& game, double tolerance) {
  const auto free = game.at(0);
  if (!free || !free->admissible()) return std::nullopt;
  const double cost = game.mean_cost(*free);
  const double headroom = std::max(1 / free->pressure() - 1, 1e-12);
  double price = cost > 0 ? headroom * free->value / cost : 1;
  double low = 0;
  double high = std::numeric_limits<double>::infinity();
  double last_price = 0;
  double last_pressure = free->pressure();
  std::optional<Saddle> best;
  for (int trial = 0; trial < 80 && high - low > 1e-3 * tolerance * low; ++trial) {
    auto saddle = game.at(price);
    double next = -1;
    (saddle && saddle->pressure() < 1 ? low : high) = price;
    if (saddle) {
      const double pressure = saddle->pressure();
      next = price + (1 - pressure) * (price - last_price) / (pressure - last_pressure);
      last_price = price;
      last_pressure = pressure;
    }
    if (saddle && saddle->admissible()) {
      const double slope = (saddle->spent - saddle->granted) / saddle->value;  // d log bound / d log price
      const bool done = std::abs(slope * (next / price - 1)) < tolerance && std::abs(1 - last_pressure) < 0.1;
      if (!best || saddle->bound() < best->bound()) best = std::move(saddle);
      if (done || best->bound() < 1e-14 * cost) break;
    }
    if (std::isinf(high)) {
      price = next > low ? std::min(next, 1e3 * low) : 10 * low;
    } else if (next > low && next < high && trial % 8 != 7) {
      price = next;
    } else {
      price = low > 0 ? std::sqrt(low * high) : high / 4;
    }
  }
  return best;
}

/// The least factor on the information with which a certificate exists, to 1e-9; infinite past 1e30.
inline double critical_growth(Game& game) {
  double low = 1;
  double high = 1;
  for (; !game.feasible(high); high *= 16) {
    if (high > 1e30) return std::numeric_limits<double>::infinity();
    low = high;
  }
  for (; low == high && low > 1e-200; high = game.feasible(low) ? low : high) low /= 16;
  while (high - low > 1e-9 * high) {
    const double middle = std::sqrt(low) * std::sqrt(high);
    (game.feasible(middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace probedyn::detail
