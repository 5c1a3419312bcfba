#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "probedyn/models/feature_model.hpp"
#include "probedyn/models/known_dynamics.hpp"
#include "probedyn/models/layout.hpp"
#include "probedyn/models/regressor.hpp"
#include "probedyn/models/scales.hpp"
#include "probedyn/numerics/kernels/lanes.hpp"

namespace probedyn {

/// The drift f(x, u; theta): a Layout, a Regressor and its parameters.
///
/// A model that fails check() may be handed on, and what receives it reports the same failure, but it must
/// not be evaluated. Calls with output arguments allocate nothing. They use scratch space inside the model,
/// so give each thread its own copy.
template <Regressor R, int States = Dynamic, int Inputs = Dynamic>
class Model {
 public:
  using Scalar = typename R::Scalar;
  using State = Vector<Scalar, States>;
  using Input = Vector<Scalar, Inputs>;
  static constexpr int fixed_states = States;
  static constexpr int fixed_inputs = Inputs;

  [[gnu::noinline]] Model(Layout<Scalar, States, Inputs> layout, R regressor)
      : layout_(std::move(layout)), regressor_(std::move(regressor)), outcome_(validate()) {
    if (!outcome_) layout_ = {.states = std::max(States, 1), .inputs = std::max(Inputs, 1)};
    coordinates_ = Coordinates(layout_.angles);
    const bool physical = layout_.known || !layout_.rates.empty();
    integration_ = layout_.integration.value_or(physical ? Integration::runge_kutta : Integration::euler);
    rows_ = layout_.learned_rows;
    for (Index i = 0; i < states(); ++i) {
      if (!layout_.is_ignored(i)) sources_.push_back({i, layout_.is_angle(i) && !layout_.raw_angles});
      if (layout_.learned_rows.empty() && !layout_.has_rate(i)) rows_.push_back(i);
    }
    feature_gain_ = scale(layout_.feature_scale, layout_.count_features()).cwiseInverse();
    feature_centre_ = scale(layout_.feature_centre, features());
    if (layout_.feature_centre.empty()) feature_centre_.setZero();
    output_scale_ = scale(layout_.output_scale, outputs());
    finds_feature_scales_ = rescalable && layout_.feature_scale.empty();
    finds_output_scales_ = rescalable && layout_.output_scale.empty();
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
  const std::vector<std::array<Index, 2>>& rates() const { return layout_.rates; }
  const Coordinates& coordinates() const { return coordinates_; }
  Integration integration() const { return integration_; }
  bool learns_inputs() const { return !layout_.ignore_inputs; }
  bool has_feature(Index state) const { return !layout_.is_ignored(state); }
  bool linear() const { return R::linear; }
  decltype(auto) prior() const { return regressor_.prior(); }
  const R& regressor() const { return regressor_; }
  const Vector<Scalar>& parameters() const { return theta_; }
  Vector<Scalar>& parameters() { return theta_; }

  /// As it was given. The scales in force are those below.
  const Layout<Scalar, States, Inputs>& layout() const { return layout_; }
  const Vector<Scalar>& feature_centre() const { return feature_centre_; }
  const Vector<Scalar>& feature_gain() const { return feature_gain_; }  ///< one over the scale
  const Vector<Scalar>& output_scale() const { return output_scale_; }

  /// f(x, u). The arguments must have the model's sizes.
  void drift(const State& x, const Input& u, State& f) const {
    encode(x, u, z_);
    regressor_.evaluate(theta_.data(), z_.data(), y_.data());
    assemble(x, u, f);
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

  /// A = df/dx and B = df/du. They are exact, but for the layout's callbacks, which are differenced. The
  /// drift comes nearly free with them, if `f` is given.
  void linearise(const State& x, const Input& u, Matrix<Scalar, States, States>& A,
                 Matrix<Scalar, States, Inputs>& B, State* f = nullptr) const {
    clear(A, states());
    clear(B, inputs());
    encode(x, u, z_);
    if constexpr (requires(Scalar* any) { regressor_.slope(any, any, any, any); }) {
      regressor_.slope(theta_.data(), z_.data(), slope_.data(), f ? y_.data() : nullptr);
    } else {
      if (f) regressor_.evaluate(theta_.data(), z_.data(), y_.data());
      regressor_.slope(theta_.data(), z_.data(), slope_.data());
    }
    if (f) assemble(x, u, *f);
    for (const auto& [position, speed] : layout_.rates) A(position, speed) = 1;
    if (!layout_.features) add_plain_slopes(A, B);
    if (!layout_.features && !layout_.known) return;
    x_ = x;
    u_ = u;
    for (Index i = 0; i < states(); ++i) add_callback_slope(x_(i), &A(0, i));
    for (Index i = 0; i < inputs(); ++i) add_callback_slope(u_(i), &B(0, i));
  }

  /// The features in the plant's units.
  void raw_features(const State& x, const Input& u, Vector<Scalar>& z) const {
    if (layout_.features) return layout_.features(x, u, z);
    Index next = 0;
    for (const auto& [state, angle] : sources_) {
      const Scalar value = x(state);
      if (angle) z(next++) = std::cos(value);
      z(next++) = angle ? std::sin(value) : value;
    }
    for (Index i = 0; next < features(); ++i) z(next++) = u(i);
  }

  /// The scaled features.
  void encode(const State& x, const Input& u, Vector<Scalar>& z) const {
    raw_features(x, u, z);
    for (Index i = 0; i < features(); ++i) z(i) = (z(i) - feature_centre_(i)) * feature_gain_(i);
  }

  /// What the regressor should return at (x, u) for the drift to be `observed`.
  void target(const State& x, const Input& u, const State& observed, Vector<Scalar>& y) const {
    known(x, u, f_);
    for (Index k = 0; k < outputs(); ++k) y(k) = (observed(rows_[k]) - f_(rows_[k])) / output_scale_(k);
  }

  /// Whether calibrate() has anything to set.
  bool needs_scales() const { return suitable || finds_feature_scales_ || finds_output_scales_; }

  bool prior_follows_scales() const { return suitable; }

  /// Sets `scales` to those that the prior follows, if the regressor keeps them.
  void recall_scales(Scales<Scalar>& scales) const {
    if constexpr (requires { regressor_.scales(); }) scales = regressor_.scales();
  }

  /// Takes measured scales, where none were given. With `keep` the model stays the same function; without, a
  /// network's weights stay, as suits one that has learned nothing. The result lasts until the next call of
  /// any member. Allocates nothing.
  Rescaling<Scalar> calibrate(const Scales<Scalar>& scales, bool keep) {
    z_.setOnes();
    z_shifted_.setZero();
    y_.setOnes();
    if (finds_feature_scales_) {
      for (Index i = 0, source = 0; i < features(); ++i, ++source) {
        const bool is_state = !layout_.features && source < std::ssize(sources_);
        if (is_state && sources_[source].angle) {  // a cosine and a sine have their scales
          ++i;
          continue;
        }
        const Scalar reach = (is_state ? headroom : 1) * scales.reach(i);
        z_(i) = feature_gain_(i) * reach;
        z_shifted_(i) = feature_gain_(i) * (scales.centre(i) - feature_centre_(i));
        feature_gain_(i) = 1 / reach;
        feature_centre_(i) = scales.centre(i);
      }
    }
    if (finds_output_scales_) {
      y_ = output_scale_.cwiseQuotient(scales.output);
      output_scale_ = scales.output;
    }
    if constexpr (suitable) regressor_.suit(scales, theta_.data(), keep);
    if constexpr (rescalable) {
      if (keep) regressor_.rescale(theta_.data(), z_, z_shifted_, y_);
    }
    return {z_, z_shifted_, y_};
  }

  /// Takes what a model of the same make has learned. Unlike assignment it never allocates.
  void adopt(const Model& other) {
    if constexpr (suitable) regressor_ = other.regressor_;
    theta_ = other.theta_;
    feature_centre_ = other.feature_centre_;
    feature_gain_ = other.feature_gain_;
    output_scale_ = other.output_scale_;
  }

  void serialise(Archive auto& archive) {
    archive.section("model", 2, [&](int version) {
      archive.expect(sizeof(Scalar), states(), inputs(), features(), theta_.size(), rows_, layout_.angles,
                     layout_.ignored_states);
      if constexpr (requires { regressor_.serialise(archive); }) archive(regressor_);
      archive.sized(feature_gain_, output_scale_, theta_);
      if (version >= 2) {
        archive.expect(layout_.rates);
        archive.sized(feature_centre_, integration_, finds_feature_scales_, finds_output_scales_);
      } else {
        feature_centre_.setZero();
        integration_ = Integration::euler;
        finds_feature_scales_ = finds_output_scales_ = false;
      }
    });
  }

 private:
  static constexpr bool rescalable = requires(const R& regressor, Scalar* theta, const Vector<Scalar>& v) {
    regressor.rescale(theta, v, v, v);
  };
  static constexpr bool suitable = SuitedRegressor<R>;

  static constexpr Scalar headroom = Scalar(1.5);  // on a state's reach, since exploration will widen it

  struct Source {
    Index state;
    bool angle;
  };

  static Vector<Scalar> scale(const std::vector<double>& entries, Index size) {
    if (entries.empty()) return Vector<Scalar>::Ones(size);
    return Eigen::VectorXd::Map(entries.data(), size).cast<Scalar>();
  }

  Outcome validate() const {
    if (Outcome outcome = regressor_.check(); !outcome && suitable) return outcome;
    if (Outcome outcome = layout_.check(); !outcome) return outcome;
    if (Outcome outcome = regressor_.check(); !outcome) return outcome;
    if (regressor_.inputs() != layout_.count_features() || regressor_.outputs() != layout_.count_outputs()) {
      return {Status::wrong_size, "the regressor needs one input a feature and one output a learned row"};
    }
    const Prior<Scalar> prior = regressor_.prior();
    if (prior.start.size() > max_jacobian_size / regressor_.outputs())
      return {Status::too_large, "parameters times learned rows may not exceed 2,000,000"};
    return prior.check();
  }

  void known(const State& x, const Input& u, State& f) const {
    f.setZero(states());
    if (layout_.known) layout_.known(x, u, f);
    for (const auto& [position, speed] : layout_.rates) f(position) += x(speed);
  }

  /// The drift, from the regressor's outputs in y_.
  void assemble(const State& x, const Input& u, State& f) const {
    known(x, u, f);
    for (Index k = 0; k < outputs(); ++k) f(rows_[k]) += output_scale_(k) * y_(k);
  }

  /// Eigen's resize() divides, even when nothing changes.
  template <Dense Slopes>
  void clear(Slopes& slopes, Index cols) const {
    if (slopes.rows() != states() || slopes.cols() != cols) slopes.resize(states(), cols);
    std::fill_n(slopes.data(), slopes.size(), Scalar(0));
  }

  /// The learned part's share of A and B, by the chain rule through the standard features in z_.
  void add_plain_slopes(Matrix<Scalar, States, States>& A, Matrix<Scalar, States, Inputs>& B) const {
    const auto slope = [&](Index i, Index k) { return output_scale_(k) * slope_(i, k) * feature_gain_(i); };
    Index i = 0;
    for (const auto& [state, angle] : sources_) {
      if (angle) {
        const Scalar cosine = z_(i) / feature_gain_(i) + feature_centre_(i);
        const Scalar sine = z_(i + 1) / feature_gain_(i + 1) + feature_centre_(i + 1);
        for (Index k = 0; k < outputs(); ++k)
          A(rows_[k], state) += slope(i + 1, k) * cosine - slope(i, k) * sine;
      } else {
        for (Index k = 0; k < outputs(); ++k) A(rows_[k], state) += slope(i, k);
      }
      i += angle ? 2 : 1;
    }
    for (Index input = 0; i < features(); ++input, ++i) {
      for (Index k = 0; k < outputs(); ++k) B(rows_[k], input) = slope(i, k);
    }
  }

  /// Adds the callbacks' share of df/d(entry), where `entry` is an element of x_ or u_.
  void add_callback_slope(Scalar& entry, Scalar* column) const {
    const Scalar inverse = 1 / detail::straddle(entry, [&](bool above) {
                             State& f = (above ? f_shifted_ : f_).setZero();
                             if (layout_.known) layout_.known(x_, u_, f);
                             if (layout_.features) encode(x_, u_, above ? z_shifted_ : z_);
                           });
    for (Index i = 0; i < states(); ++i) column[i] += (f_shifted_(i) - f_(i)) * inverse;
    if (!layout_.features) return;
    detail::add_scaled(z_shifted_.data(), Scalar(-1), z_.data(), features());
    for (Index k = 0; k < outputs(); ++k)
      column[rows_[k]] +=
          output_scale_(k) * detail::dot(&slope_(0, k), z_shifted_.data(), features()) * inverse;
  }

  Layout<Scalar, States, Inputs> layout_;
  R regressor_;
  Outcome outcome_;
  Coordinates coordinates_;
  Integration integration_ = Integration::euler;
  std::vector<Source> sources_;
  std::vector<Index> rows_;
  Vector<Scalar> feature_centre_, feature_gain_, output_scale_, theta_;
  bool finds_feature_scales_ = false, finds_output_scales_ = false;
  mutable Vector<Scalar> z_, z_shifted_, y_;
  mutable Matrix<Scalar> slope_;
  mutable State x_, f_, f_shifted_;
  mutable Input u_;
};

}  // namespace probedyn
