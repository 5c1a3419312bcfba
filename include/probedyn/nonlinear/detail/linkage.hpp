#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/models/mechanism.hpp"

// What is known of a geared mechanism beside its log, whose slow motions leave most of the series open.

namespace probedyn::detail {

/// Most arms are a chain of parallel hinges, on a turntable or not.
enum class Linkage { on_turntable, planar, any };

/// A prior for the unknowns of an InputFit. It keeps the terms of a linkage, and ties those that share a
/// coefficient. The evidence scales each joint's terms together: those of M and of V, of the linkage or not.
class LinkageBelief {
  using Equations = LagrangeEquations<double>;
  using Term = MechanismTerms::Term;

 public:
  Prior<double> prior;
  std::vector<Eigen::VectorXd> ties;  ///< each times the unknowns is near zero, in its own deviations

  LinkageBelief(const MechanismModel<>& start, Linkage linkage)
      : prior(start.prior()), first_(linkage == Linkage::on_turntable ? 1 : 0) {
    // Shares of a prior's width. The rotors hold most of the inertia, so the rest of M is seldom large.
    constexpr double stray_share = 0.01, tie_share = 0.01, link_share = 0.3;
    const Equations& equations = start.regressor().equations();
    const MechanismTerms& series = equations.series();
    const Eigen::VectorXd& typical = start.regressor().scales().output;
    const Index n = start.outputs(), gains = equations.index(Equations::gain, 0);
    const Eigen::VectorXd inertias = start.parameters().segment(gains, n).cwiseAbs().cwiseInverse();
    prior.freedom = Prior<double>().freedom;  // slow motions say too little to prune the series by
    prior.start.head(n) = prior.deviation.head(n) = inertias;
    for (Index k = n; k < gains; ++k) prior.deviation(k) *= inertias(k % n);
    prior.deviation.segment(gains, n).setOnes();  // the motors are roughly alike
    std::vector<Index> last_of_shape(series.shapes.size(), -1);
    for (Index k = 0; k < std::ssize(series.terms); ++k) {
      const Term& term = series.terms[k];
      const Wave& wave = series.factors[series.shapes[term.shape].first].k;
      const bool kinetic = term.row != MechanismTerms::potential;
      const bool linked = linkage != Linkage::any && occurs(wave, term);
      const Index i = equations.term_index(k);
      prior.group[i] = static_cast<int>(gains + n) + 4 * term.owner + (kinetic ? 2 : 0) + (linked ? 1 : 0);
      double& deviation = prior.deviation(i);
      deviation *= inertias(term.owner);
      if (kinetic) deviation *= typical(term.row) * typical(term.column) / std::pow(typical(term.owner), 2);
      deviation *= linked                    ? 1 / term.plausibility
                   : linkage != Linkage::any ? stray_share
                   : kinetic                 ? link_share
                                             : 1;
      if (!linked || count(wave, term) == 0) continue;
      const Index last = std::exchange(last_of_shape[term.shape], k);
      if (last < 0) continue;
      Eigen::VectorXd& tie = ties.emplace_back(Eigen::VectorXd::Zero(prior.start.size()));
      tie(i) = 1.0 / count(wave, term);
      tie(equations.term_index(last)) = -1.0 / count(wave, series.terms[last]);
      tie /= tie_share * deviation;
    }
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

  Index first_;  ///< of the parallel hinges
};

}  // namespace probedyn::detail
