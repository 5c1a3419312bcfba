#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "probedyn/models/precompiled_models.hpp"
#include "probedyn/models/stepper.hpp"
#include "probedyn/numerics/symmetric.hpp"

namespace probedyn {

/// A point where the model's drift is zero. Near it, x' - x* = A (x - x*) + B (u - u*).
struct Equilibrium {
  Eigen::VectorXd x;
  Eigen::VectorXd u;
  Eigen::MatrixXd A;
  Eigen::MatrixXd B;
  std::vector<Index> angles;  ///< the states whose differences wrap
};

struct EquilibriumOptions {
  std::vector<Index> fixed_states{};  ///< kept at the guess
  bool fixed_inputs = false;          ///< keeps the inputs at the guess
};

/// The equilibrium next to a guess, by Newton steps of least length, linearised for the sample time dt.
template <Dynamics M>
Result<Equilibrium> find_equilibrium(const M& model, double dt, typename M::State x, typename M::Input u,
                                     const EquilibriumOptions& options = {}) {
  using Scalar = typename M::Scalar;
  if (!model.check()) return model.check();
  if (!(dt > 0 && std::isfinite(dt))) return Status::invalid_time_step;
  const Index n = model.states();
  const Index m = model.inputs();
  if (x.size() != n || u.size() != m) return Status::wrong_size;
  if (!x.allFinite() || !u.allFinite()) return Status::non_finite;
  Eigen::VectorXd free = Eigen::VectorXd::Ones(n + m);
  if (options.fixed_inputs) free.tail(m).setZero();
  for (const Index i : options.fixed_states) {
    if (i < 0 || i >= n) return {Status::invalid_option, "fixed_states must name states, counted from 0"};
    free(i) = 0;
  }

  Matrix<Scalar, M::fixed_states, M::fixed_states> A;
  Matrix<Scalar, M::fixed_states, M::fixed_inputs> B;
  Eigen::MatrixXd slope(n, n + m);
  const auto drift_at = [&](const typename M::State& state,
                            const typename M::Input& input) -> Eigen::VectorXd {
    typename M::State f = state;
    model.drift(state, input, f);
    return f.template cast<double>();
  };
  for (int iteration = 0; iteration < 100; ++iteration) {
    const Eigen::VectorXd drift = drift_at(x, u);
    model.linearise(x, u, A, B);
    slope << A.template cast<double>(), B.template cast<double>();
    const double precision = std::pow(std::numeric_limits<Scalar>::epsilon(), 2.0 / 3);
    if (drift.norm() <= precision * slope.norm() * (1 + x.norm() + u.norm())) {
      Stepper<M> stepper(model, 0);
      stepper.tune(fastest_rate(A), Scalar(0.1), 100);
      typename M::State next = x;
      stepper.linearise(model, static_cast<Scalar>(dt), next, u);
      slope = stepper.tangent().transpose().template cast<double>();
      return Equilibrium{x.template cast<double>(), u.template cast<double>(), slope.leftCols(n),
                         slope.rightCols(m), model.coordinates().angles()};
    }
    for (Index j = 0; j < n + m; ++j) slope.col(j) *= free(j);
    Eigen::MatrixXd gram = square_of(slope);
    const double ridge = 1e-12 * inner_product(slope, slope);
    for (Index i = 0; i < n; ++i) gram(i, i) += ridge;
    const auto root = cholesky_factor(gram);
    if (!root) break;
    Eigen::VectorXd step =
        detail::product_of(solve_lower(*root, slope).transpose(), solve_lower(*root, drift));
    const auto residual = [&] {
      return drift_at(x - step.head(n).cast<Scalar>(), u - step.tail(m).cast<Scalar>()).norm();
    };
    for (int halving = 0; halving < 30 && !(residual() < drift.norm()); ++halving) step /= 2;
    x -= step.head(n).cast<Scalar>();
    u -= step.tail(m).cast<Scalar>();
  }
  return {Status::not_converged,
          "the model has no equilibrium near the guess; try another, or fix fewer entries"};
}

#ifdef PROBEDYN_COMPILED
PROBEDYN_EXTERN template decltype(find_equilibrium<NeuralModel<double>>)
    find_equilibrium<NeuralModel<double>>;
#endif

}  // namespace probedyn
