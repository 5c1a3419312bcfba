#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "probedyn/models/regressor.hpp"

namespace probedyn::detail {

/// A Student-t prior with one scale for each group of parameters, held as its current Gaussian approximation.
/// Heavy tails let a few weights grow, to fit a kink such as dry friction, while the rest stay small and the
/// model extrapolates smoothly. A prior without groups stays as it was given.
template <Real Scalar>
class AdaptivePrior {
 public:
  explicit AdaptivePrior(const Prior<Scalar>& prior)
      : mean_(prior.start),
        nominal_(prior.deviation.cwiseAbs2()),
        precision_(nominal_.cwiseInverse()),
        group_(prior.group),
        freedom_(prior.freedom) {
    const Index groups = group_.empty() ? 0 : *std::max_element(group_.begin(), group_.end()) + 1;
    scale_ = moved_ = determined_ = Vector<Scalar>::Ones(groups);
  }

  const Vector<Scalar>& mean() const { return mean_; }
  const Vector<Scalar>& precision() const { return precision_; }

  Scalar penalty(const Vector<Scalar>& theta) const { return (theta - mean_).cwiseAbs2().dot(precision_); }

  /// One step towards the scales of greatest evidence (MacKay 1992), given the posterior's mean and
  /// variances. A `bold` step has the same fixed point, and prunes in far fewer iterations.
  void adapt(const Vector<Scalar>& theta, const Vector<Scalar>& variance, bool bold = false) {
    if (group_.empty()) return;
    moved_.setConstant(pseudo_count * usual_scale_);
    determined_.setConstant(pseudo_count);
    for (Index i = 0; i < theta.size(); ++i) {
      moved_(group_[i]) += squared_shift(theta, i) * precision_(i) * scale_(group_[i]);
      determined_(group_[i]) += std::max<Scalar>(1 - variance(i) * precision_(i), 0);
    }
    scale_ = (scale_.array() * moved_.array() / determined_.array()).sqrt();  // half a step, for stability
    for (Index i = 0; i < theta.size(); ++i) {
      const Scalar spread = freedom_ * nominal_(i) * scale_(group_[i]) + squared_shift(theta, i);
      precision_(i) = bold ? (freedom_ + std::max<Scalar>(1 - variance(i) * precision_(i), 0)) / spread
                           : (freedom_ + 1) / (spread + variance(i));
    }
  }

  /// Moves to a prior of other widths, keeping what the evidence has made of each.
  void follow(const Prior<Scalar>& prior) {
    mean_ = prior.start;
    precision_.array() *= nominal_.array() / prior.deviation.array().square();
    nominal_ = prior.deviation.cwiseAbs2();
  }

  void narrow(const Vector<Scalar>& deviation) { precision_ = deviation.cwiseAbs2().cwiseInverse(); }

  /// Starts again from theta, with every deviation a `share` of its nominal one.
  void recentre(const Vector<Scalar>& theta, Scalar share) {
    mean_ = theta;
    if (group_.empty()) return;
    scale_.setConstant(usual_scale_ = share * share);
    precision_ = (usual_scale_ * nominal_).cwiseInverse();
  }

  void serialise(Archive auto& archive) {
    archive.section("prior", 2, [&](int version) {
      archive.sized(mean_, precision_, scale_, usual_scale_);
      if (version >= 2) archive.sized(nominal_);
    });
  }

 private:
  /// Parameters' worth of belief in the nominal scale.
  static constexpr Scalar pseudo_count = 6;

  Scalar squared_shift(const Vector<Scalar>& theta, Index i) const {
    return (theta(i) - mean_(i)) * (theta(i) - mean_(i));
  }

  Vector<Scalar> mean_, nominal_, precision_;
  std::vector<int> group_;
  Scalar freedom_;
  Vector<Scalar> scale_, moved_, determined_;
  Scalar usual_scale_ = 1;
};

}  // namespace probedyn::detail
