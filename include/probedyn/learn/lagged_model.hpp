#pragma once

#include <algorithm>
#include <concepts>
#include <string>

#include "probedyn/core/delay_line.hpp"
#include "probedyn/learn/samples.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"

namespace probedyn {

/// With L lags the model's state is s = [x(t); ...; x(t-L+1); u(t-1); ...; u(t-L+1)], and its regressors are
/// z = [s; u(t)].
struct LagLayout {
  Index states = 0;
  Index inputs = 0;
  Index lags = 1;

  Index order() const { return states * lags + inputs * (lags - 1); }
  Index regressors() const { return order() + inputs; }

  /// Where entry `channel` of [x; u], `age` samples ago, stands in z.
  Index position(Index channel, Index age) const {
    if (channel < states) return age * states + channel;
    return (age == 0 ? order() : states * lags + (age - 1) * inputs) + channel - states;
  }

  Index channel(Index position) const {
    return position < states * lags ? position % states : states + (position - states * lags) % inputs;
  }

  Index age(Index position) const {
    if (position < states * lags) return position / states;
    return position >= order() ? 0 : 1 + (position - states * lags) / inputs;
  }

  /// Such as "speed" or "speed(t-2)".
  std::string name(Index position, const ChannelNames& names) const {
    const Index old = age(position);
    return names.of(channel(position), states) + (old == 0 ? "" : "(t-" + std::to_string(old) + ")");
  }

  /// Ages z by one sample, in place. The caller then writes the new x(t) and u(t).
  void shift(Eigen::VectorXd& z) const {
    double* const past_u = z.data() + states * lags;
    age_window(z.data(), states, lags);
    age_window(past_u, inputs, lags - 1);
    if (lags > 1) std::copy_n(z.data() + order(), inputs, past_u);
  }

  /// The z of a plant that rests at x under u.
  Eigen::VectorXd at_rest(const Eigen::VectorXd& x, const Eigen::VectorXd& u) const {
    Eigen::VectorXd z(regressors());
    for (Index k = 0; k < z.size(); ++k) z(k) = channel(k) < states ? x(channel(k)) : u(channel(k) - states);
    return z;
  }
};

/// Anything that predicts x(t+1) from the lagged regressors.
template <class T>
concept LaggedPredictor = requires(T& model, const Eigen::VectorXd& z, Eigen::VectorXd& next) {
  { model.layout } -> std::convertible_to<LagLayout>;
  model.predict(z, next);
};

/// x(t+1) = coefficients z + offset.
struct LaggedModel {
  LagLayout layout;
  Eigen::MatrixXd coefficients;
  Eigen::VectorXd offset;

  void predict(const Eigen::VectorXd& z, Eigen::VectorXd& next) const {
    next = offset;
    detail::add_product(detail::patch(next), detail::patch(coefficients), detail::patch(z));
  }

  /// [A B] of s(t+1) = A s + B u + [offset; 0]. The rows below the first n_x only move the lags along.
  Eigen::MatrixXd dynamics() const {
    Eigen::MatrixXd theta = Eigen::MatrixXd::Zero(layout.order(), layout.regressors());
    theta.topRows(layout.states) = coefficients;
    for (Index k = layout.states; k < layout.order(); ++k) {
      theta(k, layout.position(layout.channel(k), layout.age(k) - 1)) = 1;
    }
    return theta;
  }
  Eigen::MatrixXd A() const { return dynamics().leftCols(layout.order()); }
  Eigen::MatrixXd B() const { return dynamics().rightCols(layout.inputs); }
};

/// Calls visit(z, x(t+1), first) for every transition whose lags all lie in one segment. `first` marks the
/// first of a segment.
template <SampleSource Source, class Visit>
  requires std::invocable<Visit&, const Eigen::VectorXd&, const Eigen::VectorXd&, bool>
Outcome for_each_transition(const Source& source, const LagLayout& layout, Visit visit) {
  Eigen::VectorXd z = Eigen::VectorXd::Zero(layout.regressors());
  Eigen::VectorXd next(layout.states);
  Index seen = 0;
  return source.replay([&](const Eigen::VectorXd& sample, bool starts_segment) {
    if (starts_segment) seen = 0;
    next = sample.head(layout.states);
    if (seen >= layout.lags) visit(z, next, seen == layout.lags);
    layout.shift(z);
    z.head(layout.states) = next;
    z.tail(layout.inputs) = sample.tail(layout.inputs);
    ++seen;
  });
}

}  // namespace probedyn
