#pragma once

#include "features/problems.hpp"
#include "features/table.hpp"
#include "probedyn/identify.hpp"
#include "probedyn/io/log.hpp"
#include "probedyn/models/mechanism.hpp"
#include "probedyn/nonlinear/fit_model.hpp"
#include "probedyn/nonlinear/fit_network.hpp"
#include "support/process.hpp"

namespace benchmarks {

inline auto read_row_log(const std::filesystem::path& path) {
  return probedyn::read_log({path}, {{"first", "second"}, {"torque"}, "time"});
}

inline void time_log(Table& table, Index rows) {
  const testing::Scratch scratch;
  write_row_log(scratch / "log.csv", rows);
  const auto read = [&] { return read_row_log(scratch / "log.csv"); };
  table.add_call("read_log", rows, "rows", [&] { return read().outcome(); });
  const auto log = read();
  table.add_call("certify", rows, "rows", [&] { return probedyn::certify(*log).outcome(); });
  table.add_call("identify", rows, "rows", [&]() -> probedyn::Outcome {
    const auto found = probedyn::identify(*log);
    if (found && !found->controller) return {probedyn::Status::undecided, found->reason};
    return found.outcome();
  });
}

inline void time_single_loop(Table& table, Index rows) {
  probedyn::Recording log(1, 1);
  const MatrixXd samples = motor_log(rows);
  for (const auto& row : samples.rowwise())
    static_cast<void>(log.add(VectorXd(row.head(1)), VectorXd(row.tail(1))));
  table.add_call("identify, with friction", rows, "rows", [&] { return probedyn::identify(log).outcome(); });
  const probedyn::Identification found = *probedyn::identify(log);
  if (!found.friction || !found.controller) throw std::runtime_error(found.reason);
  table.add_call("design_pid", rows, "rows",
                 [&] { return probedyn::design_pid(*found.plants, found.controller->law).outcome(); });
}

/// At a tenth of the default effort, and once each.
inline void time_nonlinear_fits(Table& table, Index rows) {
  const testing::Scratch scratch;
  write_row_log(scratch / "log.csv", rows);
  const auto log = read_row_log(scratch / "log.csv");
  const probedyn::LogFitOptions options{.dt = PendulumRow::dt, .effort = 0.1, .threads = 1};
  table.add_call(
      "fit_network", rows, "rows", [&] { return probedyn::fit_network(*log, options).outcome(); }, 1);
  const auto model = probedyn::mechanism_model({.joints = 2, .actuated = {0}});
  table.add_call(
      "fit_model", rows, "rows",
      [&] { return probedyn::fit_model(model, *log, {.measured = {0, 1}}, options).outcome(); }, 1);
}

inline void time_gains(Table& table, Index states) {
  const probedyn::CredibleSet set = random_set(states);
  const probedyn::CostWeights weights = unit_weights(states, set.B.cols());
  table.add_call("lqr", states, "states", [&] { return probedyn::lqr(set.A, set.B, weights).outcome(); });
  for (const auto method : {probedyn::RobustMethod::sdp, probedyn::RobustMethod::riccati}) {
    table.add_call(method == probedyn::RobustMethod::sdp ? "robust_lqr, sdp" : "robust_lqr, riccati", states,
                   "states", [&] { return probedyn::robust_lqr(set, weights, method).outcome(); });
  }
}

}  // namespace benchmarks
