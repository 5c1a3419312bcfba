#pragma once

#include <array>

#include "probedyn/core/random.hpp"
#include "probedyn/rigid/rigid_dynamics.hpp"

namespace testing {

/// A geared arm on a turntable with a very light wrist, as drawn and as built.
struct LoggedArm {
  static constexpr Eigen::Index joints = 4;
  static constexpr double dt = 0.005;
  probedyn::Robot drawing, truth;

  LoggedArm() {
    using Eigen::Vector3d;
    const std::array names{"waist", "shoulder", "elbow", "wrist"};
    for (Eigen::Index j = 0; j < joints; ++j) {
      const double mass = j < 3 ? 3 : 0.1, length = j < 3 ? 0.4 : 0.02;
      drawing.joints.push_back(
          {.name = names[j],
           .parent = j - 1,
           .origin = {.position = {0, 0, 0.4}},
           .axis = j % 3 == 0 ? Vector3d::UnitZ() : Vector3d::UnitY(),
           .inertia = probedyn::Inertia::at(mass, {0, 0, length / 2},
                                            mass * length * length / 12 * Eigen::Matrix3d::Identity())});
    }
    truth = drawing;
    for (probedyn::Joint& joint : truth.joints) joint.rotor = 0.2, joint.viscous = 0.6, joint.dry = 0.5;
    truth.joints[2].inertia += probedyn::Inertia::at(0.5, Vector3d(0.02, 0, 0.3));
  }

  /// 20 s of a smooth motion: a column of positions and noisy inputs for each sample.
  Eigen::MatrixXd rows(double phase = 0, double noise = 0.02) const {
    using Eigen::ArrayXd;
    probedyn::RigidDynamics dynamics(truth);
    probedyn::Random random(1);
    Eigen::MatrixXd all(2 * joints, 4000);
    Eigen::VectorXd torques(joints);
    for (Eigen::Index t = 0; t < all.cols(); ++t) {
      ArrayXd v = ArrayXd::Zero(joints), a = v, q = v + 0.3;
      for (const double harmonic : {0.7, 1.3, 2.1}) {
        const ArrayXd rate = harmonic * ArrayXd::LinSpaced(joints, 1, 1.5),
                      angle = rate * dt * static_cast<double>(t) + phase * harmonic;
        q += 0.4 * angle.sin(), v += 0.4 * rate * angle.cos(), a -= 0.4 * rate.square() * angle.sin();
      }
      dynamics.torques(Eigen::VectorXd(q), Eigen::VectorXd(v), Eigen::VectorXd(a), torques);
      for (Eigen::Index j = 0; j < joints; ++j)
        all(j, t) = q(j), all(joints + j, t) = (torques(j) + noise * random.normal()) / truth.joints[j].gain;
    }
    return all;
  }
};

}  // namespace testing
