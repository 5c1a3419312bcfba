#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "probedyn/models/detail/lagrange_equations.hpp"
#include "probedyn/models/mlp.hpp"

namespace probedyn {

struct MechanismOptions {
  Index joints = 0;             ///< from 1 to 6; past two, counted from the base outwards
  std::vector<Index> angles{};  ///< the joints that are angles in radians. Their sensors may wrap
  /// The joint that each input drives, with unknown gain and sign. If empty, each joint has its own input.
  std::vector<Index> actuated{};
  std::vector<Index> hidden{};  ///< the layers of a network for the remainder; none if empty
  std::uint64_t seed = 0;       ///< of that network
};

/// The accelerations of a rigid mechanism from z = (q, v, u): a learned Lagrangian, with viscous and dry
/// friction, and optionally a network for what those leave out. Its prior follows the measured scales.
template <Real S>
class Lagrangian {
 public:
  using Scalar = S;
  static constexpr bool linear = false;

  explicit Lagrangian(MechanismOptions options) : options_(std::move(options)), outcome_(validate(options_)) {
    if (!outcome_) options_ = {.joints = 1};
    if (options_.actuated.empty()) {
      options_.actuated.resize(joints());
      std::iota(options_.actuated.begin(), options_.actuated.end(), 0);
    }
    equations_ = Equations(static_cast<int>(joints()), options_.angles, options_.actuated);
    scales_ = {inputs(), outputs()};
    Prior<Scalar> rest;
    if (!options_.hidden.empty()) {
      network_.emplace(inputs() + std::ssize(options_.angles), outputs(),
                       MlpOptions{options_.hidden, options_.seed});
      if (outcome_) outcome_ = network_->check();
      if (outcome_) rest = network_->prior();
      features_.setZero(network_->inputs());
      remainder_.setZero(outputs());
      network_slope_.setZero(network_->inputs(), outputs());
    }
    build_prior(rest);
  }

  const Outcome& check() const { return outcome_; }
  const MechanismOptions& options() const { return options_; }
  const Scales<Scalar>& scales() const { return scales_; }
  Scalar origin(Index joint) const { return equations_.origin[joint]; }
  const detail::LagrangeEquations<Scalar>& equations() const { return equations_; }
  Scalar remainder_unit(Index k) const { return remainder_width * scales_.output(k); }
  Index joints() const { return options_.joints; }
  Index inputs() const { return 2 * joints() + std::ssize(options_.actuated); }
  Index outputs() const { return joints(); }
  const Prior<Scalar>& prior() const { return prior_; }

  void evaluate(const Scalar* theta, const Scalar* z, Scalar* y) const;

  void differentiate(const Scalar* theta, const Scalar* z, Scalar* y, Scalar* J, Index stride) const;

  void slope(const Scalar* theta, const Scalar* z, Scalar* D, Scalar* y = nullptr) const;

  /// The inverse of the mass matrix at the positions q. The data fix it only up to a factor.
  Matrix<Scalar> mobility(const Vector<Scalar>& theta, const Vector<Scalar>& q) const {
    Vector<Scalar> z = Vector<Scalar>::Zero(inputs()), a(joints());
    z.head(joints()) = q;
    equations_.accelerations(theta.data(), z.data(), a.data());
    Matrix<Scalar> inverse(joints(), joints());
    for (int i = 0; i < joints(); ++i) {
      for (int j = 0; j < joints(); ++j) inverse(i, j) = equations_.mobility(i, j);
    }
    return inverse;
  }

  /// Without `keep`, learning starts afresh, from free joints.
  void suit(const Scales<Scalar>& scales, Scalar* theta, bool keep) {
    scales_ = scales;
    for (Index i = 0; i < joints() && !keep; ++i) equations_.origin[i] = scales.centre(i);
    apply_scales();
    if (!keep) std::copy_n(prior_.start.data(), prior_.start.size(), theta);
  }

  void serialise(Archive auto& archive) {
    archive.section("mechanism", 1, [&](int) {
      archive.expect(options_.actuated, options_.hidden);
      archive.sized(scales_, equations_.origin);
    });
    if constexpr (std::remove_reference_t<decltype(archive)>::loading) apply_scales();
  }

