#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "probedyn/control/verdict.hpp"
#include "probedyn/core/wording.hpp"
#include "probedyn/learn/samples.hpp"

namespace probedyn {

/// What a report says beside the controller itself.
struct ControllerContext {
  double sample_time = 1;
  std::string time_unit = "second";
  double delta = 0.05;  ///< of the credible set
  ChannelNames names{};
};

/// The guarantee, the margins and the range that they hold in, as sentences.
inline std::string describe(const CheckedController& controller, const ControllerContext& context) {
  using detail::brief;
  std::string text = controller.guarantee == Guarantee::proved
                         ? "Guarantee: proved. This lagged gain stabilises every plant in the " +
                               brief(100 * (1 - context.delta), 10) + "% credible set."
                         : "Guarantee: tested on the models that the data allow, and not proved. It is an "
                           "observer with integral action, and leaves no offset in " +
                               detail::counted(controller.held, "state") + ".";
  if (!controller.margins) return text;
  const Margins& found = *controller.margins;
  text += " Bandwidth " + brief(found.bandwidth / context.sample_time) + " radians per " + context.time_unit +
          ". Worst peaks: sensitivity " + brief(found.sensitivity_peak) + ", complementary " +
          brief(found.complementary_peak) + ", and " + brief(found.timing_peak) +
          " with a sample's error in timing. So the inputs may act " + brief(found.least_gain(), 2) + " to " +
          brief(found.most_gain()) + " times as strongly, or lag by " + brief(found.phase(), 2) +
          " degrees. It holds for";
  for (Index k = 0; k < controller.range.rows(); ++k) {
    text += (k > 0 ? ", " : " ") + context.names.of(k, controller.law.outputs()) + " from " +
            brief(controller.range(k, 0)) + " to " + brief(controller.range(k, 1));
  }
  return text + ", as in the data.";
}

inline nlohmann::ordered_json margins_to_json(const Margins& found) {
  return {{"sensitivity_peak", found.sensitivity_peak},
          {"complementary_peak", found.complementary_peak},
          {"gain", {found.least_gain(), found.most_gain()}},
          {"phase", found.phase()},
          {"nominal_peak", found.nominal_peak},
          {"misfit_peak", found.misfit_peak},
          {"timing_peak", found.timing_peak},
          {"uncertainty", found.uncertainty}};
}

/// With its times in the unit of `sample_time`.
inline nlohmann::ordered_json pid_to_json(const Pid& pid, double sample_time) {
  return {{"gain", pid.gain},
          {"integral_time", pid.integral_time * sample_time},
          {"derivative_time", pid.derivative_time * sample_time},
          {"margins", margins_to_json(pid.margins)},
          {"load_error", pid.load_error}};
}

/// The same as describe(), as JSON.
inline nlohmann::ordered_json controller_to_json(const CheckedController& controller, double sample_time) {
  const auto list = [](const Eigen::VectorXd& values) {
    return std::vector<double>(values.begin(), values.end());
  };
  const FeedbackLaw& law = controller.law;
  nlohmann::ordered_json json = {{"guarantee", name_of(controller.guarantee)},
                                 {"offset_free_states", controller.held},
                                 {"order", law.order()},
                                 {"operating_point", {{"x", list(law.point.x)}, {"u", list(law.point.u)}}}};
  if (const auto& found = controller.margins) {
    json["bandwidth"] = found->bandwidth / sample_time;
    json["margins"] = margins_to_json(*found);
  }
  if (controller.range.rows() != law.outputs() + law.inputs()) return json;
  const Eigen::VectorXd low = controller.range.col(0), high = controller.range.col(1);
  json["state_range"] = {list(low.head(law.outputs())), list(high.head(law.outputs()))};
  json["input_range"] = {list(low.tail(law.inputs())), list(high.tail(law.inputs()))};
  return json;
}

}  // namespace probedyn
