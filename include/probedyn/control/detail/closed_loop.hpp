#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <optional>
#include <tuple>
#include <vector>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/statespace/response.hpp"
#include "probedyn/statespace/uncertainty.hpp"

// One law around one plant, on a grid of frequencies: whether the loop is stable, and its peaks.

namespace probedyn::detail {

/// A law as X u = −Y y + (a constant) r. Both factors are stable if its A is.
struct LawFactors {
  Response X;
  Response Y;
};

/// `form` is that of the law's A.
inline LawFactors factors(const FeedbackLaw& law, const std::optional<SchurForm>& form,
                          const FrequencyGrid& grid) {
  const Index n = law.order();
  const Index p = law.outputs();
  const Index m = law.commanded;
  // ξ = (z − A)⁻¹ (z L y + A B (the acting inputs)).
  Eigen::MatrixXd drive(n, p + m);
  drive << -law.L, times(law.A, law.B.leftCols(m));
  const Response both = frequency_response(form, drive, law.gain.leftCols(n), grid);
  Response own = both.columns(p, m);
  for (Index j = 0, first = n; j < m; first += law.delays[j++]) {
    const Index delay = law.delays[j];
    if (delay == 0) continue;
    const Eigen::ArrayXXcd& powers = grid.delays(delay);
    own.scale_column(j, powers.col(delay - 1));
    add_product(own.column_parts(j), parts_of(powers.data(), grid.size(), delay, grid.size()),
                patch(law.gain).block(0, first, m, delay).transposed());
  }
  LawFactors found{Response(grid.size(), identity(m)) - own, both.columns(0, p)};
  for (Index i = 0; i < p; ++i) found.Y.scale_column(i, grid.z);
  return found;
}

inline LawFactors factors(const FeedbackLaw& law, const FrequencyGrid& grid) {
  return factors(law, schur_form(law.A), grid);
}

/// Frequencies from almost 0 to π that follow the longest delay's phase and each resonance. `density` 1 is
/// for searching.
inline FrequencyGrid loop_grid(const PlausiblePlants& plants, double density) {
  Index longest = std::ranges::max(plants.nominal.delays);
  std::vector<std::complex<double>> poles;
  const auto study = [&](const StateSpaceModel& model) {
    longest = std::max(longest, std::ranges::max(model.delays));
    for (const Eigen::MatrixXd& A : {model.A, Eigen::MatrixXd(model.A - times(model.K, model.C))}) {
      for (const auto pole : eigenvalues(A)) poles.push_back(pole);
    }
  };
  study(plants.nominal);
  const Index own_poles = std::ssize(poles);
  for (const Rival& rival : plants.rivals) study(rival.model);
  if (density <= 1) poles.resize(own_poles);

  const double widest = std::numbers::pi / static_cast<double>(3 * longest + 30);
  std::vector<double> omega{1e-10};
  for (double w = 0.02 / static_cast<double>(plants.samples); w < std::numbers::pi;) {
    omega.push_back(w);
    double step = std::min(0.2 * w, widest);
    for (const auto pole : poles)
      step = std::min(step, std::max(0.4 * std::abs(std::polar(1.0, w) - pole), 2e-4 * w));
    w += step / density;
  }
  omega.push_back(std::numbers::pi);
  return FrequencyGrid(omega);
}

/// Those of the frequencies that are half as high again as the one before.
inline FrequencyGrid thinned(const FrequencyGrid& grid) {
  std::vector<double> omega{0};
  for (const double w : grid.omega) {
    if (w >= 1.5 * omega.back()) omega.push_back(w);
  }
  return FrequencyGrid({omega.begin() + 1, omega.end()});
}

/// Whether a function of z that is stable, and real at both ends of the grid, has no zero outside the unit
/// circle: by the argument principle its phase must come back to where it began.
inline bool has_stable_zeros(const Eigen::ArrayXcd& values) {
  const Index last = values.size() - 1;
  const double sign = values(0).real() < 0 ? -1 : 1;
  if (!values.allFinite() || !(sign * values(last).real() > 0)) return false;
  int turns = 0;
  for (Index k = 0; k < last; ++k) {
    const std::complex<double> a = k == 0 ? std::abs(values(0).real()) : sign * values(k);
    const std::complex<double> b = k + 1 == last ? sign * values(last).real() : sign * values(k + 1);
    if ((a.imag() >= 0) == (b.imag() >= 0)) continue;
    const double crossing = (a.real() * b.imag() - b.real() * a.imag()) / (b.imag() - a.imag());
    if (crossing <= 0) turns += a.imag() >= 0 ? 1 : -1;
  }
  return turns == 0;
}

/// A plant, from the commanded inputs.
struct GriddedPlant {
  Response G;
  Response noise_path;        ///< M⁻¹
  Eigen::ArrayXcd own_poles;  ///< det M

  GriddedPlant(const Factors& parts, Index commanded) {
    std::tie(noise_path, own_poles) = parts.M.inverse();
    G = noise_path * parts.N.columns(0, commanded);
  }
};

struct Peaks {
  double sensitivity = HUGE_VAL;
  double complementary = HUGE_VAL;

  double larger() const { return std::max(sensitivity, complementary); }
};

struct LoopResponse {
  Response inverse;  ///< (X + Y G)⁻¹
  Response S;
  Eigen::ArrayXd complementary;
  Eigen::ArrayXcd characteristic;  ///< its zeros are the loop's poles

  LoopResponse(const LawFactors& law, const Response& G, const Eigen::ArrayXcd& own_poles) {
    std::tie(inverse, characteristic) = (law.X + law.Y * G).inverse();
    characteristic *= own_poles;
    S = inverse * law.X;
    complementary = complement_of(S).gain();
  }

  static Response complement_of(const Response& S) { return Response(S.points(), identity(S.rows())) - S; }
};

struct ClosedLoop : LoopResponse {
  Peaks peaks;

  ClosedLoop(const LawFactors& law, const Response& G, const Eigen::ArrayXcd& own_poles)
      : LoopResponse(law, G, own_poles) {
    if (has_stable_zeros(characteristic)) peaks = {S.gain().maxCoeff(), complementary.maxCoeff()};
  }
  ClosedLoop(const LawFactors& law, const GriddedPlant& plant) : ClosedLoop(law, plant.G, plant.own_poles) {}

  /// The larger peak once G has gained a `column` times a `row`, or `floor` if that is more. By the formula
  /// of Sherman and Morrison S changes by rank one too, and the size of that change mostly settles it.
  double peak_with(const LawFactors& law, const Response& column, const Response& row, double floor) const {
    Response left = inverse * (law.Y * column);
    const Eigen::ArrayXcd ratio = 1 + (row * left)(0, 0);
    if (!has_stable_zeros(characteristic * ratio)) return HUGE_VAL;
    left.scale_column(0, Response::reciprocal(ratio));
    const Response right = row * S;
    if (peaks.larger() + std::sqrt((left.squared_norm() * right.squared_norm()).maxCoeff()) <= floor)
      return floor;
    const Response changed = S - left * right;
    return std::max({floor, changed.gain().maxCoeff(), complement_of(changed).gain().maxCoeff()});
  }
};

}  // namespace probedyn::detail
