// Times each feature through each of its interfaces, at a usual size and at about ten times that.
#include <cstdio>
#include <exception>

#include "features/exported.hpp"
#include "features/offline.hpp"
#include "features/online.hpp"
#include "features/regulators.hpp"
#include "features/robots.hpp"
#include "features/tasks.hpp"

int main(int argc, char** argv) try {
  using namespace benchmarks;
  Table table("features");
  time_limits(table, examples::pendulum_case(), {1, 3.25});
  time_limits(table, examples::cartpole_case(), {10, 5, 1.1, 3.6});
  time_limits(table, examples::arm_case(), {0.38, 1.5, 0.38, 1.5});
  for (const Index states : {2, 4, 12, 20}) {
    for (const double reach : {probedyn::unlimited, 1.0}) time_explorer(table, states, reach);
  }
  time_sensor_learner(table, {});
  time_sensor_learner(table, {32});
  for (const Index rows : {5'000, 50'000}) time_log(table, rows);
  for (const Index factor : {1, 10}) {
    time_single_loop(table, 2'000 * factor);
    time_robot_fit(table, 4'000 * factor);
    time_urdf(table, 3 * factor);
    time_task(table, 50 * factor);
  }
  for (const Index rows : {500, 5'000}) time_nonlinear_fits(table, rows);
  for (const Index states : {2, 20}) {
    time_gains(table, states);
    time_regulators(table, states);
  }
  for (const Index order : {4, 40}) time_controller(table, order);
  for (const Index width : {16, 160})
    time_dynamics(table, "network",
                  probedyn::neural_model<double>({.states = 4, .inputs = 1}, {.hidden = {width}}));
  time_dynamics(table, "mechanism", probedyn::mechanism_model({.joints = 2, .angles = {1}}));
  time_dynamics(table, "mechanism", probedyn::mechanism_model({.joints = 5, .angles = {0, 1, 2, 3, 4}}));
  return finish(argc, argv, table.json);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
