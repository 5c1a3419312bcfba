#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/core/random.hpp"
#include "probedyn/models/mechanism.hpp"
#include "probedyn/numerics/symmetric.hpp"

// What is known of a geared mechanism beside its log, whose slow motions leave most of the series open.

namespace probedyn::detail {

/// A quantity that a real mechanism keeps near zero, in its own deviations.
struct Penalty {
  double value;
  Eigen::VectorXd slopes;  ///< in theta
};

/// Adds a penalty for each of some places, far from the data too, at which the mass matrix is nearly
/// singular. A simulation that strayed there would diverge.
inline void add_singular_places(const MechanismModel<>& model, std::vector<Penalty>& penalties) {
  constexpr int places = 200;
  constexpr double least = 0.15, deviation = 0.05;  // of an eigenvalue, where the mean inertias are 1
  LagrangeEquations<double> equations = model.regressor().equations();
  const Eigen::VectorXd& theta = model.parameters();
  const auto& terms = equations.series().terms;
  const Index n = model.outputs();
  const Index kinetic =
      std::ranges::find(terms, MechanismTerms::potential, &MechanismTerms::Term::row) - terms.begin();
  Random random(0);
  Eigen::VectorXd z = Eigen::VectorXd::Zero(2 * n + model.inputs()), a(n), units(kinetic);
  for (int place = 0; place < places; ++place) {
    for (int j = 0; j < n; ++j) {
      const double reach =
          equations.series().is_angle(j) ? std::numbers::pi : 2 * model.regressor().scales().reach(j);
      z(j) = equations.origin[j] + reach * random.uniform(-1, 1);
    }
    equations.accelerations(theta.data(), z.data(), a.data());
    Eigen::MatrixXd mass = Eigen::MatrixXd::Identity(n, n);
    for (Index k = 0; k < kinetic; ++k) {
      const auto [shape, row, column, owner, plausibility] = terms[k];
      units(k) = equations.shape(shape) * equations.inertia(owner) /
                 std::sqrt(equations.inertia(row) * equations.inertia(column));
      mass(column, row) = mass(row, column) += theta(equations.term_index(k)) * units(k);
    }
    const auto eigen = symmetric_eigen(mass);
    if (!(eigen.values(0) < least)) continue;
    Eigen::VectorXd slopes = Eigen::VectorXd::Zero(theta.size());
    for (Index k = 0; k < kinetic; ++k) {
      const auto [shape, row, column, owner, plausibility] = terms[k];
      const Index i = equations.term_index(k);
      slopes(i) = (row == column ? 1 : 2) * eigen.vectors(row, 0) * eigen.vectors(column, 0) * units(k);
      const double part = slopes(i) * theta(i);  // theta starts with the logarithms of the inertias
      slopes(owner) += part, slopes(row) -= part / 2, slopes(column) -= part / 2;
    }
    penalties.push_back({(eigen.values(0) - least) / deviation, slopes / deviation});
  }
}

/// Most arms are a chain of parallel hinges, on a turntable or not.
enum class Linkage { on_turntable, planar, any };

/// A prior that keeps the terms of a linkage, and ties those that share a coefficient. The rotors hold most
/// of the inertia, so other terms of the mass matrix are small.
class LinkageBelief {
  using Term = MechanismTerms::Term;

 public:
  LinkageBelief(const MechanismModel<>& start, Linkage linkage)
      : prior_(start.prior()), first_(linkage == Linkage::on_turntable ? 1 : 0) {
    constexpr double stray_share = 0.03, link_share = 0.3, tie_share = 0.01;  // of a prior's width
    const LagrangeEquations<double>& equations = start.regressor().equations();
    const MechanismTerms& series = equations.series();
    prior_.start = start.parameters();
    prior_.freedom = Prior<double>().freedom;  // slow motions say too little to prune the series by
    std::vector<Index> last_of_shape(series.shapes.size(), -1);
    for (Index k = 0; k < std::ssize(series.terms); ++k) {
      const Term& term = series.terms[k];
      const Wave& wave = series.factors[series.shapes[term.shape].first].k;
      const bool kinetic = term.row != MechanismTerms::potential;
      double& deviation = prior_.deviation(equations.term_index(k));
      if (linkage == Linkage::any || !occurs(wave, term)) {
        if (kinetic || linkage != Linkage::any) deviation *= stray_share;
        continue;
      }
      deviation *= (kinetic ? link_share : 1) / term.plausibility;
      if (count(wave, term) == 0) continue;
      const Index last = std::exchange(last_of_shape[term.shape], k);
      if (last < 0) continue;
      Eigen::VectorXd& tie = ties_.emplace_back(Eigen::VectorXd::Zero(prior_.start.size()));
      tie(equations.term_index(k)) = 1.0 / count(wave, term);
      tie(equations.term_index(last)) = -1.0 / count(wave, series.terms[last]);
      tie /= tie_share * deviation;
    }
  }

  const Prior<double>& prior() const { return prior_; }

  std::vector<Penalty> penalties(const MechanismModel<>& model) const {
    std::vector<Penalty> found;
    found.reserve(ties_.size());
    for (const Eigen::VectorXd& tie : ties_) found.push_back({tie.dot(model.parameters()), tie});
    add_singular_places(model, found);
    return found;
  }

 private:
  using Wave = decltype(Factor::k);

  /// If a wave is of the angle from link i to link j, which is the sum of the joints between, those links.
  /// The base is link −1.
  static std::optional<std::pair<Index, Index>> links_of(const Wave& wave) {
    const Index i = std::ranges::find(wave, 1) - wave.begin() - 1, length = std::ranges::count(wave, 1);
    if (length == 0 || length + std::ranges::count(wave, 0) < max_joints) return std::nullopt;
    return std::pair(i, i + length);
  }

  /// Links at the angles a and b add P cos(a − b) a' b' to the kinetic energy, which puts P into several
  /// entries of the mass matrix. This is how often it occurs in a term's.
  int count(const Wave& wave, const Term& term) const {
    const auto links = links_of(wave);
    if (!links || term.row == MechanismTerms::potential || links->first < first_) return 0;
    if (term.row < first_) return term.column < first_ ? 1 : 0;
    return (links->first >= term.row && links->second >= term.column ? 1 : 0) +
           (links->first >= term.column ? 1 : 0);
  }

  bool occurs(const Wave& wave, const Term& term) const {
    const auto links = links_of(wave);
    if (term.row == MechanismTerms::potential) return links && links->first + 1 == first_;
    if (count(wave, term) > 0) return true;
    // The turntable's own inertia goes with the squares of the links' reaches.
    return term.row < first_ ? term.column < first_ && wave[first_] == 2 : wave == Wave{};
  }

  Prior<double> prior_;
  Index first_;  ///< of the parallel hinges
  std::vector<Eigen::VectorXd> ties_;
};

}  // namespace probedyn::detail
