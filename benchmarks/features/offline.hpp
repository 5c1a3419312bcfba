#pragma once

#include <fstream>

#include "features/pendulum_row.hpp"
#include "features/table.hpp"
#include "probedyn/control/identify.hpp"
#include "probedyn/io/log.hpp"
#include "support/process.hpp"

namespace benchmarks {

/// Writes a log of the angles of two pendulums in small motion, reads it, and identifies from it.
inline void time_log(Table& table, Index rows) {
  const testing::Scratch scratch;
  const std::filesystem::path path = scratch / "log.csv";
  {
    std::ofstream file(path);
    file << "time,first,second,torque\n";
    PendulumRow plant(4, 0);
    probedyn::Random random(1);
    VectorXd u(1);
    for (Index t = 0; t < rows; ++t) {
      if (t % 3 == 0) u(0) = 0.2 * random.normal();
      file << PendulumRow::dt * static_cast<double>(t) << ',' << plant.x(0) << ',' << plant.x(2) << ','
           << u(0) << '\n';
      plant.step(u);
    }
  }
  const auto read = [&] { return probedyn::read_log({path}, {{"first", "second"}, {"torque"}, "time"}); };
  table.add_call("read_log", rows, "rows", [&] { return read().outcome(); });
  const auto log = read();
  table.add_call("certify", rows, "rows", [&] { return probedyn::certify(*log).outcome(); });
  table.add_call("identify", rows, "rows", [&]() -> probedyn::Outcome {
    const auto found = probedyn::identify(*log);
    if (found && !found->controller) return {probedyn::Status::undecided, found->reason};
    return found.outcome();
  });
}

/// On a random plant of half as many inputs as states.
inline void time_gains(Table& table, Index states) {
  const Index inputs = states / 2;
  const auto identity = [](Index size) -> MatrixXd { return MatrixXd::Identity(size, size); };
  probedyn::Random random(2);
  const probedyn::CredibleSet set{.A = random.normal(states, states) / std::sqrt(static_cast<double>(states)),
                                  .B = random.normal(states, inputs),
                                  .gram = 1e6 * identity(states + inputs),
                                  .c_delta = 100,
                                  .noise_covariance = identity(states)};
  const probedyn::CostWeights weights{identity(states), identity(inputs)};
  table.add_call("lqr", states, "states", [&] { return probedyn::lqr(set.A, set.B, weights).outcome(); });
  for (const auto method : {probedyn::RobustMethod::sdp, probedyn::RobustMethod::riccati}) {
    table.add_call(method == probedyn::RobustMethod::sdp ? "robust_lqr, sdp" : "robust_lqr, riccati", states,
                   "states", [&] { return probedyn::robust_lqr(set, weights, method).outcome(); });
  }
}

}  // namespace benchmarks
