#pragma once

#include <cmath>
#include <cstdint>

#include "probedyn/control/robust_lqr.hpp"
#include "probedyn/core/random.hpp"

namespace random_problems {

using namespace probedyn;
using Eigen::MatrixXd;

inline double log_uniform(Random& random, double low, double high) {
  return std::exp(random.uniform(std::log(low), std::log(high)));
}

inline MatrixXd orthogonal(Random& random, Index n) {
  return symmetric_eigen(symmetric_part(random.normal(n, n))).vectors;
}

inline MatrixXd log_uniform_diagonal(Random& random, Index n, double low, double high) {
  MatrixXd diagonal = MatrixXd::Zero(n, n);
  for (Index i = 0; i < n; ++i) diagonal(i, i) = log_uniform(random, low, high);
  return diagonal;
}

/// Positive definite, with eigenvalues between 1 / condition and 1.
inline MatrixXd definite(Random& random, Index n, double condition) {
  const MatrixXd rotation = orthogonal(random, n);
  return congruence(rotation, log_uniform_diagonal(random, n, 1 / condition, 1));
}

inline MatrixXd of_rank(Random& random, Index n, Index rank) {
  return congruence(random.normal(n, rank), MatrixXd::Identity(rank, rank));
}

struct Problem {
  CredibleSet set;
  CostWeights weights;
  double surplus = 1;  ///< the information over the least that allows a certificate
};

/// Sets the information to `surplus` times the least that allows a certificate.
inline void place(Problem& problem, double surplus) {
  problem.surplus = surplus;
  problem.set.gram *= surplus * *information_factor(problem.set);
}

/// From `closest` to 1e4 of the edge, on the feasible side two times in three.
inline double draw_surplus(Random& random, double closest) {
  const double distance =
      random.uniform() < 0.5 ? log_uniform(random, closest, 1) : log_uniform(random, 1, 1e4);
  return random.uniform() < 2.0 / 3 ? 1 + distance : 1 / (1 + distance);
}

/// A dense plant, stable or not, with 1 to `max_states` states and noise σ² I for σ from 1e-6 to 1e3.
inline Problem ordinary(std::uint64_t seed, Index max_states = 12) {
  Random random(seed);
  const Index n = 1 + random.below(max_states);
  const Index m = 1 + random.below(4);
  MatrixXd A = random.normal(n, n);
  A *= random.uniform(0.5, 1.4) / spectral_radius(A);
  const MatrixXd B = random.normal(n, m);
  const MatrixXd D = definite(random, n + m, 1e3);
  Problem problem{CredibleSet::from_information(A, B, D, log_uniform(random, 1e-6, 1e3)), {}};
  problem.weights.Q = of_rank(random, n, random.uniform() < 0.3 ? 1 + random.below(n) : n);
  problem.weights.R = log_uniform(random, 1e-2, 1e2) * definite(random, m, 1e2);
  place(problem, draw_surplus(random, 1e-2));
  return problem;
}

/// The same problem with x ← states x and u ← inputs u, for diagonal matrices.
inline Problem in_units(Problem problem, const MatrixXd& states, const MatrixXd& inputs) {
  auto& [set, weights, surplus] = problem;
  set.A = MatrixXd(states * set.A) * invert_lower(states);
  set.B = MatrixXd(states * set.B) * invert_lower(inputs);
  set.gram = congruence(block_diagonal(states, inputs), set.gram);
  set.noise_covariance = congruence(states, set.noise_covariance);
  weights = {congruence(invert_lower(states), weights.Q), congruence(invert_lower(inputs), weights.R)};
  return problem;
}

/// Sampled at up to 1 kHz, or with lagged states; noise that is full or singular; information with a
/// condition number up to 1e8, down to 1e-4 from the edge; and each state and input in a unit from 1e-6 to
/// 1e6.
inline Problem hard(std::uint64_t seed, Index max_states = 12) {
  Random random(seed, 1);
  const Index n = 1 + random.below(max_states);
  const Index m = 1 + random.below(4);
  Problem problem;
  auto& [A, B, gram, c_delta, S] = problem.set;
  A = random.normal(n, n) / std::sqrt(static_cast<double>(n));
  B = random.normal(n, m);
  S = random.uniform() < 0.4 ? of_rank(random, n, 1 + random.below(n)) : definite(random, n, 1e4);
  if (const double kind = random.uniform(); kind < 0.35) {
    const double dt = log_uniform(random, 1e-3, 1e-1);
    A = MatrixXd::Identity(n, n) + dt * A;
    B *= dt;
  } else if (const Index measured = 1 + random.below(n); kind < 0.6) {
    const Index lagged = n - measured;
    A.bottomRows(lagged) = MatrixXd::Identity(lagged, n);
    B.bottomRows(lagged).setZero();
    S = block_diagonal(definite(random, measured, 1e2), MatrixXd::Zero(lagged, lagged));
  }
  gram = definite(random, n + m, log_uniform(random, 1, 1e8));
  problem.weights.Q = of_rank(random, n, 1 + random.below(n));
  problem.weights.R = log_uniform(random, 1e-5, 1e5) * definite(random, m, 1e4);
  place(problem, draw_surplus(random, 1e-4));
  const MatrixXd states = log_uniform_diagonal(random, n, 1e-6, 1e6);
  return in_units(problem, states, log_uniform_diagonal(random, m, 1e-6, 1e6));
}

}  // namespace random_problems
