#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "probedyn/core/random.hpp"
#include "probedyn/models/model.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"

namespace probedyn {

struct MlpOptions {
  std::vector<Index> hidden = {8};  ///< the width of each tanh layer
  std::uint64_t seed = 0;           ///< of the starting weights
  bool shortcut = false;  ///< adds a linear map of the inputs, which remains where the units level off
};

/// A network that is quick enough for a control loop. Past 8 states its few units could not even carry a
/// linear plant, so it gets the shortcut.
inline MlpOptions default_network(Index states, Index inputs) {
  return {.hidden = {std::clamp<Index>(2 * (states + inputs), 8, 16)}, .shortcut = states > 8};
}

/// A dense network with tanh hidden layers and a linear output, with hand-written derivatives. It expects
/// inputs and outputs of about unit size.
///
/// A hidden layer is stored input by input (the weights from input 0 to every unit, and so on) and then its
/// biases. The output layer is stored output by output, each with its weights, its bias and then any
/// shortcut's weights.
template <Real S>
class Mlp {
 public:
  using Scalar = S;
  static constexpr bool linear = false;

  Mlp(Index inputs, Index outputs, const MlpOptions& options = {})
      : inputs_(inputs),
        outputs_(outputs),
        seed_(options.seed),
        shortcuts_(options.shortcut ? inputs : 0),
        last_width_(inputs) {
    double size = 0;
    Index units = 0;
    for (const Index width : options.hidden) {
      if (width < 1) outcome_ = {Status::invalid_option, "every hidden layer needs at least one unit"};
      size += (static_cast<double>(last_width_) + 1) * static_cast<double>(width);
      if (size > max_jacobian_size)
        outcome_ = {Status::too_large, "parameters times learned rows may not exceed 2,000,000"};
      if (!outcome_) return;
      layers_.push_back({last_width_, width, output_start_, units});
      output_start_ += (last_width_ + 1) * width;
      units += last_width_ = width;
    }
    activation_.setZero(units);
    delta_.setZero(units);
  }

  const Outcome& check() const { return outcome_; }
  Index inputs() const { return inputs_; }
  Index outputs() const { return outputs_; }

  /// Weights start uniform. Each input, each later layer, each layer's biases and each output form a group,
  /// so that refits can tell a feature that acts sharply from one that hardly matters.
  Prior<Scalar> prior() const {
    const Index size = output_row(outputs_);
    Prior<Scalar> prior{Vector<Scalar>(size), Vector<Scalar>(size)};
    Random random(seed_, weight_stream);
    const auto add_group = [&](Index count, Index fan_in, Spread spread) {
      const int group = prior.group.empty() ? 0 : prior.group.back() + 1;
      const double bound = spread.start / std::sqrt(static_cast<double>(fan_in));
      const double narrowing = std::sqrt(std::min(1.0, 8.0 / static_cast<double>(fan_in)));
      for (Index i = 0; i < count; ++i) {
        prior.start(std::ssize(prior.group)) = static_cast<Scalar>(random.uniform(-bound, bound));
        prior.deviation(std::ssize(prior.group)) = static_cast<Scalar>(spread.deviation * narrowing);
        prior.group.push_back(group);
      }
    };
    for (const Layer& layer : layers_) {
      if (layer.start == 0) {
        for (Index i = 0; i < inputs_; ++i) add_group(layer.width, inputs_, input_spread);
      } else {
        add_group(layer.fan_in * layer.width, layer.fan_in, hidden_spread);
      }
      add_group(layer.width, layer.fan_in, bias_spread);
    }
    for (Index k = 0; k < outputs_; ++k) {
      add_group(last_width_ + 1, last_width_, output_spread);
      add_group(shortcuts_, inputs_, shortcut_spread);
    }
    return prior;
  }

  void evaluate(const Scalar* theta, const Scalar* z, Scalar* y) const {
    forward(theta, z);
    read_out(theta, z, y);
  }

