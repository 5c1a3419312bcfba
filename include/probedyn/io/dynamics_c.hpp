#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "probedyn/io/detail/c_text.hpp"
#include "probedyn/io/detail/casadi_template.hpp"
#include "probedyn/io/detail/dynamics_templates.hpp"
#include "probedyn/io/dynamics_json.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn {

/// The C keeps its work on the stack, so it takes at most this many states and inputs together, and units.
inline constexpr Index max_exported_size = 128, max_exported_units = 16'384;

/// The text of NAME.h, and of NAME.c, which needs no other file.
struct DynamicsC {
  std::string header, source;
};

namespace detail {

inline std::string c_list(const std::vector<double>& values) {
  constexpr std::size_t in_a_line = 4;
  std::string text;
  for (std::size_t k = 0; k < values.size(); ++k) {
    const bool new_line = values.size() > in_a_line && k % in_a_line == 0;
    text += std::string(k > 0 ? "," : "") + (new_line ? "\n    " : k > 0 ? " " : "") + c_number(values[k]);
  }
  return "{" + text + "}";
}

inline std::string c_list(const std::vector<Index>& values) {
  std::vector<std::string> numbers(values.size());
  std::ranges::transform(values, numbers.begin(), [](Index value) { return std::to_string(value); });
  return "{" + joined(numbers, ", ") + "}";
}

/// A model's features, in the tables of dynamics_network_template.
struct FeatureTable {
  std::vector<Index> source, wave;
  std::vector<double> centre, gain;
  std::vector<double> typical_size;  ///< of each entry of (x, u)

