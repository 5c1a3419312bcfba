#pragma once

#include <filesystem>
#include <fstream>

#include "features/pendulum_row.hpp"
#include "probedyn/control/lqr.hpp"
#include "probedyn/io/urdf.hpp"
#include "probedyn/learn/credible_set.hpp"
#include "probedyn/loops/arm_loop.hpp"
#include "rigid/arms.hpp"

// What both the headers and the programs are timed on.

namespace benchmarks {

/// The angles of two pendulums in small motion, and the torque on the first.
inline void write_row_log(const std::filesystem::path& path, Eigen::Index rows) {
  std::ofstream file(path);
  file << "time,first,second,torque\n";
  PendulumRow plant(4, 0);
  probedyn::Random random(1);
  Eigen::VectorXd u(1);
  for (Eigen::Index t = 0; t < rows; ++t) {
    if (t % 3 == 0) u(0) = 0.2 * random.normal();
    file << PendulumRow::dt * static_cast<double>(t) << ',' << plant.x(0) << ',' << plant.x(2) << ',' << u(0)
         << '\n';
    plant.step(u);
  }
}

/// The positions and torques of the tests' arm while it is explored.
inline void write_arm_log(const std::filesystem::path& path, Eigen::Index rows) {
  const probedyn::Robot drawing = probedyn::parse_urdf(testing::arm_urdf)->robot();
  testing::ArmPlant plant{probedyn::RigidDynamics(testing::as_built(drawing))};
  probedyn::ArmLoop loop(drawing, {.dt = plant.dt});
  std::ofstream file(path);
  file << "time,q1,q2,u1,u2\n";
  for (Eigen::Index t = 0; t < rows; ++t) {
    const Eigen::VectorXd q = plant.read(), u = loop.step(q);
    file << plant.dt * static_cast<double>(t) << ',' << q(0) << ',' << q(1) << ',' << u(0) << ',' << u(1)
         << '\n';
    plant.step(u);
  }
}

/// The speed and the voltage of a motor with dry friction.
inline Eigen::MatrixX2d motor_log(Eigen::Index rows) {
  Eigen::MatrixX2d log(rows, 2);
  probedyn::Random random(1);
  double speed = 0, volts = 0;
  for (Eigen::Index t = 0; t < rows; ++t) {
    if (t % 40 == 0) volts = random.uniform(-5, 5);
    log.row(t) << speed + 0.005 * random.normal(), volts;
    const double free = 0.9 * speed + 0.1 * volts;
    speed = free - std::clamp(free, -0.05, 0.05);
  }
  return log;
}

/// A well-known random plant of half as many inputs as states.
inline probedyn::CredibleSet random_set(Eigen::Index states) {
  const Eigen::Index inputs = states / 2;
  probedyn::Random random(2);
  return {.A = random.normal(states, states) / std::sqrt(static_cast<double>(states)),
          .B = random.normal(states, inputs),
          .gram = 1e6 * Eigen::MatrixXd::Identity(states + inputs, states + inputs),
          .c_delta = 100,
          .noise_covariance = Eigen::MatrixXd::Identity(states, states)};
}

inline probedyn::CostWeights unit_weights(Eigen::Index states, Eigen::Index inputs) {
  return {Eigen::MatrixXd::Identity(states, states), Eigen::MatrixXd::Identity(inputs, inputs)};
}

}  // namespace benchmarks
