#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "control/rigs.hpp"

namespace testing {

/// y(t+1) = a y(t) + b u(t − delay) + noise.
inline LinearPlant lag(double a, double b, Index delay = 0) {
  return {MatrixXd{{a}}, MatrixXd{{b}}, MatrixXd{{1}}, delay};
}

struct Experiment {
  Index rows = 400;
  double process = 0.01;
  double sensor = 0;
  double feedback = 0;  ///< on the first output, to the first input
  double dither = 1;
  Index hold = 1;
  std::uint64_t seed = 0;
  std::function<double(Index)> input{};  ///< in place of the dither
  std::function<double(double, Index)> actuator{};
};

/// Columns [y; u].
inline MatrixXd run(const LinearPlant& plant, const Experiment& how = {}) {
  probedyn::Random random(how.seed, 3);
  const Index p = plant.C.rows();
  const Index m = plant.B.cols();
  MatrixXd rows(p + m, how.rows);
  MatrixXd x = MatrixXd::Zero(plant.A.rows(), 1);
  VectorXd dither(m);
  for (Index t = 0; t < how.rows; ++t) {
    for (double& value : dither)
      value = how.input ? how.input(t) : t % how.hold == 0 ? how.dither * random.uniform(-1, 1) : value;
    rows.col(t) << times(plant.C, x) + how.sensor * random.normal(p, 1), dither;
    rows(p, t) += how.feedback * rows(0, t);
    MatrixXd acting = t < plant.delay ? MatrixXd::Zero(m, 1) : MatrixXd(rows.block(p, t - plant.delay, m, 1));
    if (how.actuator) acting(0, 0) = how.actuator(acting(0, 0), t);
    x = times(plant.A, x) + times(plant.B, acting) + how.process * random.normal(x.rows(), 1);
  }
  return rows;
}

inline probedyn::Recording recorded(const MatrixXd& rows, Index outputs = 1) {
  probedyn::Recording log(outputs, rows.rows() - outputs);
  for (Index t = 0; t < rows.cols(); ++t) {
    static_cast<void>(log.add(VectorXd(rows.col(t).head(outputs)), VectorXd(rows.col(t).tail(log.inputs()))));
  }
  return log;
}

}  // namespace testing
