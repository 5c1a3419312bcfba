#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "probedyn/estimate/detail/innovation_fit.hpp"
#include "probedyn/learn/learner.hpp"
#include "probedyn/models/detail/precompiled_models.hpp"
#include "probedyn/models/discretisation.hpp"

namespace probedyn {

struct SensorLearnerOptions {
  /// Each step's share of refitting, in stored readings linearised, from 2 to 100000. By default that is
  /// about a sixth of the sample time on a desktop computer, and at most 5 ms.
  std::optional<double> refit_effort{};
  /// Readings kept for refits, from 256 to 100000; past that, the stretches that taught least are dropped. By
  /// default 10 s of them, from 1024 to 8192.
  std::optional<Index> buffer{};
};

/// Learns a model from a plant's readings, and estimates the plant's state with it.
///
/// A Kalman filter follows the readings on the latest model. Beside it, a slice in every step, the model, the
/// noise and the delay are refitted to the innovations of such a filter over the stored readings. Nothing
/// allocates after construction, and every call does bounded work.
template <FilteredModel M>
class SensorLearner {
 public:
  using ModelType = M;
  using State = typename M::State;
  using Input = typename M::Input;
  using Reading = Eigen::VectorXd;

  SensorLearner(const M& model, double dt, const Sensors& sensors = {},
                const SensorLearnerOptions& options = {})
      : outcome_(validate(model, dt, completed(model, sensors), options)),
        sensors_(outcome_ ? completed(model, sensors) : Sensors{.measured = {0}}),
        dt_(dt),
        blank_(model, outcome_ ? detail::prior_of(model) : Prior<double>{}, readings()),
        fitted_(blank_),
        working_(blank_),
        rival_(blank_),
        recent_(Eigen::MatrixXd::Zero(model.inputs(),
                                      2 + static_cast<Index>(sensors_.delay.value_or(max_found_delay)))),
        log_(readings(), model.states(), model.inputs(), recent_.cols(),
             outcome_ ? capacity(dt, options) : 0),
        records_(readings()),
        filter_(model, dt),
        reading_(Reading::Constant(readings(), nan)),
        believed_(reading_),
        ahead_(filter_.x),
        u_(Input::Zero(model.inputs())),
        u_slope_(u_) {
    blank_.flaws.delay = fitted_.flaws.delay = working_.flaws.delay = sensors_.delay.value_or(0);
    if (!outcome_) return;
    fit_.emplace(model, dt, sensors_, log_.room());
    const auto row = static_cast<double>(fit_->row_work());
    budget_ = static_cast<Index>(options.refit_effort
                                     ? *options.refit_effort * row
                                     : std::max(std::min(dt, slowest_paced) * work_per_second, 4 * row));
  }

  const Outcome& check() const { return outcome_; }
  const M& model() const { return fitted_.model; }
  const Information<double>& information() const { return fitted_.posterior; }
  const Eigen::VectorXd& residual_variance() const { return fitted_.posterior.noise(); }
  double dt() const { return dt_; }
  Index readings() const { return std::ssize(sensors_.measured); }
  const std::vector<Index>& measured() const { return sensors_.measured; }

  /// The noise and the delay, as given or found.
  const Imperfections& imperfections() const { return fitted_.flaws; }
  const Scales<double>& scales() const { return fitted_.scales; }
  Index delay() const { return std::clamp<Index>(std::lround(fitted_.flaws.delay), 0, recent_.cols()); }

  /// How the filter steps the model, with the delay in whole samples.
  Discretisation discretisation() const {
    return {dt_, filter_.stepper().steps(dt_), sensors_.measured, std::vector(model().inputs(), delay())};
  }

  /// The estimate at the latest reading. Its angles count whole turns.
  const State& state() const { return filter_.x; }
  const Eigen::MatrixXd& covariance() const { return filter_.covariance; }

  /// The state at which an input sent now will start to act.
  const State& ahead() const { return ahead_; }

  /// Whether the data show beyond doubt what the inputs do.
  bool informed() const { return informed_; }

