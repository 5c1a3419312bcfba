#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "probedyn/estimate/detail/hypothesis.hpp"
#include "probedyn/estimate/detail/innovation_pass.hpp"
#include "probedyn/estimate/detail/sensor_record.hpp"
#include "probedyn/learn/sample.hpp"
#include "probedyn/numerics/levenberg_marquardt.hpp"

namespace probedyn::detail {

/// The prediction-error method: Levenberg-Marquardt on the innovations of a Kalman filter that runs on the
/// model being fitted. Each iteration also moves the noise, the prior's widths and the scales towards those
/// of greatest evidence. It is cut into pieces, whose work is counted and never timed.
template <FilteredModel M>
class InnovationFit {
 public:
  InnovationFit(const M& model, double dt, const Sensors& sensors, Index rows)
      : sensors_(sensors),
        dt_(dt),
        pass_(model, dt, sensors.measured, rows),
        likelihood_(model, std::ssize(sensors.measured)),
        meter_(features_of(model).features(), model.outputs()),
        trial_(model),
        step_(Eigen::VectorXd::Zero(model.parameters().size())),
        scratch_(step_),
        features_(Eigen::VectorXd::Zero(features_of(model).features())),
        least_noise_(Eigen::VectorXd::Zero(std::ssize(sensors.measured))),
        sizes_(Eigen::VectorXd::Ones(model.states())),
        lowest_(M::State::Zero(model.states())),
        highest_(lowest_) {
    A_.setZero(model.states(), model.states());
    B_.setZero(model.states(), model.inputs());
    const Index n = model.states(), q = step_.size(), p = least_noise_.size();
    assess_work_ = 300 + 30 * q;
    linearise_work_ = 1000 + 100 * q + (n + 8) * n * (2 * n + q) + p * q * q / 4;
  }

  bool busy() const { return phase_ != Phase::idle; }
  void abandon() { enter(Phase::idle); }
  Index row_work() const { return linearise_work_; }

  /// The stretch of the log that taught least at the last iteration, the latest aside.
  Index least_worth() const {
    Index index = 0;
    pass_.worth.head(std::max<Index>(rows_ / ReadingLog::stretch - 2, 1)).minCoeff(&index);
    return index;
  }

  void set_standard(const Hypothesis<M>& fit) { pass_.set_standard(fit.prior.precision()); }

  /// Must follow the log's drop().
  void dropped(Index index) {
    std::rotate(pass_.worth.begin() + index, pass_.worth.begin() + index + 1, pass_.worth.end());
    rows_ -= ReadingLog::stretch;
  }

  /// Starts an iteration on the first `rows` rows of the log.
  void begin(Hypothesis<M>& fit, const ReadingLog& log, Index rows,
             const std::vector<SensorRecord>& records) {
    measure_sensors(fit.model, log, records);
    if (fit.iterations == 0) {
      for (Index k = 0; k < fit.model.outputs(); ++k)
        fit.flaws.process(k) = std::pow(sizes_(fit.model.learned_rows()[k]) / dt_, 2);
      for (Index s = 0; s < least_noise_.size(); ++s)
        fit.flaws.sensor(s) = std::pow(first_noise_share * sizes_(sensors_.measured[s]), 2);
      fit.flaws.spread = sizes_;
    } else if (!fit.recalled && (fit.iterations == 1 || !fit.found.near(fit.scales, scale_tolerance))) {
      rescale(fit);
    }
    if (!sensors_.noise.empty()) fit.flaws.sensor.setZero();
    fit.flaws.sensor = fit.flaws.sensor.cwiseMax(least_noise_);
    rows_ = rows;
    pass_.stepper().tune(fit.rate, step_share, most_substeps);
    substeps_ = pass_.stepper().steps(dt_);
    pass_.begin();
    meter_.clear();
    enter(Phase::linearise);
  }

