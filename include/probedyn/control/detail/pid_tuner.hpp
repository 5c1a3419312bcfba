#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "probedyn/control/detail/tuning.hpp"
#include "probedyn/control/pid.hpp"

// How design_pid() finds its three numbers.

namespace probedyn {
namespace detail {

/// Searches the logarithms of a PID's three numbers, under the limits of the Tuner.
class PidTuner {
 public:
  using Knobs = std::array<double, 3>;

  PidTuner(const TestBench& bench, double sign) : bench_(&bench), sign_(sign) {}

  /// The law over z − 1, so that both factors are stable.
  LawFactors factors_of(const Knobs& knobs) const {
    const auto [gain, integral_time, derivative_time] = numbers(knobs);
    const Eigen::ArrayXcd change = 1 - bench_->grid.z.conjugate();
    LawFactors law{Response(change.size(), 1, 1), Response(change.size(), 1, 1)};
    law.X(0, 0) = change;
    law.Y(0, 0) = gain * (change + 1 / integral_time +
                          derivative_time * change.square() / (1 + derivative_time / 10 * change));
    return law;
  }

  Knobs numbers(const Knobs& knobs) const {
    const double derivative_time = std::exp(knobs[2]);
    return {sign_ * std::exp(knobs[0]), std::exp(knobs[1]),
            derivative_time < least_derivative_time ? 0 : derivative_time};
  }

  /// A grid of crossovers, and then steps along one or two knobs that shrink.
  void tune() {
    constexpr double first_stride = 0.4, last_stride = 0.02, spacing = 1.6;
    const Eigen::ArrayXd& omega = bench_->grid.omega;
    for (Index k = 1, last = 0; k < omega.size(); ++k) {
      if (omega(k) < spacing * omega(last)) continue;
      last = k;
      const double gain = -std::log(std::abs(bench_->nominal.G(0, 0)(k))), time = -std::log(omega(k));
      for (const double lag : {-2.0, 0.0, 1.0, 2.0}) {
        for (const double lead : {-9.0, -1.0, 0.5})
          consider({gain - std::max(lead, 0.0) + std::min(lag, 0.0), time + lag, time + lead});
      }
    }
    for (double stride = first_stride; stride > last_stride && std::isfinite(merit);) {
      const Knobs centre = best;
      const double before = merit;
      for (int code = 0; code < 27; ++code)
        consider({centre[0] + (code % 3 - 1) * stride, centre[1] + (code / 3 % 3 - 1) * stride,
                  centre[2] + std::floor(code / 9.0 - 1) * stride});
      if (merit > before - 0.002) stride /= 2;
    }
  }

  Knobs best{};
  double merit = HUGE_VAL;

 private:
  static constexpr double least_derivative_time = 0.3;  // samples
  static constexpr double price_of_excess = 10, price_of_chatter = 5;
  /// At rest a sensor may toggle between two counts, which is √3 times the noise that it shows in motion. A
  /// PID has no observer to smooth that.
  static constexpr double most_chatter = chatter_limit / std::numbers::sqrt3;

  void consider(const Knobs& knobs) {
    const LawFactors law = factors_of(knobs);
    const ClosedLoop loop(law, bench_->nominal);
    const auto [gain, integral_time, derivative_time] = numbers(knobs);
    const Eigen::ArrayXcd& change = law.X(0, 0).eval();
    const Eigen::ArrayXd missed =
        (1 - bench_->nominal.G(0, 0) * loop.inverse(0, 0) * gain * (change + 1 / integral_time)).abs();
    double slow = (std::log(bench_->load_error(loop)) +
                   std::log((missed / change.abs()).tail(change.size() - 1).maxCoeff())) /
                  2;
    const auto priced = [&](double excess) {
      return slow + price_of_excess * std::log(std::max(excess, 1.0));
    };
    if (!(priced(loop.peaks.larger() / nominal_peak_limit) < merit)) return;
    const Margins found = bench_->margins(law);
    slow += price_of_chatter *
            std::max(0.0, std::log(bench_->chatter(bench_->input_noise(law, loop.inverse)) / most_chatter));
    const double total =
        priced(std::max({found.nominal_peak / nominal_peak_limit,
                         std::max(found.sensitivity_peak, found.complementary_peak) / rival_peak_limit,
                         std::max(found.misfit_peak, found.timing_peak) / stressed_peak_limit,
                         found.uncertainty / uncertainty_aim}));
    if (total < merit) merit = total, best = knobs;
  }

  const TestBench* bench_;
  double sign_;
};

}  // namespace detail

template <class>
Result<Pid> design_pid(const PlausiblePlants& plants, const FeedbackLaw& checked) {
  using namespace detail;
  if (checked.outputs() != 1 || checked.commanded != 1 || plants.nominal.outputs() != 1)
    return {Status::wrong_size, "a PID needs one state and one input"};
  const TestBench coarse(plants, 1, 1), fine(plants, 1, checking_density);
  PidTuner forward(coarse, 1), reverse(coarse, -1);
  forward.tune(), reverse.tune();
  const double sign = forward.merit <= reverse.merit ? 1 : -1;
  const PidTuner::Knobs knobs = (sign > 0 ? forward : reverse).best;
  const PidTuner chosen(fine, sign);
  const LawFactors law = chosen.factors_of(knobs);
  const auto [gain, integral_time, derivative_time] = chosen.numbers(knobs);
  const ClosedLoop other(factors(rescaled(checked, plants.scaling.inverse()), fine.grid), fine.nominal);
  const Pid pid{gain * plants.scaling.spread(1) / plants.scaling.spread(0), integral_time, derivative_time,
                fine.margins(law), fine.load_error(ClosedLoop(law, fine.nominal)) / fine.load_error(other)};
  if (!pid.margins.suffice())
    return {Status::infeasible, "no PID keeps the margins on the models that the data allow"};
  return pid;
}
PROBEDYN_PRECOMPILE(design_pid);

}  // namespace probedyn
