// Compares ways to explore a robot arm by the error in torque that they leave.
#include <cstdio>
#include <numbers>

#include "probedyn/loops/arm_loop.hpp"
#include "timing.hpp"

namespace {

using namespace probedyn;
using Eigen::VectorXd;

constexpr double dt = 0.002, seconds = 5, range = 2, speed = 2, acceleration = 8;

/// A chain of hinges, each across the last, that grows lighter outwards.
Robot drawn_arm(Index joints) {
  Robot robot;
  for (Index j = 0; j < joints; ++j) {
    const double mass = 4 * std::pow(0.75, j), length = 0.3 * std::pow(0.85, j);
    robot.joints.push_back({.parent = j - 1,
                            .origin = {.position = {0, 0, j == 0 ? 0 : length / 0.85}},
                            .axis = j % 2 == 0 ? Eigen::Vector3d::UnitZ() : Eigen::Vector3d::UnitY(),
                            .inertia = Inertia::at(mass, {0.01, 0, length / 2},
                                                   mass * length * length / 12 * Eigen::Matrix3d::Identity()),
                            .lower = -range,
                            .upper = range,
                            .max_speed = speed,
                            .max_torque = 40 * mass});
  }
  return robot;
}

/// Each link has a further mass of its own, and the last a payload.
Robot as_built(Robot robot, Random& random) {
  for (Joint& joint : robot.joints) {
    const double mass = joint.inertia.mass;
    joint.inertia += Inertia::at(mass * random.uniform(0, 0.4), 0.06 * random.normal(3, 1));
    joint.rotor = mass * random.uniform(0.03, 0.1), joint.slip_speed = 0.02;
    joint.viscous = mass * random.uniform(0.1, 0.5), joint.dry = mass * random.uniform(0.1, 0.4);
  }
  robot.joints.back().inertia += Inertia::at(1, Eigen::Vector3d(0.03, 0, 0.1));
  return robot;
}

/// Five harmonics of random phase, from rest, each joint as fast as the loop's own moves may be.
Reference fourier_path(Index joints, Random& random) {
  constexpr Index points = 501;
  Reference path{.points = Eigen::MatrixXd::Zero(joints, points)};
  const Eigen::ArrayXd t = Eigen::ArrayXd::LinSpaced(points, 0, seconds),
                       turn = 2 * std::numbers::pi / seconds * t;
  path.times = {t.begin(), t.end()};
  for (auto row : path.points.rowwise()) {
    for (int k = 1; k <= 5; ++k)
      row += (random.normal() / k * (k * turn + random.uniform(0, 7)).sin() *
              (2 * turn).min(std::numbers::pi / 2).sin().square())
                 .matrix()
                 .transpose();
    const double fastest = (row.tail(points - 1) - row.head(points - 1)).cwiseAbs().maxCoeff() / t(1);
    row *= std::min(0.8 * speed / fastest, 0.8 * range / row.cwiseAbs().maxCoeff());
  }
  return path;
}

/// The RMS error in torque over all the positions and speeds that the limits allow, as a share of the RMS
/// torque. The `noise` on each torque is a share of its limit.
double error_after(const std::string& way, Index joints, double noise, std::uint64_t seed) {
  Random random(seed);
  const Robot drawing = drawn_arm(joints);
  RigidDynamics truth(as_built(drawing, random));
  ArmLoop loop(drawing,
               {.dt = dt, .candidates = way == "designed" ? ArmOptions().candidates : 1, .seed = seed});
  if (way == "Fourier" && !loop.follow(fourier_path(joints, random))) return unlimited;
  VectorXd q = VectorXd::Zero(joints), v = q, a = q, needed = q, found = q;
  for (double time = 0; time < seconds; time += dt) {
    VectorXd u = loop.step((1e-5 * (q / 1e-5).array().round()).matrix().eval());
    for (Index j = 0; j < joints; ++j) u(j) += noise * drawing.joints[j].max_torque * random.normal();
    for (int part = 0; part < 8; ++part) truth.accelerations(q, v, u, a), v += dt / 8 * a, q += dt / 8 * v;
  }
  double errors = 0, torques = 0;
  Random places(0);
  for (int k = 0; k < 2000; ++k) {
    for (Index j = 0; j < joints; ++j) {
      q(j) = range * places.uniform(-1, 1), v(j) = speed * places.uniform(-1, 1);
      a(j) = acceleration * places.uniform(-1, 1);
    }
    truth.torques(q, v, a, needed);
    loop.learner().inputs_for(q, v, a, found);
    errors += (found - needed).squaredNorm(), torques += needed.squaredNorm();
  }
  return loop.fault() ? unlimited : std::sqrt(errors / torques);
}

}  // namespace

int main(int argc, char** argv) {
  benchmarks::Json json;
  for (const auto& [joints, noise] : {std::pair<Index, double>{3, 0}, {7, 0}, {3, 0.005}, {7, 0.005}}) {
    for (const std::string way : {"designed", "random", "Fourier"}) {
      std::vector<double> errors(40);
      for (std::size_t seed = 0; seed < errors.size(); ++seed)
        errors[seed] = error_after(way, joints, noise, seed);
      std::printf("%ld joints, noise %.3f, %-8s moves: median error %.2f%%, worst %.2f%%\n",
                  static_cast<long>(joints), noise, way.c_str(), 100 * examples::median(errors),
                  100 * examples::quantile(errors, 1));
      json["arm_exploration"].push_back(
          {{"joints", joints}, {"noise", noise}, {"way", way}, {"errors", errors}});
    }
  }
  return benchmarks::finish(argc, argv, json);
}
