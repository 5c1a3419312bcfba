#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "probedyn/statespace/detail/basis.hpp"

namespace probedyn::detail {

/// Gives an unstable predictor a stable one for the same plant. False if there is none.
inline bool stabilise_predictor(StateSpaceModel& model) {
  if (spectral_radius(model.A - times(model.K, model.C)) < 1) return true;
  const Index n = model.order();
  const Eigen::MatrixXd process = congruence(model.K, model.noise) + 1e-3 * model.noise.trace() * identity(n);
  const auto gain =
      kalman_gain(model.A, model.C, process, model.noise, Eigen::MatrixXd::Zero(n, model.outputs()));
  if (gain) model.K = gain->L;
  return gain.has_value();
}

/// Predictor-based subspace identification (Chiuso, 2007), which is consistent under feedback. A long
/// regression predicts y from the filtered past φ. The state is the part of φ that matters most to those
/// predictions, now and later, and the model is then a regression on that state.
class Subspace {
 public:
  Subspace(const Batch& batch, const Basis& basis)
      : moments_(batch, basis), filter_(basis.dynamics()), directions_(basis.size() + 1) {
    double least = HUGE_VAL;
    for (Index depth = 1; depth <= basis.size(); ++depth) {
      const auto size = static_cast<double>(depth * moments_.channels);
      const double akaike =
          log_determinant(moments_.unexplained(moments_.outputs_now(), moments_.past(depth))) +
          2.5 * size * static_cast<double>(moments_.outputs) / std::max(moments_.count - size, 1.0);
      if (akaike >= least) continue;
      least = akaike;
      best_depth_ = depth;
    }
  }

  const Moments& moments() const { return moments_; }
  Index depth() const { return best_depth_; }

  /// From `depth` filters of each signal, or as many more as the order needs.
  std::optional<StateSpaceModel> model(Index order, Index depth) {
    using Eigen::MatrixXd;
    const Index p = moments_.outputs;
    const Index c = moments_.channels;
    depth = std::max(depth, (order + p - 1) / p);
    if (depth > moments_.filters || (directions_[depth].size() == 0 && !rank_directions(depth)))
      return std::nullopt;

    // Each row below is a linear function of [φ; y; u].
    const Index size = moments_.mean.size();
    MatrixXd state = MatrixXd::Zero(order, size);
    state.leftCols(depth * c) = directions_[depth].bottomRows(order);
    const MatrixXd present = identity(size).bottomRows(c);
    const MatrixXd next = times(state.leftCols(depth * c), advance(depth));
    const auto regress = [&](const MatrixXd& target, const MatrixXd& on) {
      const MatrixXd spread = times(on, moments_.covariance);
      return MatrixXd(
          ridged_solve(times(spread, on.transpose()), times(spread, target.transpose())).transpose());
    };
    const MatrixXd regressors = stacked(state, present);
    const MatrixXd predictor = regress(next, regressors);

    StateSpaceModel model;
    model.C = regress(present.topRows(p), state);
    model.K = predictor.middleCols(order, p);
    model.B = predictor.rightCols(c - p);
    model.A = predictor.leftCols(order) + times(model.K, model.C);
    const MatrixXd error = present.topRows(p) - times(model.C, state);
    model.noise = floored(congruence(error, moments_.covariance));
    model.output_offset = times(error, moments_.mean);
    model.input_offset = Eigen::VectorXd::Zero(c - p);
    model.drift =
        times(next - times(predictor, regressors), moments_.mean) + times(model.K, model.output_offset);
    if (!stabilise_predictor(model)) return std::nullopt;
    return model;
  }

 private:
  /// The first `depth` filters at t + 1, from [φ; y; u] at t.
  Eigen::MatrixXd advance(Index depth) const {
    const Index c = moments_.channels;
    Eigen::MatrixXd map = Eigen::MatrixXd::Zero(depth * c, moments_.mean.size());
    for (Index i = 0; i < depth * c; ++i) {
      for (Index k = 0; k <= moments_.filters; ++k) map(i, k * c + i % c) = filter_(i / c, k);
    }
    return map;
  }

  /// Balances the data's covariance of φ against the predictor's observability Gramian.
  bool rank_directions(Index depth) {
    const std::vector<Index> past = moments_.past(depth);
    const std::vector<Index> now = moments_.outputs_now();
    const Eigen::MatrixXd covariance = moments_.part(past, past);
    const Eigen::MatrixXd weighted = times(ridged_solve(covariance, moments_.part(past, now)),
                                           whitener(moments_.unexplained(now, past)).transpose());
    const auto gramian =
        lyapunov_by_doubling(advance(depth).leftCols(std::ssize(past)).transpose(), square_of(weighted));
    if (!gramian) return false;
    const Eigen::MatrixXd root = ridged_factor(covariance);
    directions_[depth] = times(symmetric_eigen(congruence(root.transpose(), *gramian)).vectors.transpose(),
                               invert_lower(root));
    return true;
  }

  Moments moments_;
  Eigen::MatrixXd filter_;
  std::vector<Eigen::MatrixXd> directions_;  ///< for each depth: of unit variance, the most telling last
  Index best_depth_ = 1;
};

}  // namespace probedyn::detail
