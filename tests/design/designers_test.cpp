#include <complex>

#include "probedyn/design/baselines.hpp"
#include "probedyn/design/greedy.hpp"
#include "probedyn/design/lookahead.hpp"
#include "probedyn/design/signals.hpp"
#include "support/catch.hpp"
#include "support/pendulum.hpp"

namespace designers_test {
using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using testing::vector;
using M = LinearModel<double>;

/// f = Theta x + u, with two states, two inputs and Theta = 0, so that row k's gradient holds x.
struct Bench {
  M model = linear_model<double>(
      {.states = 2, .inputs = 2, .ignore_inputs = true, .known = [](const auto&, const auto& u, auto& f) {
         f = u;
       }});
  Information<double> information{VectorXd::Ones(4), 2};
  Setting<M> setting{.dt = 0.1,
                     .hold = 1,
                     .inputs = {{.max_norm = 2}, 2},
                     .region = {{}, 2},
                     .saturation = {{}, 2},
                     .limits = {{}, 2}};
  VectorXd x = VectorXd::Zero(2);
  VectorXd previous = VectorXd::Zero(2);
  Random random{1};

  /// One excitation a column, with the state held still.
  template <Designer<M> D>
  MatrixXd choices(D designer, Index count) {
    MatrixXd all(2, count);
    VectorXd excitation(2);
    for (Index t = 0; t < count; ++t) {
      designer.choose(Situation<M>{model, information, setting, x, previous, t == 0, random}, excitation);
      all.col(t) = excitation;
    }
    return all;
  }
};

TEST_CASE("the greedy input maximises the variance at the next state") {
  Bench bench;
  for (int k = 0; k < 10; ++k) {
    const VectorXd seen = bench.random.normal(4, 1);
    bench.information.add(seen.data(), 1);
    bench.x = 0.1 * bench.random.normal(2, 1);
    const MatrixXd root = bench.information.root().factor();
    const auto variance = [&](const VectorXd& excitation) {
      const VectorXd next = bench.x + 0.1 * 2 * excitation;
      return (root.topRows(2).transpose() * next).squaredNorm() +
             (root.bottomRows(2).transpose() * next).squaredNorm();
    };
    double best = 0;
    for (int spoke = 0; spoke < 360; ++spoke)
      best = std::max(best, variance(vector({std::cos(spoke / 57.3), std::sin(spoke / 57.3)})));
    CHECK(variance(bench.choices(Greedy(bench.model), 1)) == Approx(best).epsilon(1e-3));
  }
}

TEST_CASE("the greedy designer draws directions when the quadratic is flat") {
  Bench bench;
  bench.model = linear_model<double>({.states = 2, .inputs = 2, .ignore_inputs = true});
  const MatrixXd choices = bench.choices(Greedy(bench.model), 400);
  CHECK(choices.colwise().norm().minCoeff() == Approx(1));
  CHECK(choices.rowwise().mean().norm() < 0.15);
}

TEST_CASE("the look-ahead heads for the direction that the data have not covered") {
  Bench bench;
  for (const VectorXd& seen : {vector({100, 0, 0, 0}), vector({0, 0, 100, 0})})
    bench.information.add(seen.data(), 1);
  const MatrixXd choices = bench.choices(Lookahead(bench.model, {.candidates = 60}), 1);
  CHECK(std::abs(choices(1, 0)) > 0.9);
}

TEST_CASE("the random baselines have the laws that they claim") {
  Bench bench;
  const MatrixXd white = bench.choices(RandomInputs(), 4000);
  CHECK(white.colwise().squaredNorm().mean() == Approx(0.5).margin(0.02));
  const MatrixXd held = bench.choices(HeldRandom(bench.model), 4000);
  CHECK(held.colwise().norm().minCoeff() == Approx(1));
  const auto changes = ((held.rightCols(3999) - held.leftCols(3999)).colwise().norm().array() > 0).count();
  CHECK(static_cast<double>(changes) == Approx(400).margin(60));
}

TEST_CASE("the uniform baseline pushes away from the states seen so far") {
  Bench bench;
  Uniform designer(bench.model);
  bench.choices<Uniform<M>&>(designer, 5);
  bench.x = vector({3, 4});
  CHECK(bench.choices<Uniform<M>&>(designer, 1).col(0).dot(vector({0.6, 0.8})) >
        std::cos(std::numbers::pi / 16));
}

double power_at(const MatrixXd& signal, Index channel, double hertz) {
  std::complex<double> sum = 0;
  for (Index t = 0; t < signal.cols(); ++t)
    sum += std::polar(1.0, 2 * std::numbers::pi * hertz * 0.1 * static_cast<double>(t)) * signal(channel, t);
  return std::norm(sum / static_cast<double>(signal.cols()));
}

TEST_CASE("the signals stay in the ball and put their power where they should") {
  Bench bench;
  const MatrixXd periodic = bench.choices(Periodic({.period = 2}), 200);
  CHECK(power_at(periodic, 1, 0.5) == Approx(0.25));

  const MatrixXd multisine = bench.choices(Multisine({.low = 0.1, .high = 1, .tones = 5}), 200);
  CHECK(power_at(multisine, 0, 0.3) > 0.01);
  CHECK(power_at(multisine, 0, 0.4) < 1e-4);
  CHECK(power_at(multisine, 1, 0.4) > 0.01);

  const MatrixXd chirp = bench.choices(Chirp({.low = 0.2, .high = 2, .duration = 100}), 1000);
  CHECK(power_at(chirp.leftCols(300), 0, 0.3) > 100 * power_at(chirp.leftCols(300), 0, 1.5));
  CHECK(power_at(chirp.rightCols(300), 0, 1.5) > 100 * power_at(chirp.rightCols(300), 0, 0.3));

  const MatrixXd prbs = bench.choices(Prbs({.choices_per_bit = 2}), 4000);
  CHECK(prbs.col(10) == prbs.col(11));
  CHECK(prbs.rowwise().mean().norm() < 0.06);
  CHECK(std::abs(prbs.row(0).dot(prbs.row(1))) / 4000 < 0.04);
  CHECK(std::abs(prbs.row(0).head(3998).dot(prbs.row(0).tail(3998))) / 4000 < 0.04);

  for (const MatrixXd& signal : {periodic, multisine, chirp, prbs})
    CHECK(signal.colwise().norm().maxCoeff() <= 1 + 1e-12);
  CHECK(Chirp({.low = 2, .high = 1}).check(bench.model).status == Status::invalid_option);
}

}  // namespace designers_test
