#pragma once

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/estimate/sensors.hpp"
#include "probedyn/io/detail/json_fields.hpp"
#include "probedyn/learn/samples.hpp"
#include "probedyn/models/description.hpp"
#include "probedyn/models/discretisation.hpp"

namespace probedyn {

inline constexpr int dynamics_file_version = 1;
inline constexpr std::uintmax_t max_dynamics_file_bytes = std::uintmax_t{64} << 20;

/// The contents of dynamics.json. model_from() or with_model() builds the model.
struct DynamicsFile {
  /// What a Kalman filter needs to find the state of a model that was fitted to readings.
  struct Filter {
    Imperfections imperfections;
    Eigen::VectorXd usual_state;
  };

  ModelDescription model;
  Discretisation discretisation;
  ChannelNames names{};  ///< of the measured states, and of the inputs
  std::optional<Filter> filter{};
  Eigen::VectorXd deviations{};  ///< of the parameters, if they are known
  Eigen::MatrixXd range{};       ///< the least and the most of each output and input in the data, if known
};

/// Whether the file holds a model that can be run.
inline Outcome check(const DynamicsFile& file) {
  Index rows = 0;
  if (Outcome built = with_model(file.model, [&](const auto& model) { rows = model.outputs(); }); !built)
    return built;
  const Index n = file.model.states, readings = std::ssize(file.discretisation.measured);
  if (Outcome known = Knowledge{file.deviations}.check(n, rows, readings, std::ssize(file.model.parameters));
      !known)
    return known;
  if (file.range.size() > 0 &&
      (file.range.cols() != 2 || file.range.rows() != (readings > 0 ? readings : n) + file.model.inputs))
    return {Status::wrong_size, "the data's range needs a pair for each output and input"};
  if (Outcome steps = file.discretisation.check(n, file.model.inputs); !steps || !file.filter) return steps;
  const auto& [flaws, usual_state] = *file.filter;
  if (flaws.fits(n, rows, readings > 0 ? readings : n) && usual_state.size() == n && usual_state.allFinite())
    return {};
  return {Status::invalid_option,
          "the filter's variances and spreads must be positive, and have the model's sizes"};
}

namespace detail {

inline constexpr const char* dynamics_format = "probedyn-dynamics";
inline const std::vector<std::string> model_kind_words{"linear", "network", "mechanism"};
inline const std::vector<std::string> integration_words{"euler", "runge_kutta"};

inline ModelDescription read_description(JsonFields& fields) {
  ModelDescription model{
      .kind = static_cast<ModelDescription::Kind>(fields.choice("kind", model_kind_words)),
      .states = fields.whole("states"),
      .inputs = fields.whole("inputs"),
      .integration = static_cast<Integration>(fields.choice("integration", integration_words)),
      .angles = fields.wholes("angles"),
      .ignored_states = fields.wholes("ignored_states"),
      .learned_rows = fields.wholes("learned_rows"),
      .ignore_inputs = fields.flag("ignore_inputs"),
      .raw_angles = fields.flag("raw_angles"),
      .shortcut = fields.flag("shortcut"),
      .hidden = fields.wholes("hidden"),
      .actuated = fields.wholes("actuated"),
      .feature_centre = fields.list("feature_centre"),
      .feature_scale = fields.list("feature_scale"),
      .output_scale = fields.list("output_scale"),
      .origin = fields.list("origin"),
      .parameters = fields.list("parameters")};
  const std::vector<Index> positions = fields.wholes("positions"), speeds = fields.wholes("speeds");
  if (positions.size() != speeds.size())
    fields.fail(Status::wrong_size, "each of positions needs one of speeds");
  model.rates.resize(std::min(positions.size(), speeds.size()));
  for (std::size_t k = 0; k < model.rates.size(); ++k) model.rates[k] = {positions[k], speeds[k]};
  return model;
}

inline Eigen::VectorXd read_vector(JsonFields& fields, const std::string& key) {
  const std::vector<double> values = fields.list(key);
  return Eigen::VectorXd::Map(values.data(), std::ssize(values));
}

inline DynamicsFile::Filter read_filter(JsonFields& fields) {
  const auto vector = [&](const std::string& key) { return read_vector(fields, key); };
  Imperfections flaws(0, 0, 0);
  flaws.process = vector("process_variance");
  flaws.sensor = vector("sensor_variance");
  flaws.spread = vector("state_spread");
  if (fields.has("fitted_delay") && vector("fitted_delay").size() == 1)
    flaws.delay = vector("fitted_delay")(0);
  return {flaws, vector("usual_state")};
}

}  // namespace detail

/// Numbers read back exactly. The file must pass check().
inline nlohmann::ordered_json dynamics_to_json(const DynamicsFile& file) {
  const ModelDescription& model = file.model;
  const Discretisation steps = file.discretisation.completed(model.states, model.inputs);
  std::vector<Index> positions, speeds;
  for (const auto& [position, speed] : model.rates) positions.push_back(position), speeds.push_back(speed);
  nlohmann::ordered_json json{
      {"format", detail::dynamics_format},
      {"version", dynamics_file_version},
      {"kind", detail::model_kind_words[static_cast<std::size_t>(model.kind)]},
      {"states", model.states},
      {"inputs", model.inputs},
      {"dt", steps.dt},
      {"integration", detail::integration_words[static_cast<std::size_t>(model.integration)]},
      {"substeps", steps.substeps},
      {"measured", steps.measured},
      {"delays", steps.delays},
      {"output_names", file.names.states},
      {"input_names", file.names.inputs},
      {"angles", model.angles},
      {"positions", positions},
      {"speeds", speeds},
      {"learned_rows", model.learned_rows},
      {"ignored_states", model.ignored_states},
      {"ignore_inputs", model.ignore_inputs},
      {"raw_angles", model.raw_angles},
      {"hidden", model.hidden},
      {"shortcut", model.shortcut},
      {"actuated", model.actuated},
      {"feature_centre", model.feature_centre},
      {"feature_scale", model.feature_scale},
      {"output_scale", model.output_scale},
      {"origin", model.origin},
      {"parameters", model.parameters}};
  const auto list = [](const Eigen::VectorXd& values) { return std::vector(values.begin(), values.end()); };
  if (file.deviations.size() > 0) json["parameter_deviations"] = list(file.deviations);
  if (file.range.size() > 0) json["data_range"] = matrix_to_json(file.range);
  if (!file.filter) return json;
  if (file.deviations.size() > 0) json["fitted_delay"] = std::vector{file.filter->imperfections.delay};
  json["process_variance"] = list(file.filter->imperfections.process);
  json["sensor_variance"] = list(file.filter->imperfections.sensor);
  json["state_spread"] = list(file.filter->imperfections.spread);
  json["usual_state"] = list(file.filter->usual_state);
  return json;
}

/// Fails with foreign_file, newer_file or damaged_file, and the cause. What it returns has passed check().
inline Result<DynamicsFile> dynamics_from_json(const nlohmann::ordered_json& json) {
  if (!json.is_object() || !json.contains("format") || json["format"] != detail::dynamics_format) {
    return {Status::foreign_file,
            std::string("it holds no dynamics: \"format\" must be \"") + detail::dynamics_format + '"'};
  }
  detail::JsonFields fields(json);
  if (const double version = fields.positive("version"); version > dynamics_file_version) {
    return {Status::newer_file, "the model has version " + detail::brief(version) +
                                    ", and this release reads up to " +
                                    std::to_string(dynamics_file_version)};
  }
  DynamicsFile file{
      detail::read_description(fields),
      {fields.positive("dt"), fields.whole("substeps"), fields.wholes("measured"), fields.wholes("delays")},
      {fields.texts("output_names"), fields.texts("input_names")}};
  if (fields.has("usual_state")) file.filter = detail::read_filter(fields);
  if (fields.has("parameter_deviations"))
    file.deviations = detail::read_vector(fields, "parameter_deviations");
  if (fields.has("data_range")) file.range = fields.matrix("data_range");
  const Outcome sound = fields.outcome() ? check(file) : fields.outcome();
  if (!sound) return {Status::damaged_file, "the model is damaged: " + sound.message};
  return file;
}

/// Reads a dynamics.json. A failure's message starts with the path.
inline Result<DynamicsFile> read_dynamics(const std::filesystem::path& path) {
  const auto json = detail::read_json(path, max_dynamics_file_bytes);
  Result<DynamicsFile> file = json ? dynamics_from_json(*json) : json.outcome();
  if (file) return file;
  const std::string cause = file.status() == Status::parse_error ? ": it is cut short, or not JSON: " : ": ";
  return {file.status(), path.string() + cause + file.message()};
}

}  // namespace probedyn