 private:
  using Equations = detail::LagrangeEquations<Scalar>;

  // Prior widths. Those of forces are shares of their joint's typical acceleration.
  static constexpr Scalar log_inertia_width = Scalar(1.5), log_inertia_shift = Scalar(-1.5);
  static constexpr Scalar viscous_width = Scalar(0.3), dry_width = Scalar(0.1), bias_width = Scalar(0.03);
  static constexpr Scalar gain_width = 2, potential_width = 1, remainder_width = Scalar(0.03);
  static constexpr Scalar friction_share =
      Scalar(0.02);  // of a joint's speeds, over which dry friction turns
  static constexpr Scalar sparse_freedom = Scalar(0.05);

  static Outcome validate(const MechanismOptions& options) {
    if (options.joints < 1) return {Status::wrong_size, "a mechanism needs at least one joint"};
    if (options.joints > max_joints) return {Status::too_large, "a mechanism has at most 6 joints"};
    const auto joint = [&](Index i) { return i >= 0 && i < options.joints; };
    const auto once = [&](Index i) { return std::ranges::count(options.angles, i) == 1; };
    if (std::ranges::all_of(options.angles, joint) && std::ranges::all_of(options.angles, once) &&
        std::ranges::all_of(options.actuated, joint)) {
      return {};
    }
    return {Status::invalid_option,
            "angles and actuated must name joints, counted from 0, and no angle twice"};
  }

  bool is_angle(Index i) const { return i < joints() && equations_.series().is_angle(static_cast<int>(i)); }

  const Scalar* network_features(const Scalar* z) const {
    for (Index i = 0, f = 0; i < inputs(); ++i) {
      if (is_angle(i)) features_(f++) = std::cos(z[i]);
      features_(f++) = is_angle(i) ? std::sin(z[i]) : (z[i] - scales_.centre(i)) / scales_.reach(i);
    }
    return features_.data();
  }

  /// Each physical parameter is a group of its own, so the evidence prunes the series term by term.
  void build_prior(const Prior<Scalar>& rest);

  /// How far a joint has moved from its origin.
  Scalar travel(Index i) const {
    return scales_.reach(i) + (is_angle(i) ? 0 : std::abs(scales_.centre(i) - equations_.origin[i]));
  }

  Scalar size_of(const detail::Factor& factor) const {
    return static_cast<Scalar>(std::pow(travel(factor.joint), factor.exponent));
  }

  void apply_scales() {
    const Vector<Scalar>& a = scales_.output;
    const auto width = [&](typename Equations::Block block, Index i) -> Scalar& {
      return prior_.deviation(equations_.index(block, i));
    };
    const detail::MechanismTerms& series = equations_.series();
    for (Index i = 0; i < joints(); ++i) {
      const Scalar speed = scales_.reach(joints() + i) + std::abs(scales_.centre(joints() + i));
      // Joints whose motions hold like energies have inertias in the inverse ratio of their squares.
      const bool leader = i == series.leader();
      prior_.start(i) = leader ? 0 : 2 * std::log(a(series.leader()) / a(i)) + log_inertia_shift;
      width(Equations::log_inertia, i) = leader ? Scalar(0.01) : log_inertia_width;
      width(Equations::viscous, i) = viscous_width * a(i) / speed;
      width(Equations::dry, i) = dry_width * a(i);
      width(Equations::bias, i) = bias_width * a(i);
      equations_.friction_speed[i] = friction_share * speed;
    }
    for (Index i = 0; i < std::ssize(options_.actuated); ++i)
      width(Equations::gain, i) = gain_width * a(options_.actuated[i]) / scales_.reach(2 * joints() + i);
    Index next = equations_.term_index(0);
    for (const auto& [shape, row, column, owner, plausibility] : series.terms) {
      const Scalar size = size_of(series.factors[series.shapes[shape].first]) *
                          size_of(series.factors[series.shapes[shape].second]);
      const Scalar swing = is_angle(owner) ? std::min<Scalar>(travel(owner), 1) : 1 / travel(owner);
      const Scalar unit = row == detail::MechanismTerms::potential
                              ? potential_width * a(owner) / swing
                              : a(owner) * a(owner) / (a(row) * a(column));
      prior_.deviation(next++) = static_cast<Scalar>(plausibility) * unit / size;
    }
    equations_.forget();
  }

