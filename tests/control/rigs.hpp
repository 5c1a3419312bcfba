#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "control/linear_plant.hpp"
#include "control/log_flaws.hpp"
#include "probedyn/learn/samples.hpp"

// Random rigs, and logs of them with the flaws that real logs have.

namespace testing {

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
    damage(rows, outputs(), flaw_, random_);
    probedyn::Recording log(outputs(), inputs());
    for (Index t = 0; t < rows.cols(); ++t) {
      if (flaw_ == LogFlaw::lost_rows && random_.below(200) == 0) continue;
      static_cast<void>(log.add(VectorXd(rows.col(t).head(outputs())), VectorXd(rows.col(t).tail(inputs()))));
      if (flaw_ == LogFlaw::repeated_rows && random_.below(50) == 0) --t;
      if (flaw_ == LogFlaw::joined_runs && random_.below(250) == 0) t += 20;
    }
    return log;
  }

 private:
  double spread(double low, double high) { return log_uniform(random_, low, high); }
  bool is(std::initializer_list<LogFlaw> flaws) const { return is_among(flaw_, flaws); }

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
    const bool smooth = is({LogFlaw::ramps, LogFlaw::sines, LogFlaw::few_steps, LogFlaw::chirp});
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
    feedback_ = !smooth && (!stable ||
                            is({LogFlaw::no_dither, LogFlaw::unlogged_sensor, LogFlaw::changing_gains,
                                LogFlaw::chirp_in_loop}) ||
                            random_.below(4) == 0);
    process_ = spread(0.02, 0.5);
    sensor_ = random_.below(3) == 0 ? 0 : spread(0.002, 0.1);
    if (flaw_ == LogFlaw::unlogged_sensor) sensor_ = spread(0.05, 1);
    if (is({LogFlaw::chirp, LogFlaw::chirp_in_loop})) {  // a test bench, which may be very quiet
      const double quiet = spread(0.01, 1);
      process_ *= quiet, sensor_ *= quiet;
    }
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

  /// A sine whose frequency rises steadily or in proportion, at full size or fading in and out.
  VectorXd sweep(Index length) {
    const double first = spread(0.005, 0.05), last = spread(0.3, 1.5);
    const bool linear = random_.below(2) == 0, fades = random_.below(2) == 0;
    VectorXd values(length);
    double phase = 0;
    for (Index t = 0; t < length; ++t) {
      const double share = static_cast<double>(t) / static_cast<double>(length);
      phase += linear ? std::lerp(first, last, share) : first * std::pow(last / first, share);
      values(t) = 1.5 * std::sin(phase) * (fades ? std::sin(std::numbers::pi * share) : 1);
    }
    return values;
  }

  /// Of about unit size.
  VectorXd excitation(Index length) {
    if (is({LogFlaw::chirp, LogFlaw::chirp_in_loop})) return sweep(length);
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
    VectorXd position = VectorXd::Zero(m);  // of the actuators
    double load = 0;
    for (Index t = 0; t < length; ++t) {
      const VectorXd clean = times(plant_.C, x);
      VectorXd y = clean + sensor_ * random_.normal(p, 1);
      if (flaw_ == LogFlaw::coarse_sensor) y = count * (y / count).array().round();
      if (flaw_ == LogFlaw::hum) y.array() += count * std::sin(limit * static_cast<double>(t));
      rows.col(t).head(p) = y;
      if (flaw_ == LogFlaw::unlogged_load) {  // an operator, who sees the load, takes back part of it
        if (random_.below(100) == 0) load = 4 * band * random_.normal();
        rows(p, t) -= load / limit;
      }
      if (feedback_) {
        estimate += times(L_, (flaw_ == LogFlaw::unlogged_sensor ? clean : y) - times(form_.C, estimate));
        const double gain =
            flaw_ == LogFlaw::changing_gains ? 0.8 + 0.3 * static_cast<double>(t / 150 % 3) : 1;
        rows.col(t).tail(m) += gain * times(K_, estimate);
        estimate = times(form_.A, estimate) + times(form_.B, rows.col(t).tail(m));
      }
      VectorXd acting = t < plant_.delay ? VectorXd::Zero(m) : VectorXd(rows.col(t - plant_.delay).tail(m));
      acting(0) += load;
      for (Index j = 0; j < m; ++j) {
        double& u = acting(j);
        if (flaw_ == LogFlaw::rate_limit && (!feedback_ || x.norm() < 3))
          u = std::clamp(u, position(j) - 5 * band, position(j) + 5 * band);
        if (flaw_ == LogFlaw::backlash) u = std::clamp(position(j), u - band, u + band);
        position(j) = u;
        if (flaw_ == LogFlaw::saturation && (!feedback_ || x.norm() < 3)) u = std::clamp(u, -limit, limit);
        if (flaw_ == LogFlaw::dead_band) u -= std::clamp(u, -band, band);
        if (flaw_ == LogFlaw::drift)
          u += 3 * band * std::sin(limit * static_cast<double>(t) / static_cast<double>(length));
      }
      x = times(plant_.A, x) + times(plant_.B, acting) +
          process_ * push.cwiseProduct(random_.normal(x.size(), 1));
      if (flaw_ == LogFlaw::kicks && random_.below(150) == 0)
        x += 5 * push.cwiseProduct(random_.normal(x.size(), 1));
    }
    return rows;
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