  /// Whether the model has had its chance, and predicts the readings no better than if the inputs did
  /// nothing.
  bool unskilled() const { return !informed_ && samples_ >= fair_chance; }

  std::int64_t samples() const { return samples_; }

  /// Whether an early reading turned out to be wild, since this was last asked.
  bool misled() { return std::exchange(misled_, false); }

  /// The inputs have been `u` for a long time.
  void rest_at(const Input& u) { recent_.colwise() = u; }

  /// Takes the present reading. Unless it is the one last given, the plant has moved unseen, and the estimate
  /// starts again. Returns non_finite if there has been nothing to go by for too long.
  Status sense(const Reading& reading) {
    if (!outcome_) return outcome_.status;
    if (reading.size() != readings()) return Status::wrong_size;
    const auto same = [](double a, double b) { return a == b || (!std::isfinite(a) && !std::isfinite(b)); };
    if (!std::equal(reading.begin(), reading.end(), reading_.begin(), same))
      static_cast<void>(take(reading, true));
    return blind_ > longest_coast ? Status::non_finite : Status::ok;
  }

  /// Moves on by one sample. `applied` was sent after `reading`; it is NaN if not known. A NaN or wild entry
  /// of `next` is left out, with the status non_finite or outlier, and the estimate coasts.
  Status observe(const Reading& reading, const Input& applied, const Reading& next, Mark mark = Mark::clean) {
    if (!outcome_) return outcome_.status;
    if (reading.size() != readings() || next.size() != readings() || applied.size() != u_.size())
      return Status::wrong_size;
    static_cast<void>(sense(reading));
    for (Index lag = recent_.cols() - 1; lag > 0; --lag) recent_.col(lag) = recent_.col(lag - 1);
    if (applied.allFinite()) recent_.col(0) = applied;
    unsure_ = applied.allFinite() ? std::max<Index>(unsure_ - 1, 0) : delay() + 1;
    if (mark == Mark::reset) filter_.x.setZero();
    const Status status = take(next, mark != Mark::clean);
    if (status == Status::ok && mark == Mark::clean) ++samples_;
    refit();
    return applied.allFinite() ? status : Status::non_finite;
  }

  /// Finishes fitting what is stored, in at most this many iterations. Not for the real-time thread.
  void settle(int iterations = 50);

  void serialise(Archive auto& archive) {
    archive.section("sensor learner", 1, [&](int) {
      archive.expect(dt_, sensors_.measured, sensors_.noise, sensors_.resolution, sensors_.delay, budget_);
      archive.sized(blank_, fitted_, working_, rival_, contest_, recent_, log_, records_, filter_, reading_,
                    ahead_, samples_, credit_, arrivals_, unsure_, blind_, moved_, boost_, surprise_,
                    informed_);
      if (fit_) archive(*fit_);
      archive.require(contest_.rows >= 0 && contest_.rows <= log_.size());
    });
  }

 private:
  static constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  static constexpr double work_per_second = 3e8;  // multiplications
  static constexpr double slowest_paced = 0.03;   // s
  static constexpr Index warm_up = 8;             // readings, before the first fit
  static constexpr double wild_distances = 20;    // in the warm-up, from the median, over the next farthest
  static constexpr int most_refusals = 2;         // in a row; a lasting jump is news
  static constexpr Index longest_coast = 10;      // samples
  static constexpr std::int64_t fair_chance = 400;
  static constexpr double telling_effect = 60;    // of the inputs, as a chi-squared
  static constexpr double telling_movement = 25;  // of a reading, in deviations of its noise
  /// The fitted noise is that of places already visited. The filter allows for this share of the drift too,
  /// and for more while its innovations are too large.
  static constexpr double misfit_share = 0.02;
  static constexpr double largest_boost = 1e4;

  static constexpr double poor_share = 0.1;                          // of a row's size, left unexplained
  static constexpr double close_spacing = 0.04, wide_spacing = 0.5;  // of rivals, as shares of the samples
  static constexpr Index short_log = 400;
  static constexpr Index least_rival_iterations = 8, most_rival_iterations = 24;
  static constexpr double winning_margin = 10;  // in twice the log evidence

