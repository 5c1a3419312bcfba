#pragma once

#include <array>
#include <concepts>
#include <type_traits>
#include <vector>

#include "probedyn/models/linear.hpp"
#include "probedyn/models/mechanism.hpp"
#include "probedyn/models/mlp.hpp"

namespace probedyn {

/// All that defines a linear model, a network or a mechanism, as plain data. The names are those of Layout,
/// MlpOptions and MechanismOptions.
struct ModelDescription {
  enum class Kind { linear, network, mechanism };

  Kind kind = Kind::network;
  Index states = 0, inputs = 0;
  Integration integration = Integration::euler;
  std::vector<Index> angles{}, ignored_states{}, learned_rows{};
  std::vector<std::array<Index, 2>> rates{};
  bool ignore_inputs = false, raw_angles = false, shortcut = false;
  std::vector<Index> hidden{}, actuated{};

  /// For a mechanism these are its measured Scales, and the values from which powers of each joint count.
  std::vector<double> feature_centre{}, feature_scale{}, output_scale{}, origin{};
  std::vector<double> parameters{};

  bool operator==(const ModelDescription&) const = default;
};

/// Fails, and says why, for a model that holds code.
template <Regressor R, int States, int Inputs>
Result<ModelDescription> description_of(const Model<R, States, Inputs>& model) {
  using Scalar = typename R::Scalar;
  using Kind = ModelDescription::Kind;
  if (!model.check()) return model.check();
  const auto& layout = model.layout();
  if (layout.features)
    return {Status::invalid_option, "the model's `features` are a callback, which is not data"};
  if (layout.known)
    return {Status::invalid_option, "the model's `known` part is a callback; `rates` is data"};
  const auto list = [](const Vector<Scalar>& values) {
    return std::vector<double>(values.begin(), values.end());
  };
  ModelDescription found{.states = model.states(),
                         .inputs = model.inputs(),
                         .integration = model.integration(),
                         .angles = layout.angles,
                         .ignored_states = layout.ignored_states,
                         .learned_rows = model.learned_rows(),
                         .rates = layout.rates,
                         .ignore_inputs = layout.ignore_inputs,
                         .raw_angles = layout.raw_angles,
                         .feature_centre = list(model.feature_centre()),
                         .feature_scale = list(model.feature_gain().cwiseInverse()),
                         .output_scale = list(model.output_scale()),
                         .parameters = list(model.parameters())};
  const R& regressor = model.regressor();
  if constexpr (std::same_as<R, Linear<Scalar>>) {
    found.kind = Kind::linear;
  } else if constexpr (std::same_as<R, Mlp<Scalar>>) {
    found.hidden = regressor.hidden();
    found.shortcut = regressor.shortcut();
  } else if constexpr (std::same_as<R, Lagrangian<Scalar>>) {
    found.kind = Kind::mechanism;
    found.hidden = regressor.options().hidden;
    found.actuated = regressor.options().actuated;
    found.feature_centre = list(regressor.scales().centre);
    found.feature_scale = list(regressor.scales().reach);
    found.output_scale = list(regressor.scales().output);
    for (Index i = 0; i < regressor.joints(); ++i) found.origin.push_back(regressor.origin(i));
  } else {
    return {Status::invalid_option,
            "the model is a function or a regressor of your own, which is code and not data"};
  }
  return found;
}

template <class M>
concept DescribedModel = std::same_as<M, LinearModel<double>> || std::same_as<M, NeuralModel<double>> ||
                         std::same_as<M, MechanismModel<double>>;

namespace detail {

inline Result<MechanismModel<double>> described_mechanism(const ModelDescription& d) {
  MechanismModel<double> model = mechanism_model({d.states / 2, d.angles, d.actuated, d.hidden});
  if (!model.check()) return model.check();
  const auto vector = [](const std::vector<double>& list) {
    return Eigen::VectorXd::Map(list.data(), std::ssize(list));
  };
  Scales<double> scales(0, 0);
  scales.centre = vector(d.feature_centre), scales.reach = vector(d.feature_scale),
  scales.output = vector(d.output_scale);
  if (d.states != model.states() || d.inputs != model.inputs() || scales.centre.size() != model.features() ||
      scales.reach.size() != model.features() || scales.output.size() != model.outputs() ||
      std::ssize(d.origin) != model.outputs()) {
    return {Status::wrong_size, "the mechanism's sizes, scales and origin do not agree"};
  }
  if (!(scales.reach.array() > 0).all() || !(scales.output.array() > 0).all() ||
      !std::isfinite(scales.centre.sum() + scales.reach.sum() + scales.output.sum() +
                     vector(d.origin).sum())) {
    return {Status::invalid_option, "the mechanism's scales must be positive, and all its numbers finite"};
  }
  Scales<double> first = scales;
  first.centre.head(model.outputs()) = vector(d.origin);
  model.calibrate(first, false);
  model.calibrate(scales, true);
  return model;
}

}  // namespace detail

/// The model that a description is of. M must be of its kind.
template <DescribedModel M>
Result<M> model_from(const ModelDescription& d) {
  using Kind = ModelDescription::Kind;
  constexpr Kind kind = std::same_as<M, LinearModel<double>>   ? Kind::linear
                        : std::same_as<M, NeuralModel<double>> ? Kind::network
                                                               : Kind::mechanism;
  if (d.kind != kind) return {Status::invalid_option, "the description is of another kind of model"};
  const Layout<double> layout{.states = d.states,
                              .inputs = d.inputs,
                              .angles = d.angles,
                              .ignored_states = d.ignored_states,
                              .ignore_inputs = d.ignore_inputs,
                              .learned_rows = d.learned_rows,
                              .feature_scale = d.feature_scale,
                              .output_scale = d.output_scale,
                              .feature_centre = d.feature_centre,
                              .rates = d.rates,
                              .raw_angles = d.raw_angles,
                              .integration = d.integration};
  Result<M> model = [&]() -> Result<M> {
    if constexpr (kind == Kind::linear) return linear_model(layout);
    if constexpr (kind == Kind::network)
      return neural_model(layout, {.hidden = d.hidden, .shortcut = d.shortcut});
    if constexpr (kind == Kind::mechanism) return detail::described_mechanism(d);
  }();
  if (!model) return model;
  if (!model->check()) return model->check();
  if (std::ssize(d.parameters) != model->parameters().size())
    return {Status::wrong_size,
            "the model needs " + std::to_string(model->parameters().size()) + " parameters"};
  model->parameters() = Eigen::VectorXd::Map(d.parameters.data(), model->parameters().size());
  if (!model->parameters().allFinite()) return {Status::non_finite, "the model's parameters must be finite"};
  return model;
}

/// Calls `use(model)` with the model that a description is of, whatever its kind.
template <class Use>
  requires std::invocable<Use&, LinearModel<double>&> && std::invocable<Use&, NeuralModel<double>&> &&
           std::invocable<Use&, MechanismModel<double>&>
Outcome with_model(const ModelDescription& d, Use use) {
  const auto call = [&](auto model) {
    if (model) use(*model);
    return model.outcome();
  };
  if (d.kind == ModelDescription::Kind::linear) return call(model_from<LinearModel<double>>(d));
  if (d.kind == ModelDescription::Kind::network) return call(model_from<NeuralModel<double>>(d));
  return call(model_from<MechanismModel<double>>(d));
}

}  // namespace probedyn