  /// Works until the credit, in multiplications, is spent. Returns true once the iteration is over.
  bool advance(Hypothesis<M>& fit, const ReadingLog& log, Index& credit) {
    while (credit > 0 && busy()) {
      switch (phase_) {
        case Phase::linearise: credit -= substeps_ * linearise(fit, log); break;
        case Phase::smooth: credit -= smooth(fit, log); break;
        case Phase::solve: credit -= solve(fit); break;
        case Phase::assess: credit -= substeps_ * assess(fit, log); break;
        default: credit -= conclude(fit);
      }
    }
    return !busy();
  }

  void serialise(Archive auto& archive) {
    archive.section("fit", 1, [&](int) {
      archive.sized(pass_, likelihood_, meter_, trial_, step_, least_noise_, sizes_, lowest_, highest_,
                    phase_, cursor_, rows_, substeps_, search_.tries, delay_step_, trial_delay_, trial_cost_,
                    gain_);
      const bool by_column = phase_ == Phase::solve || phase_ == Phase::conclude;
      archive.require(phase_ >= Phase::idle && search_.tries >= 0 &&
                      search_.tries <= search_.rule.most_tries && phase_ <= Phase::conclude &&
                      substeps_ >= 1 && rows_ >= 0 && rows_ <= pass_.trace.errors.cols() && cursor_ >= 0 &&
                      cursor_ < std::max<Index>(by_column ? step_.size() : rows_, 1));
    });
  }

 private:
  enum class Phase { idle, linearise, smooth, solve, assess, conclude };
  using Next = LevenbergMarquardt<double>::Next;

  static constexpr double step_share = 0.4;  // of the fastest time constant, for Runge-Kutta
  static constexpr double most_substeps = 6, close_fit = 0.02, most_peak = 4;
  static constexpr double scale_tolerance = 1.25;
  static constexpr double first_noise_share = 0.1;  // of a sensor's largest jump
  static constexpr double least_share = 1e-6;       // of a state's size, as the floor of any noise
  static constexpr double least_process = 1e-3;     // of a learned row's size
  static constexpr double most_change = 1e3;        // of a variance, in one iteration
  static constexpr double delay_damping = 0.5;      // 1 / samples^2
  /// Samples whose misfit is shared, as the designers should count them.
  static constexpr double noise_inflation = 4;

  void enter(Phase phase) {
    phase_ = phase;
    cursor_ = 0;
  }

  /// Sets the least noise of each sensor, and a size for each state: a sensor's largest jump, and for a
  /// hidden state the value that would cause the jump of a state that it drives.
  void measure_sensors(const M& model, const ReadingLog& log, const std::vector<SensorRecord>& records) {
    sizes_.setZero();
    double largest = 0;
    for (const SensorRecord& record : records) largest = std::max(largest, record.largest_jump);
    for (Index s = 0; s < least_noise_.size(); ++s) {
      const double size = records[s].largest_jump > 0 ? records[s].largest_jump : 1e-3 * largest;
      const double step = sensors_.resolution.empty() ? records[s].resolution : sensors_.resolution[s];
      const double noise = sensors_.noise.empty() ? 0 : sensors_.noise[s];
      sizes_(sensors_.measured[s]) = size;
      least_noise_(s) = noise * noise + step * step / 12 + std::pow(least_share * size, 2);
    }
    lowest_ = log.guess(0);
    model.linearise(lowest_, pass_.input(), A_, B_);
    const auto is_known = [&](Index i) { return sizes_(i) > 0; };
    for (const auto& [position, speed] : model.rates()) {
      if (!is_known(speed)) sizes_(speed) = sizes_(position) / dt_;
    }
    for (Index j = 0; j < sizes_.size(); ++j) {
      for (Index i = 0; i < sizes_.size() && !is_known(j); ++i) {
        if (A_(i, j) != 0) sizes_(j) = sizes_(i) / (dt_ * std::abs(A_(i, j)));
      }
      if (!is_known(j) || !std::isfinite(sizes_(j))) sizes_(j) = 1;
    }
  }