  void differentiate(const Scalar* theta, const Scalar* z, Scalar* y, Scalar* J, Index stride) const {
    evaluate(theta, z, y);
    for (Index k = 0; k < outputs_; ++k, J += stride) {
      backward(theta, k);
      for (std::size_t l = 0; l < layers_.size(); ++l) weight_gradient(layers_[l], input_of(l, z), J);
      if (outputs_ > 1) std::fill(J + output_start_, J + output_row(outputs_), Scalar(0));
      output_gradient(z, J + output_row(k));
    }
  }

  void slope(const Scalar* theta, const Scalar* z, Scalar* D, Scalar* y = nullptr) const {
    forward(theta, z);
    if (y != nullptr) read_out(theta, z, y);
    for (Index k = 0; k < outputs_; ++k, D += inputs_) {
      backward(theta, k);
      if (layers_.empty()) {
        std::copy_n(theta + output_row(k), inputs_, D);
      } else {
        pull_back(theta, layers_.front(), D);
      }
      for (Index i = 0; i < shortcuts_; ++i) D[i] += theta[shortcut_row(k) + i];
    }
  }

  /// See SeparableRegressor.
  bool separable() const { return layers_.size() == 1; }

  void shared_gradient(const Scalar* theta, const Scalar* z, Scalar* shared) const {
    forward(theta, z);
    delta_.setOnes();
    detail::through_tanh(delta_.data(), delta_.data(), activation_.data(), last_width_);
    weight_gradient(layers_.front(), z, shared);
    for (Index k = 0; k < outputs_; ++k) output_gradient(z, shared + output_row(k));
  }

  void output_factors(const Scalar* theta, Scalar* F, Index stride) const {
    for (Index k = 0; k < outputs_; ++k, F += stride) {
      for (Index i = 0; i <= inputs_; ++i)
        std::copy_n(theta + output_row(k), last_width_, F + i * last_width_);
      std::fill(F + output_start_, F + output_row(outputs_), Scalar(0));
      std::fill(F + output_row(k), F + output_row(k + 1), Scalar(1));
    }
  }

  void rescale(Scalar* theta, const Vector<Scalar>& gain, const Vector<Scalar>& shift,
               const Vector<Scalar>& output_gain) const {
    const bool deep = !layers_.empty();
    const Index units = deep ? layers_.front().width : outputs_;
    for (Index unit = 0; unit < units; ++unit) {
      const auto weight = [&](Index i) -> Scalar& {
        return theta[deep ? i * units + unit : output_row(unit) + i];
      };
      for (Index i = 0; i < inputs_; ++i) {
        weight(inputs_) += weight(i) * shift(i);
        weight(i) *= gain(i);
      }
    }
    for (Index k = 0; k < outputs_; ++k) {
      for (Index i = 0; i < shortcuts_; ++i) {
        theta[shortcut_row(k) - 1] += theta[shortcut_row(k) + i] * shift(i);
        theta[shortcut_row(k) + i] *= gain(i);
      }
      for (Index i = output_row(k); i < output_row(k + 1); ++i) theta[i] *= output_gain(k);
    }
  }

  std::vector<Index> hidden() const {
    std::vector<Index> widths;
    widths.reserve(layers_.size());
    for (const Layer& layer : layers_) widths.push_back(layer.width);
    return widths;
  }

  /// Where the output layer starts in theta.
  Index output_start() const { return output_start_; }

  bool shortcut() const { return shortcuts_ > 0; }

  /// Where output k's weights on the inputs start in theta. Its bias lies just before.
  Index shortcut_row(Index k) const { return output_row(k) + last_width_ + 1; }

  void serialise(Archive auto& archive) {
    for (const Layer& layer : layers_) archive.expect(layer.width);
  }

 private:
  struct Layer {
    Index fan_in, width;
    Index start;  // in theta
    Index unit;   // in activation_ and delta_
  };

