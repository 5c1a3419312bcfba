#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/core/random.hpp"
#include "probedyn/learn/samples.hpp"
#include "probedyn/statespace/model.hpp"

// Random rigs, and logs of them with the flaws that real logs have.

namespace testing {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using probedyn::Index;
using probedyn::detail::identity;
using probedyn::detail::times;

/// x⁺ = A x + B u(t − delay), y = C x.
struct LinearPlant {
  MatrixXd A, B, C;
  Index delay = 0;

  probedyn::StateSpaceModel model() const {
    const Index p = C.rows();
    return {A,
            B,
            C,
            MatrixXd::Zero(A.rows(), p),
            identity(p),
            VectorXd::Zero(A.rows()),
            VectorXd::Zero(B.cols()),
            VectorXd::Zero(p),
            std::vector<Index>(B.cols(), delay)};
  }
};

/// The loop of a plant and a law as one matrix, with the plant's inputs multiplied by `gain`.
inline MatrixXd loop_matrix(const probedyn::StateSpaceModel& plant, const probedyn::FeedbackLaw& law,
                            double gain = 1) {
  const probedyn::StandardForm form = probedyn::standard_form(plant);
  const Index n = form.A.rows();
  const MatrixXd all = identity(n + law.order() + law.pending());
  MatrixXd known = all.bottomRows(law.order() + law.pending());
  known.topRows(law.order()) =
      times(law.A, known.topRows(law.order())) + times(times(law.L, form.C), all.topRows(n));
  MatrixXd u = MatrixXd::Zero(law.inputs(), all.cols());
  u.topRows(law.commanded) = times(law.gain.leftCols(known.rows()), known);
  MatrixXd loop = all;
  loop.topRows(n) = times(form.A, all.topRows(n)) + gain * times(form.B, u);
  loop.middleRows(n, law.order()) = known.topRows(law.order());
  for (Index j = 0, first = n + law.order(); j < law.inputs(); first += law.delays[j++]) {
    const Index delay = law.delays[j];
    loop.middleRows(n, law.order()) +=
        times(law.B.col(j), delay > 0 ? all.row(first + delay - 1) : MatrixXd(u.row(j)).row(0).eval());
    for (Index k = 0; k < delay; ++k)
      loop.row(first + k) = k == 0 ? u.row(j).eval() : all.row(first + k - 1).eval();
  }
  return loop;
}

/// A pole at 1 that the controller neither moves nor needs, such as that of an unused bias, is no
/// instability.
inline bool stabilises(const probedyn::FeedbackLaw& law, const probedyn::StateSpaceModel& plant,
                       double gain = 1) {
  return probedyn::spectral_radius(loop_matrix(plant, law, gain)) < 1 + 1e-9;
}

enum class LogFlaw {
  none,
  spikes,
  state_code,
  input_code,
  state_dropout,
  input_dropout,
  row_dropout,
  stuck_sensor,
  frozen_input,
  input_glitch,
  input_late,
  input_early,
  state_late,
  state_early,
  lost_rows,
  ramps,
  sines,
  few_steps,
  no_dither,
  dead_input,
  unlogged_sensor,
  saturation,
  dead_band,
  drift,
  coarse_sensor
};

inline constexpr std::array<std::string_view, 25> log_flaw_names{
    "none",         "spikes",       "state_code",      "input_code",   "state_dropout", "input_dropout",
    "row_dropout",  "stuck_sensor", "frozen_input",    "input_glitch", "input_late",    "input_early",
    "state_late",   "state_early",  "lost_rows",       "ramps",        "sines",         "few_steps",
    "no_dither",    "dead_input",   "unlogged_sensor", "saturation",   "dead_band",     "drift",
    "coarse_sensor"};

/// One to three lags, resonances, integrators or unstable modes, in a chain or side by side, with one to
/// three sensors and one or two inputs, a delay, noise, offsets and odd units. A plant that is not stable is
/// logged under feedback, and so is a quarter of the others.
class Rig {
 public:
  Rig(LogFlaw flaw, std::uint64_t seed) : flaw_(flaw), random_(seed, 100 + static_cast<std::uint64_t>(flaw)) {
    while (!draw_plant()) {
    }
    units_ = VectorXd(outputs() + inputs());
    for (double& unit : units_) unit = spread(1e-2, 1e2);
    offsets_ = 20 * random_.normal(units_.size(), 1);
  }

  Index outputs() const { return plant_.C.rows(); }
  Index inputs() const { return plant_.B.cols(); }
  bool under_feedback() const { return feedback_; }

  /// In the logged units.
  probedyn::StateSpaceModel truth() const {
    return probedyn::rescaled(plant_.model(), {offsets_.cwiseProduct(units_), units_});
  }