  /// The rival is fitted to the first `rows` of the log, where the working fit's surprise was `bar`.
  struct Contest {
    Index rows = 0, called = 0;
    std::int64_t called_at = 0;
    double bar = 0, last = 0;
    bool turn = false;

    void serialise(Archive auto& archive) { archive(rows, called, called_at, bar, last, turn); }
  };

  static Sensors completed(const M& model, Sensors sensors) {
    if (!sensors.measured.empty()) return sensors;
    for (Index i = 0; i < model.states(); ++i) {
      if (model.layout().rates.empty() || model.layout().has_rate(i)) sensors.measured.push_back(i);
    }
    return sensors;
  }

  static Outcome validate(const M& model, double dt, const Sensors& sensors,
                          const SensorLearnerOptions& options) {
    if (!model.check()) return model.check();
    if (!(dt > 0 && std::isnormal(dt))) return Status::invalid_time_step;
    if (model.parameters().size() > default_max_full_parameters)
      return {Status::too_large, "learning from readings is limited to 1024 parameters"};
    if (options.refit_effort && !(*options.refit_effort >= 2 && *options.refit_effort <= 100000))
      return {Status::invalid_option, "refit_effort must be from 2 to 100000"};
    if (options.buffer && (*options.buffer < 256 || *options.buffer > 100000))
      return {Status::invalid_option, "buffer must be from 256 to 100000"};
    return sensors.check(model.states());
  }

  static Index capacity(double dt, const SensorLearnerOptions& options) {
    return options.buffer.value_or(static_cast<Index>(std::clamp(10 / dt, 1024.0, 8192.0)));
  }

  bool filtering() const { return fitted_.iterations > 1; }

  double offset(Index s, double value, double from) const {
    return model().coordinates().offset(sensors_.measured[s], value, from);
  }

  /// Screens, filters and stores one reading. With `seam` it does not follow from the last.
  Status take(const Reading& reading, bool seam);

  void predict() {
    detail::delayed_input(recent_, fitted_.flaws.delay, u_, u_slope_);
    process_ = fitted_.flaws.process.cwiseMax((misfit_share * fitted_.scales.output).cwiseAbs2());
    filter_.predict(model(), u_, process_, boost_);
    filter_.stepper().tune(fitted_.rate, 0.4);
  }

  /// Sets believed_, with NaN for what is left out. A wild reading that lasts is believed, across a seam.
  Status screen(bool& seam) {
    Status status = Status::ok;
    for (Index s = 0; s < readings(); ++s) {
      detail::SensorRecord& record = records_[s];
      believed_(s) = std::abs(reading_(s)) < 1e100 ? reading_(s) : nan;
      if (std::isnan(believed_(s))) status = Status::non_finite;
      if (seam || log_.size() < warm_up || std::isnan(believed_(s))) continue;
      const auto [error, variance] = filter_.compare(model(), sensors_.measured[s], reading_(s), 0);
      if (!record.wild(error, variance, informed_ && boost_ == 1)) continue;
      // A sensor's first move has nothing to be compared with, and need only last.
      const bool first_move = record.largest_jump == 0;
      if (record.refused++ < (first_move ? 1 : most_refusals)) {
        believed_(s) = nan;
        if (!first_move) status = Status::outlier;
      } else {
        record.usual_error = error * error;
        seam = seam || !first_move;
      }
    }
    return status;
  }

  /// The first readings have nothing before them, so they are judged by their median.
  void end_warm_up() {
    for (Index s = 0; s < readings(); ++s) {
      std::array<double, warm_up> values{};
      const auto value = [&](Index row) -> double& { return log_.reading(row)(s); };
      Index count = 0;
      const auto gather = [&](auto measure) {
        count = 0;
        for (Index row = 0; row < warm_up; ++row) {
          if (!std::isnan(value(row))) values[count++] = measure(value(row));
        }
        std::sort(values.begin(), values.begin() + count);
      };
      gather([](double reading) { return reading; });
      if (count < 3) continue;
      const double median = values[count / 2];
      gather([&](double reading) { return std::abs(offset(s, reading, median)); });
      for (Index row = 0; row < warm_up; ++row) {
        if (std::abs(offset(s, value(row), median)) > wild_distances * values[count - 2]) {
          value(row) = nan;
          misled_ = true;
        }
        const bool usable = !std::isnan(value(row));
        const double jump = log_.seam(row) ? nan : offset(s, value(row), records_[s].last);
        if (usable) records_[s].accept(value(row), jump, jump);
        filter_.x(sensors_.measured[s]) = median + (usable ? offset(s, value(row), median) : 0);
        log_.guess(row)(sensors_.measured[s]) = filter_.x(sensors_.measured[s]);
      }
    }
  }

