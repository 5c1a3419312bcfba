#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "probedyn/models/mlp.hpp"
#include "probedyn/nonlinear/detail/shooting_fit.hpp"
#include "probedyn/numerics/singular_values.hpp"
#include "probedyn/statespace/prediction_error.hpp"

namespace probedyn::detail {

/// x' = A x + B u + drift for standardised columns, where the outputs are the first states.
struct LinearPart {
  Eigen::MatrixXd A, B;
  Eigen::VectorXd drift;
  Eigen::VectorXd noise;  ///< the variance of each output's one-step error
  std::vector<Index> delays;
  Eigen::MatrixXd K{};  ///< the gain of its predictor, if it grows too fast to be simulated

  /// The other states are uncorrelated with the outputs in the data, and of unit size.
  static LinearPart of(const StateSpaceModel& fitted, const Dataset& data) {
    StateSpaceModel model = rescaled(fitted, data.scaling.inverse());
    normalise_states(model, evaluate(model, aligned(data, model)));
    const Index n = model.order(), p = model.outputs();
    // An output that repeats others still gets a state of its own.
    const SingularValues parts = singular_values(stacked(model.C, Eigen::MatrixXd::Zero(n - p, n)));
    const Index shown = parts.rank(least_shown);
    const Eigen::MatrixXd to = stacked(model.C, parts.V.rightCols(n - shown).transpose());
    const Eigen::MatrixXd from = singular_values(to).inverse(n);
    const Eigen::VectorXd offset = stacked(model.output_offset, Eigen::MatrixXd::Zero(n - shown, 1));
    LinearPart part{
        times(times(to, model.A), from), times(to, model.B), {}, model.noise.diagonal(), model.delays};
    part.drift = times(to, model.drift - times(model.B, model.input_offset)) + offset - times(part.A, offset);
    if (!can_run_free(model, shortest_free_run)) part.K = times(to, model.K);
    return part;
  }

  /// The same plant, with the last sample of each delay as a state. A linear fit can take a small, early
  /// response for none, and this leaves room for it.
  LinearPart with_shorter_delays() const {
    const Index n = A.rows(), size = n + std::ranges::count_if(delays, [](Index delay) { return delay > 0; });
    LinearPart part{Eigen::MatrixXd::Zero(size, size), Eigen::MatrixXd::Zero(size, B.cols()),
                    stacked(drift, Eigen::MatrixXd::Zero(size - n, 1)), noise, delays};
    part.A.topLeftCorner(n, n) = A;
    if (K.size() > 0) part.K = stacked(K, Eigen::MatrixXd::Zero(size - n, K.cols()));
    for (Index j = 0, next = n; j < B.cols(); ++j) {
      (delays[j] > 0 ? part.A.col(next) : part.B.col(j)).head(n) = B.col(j);
      if (delays[j] > 0) part.B(next++, j) = 1, --part.delays[j];
    }
    return part;
  }

 private:
  static constexpr Index shortest_free_run = 130;  // samples
  static constexpr double least_shown = 1e-4;      // of a direction of the state, in the outputs
};

struct NetworkShape {
  Index extra_states = 0;
  Index units = 0;