  struct Spread {
    double start;      // the bound of the starting weights, times the square root of the fan-in
    double deviation;  // of the prior, up to a fan-in of 8
  };

  static constexpr Spread input_spread{0.45, 1.2};
  static constexpr Spread hidden_spread{1.5, 0.6};
  static constexpr Spread bias_spread{1.1, 1};
  static constexpr Spread output_spread{1.8, 1.4};
  static constexpr Spread shortcut_spread{0, 1.4};
  static constexpr std::uint64_t weight_stream = 1;

  Index output_row(Index k) const { return output_start_ + k * (last_width_ + 1 + shortcuts_); }
  const Scalar* input_of(std::size_t layer, const Scalar* z) const {
    return layer == 0 ? z : &activation_(layers_[layer - 1].unit);
  }

  /// Fills the activations.
  void forward(const Scalar* theta, const Scalar* in) const {
    for (const Layer& layer : layers_) {
      detail::tanh_layer(&activation_(layer.unit), theta + layer.start, layer.width, layer.fan_in, in);
      in = &activation_(layer.unit);
    }
  }

  /// After forward().
  void read_out(const Scalar* theta, const Scalar* z, Scalar* y) const {
    const auto weights = detail::patch(theta + output_start_, output_row(1) - output_start_, outputs_);
    detail::column_dots(y, weights.corner(last_width_, outputs_), input_of(layers_.size(), z));
    for (Index k = 0; k < outputs_; ++k) {
      y[k] += weights(last_width_, k);
      if (shortcut()) y[k] += detail::dot(theta + shortcut_row(k), z, inputs_);
    }
  }

  /// delta = d output_k / d(the sum that enters each unit).
  void backward(const Scalar* theta, Index k) const {
    for (std::size_t l = layers_.size(); l-- > 0;) {
      Scalar* delta = &delta_(layers_[l].unit);
      const bool last = l + 1 == layers_.size();
      if (!last) pull_back(theta, layers_[l + 1], delta);
      detail::through_tanh(delta, last ? theta + output_row(k) : delta, &activation_(layers_[l].unit),
                           layers_[l].width);
    }
  }

  /// out = W' delta
  void pull_back(const Scalar* theta, const Layer& layer, Scalar* out) const {
    detail::column_dots(out, detail::patch(theta + layer.start, layer.width, layer.fan_in),
                        &delta_(layer.unit));
  }

  void weight_gradient(const Layer& layer, const Scalar* in, Scalar* gradient) const {
    detail::layer_gradient(gradient + layer.start, &delta_(layer.unit), layer.width, layer.fan_in, in);
  }

  /// After forward(): the gradient of any output in its own weights.
  void output_gradient(const Scalar* z, Scalar* row) const {
    std::copy_n(input_of(layers_.size(), z), last_width_, row);
    row[last_width_] = 1;
    std::copy_n(z, shortcuts_, row + last_width_ + 1);
  }

  Index inputs_, outputs_;
  std::uint64_t seed_;
  Index shortcuts_;  // weights from the inputs to each output
  Index last_width_;
  Index output_start_ = 0;
  std::vector<Layer> layers_;
  Outcome outcome_;
  mutable Vector<Scalar> activation_, delta_;
};

template <Real Scalar, int States = Dynamic, int Inputs = Dynamic>
using NeuralModel = Model<Mlp<Scalar>, States, Inputs>;
PROBEDYN_PRECOMPILE_CLASS(Model<Mlp<double>>);

/// A model whose learned rows are a network of the layout's features.
template <Real Scalar, int States = Dynamic, int Inputs = Dynamic>
NeuralModel<Scalar, States, Inputs> neural_model(const Layout<Scalar, States, Inputs>& layout,
                                                 const MlpOptions& options = {}) {
  return {layout, Mlp<Scalar>(layout.count_features(), layout.count_outputs(), options)};
}

}  // namespace probedyn
