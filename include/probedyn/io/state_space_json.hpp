#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "probedyn/io/model_json.hpp"
#include "probedyn/statespace/model.hpp"

namespace probedyn {

inline constexpr int state_space_file_version = 1;

/// The standard form, for other tools: ss(A, B, C, D, dt) in python-control, Octave and MATLAB. A sample time
/// of zero is unknown, and is written as 1.
inline nlohmann::ordered_json state_space_to_json(const StateSpaceModel& model, double sample_time = 0) {
  const auto list = [](const Eigen::VectorXd& values) {
    return std::vector<double>(values.begin(), values.end());
  };
  const StandardForm form = standard_form(model);
  return {{"format", "probedyn-state-space"},
          {"version", state_space_file_version},
          {"dt", sample_time > 0 ? sample_time : 1},
          {"order", model.order()},
          {"delays", model.delays},
          {"A", matrix_to_json(form.A)},
          {"B", matrix_to_json(form.B)},
          {"C", matrix_to_json(form.C)},
          {"D", matrix_to_json(form.D)},
          {"K", matrix_to_json(form.K)},
          {"noise_covariance", matrix_to_json(model.noise)},
          {"drift", list(form.drift)},
          {"input_offset", list(model.input_offset)},
          {"output_offset", list(model.output_offset)}};
}

}  // namespace probedyn