  /// A model that is still wrong can drive the filter to infinity.
  void recover() {
    filter_.x.setZero();
    for (Index s = 0; s < readings(); ++s) {
      if (!std::isnan(records_[s].last)) filter_.x(sensors_.measured[s]) = records_[s].last;
    }
    filter_.doubt(fitted_.flaws.spread);
  }

  void look_ahead() {
    ahead_ = filter_.x;
    for (Index lag = informed_ ? delay() : 0; lag-- > 0;)
      filter_.advance(model(), ahead_, u_ = recent_.col(lag));
    if (!ahead_.allFinite()) ahead_ = filter_.x;
  }

  void refit();

  /// A settled fit waits for news: a few more rows, or a filter that is surprised.
  bool start_iteration(bool eager) {
    const auto moved =
        std::ranges::count_if(records_, [](const auto& record) { return record.largest_jump > 0; });
    if (moved == 0 && log_.over_capacity()) log_.drop(0);
    if (moved == 0) return false;
    if (std::exchange(moved_, moved) < moved) {
      working_.adopt(blank_);
      contest_ = {};
    }
    const Index patience = eager || boost_ > 1 ? 1 : 1 + log_.size() / 32;
    const bool wanted = !working_.settled || arrivals_ >= patience;
    contest_.turn = contest_.rows > 0 && !(contest_.turn && wanted);
    if (contest_.turn) return fit_->begin(rival_, log_, contest_.rows, records_), true;
    if (!wanted) return false;
    while (log_.over_capacity()) {
      const Index index = fit_->least_worth();
      log_.drop(index);
      fit_->dropped(index);
      contest_.rows = 0;
    }
    arrivals_ = 0;
    fit_->begin(working_, log_, log_.size(), records_);
    return true;
  }

  detail::Hypothesis<M>& in_hand() { return contest_.turn ? rival_ : working_; }

  void finish_iteration() {
    const detail::Hypothesis<M>& fit = in_hand();
    const bool sound = std::isfinite(fit.surprise + fit.flaws.process.sum() + fit.flaws.spread.sum());
    if (contest_.turn) return judge_rival(sound);
    if (!sound) return working_.adopt(blank_);
    if (working_.iterations < 2) return;
    const bool first = !filtering();
    fitted_.adopt(working_);
    informed_ = informed_ || (fitted_.input_effect > telling_effect && fitted_.movement > telling_movement &&
                              log_.size() >= 2 * warm_up);
    if (first) filter_.doubt(fitted_.flaws.spread);
    if (contest_.rows == 0) call_rival();
  }

  /// Gauss-Newton can stall far from the truth, above all under a wrong delay. So fits from the prior, one
  /// for each delay in turn, challenge the working one while the log is short, and while that fits badly.
  void call_rival() {
    const bool poor = working_.unexplained() > poor_share;
    const Index rows = log_.size() - arrivals_;
    const double spacing = poor && rows < short_log   ? 0
                           : poor || rows < short_log ? close_spacing
                                                      : wide_spacing;
    if (rows < 2 * warm_up ||
        static_cast<double>(samples_ - contest_.called_at) <= spacing * static_cast<double>(samples_))
      return;
    contest_.rows = rows;
    contest_.called_at = samples_;
    contest_.bar = working_.surprise;
    contest_.last = unlimited;
    rival_.adopt(blank_);
    const Index turn = contest_.called++;
    if (!sensors_.delay)
      rival_.flaws.delay = static_cast<double>(turn % 2 == 0 ? delay() : turn / 2 % (max_found_delay + 1));
  }

