#pragma once

#include <algorithm>
#include <numbers>
#include <utility>
#include <vector>

#include "probedyn/core/random.hpp"
#include "probedyn/models/mechanism.hpp"
#include "probedyn/numerics/symmetric.hpp"

namespace probedyn::detail {

/// Keeps the mass matrix of an InputFit definite at places far from the data too. A simulation that strayed
/// to where it is singular would diverge.
class DefiniteMass {
  using Equations = LagrangeEquations<double>;

 public:
  /// By how many deviations an eigenvalue is too small, with its slopes in the unknowns.
  struct Shortfall {
    double value;
    Eigen::VectorXd slopes;
  };

  DefiniteMass(const MechanismModel<>& start, const Eigen::VectorXd& usual_inertias)
      : least_inertias_(least_inertia * usual_inertias) {
    Equations equations = start.regressor().equations();
    const MechanismTerms& series = equations.series();
    terms_.assign(series.terms.begin(),
                  std::ranges::find(series.terms, MechanismTerms::potential, &MechanismTerms::Term::row));
    gains_ = equations.index(Equations::gain, 0), first_ = equations.term_index(0);
    shapes_.resize(std::ssize(terms_), places);
    Random random(0);
    Eigen::VectorXd z = Eigen::VectorXd::Zero(3 * start.outputs()), a(start.outputs());
    for (auto place : shapes_.colwise()) {
      for (int j = 0; j < a.size(); ++j) {
        const double reach = series.is_angle(j) ? std::numbers::pi : 2 * start.regressor().scales().reach(j);
        z(j) = equations.origin[j] + reach * random.uniform(-1, 1);
      }
      equations.accelerations(start.parameters().data(), z.data(), a.data());
      for (Index k = 0; k < place.size(); ++k) place(k) = equations.shape(terms_[k].shape);
    }
  }

  /// Each joint's mean inertia, kept positive.
  Eigen::VectorXd inertias(const Eigen::VectorXd& x) const {
    return x.head(least_inertias_.size()).cwiseMax(least_inertias_);
  }

  std::vector<Shortfall> shortfalls(const Eigen::VectorXd& x) const {
    const Index n = least_inertias_.size();
    const Eigen::VectorXd gains = x.segment(gains_, n).array().exp(), means = inertias(x);
    const Eigen::VectorXd roots = gains.cwiseProduct(means).cwiseSqrt();
    std::vector<Shortfall> found;
    Eigen::VectorXd units(shapes_.rows());
    for (const auto place : shapes_.colwise()) {
      Eigen::MatrixXd excess = (x.head(n).array() / means.array() - least).matrix().asDiagonal();
      for (Index k = 0; k < units.size(); ++k) {
        const auto [shape, row, column, owner, plausibility] = terms_[k];
        units(k) = place(k) * gains(owner) / (roots(row) * roots(column));
        excess(column, row) = excess(row, column) += x(first_ + k) * units(k);
      }
      if (!excess.allFinite() || cholesky_factor(excess)) continue;
      const auto eigen = symmetric_eigen(excess);
      const Eigen::VectorXd w = eigen.vectors.col(0);
      Eigen::VectorXd slopes = Eigen::VectorXd::Zero(x.size());
      for (Index j = 0; j < n; ++j)
        slopes(j) = w(j) * w(j) / means(j) * (x(j) < means(j) ? 1 : 1 - least - eigen.values(0));
      for (Index k = 0; k < units.size(); ++k) {
        const auto [shape, row, column, owner, plausibility] = terms_[k];
        slopes(first_ + k) = (row == column ? 1 : 2) * w(row) * w(column) * units(k);
        const double part = slopes(first_ + k) * x(first_ + k);
        slopes(gains_ + owner) += part, slopes(gains_ + row) -= part / 2, slopes(gains_ + column) -= part / 2;
      }
      found.push_back({-eigen.values(0) / deviation, slopes / deviation});
    }
    return found;
  }

 private:
  static constexpr Index places = 200;
  static constexpr double least = 0.15, deviation = 0.05;  // of an eigenvalue, where the mean inertias are 1
  static constexpr double least_inertia = 0.1;             // of the usual one

  Eigen::VectorXd least_inertias_;
  std::vector<MechanismTerms::Term> terms_;  // of the mass matrix
  Eigen::MatrixXd shapes_;                   // of those, a column for each place
  Index gains_, first_;                      // where they start among the unknowns
};

}  // namespace probedyn::detail
