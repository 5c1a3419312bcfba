#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "probedyn/io/detail/robot_template.hpp"
#include "probedyn/io/export_dynamics.hpp"
#include "probedyn/numerics/linear_flow.hpp"
#include "probedyn/rigid/robot_model.hpp"

namespace probedyn {

/// The files of dynamics_c() for a robot, whose state is its positions and then its speeds. A sample of `dt`
/// seconds takes as many Runge-Kutta steps as the friction at rest calls for.
inline Result<DynamicsC> robot_c(const Robot& robot, double dt, const std::string& name = "dynamics") {
  using namespace detail;
  constexpr double most_substeps = 1000;
  const RobotModel model(robot);
  if (Outcome valid = first_failure({model.check(), check_c_name(name)}); !valid) return valid;
  if (!(dt > 0 && std::isnormal(dt))) return Status::invalid_time_step;
  const Index n = robot.size();
  Eigen::MatrixXd A, B;
  model.linearise(Eigen::VectorXd::Zero(2 * n), Eigen::VectorXd::Zero(n), A, B);
  DynamicsFile file{
      {.states = 2 * n, .inputs = n, .integration = Integration::runge_kutta, .rates = model.rates()},
      {dt, stable_substeps(A, dt, most_substeps), std::vector<Index>(n), std::vector<Index>(n)}};
  std::iota(file.discretisation.measured.begin(), file.discretisation.measured.end(), 0);
  for (Index j = 0; j < n; ++j) file.names.states.push_back(robot.name_of(j));

  const Robot possible = model.robot();
  const std::vector<Index> order = robot.outwards();
  std::vector<std::string> rows;
  for (const Index j : order) {
    const Joint& joint = possible.joints[j];
    const auto parent = joint.parent < 0 ? -1 : std::ranges::find(order, joint.parent) - order.begin();
    std::vector<std::string> fields{std::to_string(j),
                                    std::to_string(parent),
                                    joint.kind == Joint::Kind::slide ? "1" : "0",
                                    c_initialiser(joint.origin.rotation.transpose().reshaped()),
                                    c_initialiser(joint.origin.position),
                                    c_initialiser(joint.axis),
                                    c_number(joint.inertia.mass),
                                    c_initialiser(joint.inertia.moment),
                                    c_initialiser(joint.inertia.rotational.reshaped())};
    for (const double value :
         {joint.rotor, joint.viscous, joint.dry, joint.slip_speed, joint.bias, joint.gain})
      fields.push_back(c_number(value));
    rows.push_back(joined(fields, ",\n     "));
  }
  const std::string part = fill_template(
      dynamics_robot_template,
      {{"links", "{\n    {" + joined(rows, "},\n    {") + "}}"}, {"gravity", c_initialiser(robot.gravity)}});
  return dynamics_around(file, part + drift_of_parts(file.model, "  add_robot(z, f, slope);\n"), name);
}

/// Writes NAME.h and NAME.c into a folder that exists.
inline Outcome export_dynamics(const std::filesystem::path& folder, const Robot& robot, double dt,
                               const std::string& name = "dynamics") {
  const Result<DynamicsC> c = robot_c(robot, dt, name);
  return c ? write_c(folder, name, *c) : c.outcome();
}

}  // namespace probedyn
