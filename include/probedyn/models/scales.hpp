#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

/// Where a model's features lie, and how large its learned rows are, in the plant's own units.
template <Real Scalar>
struct Scales {
  Vector<Scalar> centre;  ///< of each feature: zero, unless it stays far from zero
  Vector<Scalar> reach;   ///< of each feature from its centre
  Vector<Scalar> output;  ///< the typical size of each learned part

  Scales(Index features, Index outputs)
      : centre(Vector<Scalar>::Zero(features)),
        reach(Vector<Scalar>::Ones(features)),
        output(Vector<Scalar>::Ones(outputs)) {}

  /// Whether no size differs from the other's by more than `factor`, and no centre by more than a reach.
  bool near(const Scales& other, Scalar factor) const {
    const auto alike = [factor](const Vector<Scalar>& a, const Vector<Scalar>& b) {
      return (a.array() <= factor * b.array()).all() && (b.array() <= factor * a.array()).all();
    };
    return alike(reach, other.reach) && alike(output, other.output) &&
           ((centre - other.centre).array().abs() <= reach.array()).all();
  }

  void serialise(Archive auto& archive) { archive.sized(centre, reach, output); }
};

/// How a model's units changed: the old z is gain * z + shift, and the new y is output_gain * y.
template <Real Scalar>
struct Rescaling {
  const Vector<Scalar>&gain, &shift, &output_gain;
};

/// Measures Scales from samples. Nothing allocates after construction.
template <Real Scalar>
class ScaleMeter {
 public:
  ScaleMeter(Index features, Index outputs)
      : lowest_(features),
        highest_(features),
        squares_(outputs),
        fourths_(outputs),
        scales_(features, outputs) {
    clear();
  }

  void clear() {
    lowest_.setConstant(std::numeric_limits<Scalar>::max());
    highest_ = -lowest_;
    squares_.setZero();
    fourths_.setZero();
  }

  void add_features(const Vector<Scalar>& raw) {
    lowest_ = lowest_.cwiseMin(raw);
    highest_ = highest_.cwiseMax(raw);
  }

  void add_output(Index k, double value) {
    squares_(k) += value * value;
    fourths_(k) += value * value * value * value;
  }

  /// What has not moved yet has no size, and keeps the one that it had.
  const Scales<Scalar>& scales() {
    constexpr auto tiny = std::same_as<Scalar, float> ? Scalar(1e-15F) : Scalar(1e-60);
    for (Index i = 0; i < lowest_.size(); ++i) {
      const Scalar middle = lowest_(i) / 2 + highest_(i) / 2;
      const Scalar radius = highest_(i) / 2 - lowest_(i) / 2;
      if (radius < 0) continue;
      scales_.centre(i) = std::abs(middle) > far * radius ? middle : 0;
      if (radius > tiny) scales_.reach(i) = radius + std::abs(middle - scales_.centre(i));
    }
    // Weighting each square by itself gives the size of the lively stretches, however long the idle ones.
    for (Index k = 0; k < squares_.size(); ++k) {
      const auto size = static_cast<Scalar>(std::sqrt(fourths_(k) / squares_(k)));
      if (size > tiny && std::isfinite(size)) scales_.output(k) = size;
    }
    return scales_;
  }

  void serialise(Archive auto& archive) { archive.sized(lowest_, highest_, squares_, fourths_, scales_); }

 private:
  static constexpr Scalar far = Scalar(1.5);  // in half ranges

  Vector<Scalar> lowest_, highest_;
  Eigen::VectorXd squares_, fourths_;
  Scales<Scalar> scales_;
};

}  // namespace probedyn