  void rescale(Hypothesis<M>& fit) {
    fit.scales = fit.found;
    if constexpr (FeatureModel<M>) {
      if (!fit.model.needs_scales()) return;
      fit.model.calibrate(fit.scales, fit.iterations > 1);
      if (fit.model.prior_follows_scales()) fit.prior.follow(fit.model.prior());
    }
  }

  Index linearise(Hypothesis<M>& fit, const ReadingLog& log) {
    pass_.linearise(fit.model, fit.flaws, log, cursor_);
    const auto& x = pass_.state();
    if (cursor_ == 0) lowest_ = highest_ = x;
    lowest_ = lowest_.cwiseMin(x);
    highest_ = highest_.cwiseMax(x);
    if (!log.seam(cursor_)) {
      features_of(fit.model).raw_features(x, pass_.input(), features_);
      meter_.add_features(features_);
    }
    if (++cursor_ < rows_) return linearise_work_;

    pass_.equations.add_prior(fit.prior.precision(), fit.prior.mean(), fit.model.parameters());
    pass_.delay.curvature += delay_damping;
    if (!sensors_.delay)
      pass_.equations.eliminate(pass_.delay.cross, pass_.delay.curvature, pass_.delay.gradient);
    likelihood_.clear();
    enter(Phase::smooth);
    return linearise_work_;
  }

  Index smooth(Hypothesis<M>& fit, const ReadingLog& log) {
    const Index row = rows_ - 1 - cursor_;
    likelihood_.undo_readings(pass_.trace, row, sensors_.measured);
    if (log.seam(row)) {
      likelihood_.cut();
    } else {
      likelihood_.undo_step(fit.model, dt_, pass_.trace, row);
      for (Index k = 0; k < fit.model.outputs(); ++k)
        meter_.add_output(k, pass_.trace.parts(k, row) + fit.flaws.process(k) * likelihood_.pull(k));
    }
    if (++cursor_ == rows_) enter(fit.iterations == 0 ? Phase::conclude : Phase::solve);
    gain_ = 0;
    return 600 + 8 * sizes_.size() * sizes_.size() * sizes_.size();
  }

  bool invert(Hypothesis<M>& fit, double damping) {
    return pass_.equations.invert_next(cursor_, fit.prior.precision(), damping, fit.posterior.root());
  }

  Index solve(Hypothesis<M>& fit) {
    const Index work = 150 + cursor_ * cursor_;
    if (!invert(fit, fit.damping)) return work;
    solve_step(pass_.equations.gradient(), fit.posterior.root(), scratch_, step_);
    delay_step_ =
        sensors_.delay ? 0 : (pass_.delay.gradient - pass_.delay.cross.dot(step_)) / pass_.delay.curvature;
    search_.linearised();
    search_.solved();
    try_step(fit);
    return work;
  }

  void try_step(const Hypothesis<M>& fit) {
    const double length = search_.length();
    trial_.adopt(fit.model);
    trial_.parameters() += length * step_;
    trial_delay_ = sensors_.delay.value_or(std::clamp(
        fit.flaws.delay + std::clamp(length * delay_step_, -1.0, 1.0), -0.5, max_found_delay + 0.5));
    trial_cost_ = fit.prior.penalty(trial_.parameters());
    enter(Phase::assess);
  }

  Index assess(Hypothesis<M>& fit, const ReadingLog& log) {
    trial_cost_ += pass_.assess(trial_, trial_delay_, log, cursor_);
    if (++cursor_ < rows_) return assess_work_;
    const double gain = pass_.cost + fit.prior.penalty(fit.model.parameters()) - trial_cost_;
    const Next next = search_.judge(gain > 0, fit.damping);
    if (next == Next::shorten) return try_step(fit), assess_work_;
    if (next == Next::accept) {
      fit.model.parameters() = trial_.parameters();
      fit.flaws.delay = trial_delay_;
      gain_ = gain;
    }
    enter(Phase::conclude);
    return assess_work_;
  }