  MechanismOptions options_;
  Outcome outcome_;
  Scales<Scalar> scales_{0, 0};
  Prior<Scalar> prior_;
  std::optional<Mlp<Scalar>> network_;
  mutable Equations equations_;
  mutable Vector<Scalar> features_, remainder_;
  mutable Matrix<Scalar> network_slope_;
};

template <Real S>
void Lagrangian<S>::evaluate(const Scalar* theta, const Scalar* z, Scalar* y) const {
  equations_.accelerations(theta, z, y);
  if (!network_) return;
  network_->evaluate(theta + equations_.size(), network_features(z), remainder_.data());
  for (Index k = 0; k < outputs(); ++k) y[k] += remainder_unit(k) * remainder_(k);
}

template <Real S>
void Lagrangian<S>::differentiate(const Scalar* theta, const Scalar* z, Scalar* y, Scalar* J,
                                  Index stride) const {
  equations_.accelerations(theta, z, y);
  equations_.parameter_slopes(J, stride);
  if (!network_) return;
  const Index first = equations_.size();
  network_->differentiate(theta + first, network_features(z), remainder_.data(), J + first, stride);
  for (Index k = 0; k < outputs(); ++k) {
    y[k] += remainder_unit(k) * remainder_(k);
    for (Index i = first; i < prior_.start.size(); ++i) J[k * stride + i] *= remainder_unit(k);
  }
}

template <Real S>
void Lagrangian<S>::slope(const Scalar* theta, const Scalar* z, Scalar* D, Scalar* y) const {
  Scalar unwanted[max_joints];
  if (y == nullptr) y = unwanted;
  equations_.accelerations(theta, z, y);
  equations_.state_slopes(D);
  if (!network_) return;
  network_->slope(theta + equations_.size(), network_features(z), network_slope_.data(), remainder_.data());
  for (Index k = 0; k < outputs(); ++k) {
    y[k] += remainder_unit(k) * remainder_(k);
    const auto by = [&](Index feature) { return remainder_unit(k) * network_slope_(feature, k); };
    for (Index i = 0, f = 0; i < inputs(); f += is_angle(i++) ? 2 : 1) {
      D[k * inputs() + i] +=
          is_angle(i) ? by(f + 1) * features_(f) - by(f) * features_(f + 1) : by(f) / scales_.reach(i);
    }
  }
}

template <Real S>
void Lagrangian<S>::build_prior(const Prior<Scalar>& rest) {
  const Index size = equations_.size(), total = size + rest.start.size();
  prior_ = {Vector<Scalar>::Zero(total), Vector<Scalar>::Zero(total), std::vector<int>(size), sparse_freedom};
  std::iota(prior_.group.begin(), prior_.group.end(), 0);
  for (const int group : rest.group) prior_.group.push_back(group + static_cast<int>(size));
  prior_.start.tail(total - size) = rest.start;
  prior_.deviation.tail(total - size) = rest.deviation;
  if (total > size) prior_.start.tail(total - size - network_->output_start()).setZero();
  apply_scales();
}

PROBEDYN_PRECOMPILE_CLASS(Lagrangian<double>);

/// Its state is the joints' positions and then their speeds.
template <Real Scalar = double>
using MechanismModel = Model<Lagrangian<Scalar>>;

template <Real Scalar = double>
MechanismModel<Scalar> mechanism_model(const MechanismOptions& options) {
  const Lagrangian<Scalar> lagrangian(options);
  const Index joints = lagrangian.joints();
  Layout<Scalar> layout{.states = 2 * joints,
                        .inputs = lagrangian.inputs() - 2 * joints,
                        .angles = lagrangian.options().angles,
                        .raw_angles = true};
  for (Index i = 0; i < joints; ++i) layout.rates.push_back({i, joints + i});
  return {layout, lagrangian};
}

}  // namespace probedyn
