#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "probedyn/control/detail/closed_loop.hpp"
#include "probedyn/control/margins.hpp"
#include "probedyn/statespace/fast_lags.hpp"

// How margins() puts a law to the plausible plants.

namespace probedyn {
namespace detail {

/// The law for centre + spread × [y; u].
inline FeedbackLaw rescaled(FeedbackLaw law, const Scaling& scaling) {
  const Index p = law.outputs();
  const Index n = law.order();
  const Eigen::VectorXd y = scaling.spread.head(p);
  const Eigen::VectorXd u = scaling.spread.tail(law.inputs());
  Eigen::VectorXd known = Eigen::VectorXd::Ones(law.gain.cols());
  for (Index j = 0, first = n; j < u.size(); first += law.delays[j++])
    known.segment(first, law.delays[j]).setConstant(u(j));
  known.tail(p + law.disturbances()) << y, u.tail(law.disturbances());
  for (Index k = 0; k < known.size(); ++k)
    law.gain.col(k) = law.gain.col(k).cwiseProduct(u.head(law.commanded)) / known(k);
  for (Index k = 0; k < law.start.cols(); ++k) {
    law.start.col(k) /= known(n + law.pending() + k);
    law.start.col(k).tail(u.size()).array() *= u.array();
  }
  for (Index i = 0; i < p; ++i) law.L.col(i) /= y(i);
  for (Index j = 0; j < u.size(); ++j) law.B.col(j) /= u(j);
  const Eigen::VectorXd point = scaling.restored(stacked(law.point.x, law.point.u));
  law.point = {point.head(p), point.tail(u.size())};
  law.periods = law.periods.cwiseProduct(y);
  return law;
}

/// The plausible plants on a grid, for judging one standardised law after another.
class TestBench {
 public:
  TestBench(const PlausiblePlants& plants, Index commanded, double density)
      : TestBench(plants, commanded, loop_grid(plants, density)) {}

  TestBench(const PlausiblePlants& plants, Index commanded, FrequencyGrid frequencies)
      : grid(std::move(frequencies)),
        nominal(factors(plants.nominal, grid), commanded),
        corrected(plants.error.corrected(factors(plants.nominal, grid), grid), commanded),
        growth(std::max(std::log(spectral_radius(plants.nominal.A)), 0.0)),
        variance_(plants.error.variance(grid)),
        noise_(corrected.noise_path * plants.error.noise_factor) {
    const Index p = plants.nominal.outputs();
    const Eigen::MatrixXd pick = identity(variance_.rows());
    const Factors parts = plants.error.corrected(factors(plants.nominal, grid), grid);
    const Response P = parts.M * pick.topRows(p) - parts.N * pick.bottomRows(pick.rows() - p);
    const Response spread = variance_.inverse().first * P.adjoint();
    harmless_ = spread * (P * spread).inverse().first * plants.error.noise_factor;
    for (const Rival& rival : plants.rivals) rivals.emplace_back(factors(rival.model, grid), commanded);
    for (const StateSpaceModel& model : without_fast_lags(plants.nominal))
      sharpened.emplace_back(factors(model, grid), commanded);
  }

  FrequencyGrid grid;
  GriddedPlant nominal;
  GriddedPlant corrected;
  double growth;  ///< of the fitted model's fastest unstable mode, in a sample
  std::vector<GriddedPlant> rivals;
  std::vector<GriddedPlant> sharpened;  ///< without_fast_lags()

  Index timing_errors() const {
    const Index p = nominal.G.rows();
    const Index m = nominal.G.cols();
    return 2 * (1 + (p > 1 ? p : 0) + (m > 1 ? m : 0));
  }

  /// The larger peak of the `loop` on the fitted model with everything, one output or one input a sample late
  /// (even `index`) or early; or `floor`, if that is more.
  double mistimed(const LawFactors& law, const ClosedLoop& loop, Index index, double floor) const {
    const Eigen::ArrayXcd shift = index % 2 == 0 ? Eigen::ArrayXcd(grid.z.conjugate()) : grid.z;
    const Response& G = nominal.G;
    const Index outputs = G.rows() > 1 ? G.rows() : 0;
    const Index which = index / 2 - 1;
    if (which < 0) {
      Response shifted = G;
      for (Index j = 0; j < G.cols(); ++j) shifted.scale_column(j, shift);
      return std::max(floor, ClosedLoop(law, shifted, nominal.own_poles).peaks.larger());
    }
    const bool output = which < outputs;
    const Eigen::MatrixXd pick = identity(output ? outputs : G.cols()).row(output ? which : which - outputs);
    Response column = output ? Response(grid.size(), pick.transpose()) : G.columns(which - outputs, 1);
    column.scale_column(0, shift - 1);
    return loop.peak_with(law, column, output ? pick * G : Response(grid.size(), pick), floor);
  }

  /// The peak of the loop through an actuator that clips, and so passes only `share` of what is asked, when
  /// the observer is told what it passed and the plant is `strength` times as strong as its model. If that
  /// loop is unstable, a large step may end in a lasting oscillation.
  double clipped_peak(const LawFactors& law, double share, double strength) const {
    const Eigen::MatrixXd unit = identity(law.X.rows());
    const Response asked = law.X + law.Y * nominal.G * Eigen::MatrixXd(strength * unit);
    const auto [inverse, determinant] =
        (Response(grid.size(), (1 - share) * unit) + asked * Eigen::MatrixXd(share * unit)).inverse();
    return has_stable_zeros(determinant * nominal.own_poles) ? inverse.gain().maxCoeff() : HUGE_VAL;
  }