  explicit FeatureTable(const ModelDescription& model) : typical_size(model.states + model.inputs, 1) {
    const bool mechanism = model.kind == ModelDescription::Kind::mechanism;
    for (Index i = 0; i < model.states + (model.ignore_inputs ? 0 : model.inputs); ++i) {
      if (std::ranges::count(model.ignored_states, i) > 0) continue;
      const bool turns = std::ranges::count(model.angles, i) > 0 && (mechanism || !model.raw_angles);
      for (Index kind = turns ? 1 : 0; kind <= (turns ? 2 : 0); ++kind) {
        const Index at = mechanism ? i : std::ssize(source);
        const bool scaled = !(mechanism && turns);
        source.push_back(i), wave.push_back(kind);
        centre.push_back(scaled && !model.feature_centre.empty() ? model.feature_centre[at] : 0);
        gain.push_back(scaled && !model.feature_scale.empty() ? 1 / model.feature_scale[at] : 1);
      }
      if (!turns) typical_size[i] = 1 / gain.back();
    }
  }
};

inline std::string network_c(const ModelDescription& model, const std::vector<Index>& rows,
                             const std::vector<double>& row_scale, const std::vector<double>& weights) {
  const FeatureTable features(model);
  std::vector<Index> widths = model.hidden;
  widths.insert(widths.begin(), std::ssize(features.source));
  return fill_template(dynamics_network_template,
                       {{"features", std::to_string(widths[0])},
                        {"layers", std::to_string(model.hidden.size())},
                        {"units", std::to_string(std::reduce(widths.begin(), widths.end()))},
                        {"row_count", std::to_string(rows.size())},
                        {"shortcuts", std::to_string(model.shortcut ? widths[0] : 0)},
                        {"source", c_list(features.source)},
                        {"wave", c_list(features.wave)},
                        {"centre", c_list(features.centre)},
                        {"gain", c_list(features.gain)},
                        {"widths", c_list(widths)},
                        {"rows", c_list(rows)},
                        {"row_scale", c_list(row_scale)},
                        {"weights", c_list(weights)}});
}

/// The functions of a model's drift. A linear model is a network with no layers and no biases.
inline std::string drift_c(const LinearModel<double>& model, const ModelDescription& description) {
  std::vector<double> weights = description.parameters;
  for (Index k = model.outputs(); k > 0; --k) weights.insert(weights.begin() + k * model.features(), 0);
  return network_c(description, description.learned_rows, description.output_scale, weights);
}

inline std::string drift_c(const NeuralModel<double>& /*model*/, const ModelDescription& description) {
  return network_c(description, description.learned_rows, description.output_scale, description.parameters);
}

inline std::string drift_c(const MechanismModel<double>& model, const ModelDescription& description) {
  using Equations = LagrangeEquations<double>;
  model.drift(Eigen::VectorXd::Zero(model.states()),
              Eigen::VectorXd::Zero(model.inputs()));  // gathers M and V
  const Equations& equations = model.regressor().equations();
  const Index joints = model.outputs();
  const auto each = [](Index count, auto value) {
    std::vector<decltype(value(0))> values(count);
    for (Index i = 0; i < count; ++i) values[i] = value(i);
    return values;
  };
  const auto table = [&](std::size_t count, auto row) {
    return "{\n    {" + joined(each(static_cast<Index>(count), row), "},\n    {") + "}}";
  };
  const auto block = [&](Equations::Block which, Index count) {
    return c_list(each(count, [&](Index i) { return description.parameters[equations.index(which, i)]; }));
  };
  const MechanismTerms& series = equations.series();
  const auto factor_row = [&](Index n) {
    const Factor& factor = series.factors[n];
    return joined({std::to_string(static_cast<int>(factor.kind)), std::to_string(factor.exponent),
                   c_list(each(joints, [&](Index i) -> Index { return factor.k[i]; })),
                   c_number(factor.exponent > 0 ? equations.origin[factor.joint] : 0)},
                  ", ");
  };
  const auto shape_row = [&](Index s) {
    return joined({std::to_string(series.shapes[s].first), std::to_string(series.shapes[s].second),
                   c_number(equations.potential(s)),
                   c_list(each(joints * joints,
                               [&](Index i) { return equations.inertia(s, i / joints, i % joints); }))},
                  ", ");
  };
  std::string text = fill_template(
      dynamics_mechanism_template,
      {{"factor_count", std::to_string(series.factors.size())},
       {"shape_count", std::to_string(series.shapes.size())},
       {"factors", table(series.factors.size(), factor_row)},
       {"shapes", table(series.shapes.size(), shape_row)},
       {"inertia", c_list(each(joints, [&](Index i) { return equations.inertia(i); }))},
       {"viscous", block(Equations::viscous, joints)},
       {"dry", block(Equations::dry, joints)},
       {"bias", block(Equations::bias, joints)},
       {"motor", block(Equations::gain, model.inputs())},
       {"actuated", c_list(description.actuated)},
       {"friction_speed", c_list(each(joints, [&](Index i) { return equations.friction_speed[i]; }))},
       {"least_pivot", c_number(Equations::least_pivot)}});
  if (description.hidden.empty()) return text;
  return text + network_c(description, description.learned_rows,
                          each(joints, [&](Index k) { return model.regressor().remainder_unit(k); }),
                          {description.parameters.begin() + equations.size(), description.parameters.end()});
}

/// A state is named after its sensor, or the state whose rate it is.
inline std::vector<std::string> state_names(const DynamicsFile& file, const std::vector<Index>& measured) {
  std::vector<std::string> names(file.model.states, "(hidden)");
  for (Index s = 0; s < std::ssize(measured); ++s)
    names[measured[s]] = file.names.of(s, std::ssize(measured));
  for (const auto& [position, speed] : file.model.rates) {
    if (std::ranges::count(measured, speed) == 0) names[speed] = "the rate of " + names[position];
  }
  return names;
}

inline TemplateValues channel_values(const DynamicsFile& file, const std::string& name) {
  const Discretisation& steps = file.discretisation;
  const Index outputs = std::ssize(steps.measured);
  std::vector<std::string> channels(outputs + file.model.inputs);
  for (Index k = 0; k < std::ssize(channels); ++k) channels[k] = file.names.of(k, outputs);
  const auto listed = [](const std::vector<std::string>& names) {
    return c_comment_text(joined(names, ", "));
  };
  std::string range;
  for (Index k = 0; k < file.range.rows(); ++k) {
    range += (k == 0 ? " * Beyond the range of its data the model is a guess:\n *   " : " *   ") +
             c_comment_text(channels[k]) + " from " + brief(file.range(k, 0), 6) + " to " +
             brief(file.range(k, 1), 6) + "\n";
  }
  return {{"name", name},
          {"NAME", in_capitals(name)},
          {"range", range},
          {"state_names", listed(state_names(file, steps.measured))},
          {"input_names", listed({channels.begin() + outputs, channels.end()})},
          {"output_names", listed({channels.begin(), channels.begin() + outputs})},
          {"states", std::to_string(file.model.states)},
          {"inputs", std::to_string(file.model.inputs)},
          {"outputs", std::to_string(outputs)},
          {"dt", c_number(steps.dt)},
          {"delays", c_list(steps.delays)}};
}

inline std::string step_c(const DynamicsFile& file, const std::string& name) {
  const ModelDescription& model = file.model;
  const bool euler = model.integration == Integration::euler;
  const Index substeps = euler ? 1 : file.discretisation.substeps;
  const double h = file.discretisation.dt / static_cast<double>(substeps);
  return fill_template(
      making_way(std::string(dynamics_step_template).append(dynamics_casadi_template), name),
      {{"name", name},
       {"NAME", in_capitals(name)},
       {"measured", c_list(file.discretisation.measured)},
       {"stages", euler ? "1" : "4"},
       {"substeps", std::to_string(substeps)},
       {"stage_weight", c_list(euler ? std::vector{h} : std::vector{h / 6, h / 3, h / 3, h / 6})},
       {"stage_reach", c_list(euler ? std::vector{0.0} : std::vector{h / 2, h / 2, h, 0.0})},
       {"typical_size", c_list(FeatureTable(model).typical_size)}});
}

inline Outcome check_c_name(const std::string& name) {
  if (is_c_name(name)) return {};
  return {Status::invalid_option, "the name must be a letter, then letters, digits and underscores"};
}

/// The function that sums the `parts`, which are C statements.
inline std::string drift_of_parts(const ModelDescription& model, const std::string& parts) {
  std::vector<Index> speed_of(model.states, -1);
  for (const auto& [position, speed] : model.rates) speed_of[position] = speed;
  return fill_template(dynamics_drift_template, {{"speed_of", c_list(speed_of)}, {"parts", parts}});
}

inline DynamicsC dynamics_around(const DynamicsFile& file, const std::string& drift,
                                 const std::string& name) {
  const std::string header = fill_template(dynamics_header_template, channel_values(file, name));
  const std::string opening = fill_template(dynamics_opening_template, {{"NAME", in_capitals(name)}});
  return {header, header + making_way(opening + drift, name) + step_c(file, name)};
}

/// The C of drift(z, f, slope), in the type `real`. It also fills in the file's defaults.
inline Result<std::string> drift_source(DynamicsFile& file, const std::string& name) {
  if (Outcome sound = first_failure({check_c_name(name), check(file)}); !sound) return sound;
  const std::vector<Index>& hidden = file.model.hidden;
  if (file.model.states + file.model.inputs > max_exported_size ||
      std::reduce(hidden.begin(), hidden.end()) > max_exported_units) {
    return {Status::too_large, "C is written for at most 128 states and inputs together, and 16384 units"};
  }
  std::string drift;
  const Outcome built = with_model(ModelDescription(file.model), [&](const auto& model) {
    file.model = *description_of(model);  // with every default filled in
    drift = drift_c(model, file.model);
  });
  if (!built) return built;
  file.discretisation = file.discretisation.completed(file.model.states, file.model.inputs);
  const bool mechanism = file.model.kind == ModelDescription::Kind::mechanism;
  std::string parts = mechanism ? "  add_mechanism(z, f, slope);\n" : "";
  if (!mechanism || !hidden.empty()) parts += "  add_network(z, f, slope);\n";
  return drift + drift_of_parts(file.model, parts);
}

}  // namespace detail

/// C99 that computes what Stepper does with the model, and is a CasADi external function too. `name` starts
/// every name that it exports.
inline Result<DynamicsC> dynamics_c(DynamicsFile file, const std::string& name = "dynamics") {
  const Result<std::string> drift = detail::drift_source(file, name);
  if (!drift) return drift.outcome();
  return detail::dynamics_around(file, *drift, name);
}

}  // namespace probedyn