  probedyn::Recording record() {
    MatrixXd rows = simulate(std::lround(spread(500, 3000)));
    rows.colwise() += offsets_;
    rows = units_.asDiagonal() * rows;
    damage(rows);
    probedyn::Recording log(outputs(), inputs());
    for (Index t = 0; t < rows.cols(); ++t) {
      if (flaw_ == LogFlaw::lost_rows && random_.below(200) == 0) continue;
      static_cast<void>(log.add(VectorXd(rows.col(t).head(outputs())), VectorXd(rows.col(t).tail(inputs()))));
    }
    return log;
  }

 private:
  double spread(double low, double high) { return low * std::pow(high / low, random_.uniform()); }
  bool is(std::initializer_list<LogFlaw> flaws) const { return std::ranges::count(flaws, flaw_) > 0; }

  MatrixXd draw_mode(bool may_be_unstable) {
    const Index kind = random_.below(may_be_unstable ? 10 : 7);
    if (kind < 4) return MatrixXd::Constant(1, 1, std::exp(-1 / spread(1.5, 40)));
    if (kind >= 7) return MatrixXd::Constant(1, 1, kind == 7 ? 1 : 1 + spread(0.01, 0.06));
    const double frequency = spread(0.08, 0.9);
    const double cosine = std::cos(frequency);
    const double sine = std::sin(frequency);
    return std::exp(-frequency * spread(0.03, 0.7)) * MatrixXd{{cosine, sine}, {-sine, cosine}};
  }

  /// False if the plant drawn cannot be logged.
  bool draw_plant() {
    const bool smooth = is({LogFlaw::ramps, LogFlaw::sines, LogFlaw::few_steps});
    MatrixXd A = draw_mode(!smooth);
    const bool chain = random_.below(2) == 0;
    const Index first = A.rows();
    for (Index modes = random_.below(3); modes > 0; --modes) {
      const Index n = A.rows();
      A = probedyn::block_diagonal(A, draw_mode(false));
      if (chain) A(n, n - 1) = 1 - A(n, n) + (A.rows() - n == 2 ? A(n, n + 1) : 0);
    }
    const Index n = A.rows();
    const Index p = 1 + random_.below(std::min<Index>(n, 3));
    const Index m = flaw_ == LogFlaw::dead_input ? 2 : 1 + random_.below(std::min<Index>(n, 2));
    plant_ = {A, random_.normal(n, m), random_.normal(p, n),
              random_.below(3) == 0 ? std::lround(spread(1, smooth ? 12 : 6)) : 0};
    for (Index i = 0; i < n; ++i)
      plant_.B.row(i) *=
          chain && i >= first ? (m > 1 ? 0.05 : 0) : std::max((A - identity(n)).row(i).norm(), 0.05);
    if (chain) plant_.C.row(0) = identity(n).row(n - 1);
    if (flaw_ == LogFlaw::dead_input) plant_.B.col(1).setZero();
    const bool stable = probedyn::spectral_radius(A) < 1;
    feedback_ =
        !smooth && (!stable || is({LogFlaw::no_dither, LogFlaw::unlogged_sensor}) || random_.below(4) == 0);
    process_ = spread(0.02, 0.5);
    sensor_ = random_.below(3) == 0 ? 0 : spread(0.002, 0.1);
    if (flaw_ == LogFlaw::unlogged_sensor) sensor_ = spread(0.05, 1);
    if (!feedback_) return true;

    form_ = probedyn::standard_form(plant_.model());
    const Index size = form_.A.rows();
    const auto regulator = probedyn::solve_riccati(
        form_.A, form_.B, probedyn::square_of(form_.C.transpose()) + 1e-6 * identity(size),
        spread(0.3, 10) * identity(m));
    const auto filter = probedyn::solve_riccati(form_.A.transpose(), form_.C.transpose(),
                                                probedyn::square_of(form_.B) + 1e-6 * identity(size),
                                                spread(0.003, 0.3) * identity(p));
    if (!regulator || !filter || regulator->K.norm() > 20 || filter->K.norm() > 20) return false;
    K_ = regulator->K;
    const MatrixXd PC = times(filter->X, form_.C.transpose());
    L_ = probedyn::detail::ridged_solve(times(form_.C, PC) + 0.03 * identity(p), PC.transpose()).transpose();
    return probedyn::spectral_radius(times(form_.A, identity(size) - times(L_, form_.C))) < 0.995;
  }