  /// The inputs that the corrected model's whitened noise causes, given a loop's (X + Y G)⁻¹.
  Response input_noise(const LawFactors& law, const Response& inverse) const {
    return inverse * (law.Y * noise_);
  }

  /// The loop stays stable while the error in Δ, times the map from e to [y; u], has no eigenvalue at 1. This
  /// is a bound on the size of those eigenvalues at each frequency.
  Eigen::ArrayXd uncertainty(const Response& input_noise) const {
    // A complex normal passes this many of its estimated deviations about once in ten thousand.
    constexpr double deviations = 2.6;
    const Response y = noise_ - corrected.G * input_noise;
    Response both = harmless_;
    for (Index j = 0; j < y.cols(); ++j) {
      for (Index i = 0; i < y.rows(); ++i) both(i, j) -= y(i, j);
      for (Index i = 0; i < input_noise.rows(); ++i) both(y.rows() + i, j) += input_noise(i, j);
    }
    const Response weighted = variance_ * both;
    Eigen::ArrayXd sum = Eigen::ArrayXd::Zero(grid.size());
    for (Index j = 0; j < both.cols(); ++j) {
      for (Index i = 0; i < both.rows(); ++i) sum += (both(i, j).conjugate() * weighted(i, j)).real();
    }
    // At rest the error is real, and all of it may work against the integral action.
    sum(0) *= 1.5;
    return deviations * sum.abs().sqrt();
  }

  /// The standard deviation of an input's change in a sample, over √2.
  double chatter(const Response& input_noise) const {
    const Eigen::ArrayXd& omega = grid.omega;
    const Index cells = omega.size() - 1;
    const Eigen::ArrayXd power = input_noise.squared_norm() * (1 - grid.z.real());
    const double area =
        ((power.head(cells) + power.tail(cells)) * (omega.tail(cells) - omega.head(cells))).sum() / 2;
    return std::sqrt(area / std::numbers::pi / static_cast<double>(input_noise.rows()));
  }

  /// The peak of the spectrum of the error after a step of the load, for one input.
  double load_error(const ClosedLoop& loop) const {
    return ((nominal.G * loop.S).squared_norm() / (grid.z - 1).abs2())
        .tail(grid.size() - 1)
        .sqrt()
        .maxCoeff();
  }

  double bandwidth(const LoopResponse& loop) const {
    const Eigen::ArrayXd& T = loop.complementary;
    const double level = std::sqrt(0.5) * std::min(T(0), 1.0);
    Index k = 1;
    while (k < T.size() && !(T(k) < level)) ++k;
    if (k == T.size()) return std::numbers::pi;
    return grid.omega(k) - (grid.omega(k) - grid.omega(k - 1)) * (level - T(k)) / (T(k - 1) - T(k));
  }

  Margins margins(const FeedbackLaw& standardised) const {
    if (!(spectral_radius(standardised.A) < 1))
      return {HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL, 0};
    return margins(factors(standardised, grid));
  }

  Margins margins(const LawFactors& law) const {
    const ClosedLoop loop(law, nominal);
    const ClosedLoop misfit(law, corrected);
    Margins found{.nominal_peak = loop.peaks.larger(),
                  .sensitivity_peak = loop.peaks.sensitivity,
                  .complementary_peak = loop.peaks.complementary,
                  .misfit_peak = misfit.peaks.larger(),
                  .uncertainty = uncertainty(input_noise(law, misfit.inverse)).maxCoeff(),
                  .bandwidth = bandwidth(loop)};
    for (const GriddedPlant& rival : rivals) {
      const Peaks peaks = ClosedLoop(law, rival).peaks;
      found.sensitivity_peak = std::max(found.sensitivity_peak, peaks.sensitivity);
      found.complementary_peak = std::max(found.complementary_peak, peaks.complementary);
    }
    for (Index k = 0; k < timing_errors(); ++k) found.timing_peak = mistimed(law, loop, k, found.timing_peak);
    return found;
  }

 private:
  Response variance_;
  Response noise_;
  /// An error that is a common factor of M and N changes only the noise model. This is the map from e to [y;
  /// u] that meets no other error, and it is about that of the loop that was logged.
  Response harmless_;
};

/// The density of the grid on which margins are reported.
inline constexpr double checking_density = 4;

}  // namespace detail

template <class>
Result<Margins> margins(const FeedbackLaw& law, const PlausiblePlants& plants) {
  if (Outcome valid = check(law); !valid) return valid;
  if (law.outputs() != plants.nominal.outputs() || law.inputs() != plants.nominal.inputs()) {
    return {Status::wrong_size, "the law and the plants have different numbers of outputs or inputs"};
  }
  return detail::TestBench(plants, law.commanded, detail::checking_density)
      .margins(detail::rescaled(law, plants.scaling.inverse()));
}
PROBEDYN_PRECOMPILE(margins);

}  // namespace probedyn
