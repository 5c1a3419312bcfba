#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/control/linear_policy.hpp"
#include "probedyn/control/output_feedback.hpp"
#include "probedyn/numerics/singular_values.hpp"
#include "probedyn/statespace/response.hpp"

// Offset-free LQG for a standardised model. The observer estimates one constant disturbance for each output
// (Maeder, Borrelli and Morari, 2009): loads at the inputs, and biases in the directions of the outputs that
// no steady input reaches. The regulator steers to the equilibrium that these and the set point ask for.

namespace probedyn::detail {

/// The rest states of a model, with the measured disturbances at zero.
struct Equilibria {
  Eigen::MatrixXd forced;  ///< the least [x; u] that balances a push on x⁺
  Eigen::MatrixXd free;    ///< a basis of the [x; u] that need no push
  Eigen::MatrixXd C;       ///< y from [x; u]

  Equilibria(const StateSpaceModel& model, Index commanded)
      : C(Eigen::MatrixXd::Zero(model.outputs(), model.order() + commanded)) {
    const Index n = model.order();
    Eigen::MatrixXd balance(n, n + commanded);
    balance << identity(n) - model.A, -model.B.leftCols(commanded);
    const SingularValues parts = singular_values(balance);
    forced = parts.inverse(std::min(n, parts.rank(1e-13)));
    free = parts.V.rightCols(commanded);
    C.leftCols(n) = model.C;
  }
};

/// A steady standardised gain below this counts as none.
inline constexpr double least_steady_gain = 1e-4;

class Lqg {
 public:
  /// `tracked` weighs each output, with 0 for a free one. At most `most_held` directions of them are held.
  Lqg(StateSpaceModel model, Index commanded, const Eigen::VectorXd& tracked, Index most_held)
      : model_(std::move(model)),
        n_(model_.order()),
        p_(model_.outputs()),
        commanded_(commanded),
        rest_(model_, commanded) {
    using Eigen::MatrixXd;
    const MatrixXd steady = times(rest_.C, rest_.free);
    const SingularValues wanted = singular_values(tracked.asDiagonal() * steady);
    held_ = std::min({most_held, p_, wanted.rank(least_steady_gain * tracked.maxCoeff())});
    aim_ = times(rest_.free, wanted.inverse(held_)) * tracked.asDiagonal();
    held_outputs_ = wanted.U.leftCols(held_).transpose() * tracked.asDiagonal();

    const SingularValues reach = singular_values(steady);
    loads_ = std::min(p_, reach.rank(least_steady_gain));
    const MatrixXd idle_inputs =
        times(rest_.free.bottomRows(commanded), reach.V.rightCols(commanded - loads_));
    load_inputs_ = singular_values(idle_inputs.transpose()).V.rightCols(loads_);
    settle_ = times(rest_.free, reach.inverse(loads_));

    A_ = identity(n_ + p_);
    A_.topLeftCorner(n_, n_) = model_.A;
    A_.block(0, n_, n_, loads_) = times(model_.B.leftCols(commanded), load_inputs_);
    C_ = MatrixXd::Zero(p_, n_ + p_);
    C_.leftCols(n_) = model_.C;
    C_.rightCols(p_ - loads_) =
        singular_values(reach.U.leftCols(loads_).transpose()).V.rightCols(p_ - loads_);
  }

  Index held() const { return held_; }
  /// The combinations of the outputs that are free of offset, one a row.
  const Eigen::MatrixXd& held_outputs() const { return held_outputs_; }
  /// The steady outputs that a set point brings about.
  Eigen::MatrixXd reached() const { return times(rest_.C, aim_); }

  /// The model's equilibrium nearest to a set point. Of several, the one nearest to the data's mean.
  OperatingPoint equilibrium(const Eigen::VectorXd& set_point) const {
    Eigen::VectorXd both = times(rest_.forced, model_.drift);
    const Eigen::VectorXd missed = set_point - model_.output_offset - times(rest_.C, both);
    both += times(aim_, missed);
    OperatingPoint point{model_.output_offset + times(rest_.C, both), Eigen::VectorXd::Zero(model_.inputs())};
    point.u.head(commanded_) = both.tail(commanded_);
    return point;
  }

