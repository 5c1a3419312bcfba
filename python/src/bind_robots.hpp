#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "models.hpp"
#include "probedyn/rigid/fit_robot.hpp"
#include "probedyn/rigid/robot_model.hpp"
#include "waiting.hpp"

namespace bindings {

struct RobotFitRecipe {
  static constexpr std::size_t positional = 3, required = 4;
  std::optional<Arm> arm;
  MatrixXd positions, inputs;
  SmoothingOptions smoothing;
  RobotFitOptions options;

  void fields(auto visit) {
    visit("robot", arm);
    visit("positions", positions);
    visit("inputs", inputs);
    visit("dt", smoothing.dt);
    visit("cutoff", smoothing.cutoff);
    visit("gains_known", options.gains_known);
  }
};

inline nb::dict fit_arm(const RobotFitRecipe& recipe) {
  if (recipe.positions.rows() != recipe.inputs.rows())
    throw Error("positions and inputs need a row for each sample");
  const auto [fit, compared] = patiently([recipe] {
    Recording log(recipe.positions.cols(), recipe.inputs.cols());
    for (Index t = 0; t < recipe.positions.rows(); ++t)
      require(log.add(recipe.positions.row(t), recipe.inputs.row(t)));
    const JointMotion motion = value_of(joint_motion(recipe.arm->urdf.robot(), log, recipe.smoothing));
    const RobotFit found = value_of(fit_robot(recipe.arm->urdf.robot(), motion, recipe.options));
    return std::pair(found, compare_inputs(found.robot, motion, found.lag));
  });
  if (!compared.skilled()) throw Error("the model explains too little of the inputs' variance");
  VectorXd gains(fit.robot.size()), rotors(fit.robot.size());
  for (Index j = 0; j < gains.size(); ++j)
    gains(j) = fit.robot.joints[j].gain, rotors(j) = fit.robot.joints[j].rotor;
  nb::dict results;
  results["robot"] =
      Arm(value_of(recipe.arm->urdf.text_with(fit.robot)), recipe.arm->joints, recipe.arm->gravity);
  results["input_rmse"] = VectorXd(compared.rmse);
  results["doubt"] = fit.doubt;
  results["gains"] = std::move(gains);
  results["rotors"] = std::move(rotors);
  return results;
}

inline void bind_robots(nb::module_& module) {
  using Values = Given<VectorXd>;
  const auto evaluated = [](auto compute) {
    return [compute](const Arm& self, const Values& q, const Values& v, const Values& third) {
      RigidDynamics dynamics(self.urdf.robot());
      for (const Values* values : {&q, &v, &third}) require_size("an argument", *values, dynamics.size());
      VectorXd result(dynamics.size());
      (dynamics.*compute)(q, v, third, result);
      return result;
    };
  };
  nb::class_<Arm>(module, "Robot",
                  "A robot arm, from the text of its URDF. Joints that are not named are locked. "
                  "`gravity` is in the base's frame, and by default (0, 0, -9.81).")
      .def(nb::init<std::string, std::vector<std::string>, std::vector<double>>(), "urdf"_a,
           "joints"_a = std::vector<std::string>(), "gravity"_a = std::vector<double>())
      .def_ro("urdf", &Arm::text)
      .def_prop_ro("joints",
                   [](const Arm& self) {
                     std::vector<std::string> names;
                     names.reserve(self.urdf.robot().joints.size());
                     for (const Joint& joint : self.urdf.robot().joints) names.push_back(joint.name);
                     return names;
                   })
      .def("torques", evaluated(&RigidDynamics::torques), "positions"_a, "speeds"_a, "accelerations"_a,
           "Inverse dynamics, with friction.")
      .def("accelerations", evaluated(&RigidDynamics::accelerations), "positions"_a, "speeds"_a, "torques"_a,
           "Forward dynamics, with friction.")
      .def(
          "model",
          [](nb::pointer_and_handle<Arm> self) {
            const nb::object call = nb::module_::import_("operator").attr("methodcaller")("model");
            return Model{
                AnyModel(RobotModel(self.p->urdf.robot())), {}, nb::make_tuple(call, nb::make_tuple(self.h))};
          },
          "Its rigid-body model, for the loops that take one.")
      .def("__repr__",
           [](nb::pointer_and_handle<Arm> self) {
             return nb::str("Robot(joints={})").format(self.h.attr("joints"));
           })
      .def(
          "__reduce__",
          [](const Arm& self) {
            return nb::object(
                nb::make_tuple(nb::type<Arm>(), nb::make_tuple(self.text, self.joints, self.gravity)));
          },
          reduce_signature);
  module.def(
      "read_urdf",
      [](const std::filesystem::path& path, const std::vector<std::string>& joints,
         const std::vector<double>& gravity) {
        const Urdf urdf = value_of(read_urdf(path, joints));
        return Arm(urdf.text(), joints, gravity);
      },
      "path"_a, "joints"_a = std::vector<std::string>(), "gravity"_a = std::vector<double>(),
      "The Robot in a URDF file. Meshes are never opened.");
  define<RobotFitRecipe>(
      module, "fit_robot", "dict[str, typing.Any]",
      "Fits a robot to positions and torques or currents, a row a sample. Gives the learned `robot`, "
      "`input_rmse`, and what a URDF cannot hold: `gains` and `rotors`.",
      fit_arm);
}

}  // namespace bindings