  /// Of about unit size.
  VectorXd excitation(Index length) {
    VectorXd values(length);
    const Index hold = flaw_ == LogFlaw::ramps       ? 20 + random_.below(60)
                       : flaw_ == LogFlaw::few_steps ? length / 4
                                                     : std::lround(spread(1, 15));
    const std::array<double, 3> rates{spread(0.01, 0.03), spread(0.03, 0.06), spread(0.06, 0.1)};
    double from = 0;
    for (Index t = 0; t < length;) {
      const double to = random_.uniform(-1.7, 1.7);
      const Index steps = 1 + hold / 2 + random_.below(hold);
      for (Index k = 1; k <= steps && t < length; ++k, ++t) {
        values(t) = flaw_ == LogFlaw::ramps
                        ? from + (to - from) * static_cast<double>(k) / static_cast<double>(steps)
                        : to;
        if (flaw_ != LogFlaw::sines) continue;
        values(t) = 0;
        for (const double rate : rates) values(t) += 0.8 * std::sin(rate * static_cast<double>(t + 500));
      }
      from = to;
    }
    const bool faint = flaw_ == LogFlaw::unlogged_sensor;
    return values * (flaw_ == LogFlaw::no_dither ? 0
                     : faint                     ? spread(0.001, 0.5)
                     : feedback_                 ? spread(0.3, 1)
                                                 : 1);
  }

  MatrixXd simulate(Index length) {
    const Index p = outputs();
    const Index m = inputs();
    MatrixXd rows(p + m, length);
    for (Index j = 0; j < m; ++j) rows.row(p + j) = excitation(length);
    VectorXd x = VectorXd::Zero(plant_.A.rows());
    VectorXd estimate = VectorXd::Zero(form_.A.rows());
    const double limit = random_.uniform(1.3, 2.5);
    const double band = random_.uniform(0.05, 0.3);
    const double count = spread(0.02, 0.3);
    const VectorXd push = plant_.B.rowwise().norm().array() + 0.005;
    for (Index t = 0; t < length; ++t) {
      const VectorXd clean = times(plant_.C, x);
      VectorXd y = clean + sensor_ * random_.normal(p, 1);
      if (flaw_ == LogFlaw::coarse_sensor) y = count * (y / count).array().round();
      rows.col(t).head(p) = y;
      if (feedback_) {
        estimate += times(L_, (flaw_ == LogFlaw::unlogged_sensor ? clean : y) - times(form_.C, estimate));
        rows.col(t).tail(m) += times(K_, estimate);
        estimate = times(form_.A, estimate) + times(form_.B, rows.col(t).tail(m));
      }
      VectorXd acting = t < plant_.delay ? VectorXd::Zero(m) : VectorXd(rows.col(t - plant_.delay).tail(m));
      for (double& u : acting) {
        if (flaw_ == LogFlaw::saturation && (!feedback_ || x.norm() < 3)) u = std::clamp(u, -limit, limit);
        if (flaw_ == LogFlaw::dead_band) u -= std::clamp(u, -band, band);
        if (flaw_ == LogFlaw::drift)
          u += 3 * band * std::sin(limit * static_cast<double>(t) / static_cast<double>(length));
      }
      x = times(plant_.A, x) + times(plant_.B, acting) +
          process_ * push.cwiseProduct(random_.normal(x.size(), 1));
    }
    return rows;
  }

  void damage(MatrixXd& rows) {
    using enum LogFlaw;
    const Index length = rows.cols();
    const bool in_input =
        is({input_code, input_dropout, frozen_input, input_glitch, input_late, input_early});
    const Index channel = in_input ? outputs() + random_.below(inputs()) : random_.below(outputs());
    const VectorXd column = rows.row(channel);
    const double deviation = std::sqrt((column.array() - column.mean()).square().mean());
    // A late input is the one that led to its row's states, and an early one that of the next row.
    if (is({input_late, state_late})) rows.row(channel).tail(length - 1) = column.head(length - 1);
    if (is({input_early, state_early})) rows.row(channel).head(length - 1) = column.tail(length - 1);
    for (Index count = 1 + random_.below(5); count > 0; --count) {
      const Index width = is({stuck_sensor, frozen_input}) ? std::lround(spread(8, 80))
                          : random_.below(2) == 0          ? 1
                                                           : std::lround(spread(1, 25));
      const Index at = random_.below(length - width + 1);
      auto stretch = rows.row(channel).segment(at, width);
      if (is({spikes, input_glitch}))
        stretch(0) += deviation * spread(2, 200) * (random_.below(2) == 0 ? 1 : -1);
      if (is({state_code, input_code}))
        stretch.setConstant(std::array{-9999.0, 65535.0, 1e30, -1.0}[random_.below(4)]);
      if (is({state_dropout, input_dropout})) stretch.setZero();
      if (is({stuck_sensor, frozen_input})) stretch.setConstant(column(at));
      if (flaw_ == row_dropout) rows.middleCols(at, width).setZero();
    }
  }

  LogFlaw flaw_;
  probedyn::Random random_;
  LinearPlant plant_;
  probedyn::StandardForm form_;
  MatrixXd K_, L_;
  VectorXd units_, offsets_;
  bool feedback_ = false;
  double process_ = 0;
  double sensor_ = 0;
};

}  // namespace testing