  Index parameters(const LinearPart& linear) const {
    const Index n = linear.A.rows() + extra_states, features = n + linear.B.cols();
    return units * (features + 1) + n * (units + 1 + features);
  }
};

using NetworkShooting = ShootingFit<NeuralModel<double>>;

/// [A - I, B], and below it a first-order filter of a random mixture of the rest for each extra state.
inline Eigen::MatrixXd starting_rates(const LinearPart& linear, Index extra_states, Random& random) {
  constexpr double slowest = 1e-3;
  const Index order = linear.A.rows(), n = order + extra_states, m = linear.B.cols();
  Eigen::MatrixXd rates = Eigen::MatrixXd::Zero(n, n + m);
  rates.topLeftCorner(order, order) = linear.A - identity(order);
  rates.topRightCorner(order, m) = linear.B;
  const double pace = std::max(rates.norm() / std::sqrt(static_cast<double>(order)), slowest);
  for (Index i = order; i < n; ++i) {
    Eigen::VectorXd mixture = random.normal(n + m, 1);
    mixture.segment(order, extra_states).setZero();
    const double rate = std::min(pace * std::exp(random.uniform(-1, 1)), 1.0);
    rates.row(i) = rate / mixture.norm() * mixture.transpose();
    rates(i, i) = -rate;
  }
  return rates;
}

/// A network that does what the linear model does: its units and its extra states have no effect yet.
inline NetworkShooting network_start(const LinearPart& linear, const Scaling& scaling, double dt,
                                     NetworkShape shape, Random random) {
  // Beside those of an explorer's network, whose features reach 1 where these have a deviation of 1.
  constexpr double sharpening = 2, hidden_width = 0.5, output_width = 0.2;
  constexpr double least_unit_share = 0.1, least_unit = 1e-4;
  const Index n = linear.A.rows() + shape.extra_states, p = linear.noise.size(), m = linear.B.cols();
  const Eigen::MatrixXd rates = starting_rates(linear, shape.extra_states, random);
  const auto with_hidden = [&](const Eigen::VectorXd& columns, double hidden) {
    Eigen::VectorXd all = Eigen::VectorXd::Constant(n + m, hidden);
    all.head(p) = columns.head(p), all.tail(m) = columns.tail(m);
    return all;
  };
  const Eigen::VectorXd centre = with_hidden(scaling.centre, 0), spread = with_hidden(scaling.spread, 1);
  // Each row's unit is the size of its linear part.
  Eigen::VectorXd unit = rates.rowwise().norm();
  unit = unit.cwiseMax(least_unit_share * unit.mean() + least_unit);
  const Eigen::VectorXd output_scale = unit.cwiseProduct(spread.head(n)) / dt;
  const auto list = [](const Eigen::VectorXd& values) { return std::vector(values.begin(), values.end()); };
  NeuralModel<double> model =
      neural_model<double>({.states = n,
                            .inputs = m,
                            .feature_scale = list(spread),
                            .output_scale = list(output_scale),
                            .feature_centre = list(centre)},
                           {.hidden = std::vector<Index>(shape.units > 0 ? 1 : 0, shape.units),
                            .seed = random.bits(),
                            .shortcut = true});

  const Mlp<double>& network = model.regressor();
  Prior<double> prior = network.prior();
  Eigen::VectorXd& theta = model.parameters();
  const Index first = network.output_start();
  theta.tail(theta.size() - first).setZero();
  theta.head(first) *= sharpening;
  prior.deviation.head(first) *= hidden_width;
  prior.deviation.tail(theta.size() - first) *= output_width;
  for (Index k = 0; k < n; ++k) {
    theta.segment(network.shortcut_row(k), n + m) = rates.row(k).transpose() / unit(k);
    theta(network.shortcut_row(k) - 1) = k < linear.drift.size() ? linear.drift(k) / unit(k) : 0;
  }
  prior.start = theta;

  Imperfections flaws(n, n, p);
  flaws.spread = spread.head(n);
  flaws.sensor = linear.noise.cwiseProduct(spread.head(p).cwiseAbs2());
  flaws.process = linear.noise.mean() * output_scale.cwiseAbs2();
  const Discretisation steps{.dt = dt, .delays = linear.delays};
  NetworkShooting fit{{std::move(model), steps.completed(p, m), flaws, centre.head(n)},
                      AdaptivePrior<double>(prior)};
  if (linear.K.size() > 0) fit.gain.setZero(n, p);
  for (Index i = 0; i < linear.K.rows(); ++i)
    fit.gain.row(i) = spread(i) * linear.K.row(i).cwiseQuotient(spread.head(p).transpose());
  return fit;
}

}  // namespace probedyn::detail