  /// The observer's gain. It follows a lasting load up to about `speed` radians a sample and a passing one up
  /// to `agility`, and expects `distrust` times the fitted noise as further sensor noise.
  std::optional<Eigen::MatrixXd> observer(double speed, double agility, double distrust) const {
    using Eigen::MatrixXd;
    constexpr double bias_slowness = 5;
    const MatrixXd R = model_.noise + distrust * MatrixXd(model_.noise.diagonal().asDiagonal());
    MatrixXd Q = MatrixXd::Zero(n_ + p_, n_ + p_);
    MatrixXd N = MatrixXd::Zero(n_ + p_, p_);
    Q.topLeftCorner(n_, n_) = congruence(model_.K, model_.noise);
    N.topRows(n_) = times(model_.K, model_.noise);

    // Noise is followed up to where it is as large as the innovations of an observer that ignores it.
    const FrequencyGrid at({speed, speed / bias_slowness, agility});
    const auto shown = [&](const MatrixXd& in_state, const MatrixXd& in_output) -> std::optional<Response> {
      const auto plain = kalman_gain(model_.A, model_.C, Q.topLeftCorner(n_, n_), R, N.topRows(n_));
      if (!plain) return std::nullopt;
      const MatrixXd W = whitener(plain->innovation);
      return frequency_response(model_.A - times(plain->L, model_.C), in_state - times(plain->L, in_output),
                                times(W, model_.C), at) +
             Response(at.size(), times(W, in_output));
    };
    const MatrixXd B = model_.B.leftCols(commanded_);
    const auto passing = shown(B, MatrixXd::Zero(p_, commanded_));
    if (!passing) return std::nullopt;
    Q.topLeftCorner(n_, n_) +=
        std::pow(agility / (agility + speed), 2) / passing->squared_norm()(2) * square_of(B);
    const auto lasting = shown(A_.topRightCorner(n_, p_), C_.rightCols(p_));
    if (!lasting) return std::nullopt;
    for (Index k = 0; k < p_; ++k) {
      const Index which = k < loads_ ? 0 : 1;
      Q(n_ + k, n_ + k) = at.omega(which) * at.omega(which) / lasting->columns(k, 1).squared_norm()(which);
    }
    const auto full = kalman_gain(A_, C_, Q, R, N);
    if (!full) return std::nullopt;
    return full->L;
  }

  /// FeedbackLaw::gain for a cost on the outputs and the commanded inputs.
  std::optional<Eigen::MatrixXd> regulator(const CostWeights& weights) const {
    using Eigen::MatrixXd;
    const auto preview = preview_gain(congruence(model_.C.transpose(), weights.Q), weights.R);
    if (!preview) return std::nullopt;
    const Index m = model_.inputs();
    const Index measured = m - commanded_;
    const Index waiting = preview->cols() - n_;

    // The target [x; u; d] from [loads and biases; r; d].
    MatrixXd push = MatrixXd::Zero(n_, 2 * p_ + measured);
    MatrixXd miss = MatrixXd::Zero(p_, push.cols());
    push.leftCols(p_) = A_.topRightCorner(n_, p_);
    push.rightCols(measured) = model_.B.rightCols(measured);
    miss.leftCols(p_) = -C_.rightCols(p_);
    miss.middleCols(p_, p_) = identity(p_);
    MatrixXd target = MatrixXd::Zero(n_ + m, push.cols());
    const MatrixXd forced = times(rest_.forced, push);
    target.topRows(n_ + commanded_) = forced + times(aim_, miss - times(rest_.C, forced));
    target.bottomRightCorner(measured, measured).setIdentity();

    // u = its target + preview × (the deviations of ξ and of the pending inputs from theirs).
    MatrixXd steady =
        target.middleRows(n_, commanded_) -
        times(preview->leftCols(n_), target.topRows(n_) - times(model_.B, target.bottomRows(m)));
    for (Index j = 0, first = n_; j < m; first += model_.loop_delay(j++)) {
      steady -= times(preview->middleCols(first, model_.loop_delay(j)).rowwise().sum(), target.row(n_ + j));
    }
    MatrixXd gain(commanded_, n_ + waiting + steady.cols());
    gain << preview->leftCols(n_), steady.leftCols(p_), preview->rightCols(waiting),
        steady.rightCols(p_ + measured);
    for (Index j = 0; j < commanded_; ++j) {
      if (model_.B.col(j).isZero(0)) gain.row(j).setZero();
    }
    return gain;
  }

  /// All but the operating point.
  FeedbackLaw law(const Eigen::MatrixXd& observer, const Eigen::MatrixXd& gain) const {
    const Index m = model_.inputs();
    FeedbackLaw law{.commanded = commanded_,
                    .A = A_ - times(observer, C_),
                    .B = Eigen::MatrixXd::Zero(n_ + p_, m),
                    .L = observer,
                    .gain = gain,
                    .periods = Eigen::VectorXd::Zero(p_)};
    law.B.topRows(n_) = model_.B;
    for (Index j = 0; j < m; ++j) law.delays.push_back(model_.loop_delay(j));
    return law;
  }

