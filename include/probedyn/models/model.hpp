#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "probedyn/models/layout.hpp"
#include "probedyn/models/regressor.hpp"

namespace probedyn {

/// The drift f(x, u; theta) of x' = x + dt f(x, u): a Layout, a Regressor and its parameters.
///
/// A model that fails check() may be handed on, and what receives it reports the same failure, but it must
/// not be evaluated. Calls with output arguments allocate nothing. They use scratch space inside the model,
/// so give each thread its own copy.
template <Regressor R, int States = Dynamic, int Inputs = Dynamic>
class Model {
 public:
  using Scalar = typename R::Scalar;
  using Learned = R;
  using State = Vector<Scalar, States>;
  using Input = Vector<Scalar, Inputs>;
  static constexpr int fixed_states = States;
  static constexpr int fixed_inputs = Inputs;

  Model(Layout<Scalar, States, Inputs> layout, R regressor)
      : layout_(std::move(layout)), regressor_(std::move(regressor)), outcome_(validate()) {
    if (!outcome_) layout_ = {.states = std::max(States, 1), .inputs = std::max(Inputs, 1)};
    for (Index i = 0; i < states(); ++i) {
      if (!layout_.is_ignored(i)) sources_.push_back({i, layout_.is_angle(i)});
    }
    for (Index k = 0; k < layout_.count_outputs(); ++k) {
      rows_.push_back(layout_.learned_rows.empty() ? k : layout_.learned_rows[k]);
    }
    feature_gain_ = scale(layout_.feature_scale, layout_.count_features()).cwiseInverse();
    output_scale_ = scale(layout_.output_scale, outputs());
    if (outcome_) theta_ = regressor_.prior().start;
    z_ = z_shifted_ = feature_gain_;
    y_ = output_scale_;
    slope_.setZero(outcome_ ? features() : 0, outputs());
    x_ = f_ = f_shifted_ = State::Zero(states());
    u_ = Input::Zero(inputs());
  }

  const Outcome& check() const { return outcome_; }

  Index states() const { return layout_.states; }
  Index inputs() const { return layout_.inputs; }
  Index features() const { return feature_gain_.size(); }
  Index outputs() const { return std::ssize(rows_); }
  const std::vector<Index>& learned_rows() const { return rows_; }
  const std::vector<Index>& angles() const { return layout_.angles; }
  bool learns_inputs() const { return !layout_.ignore_inputs; }
  bool has_feature(Index state) const { return !layout_.is_ignored(state); }
  const Vector<Scalar>& output_scale() const { return output_scale_; }
  std::array<Index, 4> shape() const { return {states(), inputs(), outputs(), theta_.size()}; }
  const R& regressor() const { return regressor_; }
  const Vector<Scalar>& parameters() const { return theta_; }
  Vector<Scalar>& parameters() { return theta_; }

  /// f(x, u). The arguments must have the model's sizes.
  void drift(const State& x, const Input& u, State& f) const {
    encode(x, u, z_);
    regressor_.evaluate(theta_.data(), z_.data(), y_.data());
    known(x, u, f);
    for (Index k = 0; k < outputs(); ++k) f(rows_[k]) += output_scale_(k) * y_(k);
  }

  /// f(x, u) as a value; NaN if the model or the sizes are wrong.
  State drift(const State& x, const Input& u) const {
    State f = State::Constant(states(), std::numeric_limits<Scalar>::quiet_NaN());
    if (outcome_ && x.size() == states() && u.size() == inputs()) drift(x, u, f);
    return f;
  }

  /// Fills outputs() columns of J, from `first`: the gradient in theta of each learned row over its output
  /// scale.
  void jacobian(const State& x, const Input& u, Matrix<Scalar>& J, Index first = 0) const {
    encode(x, u, z_);
    regressor_.differentiate(theta_.data(), z_.data(), y_.data(), &J(0, first), J.rows());
  }

  /// A = df/dx and B = df/du. The learned part is differentiated exactly; the features and the known part,
  /// which may be plain functions, by central differences.
  void linearise(const State& x, const Input& u, Matrix<Scalar, States, States>& A,
                 Matrix<Scalar, States, Inputs>& B) const {
    A.resize(states(), states());
    B.resize(states(), inputs());
    x_ = x;
    u_ = u;
    encode(x, u, z_);
    regressor_.slope(theta_.data(), z_.data(), slope_.data());
    for (Index i = 0; i < states(); ++i) A.col(i) = derivative_along(x_(i));
    for (Index i = 0; i < inputs(); ++i) B.col(i) = derivative_along(u_(i));
  }