  void judge_rival(bool sound) {
    const double gap = rival_.surprise - contest_.bar, gain = contest_.last - rival_.surprise;
    contest_.last = rival_.surprise;
    const bool hopeless = rival_.iterations >= least_rival_iterations && gap + winning_margin > 10 * gain;
    const bool won = sound && rival_.iterations > 2 && gap < -winning_margin;
    if (won) working_.adopt(rival_);
    if (won || !sound || hopeless || rival_.iterations >= most_rival_iterations) contest_.rows = 0;
  }

  Outcome outcome_;
  Sensors sensors_;
  double dt_;
  detail::Hypothesis<M> blank_, fitted_, working_, rival_;
  Contest contest_;
  Eigen::MatrixXd recent_;  // the latest inputs, newest first
  detail::ReadingLog log_;
  std::vector<detail::SensorRecord> records_;
  std::optional<detail::InnovationFit<M>> fit_;
  StateFilter<M> filter_;
  Reading reading_, believed_;
  State ahead_;
  Input u_, u_slope_;
  Eigen::VectorXd process_ = blank_.flaws.process;

  std::int64_t samples_ = 0;
  Index budget_ = 0, credit_ = 0;
  Index arrivals_ = 0;               // rows since the last iteration began
  Index unsure_ = 0;                 // samples for which an unknown input may still act
  Index blind_ = longest_coast + 1;  // samples since the last whole reading
  Index moved_ = 0;                  // sensors that have moved
  double boost_ = 1,
         surprise_ = 0;  // the factor on the filter's process noise; its recent squared innovation
  bool informed_ = false, misled_ = false;
};

template <FilteredModel M>
Status SensorLearner<M>::take(const Reading& reading, bool seam) {
  reading_ = reading;
  if (filtering() && !seam) predict();
  const Status status = screen(seam);
  if (filtering() && seam) filter_.doubt(fitted_.flaws.spread);
  double surprise = 0;
  for (Index s = 0; s < readings(); ++s) {
    const double value = believed_(s), jump = seam ? nan : offset(s, value, records_[s].last);
    if (std::isnan(value)) continue;
    const Index i = sensors_.measured[s];
    double error = jump;
    if (seam || !filtering())
      filter_.x(i) = std::isnan(jump) ? value : filter_.x(i) + offset(s, value, filter_.x(i));
    if (filtering()) {
      const auto innovation = filter_.correct(model(), i, value, fitted_.flaws.sensor(s));
      error = innovation.error;
      surprise = std::max(surprise, error * error / innovation.variance);
    }
    if (log_.size() >= warm_up) records_[s].accept(value, jump, error);
  }
  surprise_ += 0.25 * (std::min(surprise, 25.0) - surprise_);
  boost_ = std::clamp(boost_ * (surprise_ > 4 ? 2 : 0.8), 1.0, largest_boost);
  if (!filter_.x.allFinite() || !filter_.covariance.allFinite()) recover();
  blind_ = believed_.hasNaN() ? blind_ + 1 : 0;
  log_.add(believed_, filter_.x, recent_, seam || unsure_ > 0);
  ++arrivals_;
  if (log_.size() == warm_up) end_warm_up();
  look_ahead();
  return status;
}

template <FilteredModel M>
void SensorLearner<M>::refit() {
  credit_ = std::min<Index>(credit_, 0) + budget_;
  while (credit_ > 0 && (fit_->busy() || start_iteration(false))) {
    if (fit_->advance(in_hand(), log_, credit_)) finish_iteration();
  }
}

template <FilteredModel M>
void SensorLearner<M>::settle(int iterations) {
  for (int done = 0; outcome_ && done < iterations && (fit_->busy() || start_iteration(true)); ++done) {
    Index credit = std::numeric_limits<Index>::max();
    fit_->advance(in_hand(), log_, credit);
    finish_iteration();
  }
}

PROBEDYN_PRECOMPILE_FOR_MODELS(SensorLearner);

}  // namespace probedyn
