#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/models/layout.hpp"
#include "rig/settings.hpp"

namespace examples::rig {

/// The typical sizes that a network needs to be told.
struct Scales {
  VectorXd centre;  ///< taken from the states; zero unless a state stays far from zero
  VectorXd state;
  VectorXd drift;

  /// Whether a network built for `other` would still do.
  bool near(const Scales& other) const {
    const auto alike = [](const VectorXd& a, const VectorXd& b) {
      return (a.array() <= 2.5 * b.array()).all() && (b.array() <= 2.5 * a.array()).all();
    };
    return alike(state, other.state) && alike(drift, other.drift) &&
           ((centre - other.centre).array().abs() <= 4 * state.array()).all();
  }

  probedyn::Layout<double> layout(const Settings& settings) const {
    probedyn::Layout<double> layout{
        .states = settings.states, .inputs = settings.inputs, .angles = settings.angles};
    for (Index i = 0; i < settings.states; ++i) {
      const bool angle = layout.is_angle(i);
      layout.feature_scale.insert(layout.feature_scale.end(), angle ? 2 : 1,
                                  angle ? std::min(state(i), 1.0) : state(i));
    }
    layout.feature_scale.insert(layout.feature_scale.end(), settings.inputs, settings.max_input);
    layout.output_scale = to_list(drift);
    return layout;
  }

  void serialise(probedyn::Archive auto& archive) { archive(centre, state, drift); }
};

/// Measures Scales over a stretch of samples.
class ScaleMeter {
 public:
  explicit ScaleMeter(const Settings& settings)
      : settings_(&settings), mean_(VectorXd::Zero(settings.states)), scatter_(mean_), drift_(mean_) {}

  Index count() const { return count_; }

  void add(const VectorXd& x, const VectorXd& u, const VectorXd& drift) {
    const VectorXd offset = x - mean_;
    mean_ += offset / static_cast<double>(++count_);
    scatter_ += offset.cwiseProduct(x - mean_);
    // Once the sum means something, one glitch can at most double it.
    VectorXd square = drift.cwiseAbs2();
    if (count_ > 16) square = (drift_.array() > 0).select(square.cwiseMin(drift_), square);
    drift_ += square;
    input_ += (u - to_vector(settings_->safe_input)).squaredNorm();
  }

  /// What was seen, grown until the inputs reach their bound or a state half its limit.
  Scales scales() const {
    const auto count = static_cast<double>(count_);
    const VectorXd spread = (scatter_ / count).cwiseSqrt();
    Scales found{.centre = (mean_.array().abs() > 10 * spread.array()).select(mean_, 0)};
    for (const Index i : settings_->angles) found.centre(i) = 0;
    found.state = (spread.cwiseAbs2() + (mean_ - found.centre).cwiseAbs2()).cwiseSqrt();
    double growth = settings_->max_input / std::sqrt(input_ / count);
    for (Index i = 0; i < spread.size(); ++i) {
      growth =
          std::min(growth, (settings_->state_limits[i] - std::abs(found.centre(i))) / 2 / found.state(i));
    }
    growth = std::clamp(growth, 1.0, 30.0);
    // A state that has not moved yet has no size. Any will do until it does.
    found.state = (found.state.array() > 1e-150).select(growth * found.state, 1);
    found.drift = growth * (drift_ / count).cwiseSqrt();
    found.drift = (found.drift.array() > 1e-150).select(found.drift, found.state);
    return found;
  }

  void serialise(probedyn::Archive auto& archive) { archive(count_, mean_, scatter_, drift_, input_); }

 private:
  const Settings* settings_;
  Index count_ = 0;
  VectorXd mean_, scatter_;  // of the states, by Welford's method
  VectorXd drift_;           // Σ of squares
  double input_ = 0;         // likewise
};

}  // namespace examples::rig