  /// The posterior, and new estimates of the noise and the prior.
  Index conclude(Hypothesis<M>& fit) {
    const Index work = 150 + cursor_ * cursor_;
    if (!invert(fit, 0)) return work;
    fit.posterior.root().variances(scratch_);
    const Eigen::VectorXd& precision = fit.prior.precision();
    const double determined = static_cast<double>(step_.size()) - scratch_.dot(precision);
    fit.surprise = pass_.cost - gain_ + pass_.log_variance + fit.prior.penalty(fit.model.parameters()) -
                   fit.posterior.root().log_determinant() - precision.array().log().sum();
    fit.found = meter_.scales();
    // Only a close fit gains from resolving the model's stiffest moments.
    const auto [mean_rate, peak_rate] = pass_.stepper().take_rates();
    fit.rate = fit.unexplained() < close_fit ? std::min(peak_rate, most_peak * mean_rate) : mean_rate;
    fit.input_effect = pass_.input_effect;
    if (fit.iterations > 0 && !fit.recalled) fit.prior.adapt(fit.model.parameters(), scratch_, true);

    // The parameters have used up some of the readings' freedom.
    const double correction = pass_.readings / std::max(pass_.readings - determined, pass_.readings / 4);
    double change = 1;
    const auto update = [&](double& variance, Index i, double least) {
      const double ratio = correction * likelihood_.seen(i) / likelihood_.expected(i);
      const double next =
          std::max(variance * (ratio >= 0 ? std::clamp(ratio, 1 / most_change, most_change) : 1), least);
      change = std::max({change, next / variance, variance / next});
      variance = next;
    };
    const Index outputs = fit.model.outputs();
    for (Index k = 0; k < outputs; ++k) {
      // A short log can be fitted far better than it can be predicted.
      const double share = least_process + 1 / static_cast<double>(rows_);
      const double least =
          std::max(share * fit.found.output(k), least_share * sizes_(fit.model.learned_rows()[k]) / dt_);
      update(fit.flaws.process(k), k, least * least);
      fit.posterior.noise()(k) =
          noise_inflation * fit.flaws.process(k) / std::pow(fit.model.output_scale()(k), 2);
    }
    for (Index s = 0; s < least_noise_.size() && sensors_.noise.empty(); ++s)
      update(fit.flaws.sensor(s), outputs + s, least_noise_(s));
    fit.movement = 0;
    for (Index s = 0; s < least_noise_.size(); ++s) {
      const Index i = sensors_.measured[s];
      fit.movement = std::max(fit.movement, (highest_(i) - lowest_(i)) / std::sqrt(fit.flaws.sensor(s)));
    }
    fit.flaws.spread = sizes_.cwiseMax((highest_ - lowest_) / 2);
    fit.settled = gain_ < 1 && change < 1.1 && fit.iterations > 1;
    ++fit.iterations;
    enter(Phase::idle);
    return work;
  }

  Sensors sensors_;
  double dt_;
  InnovationPass<M> pass_;
  NoiseLikelihood<M> likelihood_;
  ScaleMeter<double> meter_;
  M trial_;
  Eigen::VectorXd step_, scratch_, features_, least_noise_, sizes_;
  typename M::State lowest_, highest_;
  Matrix<double, M::fixed_states, M::fixed_states> A_;
  Matrix<double, M::fixed_states, M::fixed_inputs> B_;
  Index assess_work_ = 0, linearise_work_ = 0;

  Phase phase_ = Phase::idle;
  Index cursor_ = 0, rows_ = 0, substeps_ = 1;
  LevenbergMarquardt<double> search_{{.most_tries = 3, .shortening = 0.3, .damping_factor = 3}};
  double delay_step_ = 0, trial_delay_ = 0, trial_cost_ = 0, gain_ = 0;
};

}  // namespace probedyn::detail
