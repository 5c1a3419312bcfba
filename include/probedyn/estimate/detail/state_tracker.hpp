#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "probedyn/core/delay_line.hpp"
#include "probedyn/estimate/detail/hypothesis.hpp"
#include "probedyn/estimate/detail/reading_screen.hpp"

namespace probedyn::detail {

/// Follows a plant's state with a Kalman filter, on a model that keeps changing and may still be wrong.
template <FilteredModel M>
class StateTracker {
 public:
  StateFilter<M> filter;
  DelayLine recent;  ///< the latest inputs
  typename M::State ahead;
  Eigen::VectorXd innovation;    ///< of the last reading; NaN where that was not believed
  Eigen::VectorXd speed_change;  ///< of each reading, in the last prediction; NaN if it has no speed

  StateTracker(const M& model, double dt, const Sensors& sensors)
      : filter(model, dt),
        recent(model.inputs(), 1 + static_cast<Index>(sensors.delay.value_or(max_found_delay))),
        ahead(filter.x),
        innovation(Eigen::VectorXd::Zero(std::ssize(sensors.measured))),
        speed_change(Eigen::VectorXd::Constant(innovation.size(), nan)),
        dt_(dt),
        measured_(sensors.measured),
        u_(M::Input::Zero(model.inputs())),
        u_slope_(u_),
        process_(Eigen::VectorXd::Ones(model.outputs())) {
    for (const auto& [position, speed] : model.rates()) {
      const auto s = static_cast<Index>(std::ranges::find(measured_, position) - measured_.begin());
      if (s < innovation.size()) speeds_.push_back({s, speed});
    }
  }

  /// Whether the innovations have been larger than the fit expects.
  bool surprised() const { return boost_ > 1; }

  /// An input that is not known is taken to be the last one.
  void send(const typename M::Input& applied) {
    applied.allFinite() ? recent.push(applied) : recent.repeat();
  }

  void predict(const Hypothesis<M>& fit) {
    delayed_input(recent.values(), fit.flaws.delay, u_, u_slope_);
    process_ = fit.flaws.process.cwiseMax((misfit_share * fit.scales.output).cwiseAbs2());
    for (const auto& [s, speed] : speeds_) speed_change(s) = -filter.x(speed);
    filter.predict(fit.model, u_, process_, boost_);
    for (const auto& [s, speed] : speeds_) speed_change(s) += filter.x(speed);
    filter.stepper().tune(fit.rate, step_share);
  }

  /// Takes the readings that the screen believes, and once it is `warm` adds them to its records. Until the
  /// fit is usable, a measured state is its reading.
  void correct(const Hypothesis<M>& fit, ReadingScreen& screen, bool warm, bool seam) {
    if (fit.usable() && seam) filter.doubt(fit.flaws.spread);
    if (seam || !fit.usable()) speed_change.setConstant(nan);
    double surprise = 0;
    for (Index s = 0; s < std::ssize(measured_); ++s) {
      const double value = screen.believed(s),
                   jump = seam ? nan : screen.offset(s, value, screen.records[s].last);
      innovation(s) = value;
      if (std::isnan(value)) continue;
      const Index i = measured_[s];
      double error = jump;
      if (seam || !fit.usable())
        filter.x(i) = std::isnan(jump) ? value : filter.x(i) + screen.offset(s, value, filter.x(i));
      if (fit.usable()) {
        const auto found = filter.correct(fit.model, i, value, fit.flaws.sensor(s));
        error = found.error;
        surprise = std::max(surprise, error * error / found.variance);
      }
      innovation(s) = std::isfinite(error) ? error : 0;
      if (warm) screen.records[s].accept(value, jump, error);
    }
    surprise_ += surprise_fading * (std::min(surprise, largest_surprise) - surprise_);
    boost_ = std::clamp(boost_ * (surprise_ > usual_surprise ? boost_rise : boost_fall), 1.0, largest_boost);
    if (!plausible(filter.x, screen, 0) || !filter.covariance.allFinite()) recover(fit, screen);
  }

  /// Sets `ahead` to the state after the inputs of that many samples have acted.
  void look_ahead(const M& model, const ReadingScreen& screen, Index delay) {
    ahead = filter.x;
    for (Index lag = delay; lag-- > 0;) filter.advance(model, ahead, u_ = recent[lag]);
    if (delay > 0 && !plausible(ahead, screen, delay)) ahead = filter.x;
  }

  void serialise(Archive auto& archive) { archive.sized(filter, recent, ahead, boost_, surprise_); }

 private:
  static constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  static constexpr double step_share = 0.4;  // of the fastest time constant, for Runge-Kutta
  /// The fitted noise is that of places already visited. The filter allows for this share of the drift too,
  /// and for more while its innovations are too large.
  static constexpr double misfit_share = 0.02;
  static constexpr double largest_boost = 1e4;
  static constexpr double boost_rise = 2, boost_fall = 0.8;
  static constexpr double usual_surprise = 4, largest_surprise = 25, surprise_fading = 0.25;

  /// Whether the sensors' own jumps allow this state, so many samples after their last reading.
  bool plausible(const typename M::State& x, const ReadingScreen& screen, Index samples) const {
    const auto reach = [&](Index s) {
      const double jump = screen.records[s].largest_jump;
      return jump > 0 ? SensorRecord::rule.ratio * jump : unlimited;
    };
    for (Index s = 0; s < std::ssize(measured_); ++s) {
      const double gap = screen.offset(s, x(measured_[s]), screen.believed(s));
      if (std::abs(gap) > static_cast<double>(samples + 1) * reach(s)) return false;
    }
    for (const auto& [s, speed] : speeds_) {
      if (dt_ * std::abs(x(speed)) > reach(s)) return false;
    }
    return x.allFinite();
  }

  /// A model that is still wrong can be unstable within a sample, and its filter then leaves the readings
  /// behind. The estimate starts again from them.
  void recover(const Hypothesis<M>& fit, const ReadingScreen& screen) {
    filter.x.setZero();
    for (Index s = 0; s < std::ssize(measured_); ++s) {
      if (!std::isnan(screen.records[s].last)) filter.x(measured_[s]) = screen.records[s].last;
    }
    for (const auto& [s, speed] : speeds_) filter.x(speed) = screen.records[s].last_jump / dt_;
    filter.doubt(fit.flaws.spread);
  }

  double dt_;
  std::vector<Index> measured_;
  std::vector<std::array<Index, 2>> speeds_;  // a reading, and the state that is its speed
  typename M::Input u_, u_slope_;
  Eigen::VectorXd process_;
  double boost_ = 1;     // the factor on the filter's process noise
  double surprise_ = 0;  // its recent squared innovation, in variances
};

}  // namespace probedyn::detail
