#pragma once

#include <string>

#include "probedyn/rigid/rigid_dynamics.hpp"

namespace testing {

/// Two links that swing in a vertical plane, with a tool on a fixed joint.
inline const std::string arm_urdf = R"(<robot name="arm">
  <!-- drawn by hand -->
  <link name="base"><visual><geometry><mesh filename="package://absent.stl"/></geometry></visual></link>
  <link name="upper"><inertial><origin xyz="0.2 0 0"/><mass value="2"/>
    <inertia ixx="0.002" iyy="0.03" izz="0.03" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <link name="fore"><inertial><origin xyz="0.15 0 0"/><mass value="1"/>
    <inertia ixx="0.001" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <link name="tool"><inertial><mass value="0.5"/>
    <inertia ixx="0.001" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="shoulder" type="revolute"><parent link="base"/><child link="upper"/><axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="1.5" effort="60" velocity="2"/></joint>
  <joint name="elbow" type="revolute"><parent link="upper"/><child link="fore"/><origin xyz="0.4 0 0"/>
    <axis xyz="0 1 0"/><limit lower="-2" upper="2" effort="30" velocity="2"/></joint>
  <joint name="flange" type="fixed"><parent link="fore"/><child link="tool"/><origin xyz="0.3 0 0"/></joint>
</robot>)";

/// What was built from such a drawing: heavier, with rotors and friction.
inline probedyn::Robot as_built(probedyn::Robot robot, double payload = 0.5) {
  for (probedyn::Joint& joint : robot.joints)
    joint.rotor = 0.1, joint.viscous = 0.8, joint.dry = 0.5, joint.slip_speed = 0.02;
  robot.joints[1].inertia += probedyn::Inertia::at(payload, Eigen::Vector3d(0.3, 0, 0.02));
  return robot;
}

/// An arm behind encoders, by semi-implicit Euler steps.
struct ArmPlant {
  static constexpr double dt = 0.002;
  probedyn::RigidDynamics dynamics;
  double resolution = 1e-5;
  Eigen::VectorXd q = Eigen::VectorXd::Zero(2), v = q, a = q;

  Eigen::VectorXd read() const { return resolution * (q / resolution).array().round(); }

  void step(const Eigen::VectorXd& torques) {
    constexpr int parts = 8;
    for (int part = 0; part < parts; ++part) {
      dynamics.accelerations(q, v, torques, a);
      v += dt / parts * a, q += dt / parts * v;
    }
  }
};

}  // namespace testing