  /// FeedbackLaw::start: the equilibrium nearest to the measurement, and the least state that explains the
  /// rest.
  Eigen::MatrixXd start() const {
    using Eigen::MatrixXd;
    const Index measured = model_.inputs() - commanded_;
    MatrixXd push = MatrixXd::Zero(n_, p_ + measured);
    push.rightCols(measured) = model_.B.rightCols(measured);
    const MatrixXd y = MatrixXd::Identity(p_, p_ + measured);
    MatrixXd both = times(rest_.forced, push);
    both += times(settle_, y - times(rest_.C, both));
    const SingularValues sensors = singular_values(model_.C);
    MatrixXd map = MatrixXd::Zero(n_ + p_ + model_.inputs(), p_ + measured);
    map.topRows(n_) =
        both.topRows(n_) + times(sensors.inverse(std::min(p_, sensors.rank(1e-2))), y - times(rest_.C, both));
    map.middleRows(n_ + p_, commanded_) = both.bottomRows(commanded_);
    map.bottomRightCorner(measured, measured).setIdentity();
    return map;
  }

 private:
  /// The LQR gain on [A x; pending inputs], without a state for each sample of delay. Looking k samples
  /// ahead, an input is free to choose once k reaches its delay, and is known until then. So a Riccati
  /// recursion runs back from the longest delay, with the value xᵀP x + 2 xᵀ(linear in what is known).
  std::optional<Eigen::MatrixXd> preview_gain(const Eigen::MatrixXd& Q, const Eigen::MatrixXd& R) const {
    using Eigen::MatrixXd;
    const MatrixXd B = model_.B.leftCols(commanded_);
    auto P = quick_riccati(model_.A, B, Q, R);
    if (!P) return std::nullopt;
    Index longest = 0;
    Index width = n_;
    for (Index j = 0; j < model_.inputs(); width += model_.loop_delay(j++))
      longest = std::max(longest, model_.loop_delay(j));
    const auto add_known = [&](MatrixXd& sum, const MatrixXd& weight, Index k) {
      if (k == 0) sum.leftCols(n_) += weight;
      for (Index j = 0, end = n_; j < model_.inputs(); ++j) {
        end += model_.loop_delay(j);
        if (k < model_.loop_delay(j)) sum.col(end - 1 - k) += times(weight, model_.B.col(j));
      }
    };
    Index first_free = longest;
    for (Index j = 0; j < commanded_; ++j) first_free = std::min(first_free, model_.loop_delay(j));

    std::vector<std::pair<MatrixXd, MatrixXd>> plans(longest +
                                                     1);  // v_k = first x_k + second (what is known)
    MatrixXd linear = MatrixXd::Zero(n_, width);
    for (Index k = longest; k >= first_free; --k) {
      MatrixXd free = B;
      MatrixXd price = R;
      for (Index j = 0; j < commanded_; ++j) {
        if (model_.loop_delay(j) <= k) continue;
        free.col(j).setZero();
        price.row(j).setZero();
        price.col(j) = Eigen::VectorXd::Unit(commanded_, j);
      }
      const MatrixXd pull = -ridged_solve(price + congruence(free.transpose(), *P), free.transpose());
      add_known(linear, *P, k);
      plans[k] = {times(pull, times(*P, model_.A)), times(pull, linear)};
      const MatrixXd loop = model_.A + times(free, plans[k].first);
      linear = times(loop.transpose(), linear);
      P = Q + congruence(loop.transpose(), *P) + congruence(plans[k].first.transpose(), price);
    }
    MatrixXd gain(commanded_, width);
    MatrixXd x = MatrixXd::Zero(n_, width);
    for (Index k = 0; k <= longest; ++k) {
      MatrixXd next = times(model_.A, x);
      add_known(next, identity(n_), k);
      if (k >= first_free) {
        const MatrixXd v = times(plans[k].first, x) + plans[k].second;
        for (Index j = 0; j < commanded_; ++j) {
          if (model_.loop_delay(j) == k) gain.row(j) = v.row(j);
        }
        next += times(B, v);
      }
      x = std::move(next);
    }
    return gain;
  }

  StateSpaceModel model_;
  Index n_, p_, commanded_;
  Equilibria rest_;
  Index held_ = 0;
  Index loads_ = 0;
  Eigen::MatrixXd aim_;     ///< the change of equilibrium that brings the tracked outputs nearest to a change
  Eigen::MatrixXd settle_;  ///< likewise for all outputs
  Eigen::MatrixXd held_outputs_, load_inputs_;
  Eigen::MatrixXd A_, C_;  ///< with the loads and the biases as further states
};

}  // namespace probedyn::detail
