#include <cmath>
#include <iostream>

#include "identify/robot.hpp"
#include "identify/text.hpp"

namespace examples {
namespace {

using namespace probedyn;

/// Such as "elbow.izz + 0.37 wrist.mass".
std::string combination_of(const RobotFit& fit, Index b) {
  constexpr double least_shown = 1e-4;
  std::string text = term_name(fit.robot, fit.base.leading[b]);
  for (Index k = 0; k < fit.base.weights.cols(); ++k) {
    const double weight = fit.base.weights(b, k);
    if (k == fit.base.leading[b] || std::abs(weight) < least_shown) continue;
    const std::string size = detail::brief(std::abs(weight), 4);
    text += (weight > 0 ? " + " : " - ") + (size == "1" ? "" : size + " ") + term_name(fit.robot, k);
  }
  return text;
}

/// The base parameters that the data determine, but for the friction.
std::vector<Index> determined_inertias(const RobotFit& fit) {
  std::vector<Index> found;
  for (Index b = 0; b < fit.base.size(); ++b) {
    if (fit.base.leading[b] % joint_terms <= rotor_term && fit.estimates[b].determined()) found.push_back(b);
  }
  return found;
}

std::string unexplained_inputs(const Request& request, const InputComparison& compared) {
  std::vector<std::string> names(compared.unexplained.size());
  std::ranges::transform(compared.unexplained, names.begin(),
                         [&](Index j) { return request.columns.inputs[j]; });
  return "The model explains under half of the variance of " + detail::joined(names, ", ");
}

std::pair<std::string, std::string> robot_verdict(const Request& request, const RobotFindings& found) {
  if (found.skilled())
    return {"uncertified", "A robot's model only predicts: it carries no certificate and no gain."};
  const bool fits = found.fitted.skilled();
  const InputComparison& failed = fits ? *found.held_out : found.fitted;
  const std::string log = fits ? "the validation log" : "the fitted log";
  if (failed.unexplained.empty()) return {"no_skill", "The joints move too little in " + log + "."};
  return {"no_skill", unexplained_inputs(request, failed) + " on " + log +
                          ". Check that the columns are in the joints' order, and in radians, metres and "
                          "seconds. It has no place for joints that share a motor, as in many wrists."};
}

std::vector<std::string> robot_notes(const Request& request, const RobotFindings& found) {
  std::vector<std::string> notes = found.notes, guessed, left_out;
  const InputComparison& tested = found.held_out ? *found.held_out : found.fitted;
  if (found.skilled() && !tested.unexplained.empty())
    notes.push_back(unexplained_inputs(request, tested) + ".");
  if (!found.fit.doubt.empty())
    notes.push_back("The log fits better with " + found.fit.doubt +
                    ". Check that it and the URDF agree in that.");
  const double notable = 0.02 * static_cast<double>(found.motion.size()) * found.motion.spacing;  // s
  for (std::size_t j = 0; j < found.fit.left_out.size(); ++j) {
    if (found.fit.left_out[j] > notable)
      left_out.push_back(detail::brief(found.fit.left_out[j], 2) + " s of " + request.columns.inputs[j]);
  }
  if (!left_out.empty()) {
    notes.push_back("The fit leaves out what lies far from the model, as in a contact: " +
                    detail::joined(left_out, ", ") + ".");
  }
  for (const Index j : found.fit.guessed) guessed.push_back(found.fit.robot.name_of(j));
  if (!guessed.empty()) {
    notes.push_back("The URDF has no inertia, or one that no solid body has, for the links of " +
                    detail::joined(guessed, ", ") + ". A guess served as the prior.");
  }
  if (found.fit.gains_fitted) {
    notes.emplace_back(
        "The gains were fitted. The data fix them and the inertias only up to a common factor, which "
        "comes from the URDF's masses and widens the intervals. --gains removes that doubt.");
  }
  if (found.next) {
    notes.emplace_back(
        "The next trajectory keeps each joint within its limits and its logged range, but knows of no "
        "obstacle: check it for collisions before it is run.");
  }
  return notes;
}

Json interval_json(const Estimate& estimate) {
  return {{"value", estimate.value},
          {"lower", estimate.value - estimate.margin},
          {"upper", estimate.value + estimate.margin}};
}

Json robot_json(const Request& request, const RobotFindings& found) {
  const auto numbers = [](const Eigen::VectorXd& values) {
    return std::vector<double>(values.begin(), values.end());
  };
  const RobotFit& fit = found.fit;
  const auto [verdict, reason] = robot_verdict(request, found);
  Json json = {{"verdict", verdict},
               {"reason", reason},
               {"model", "robot"},
               {"states", request.columns.states},
               {"inputs", request.columns.inputs},
               {"sample_time", found.motion.dt},
               {"cutoff", found.motion.cutoff},
               {"notes", robot_notes(request, found)},
               {"fitted_input_rmse", numbers(found.fitted.rmse)}};
  if (found.held_out) json["input_rmse"] = numbers(found.held_out->rmse);
  if (!found.skilled()) return json;
  json.update({{"lag", fit.lag},
               {"gains_fitted", fit.gains_fitted},
               {"base_parameters", fit.base.size()},
               {"parameters", Json::array()}});
  for (const Index b : determined_inertias(fit))
    json["parameters"]
        .emplace_back(Json{{"name", combination_of(fit, b)}})
        .update(interval_json(fit.estimates[b]));
  for (Index j = 0; const RobotFit::Drive& drive : fit.drives) {
    json["joints"].push_back({{"name", fit.robot.name_of(j)},
                              {"gain", interval_json(drive.gain)},
                              {"viscous", interval_json(drive.viscous)},
                              {"dry", interval_json(drive.dry)},
                              {"bias", interval_json(drive.bias)},
                              {"rotor", fit.robot.joints[j].rotor}});
    ++j;
  }
  if (found.next) {
    json["next_experiment"] = {{"duration", found.next->dt * static_cast<double>(found.next->q.cols() - 1)},
                               {"shrinkage", found.next->shrinkage}};
  }
  return json;
}

void print_robot_parameters(const Request& request, const RobotFit& fit) {
  const std::string level = detail::brief(100 * (1 - request.options.confidence.delta), 6) + "% intervals";
  const std::vector<Index> determined = determined_inertias(fit);
  std::cout << "\nInertial parameters that the data determine, in SI units, with " << level << '\n';
  for (const Index b : determined) {
    paragraph(combination_of(fit, b) + " = " + detail::brief(fit.estimates[b].value, 4) + " +/- " +
                  detail::brief(fit.estimates[b].margin, 2),
              "  - ");
  }
  if (determined.empty()) paragraph("None.");
  std::vector<std::string> joints(fit.drives.size());
  Eigen::MatrixXd drives(fit.robot.size(), 6);
  for (Index j = 0; j < drives.rows(); ++j) {
    const RobotFit::Drive& drive = fit.drives[j];
    joints[j] = fit.robot.name_of(j);
    drives.row(j) << drive.gain.value, drive.gain.margin, drive.viscous.value, drive.viscous.margin,
        drive.dry.value, drive.dry.margin;
  }
  print_table("Gains, and friction in the inputs' units, with " + level, joints,
              {"gain", "+/-", "viscous", "+/-", "dry", "+/-"}, drives);
}

void print_robot(const Request& request, const RobotFindings& found) {
  const auto [verdict, reason] = robot_verdict(request, found);
  std::cout << "Verdict: " << verdict << '\n';
  paragraph(reason);
  std::cout << "\nData\n";
  paragraph(detail::brief(static_cast<double>(found.motion.size()) * found.motion.spacing) +
            " s of motion, smoothed at " + detail::brief(found.motion.cutoff) +
            " Hz. The torques follow the inputs by " + detail::brief(1000 * found.fit.lag, 2) + " ms.");
  for (const std::string& note : robot_notes(request, found)) paragraph(note, "  - ");
  if (found.skilled()) print_robot_parameters(request, found.fit);

  std::vector<std::string> columns{"spread", "fitted log"};
  Eigen::MatrixXd errors(found.fitted.rmse.size(), found.held_out ? 3 : 2);
  errors.col(0) = found.fitted.spread, errors.col(1) = found.fitted.rmse;
  if (found.held_out) columns.emplace_back("validation"), errors.col(2) = found.held_out->rmse;
  print_table("RMSE of the inputs that the motion needs by the model", request.columns.inputs, columns,
              errors);
  if (!found.held_out) paragraph("--validate LOG.csv measures it on other data.");
  if (found.next) {
    std::cout << "\nNext experiment\n";
    paragraph("next_trajectory.csv lasts " +
              detail::brief(found.next->dt * static_cast<double>(found.next->q.cols() - 1)) +
              " s, and should narrow the intervals to " + detail::brief(100 * found.next->shrinkage, 2) +
              "% on average.");
  }
  if (found.files.empty()) return;
  std::cout << "\nWritten to " << request.common.out.string() << '\n';
  paragraph(detail::joined(found.files, ", "));
}

}  // namespace

void report_robot(const Request& request, const RobotFindings& findings) {
  request.common.json ? print_json(robot_json(request, findings)) : print_robot(request, findings);
}

}  // namespace examples