  /// The scaled features.
  void encode(const State& x, const Input& u, Vector<Scalar>& z) const {
    if (layout_.features) {
      layout_.features(x, u, z);
      z.array() *= feature_gain_.array();
      return;
    }
    Index next = 0;
    const auto put = [&](Scalar value) { z(next) = value * feature_gain_(next), ++next; };
    for (const auto& [state, angle] : sources_) {
      const Scalar value = x(state);
      if (angle) put(std::cos(value));
      put(angle ? std::sin(value) : value);
    }
    for (Index i = 0; next < features(); ++i) put(u(i));
  }

  /// What the regressor should return at (x, u) for the drift to be `observed`.
  void target(const State& x, const Input& u, const State& observed, Vector<Scalar>& y) const {
    known(x, u, f_);
    for (Index k = 0; k < outputs(); ++k) y(k) = (observed(rows_[k]) - f_(rows_[k])) / output_scale_(k);
  }

  /// Wraps the angles in a difference of states to [-pi, pi].
  void wrap(State& difference) const {
    constexpr Scalar pi = std::numbers::pi_v<Scalar>;
    for (const Index i : angles()) {
      if (std::abs(difference(i)) > pi) difference(i) = std::remainder(difference(i), 2 * pi);
    }
  }

  void serialise(Archive auto& archive) {
    archive.expect(sizeof(Scalar), states(), inputs(), features(), theta_.size(), rows_, layout_.angles,
                   layout_.ignored_states);
    if constexpr (requires { regressor_.serialise(archive); }) archive(regressor_);
    archive(feature_gain_, output_scale_, theta_);
  }

 private:
  struct Source {
    Index state;
    bool angle;
  };

  static Vector<Scalar> scale(const std::vector<double>& entries, Index size) {
    if (entries.empty()) return Vector<Scalar>::Ones(size);
    return Eigen::VectorXd::Map(entries.data(), size).cast<Scalar>();
  }

  Outcome validate() const {
    if (Outcome outcome = layout_.check(); !outcome) return outcome;
    if (Outcome outcome = regressor_.check(); !outcome) return outcome;
    if (regressor_.inputs() != layout_.count_features() || regressor_.outputs() != layout_.count_outputs()) {
      return {Status::wrong_size, "the regressor needs one input a feature and one output a learned row"};
    }
    const Prior<Scalar> prior = regressor_.prior();
    const Index size = prior.start.size();
    if (size > max_jacobian_size / regressor_.outputs())
      return {Status::too_large, "parameters times learned rows may not exceed 2,000,000"};
    if (size < 1 || prior.deviation.size() != size ||
        (!prior.group.empty() && std::ssize(prior.group) != size)) {
      return {Status::wrong_size, "the prior needs a start and a deviation for each parameter"};
    }
    const auto labelled = [size](int group) { return group >= 0 && group < size; };
    if (!prior.start.allFinite() || !prior.deviation.allFinite() || !(prior.deviation.array() > 0).all() ||
        !std::all_of(prior.group.begin(), prior.group.end(), labelled)) {
      return {Status::invalid_option,
              "the prior needs a finite start, positive deviations and groups counted from 0"};
    }
    return {};
  }

  void known(const State& x, const Input& u, State& f) const {
    f.setZero(states());
    if (layout_.known) layout_.known(x, u, f);
  }

  /// df/d(entry), where `entry` is an element of x_ or u_.
  const State& derivative_along(Scalar& entry) const {
    const Scalar centre = entry;
    const Scalar step =
        std::cbrt(std::numeric_limits<Scalar>::epsilon()) * std::max<Scalar>(1, std::abs(centre));
    entry = centre + step;
    encode(x_, u_, z_shifted_);
    known(x_, u_, f_shifted_);
    entry = centre - step;
    encode(x_, u_, z_);
    known(x_, u_, f_);
    entry = centre;
    f_shifted_ -= f_;
    for (Index k = 0; k < outputs(); ++k)
      f_shifted_(rows_[k]) += output_scale_(k) * slope_.col(k).dot(z_shifted_ - z_);
    return f_shifted_ /= 2 * step;
  }

  Layout<Scalar, States, Inputs> layout_;
  R regressor_;
  Outcome outcome_;
  std::vector<Source> sources_;
  std::vector<Index> rows_;
  Vector<Scalar> feature_gain_, output_scale_, theta_;
  mutable Vector<Scalar> z_, z_shifted_, y_;
  mutable Matrix<Scalar> slope_;
  mutable State x_, f_, f_shifted_;
  mutable Input u_;
};

/// A Model, with any regressor and sizes.
template <class M>
concept DynamicsModel = std::same_as<M, Model<typename M::Learned, M::fixed_states, M::fixed_inputs>>;

}  // namespace probedyn
