#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/estimate/detail/refit_schedule.hpp"
#include "probedyn/estimate/detail/state_tracker.hpp"
#include "probedyn/estimate/observer.hpp"
#include "probedyn/learn/learner.hpp"
#include "probedyn/learn/samples.hpp"
#include "probedyn/models/discretisation.hpp"
#include "probedyn/models/precompiled_models.hpp"

namespace probedyn {

struct SensorLearnerOptions {
  /// Each step's share of refitting, in stored readings linearised, from 2 to 100000. By default that is
  /// about a sixth of the sample time on a desktop computer, and at most 5 ms.
  std::optional<double> refit_effort{};
  /// Readings kept for refits, from 256 to 100000; past that, the stretches that taught least are dropped. By
  /// default 10 s of them, from 1024 to 8192.
  std::optional<Index> buffer{};
  /// If the model has been fitted before. It is then trusted as soon as the first readings bear it out.
  std::optional<Knowledge> known{};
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
  using Scalar = double;
  using State = typename M::State;
  using Input = typename M::Input;
  using Reading = Eigen::VectorXd;

  SensorLearner(const M& model, double dt, const Sensors& sensors = {},
                const SensorLearnerOptions& options = {})
      : outcome_(validate(model, dt, completed(model, sensors), options)),
        sensors_(outcome_ ? completed(model, sensors) : Sensors{.measured = {0}}),
        dt_(dt),
        screen_(sensors_.measured, model.coordinates()),
        tracker_(model, dt, sensors_),
        refits_(model, dt, sensors_, tracker_.recent.values().cols(), outcome_ ? capacity(dt, options) : 0),
        reading_(screen_.believed),
        prediction_(model) {
    if (!outcome_) return;
    if (options.known) refits_.recall(*options.known);
    if (options.known && options.known->imperfections) range_ = options.known->imperfections->spread;
    const auto row = static_cast<double>(refits_.row_work());
    budget_ = static_cast<Index>(options.refit_effort
                                     ? *options.refit_effort * row
                                     : std::max(std::min(dt, slowest_paced) * work_per_second, 4 * row));
  }

  const Outcome& check() const { return outcome_; }
  const M& model() const { return fitted().model; }
  const Information<double>& information() const { return fitted().posterior; }
  const Eigen::VectorXd& residual_variance() const { return fitted().posterior.noise(); }
  double dt() const { return dt_; }
  Index readings() const { return std::ssize(sensors_.measured); }
  const std::vector<Index>& measured() const { return sensors_.measured; }

  /// The noise and the delay, as given or found.
  const Imperfections& imperfections() const { return fitted().flaws; }
  const Scales<double>& scales() const { return fitted().scales; }
  Index delay() const { return refits_.delay(); }

  Index substeps() const { return tracker_.filter.stepper().explicit_steps(dt_); }  ///< in a sample

  /// How the filter steps the model, with the delay in whole samples.
  Discretisation discretisation() const {
    return {dt_, substeps(), sensors_.measured, std::vector(model().inputs(), delay())};
  }

  /// The estimate at the latest reading. Its angles count whole turns.
  const State& state() const { return tracker_.filter.x; }
  const Eigen::MatrixXd& covariance() const { return tracker_.filter.covariance; }

  /// The state at which an input sent now will start to act.
  const State& ahead() const { return tracker_.ahead; }

  /// Whether the data show beyond doubt what the inputs do.
  bool informed() const { return refits_.informed(); }

  /// How far each state had moved in the data of a stored model that is still in force. Zeros otherwise.
  double known_range(Index state) const { return fitted().recalled && range_.size() > 0 ? range_(state) : 0; }

  /// Whether the model has had its chance, and predicts the readings no better than if the inputs did
  /// nothing.
  bool unskilled() const { return !informed() && samples_ >= fair_chance; }

  bool surprised() const { return tracker_.surprised(); }  ///< by the latest readings
  bool answers(bool /*moved*/) const { return informed(); }

  /// It is the guard's Predictor, by its model.
  const SensorLearner& brake_model() const { return *this; }
  Index states() const { return model().states(); }
  Index inputs() const { return model().inputs(); }
  const Coordinates& coordinates() const { return model().coordinates(); }
  Integration integration() const { return model().integration(); }
  void drift(const State& x, const Input& u, State& f) const { model().drift(x, u, f); }
  bool stiff() const { return substeps() > 2 && model().integration() != Integration::euler; }
  void advance(State& x, const Input& u, Index samples) const {
    for (; samples > 0; --samples) tracker_.filter.advance(model(), x, u);
  }
  void doubt(const State& x, const Input& u, State& deviation) const {
    prediction_.evaluate_deviations(*this, x, u);
    deviation = prediction_.deviation;
  }

  std::int64_t samples() const { return samples_; }

  /// Whether an early reading turned out to be wild, since this was last asked.
  bool misled() { return std::exchange(screen_.misled, false); }

  /// The inputs have been `u` for a long time.
  void rest_at(const Input& u) { tracker_.recent.fill(u); }

  /// The plant is somewhere else, so the estimate starts again at the next reading.
  void relocate() {
    tracker_.filter.x.setZero();
    reading_.setConstant(nan);
  }

  /// The same, and the readings so far are dropped with what was fitted to them.
  void forget() {
    relocate();
    refits_.forget();
  }

  /// Takes the present reading. Unless it is the one last given, the plant has moved unseen, and the estimate
  /// starts again. Returns non_finite if there has been nothing to go by for too long.
  Status sense(const Reading& reading) {
    if (!outcome_) return outcome_.status;
    if (reading.size() != readings()) return Status::wrong_size;
    const auto same = [](double a, double b) { return a == b || (!std::isfinite(a) && !std::isfinite(b)); };
    if (!std::equal(reading.begin(), reading.end(), reading_.begin(), same)) start_from(reading);
    return blind_ > longest_coast ? Status::non_finite : Status::ok;
  }

  /// Moves on by one sample. `applied` was sent after `reading`; it is NaN if not known. A NaN or wild entry
  /// of `next` is left out, with the status non_finite or outlier, and the estimate coasts.
  Status observe(const Reading& reading, const Input& applied, const Reading& next, Mark mark = Mark::clean) {
    if (!outcome_) return outcome_.status;
    if (reading.size() != readings() || next.size() != readings() || applied.size() != model().inputs())
      return Status::wrong_size;
    const Status status = track(reading, applied, next, mark);
    static_cast<void>(learn(true));
    return status;
  }

  /// The two halves of observe(), for arguments of the right sizes. The first moves the estimate on. The
  /// second stores the sample and refits, if it is `trusted`.
  Status track(const Reading& reading, const Input& applied, const Reading& next, Mark mark) {
    static_cast<void>(sense(reading));
    const Status status = move_on(applied, next, mark);
    return applied.allFinite() ? status : Status::non_finite;
  }

  Status learn(bool trusted) {
    store(trusted);
    if (trusted) refit(budget_);
    return Status::ok;
  }

  /// What the filter had not expected of the last reading; NaN where that was left out.
  const Reading& innovation() const { return tracker_.innovation; }
  double speed_gain(Index s) const { return dt_ * tracker_.speed_change(s); }

  /// Finishes fitting what is stored, in at most this many iterations. Not for the real-time thread.
  void settle(int iterations = 50);

  /// Learns from a recorded log of the same sensors and inputs, as if it had watched it, so that designers
  /// know what it taught. If the model has been fitted to that log, give the imperfections that were `found`,
  /// and the fit starts from there. Not for the real-time thread.
  template <SampleSource Source>
  Outcome study(const Source& source, const std::optional<Imperfections>& found = {}) {
    if (!outcome_) return outcome_;
    if (source.states() != readings() || source.inputs() != model().inputs())
      return {Status::wrong_size, "the log needs a column for each sensor and each input"};
    if (found && !found->fits(model().states(), model().outputs(), readings()))
      return {Status::invalid_option, "the imperfections must be positive, and have the model's sizes"};
    if (found) refits_.trust_start(*found);
    Input sent = Input::Zero(model().inputs());
    Reading reading;
    const Outcome read = source.replay([&](const Eigen::VectorXd& sample, bool starts_segment) {
      reading = sample.head(readings());
      if (!starts_segment) static_cast<void>(move_on(sent, reading, Mark::clean)), store(true);
      sent = sample.tail(sent.size());
      if (starts_segment) rest_at(sent), start_from(reading);
      // Early rows get the most work, since that is where a fit can go astray.
      const double effort = std::clamp(study_work / static_cast<double>(samples_ + 1), least_study_effort,
                                       found ? least_study_effort : most_study_effort);
      if (!found || refits_.log.over_capacity()) refit(static_cast<Index>(effort) * refits_.row_work());
    });
    settle();
    reading_.setConstant(nan);
    return read;
  }

  /// The latest fit, with its prior.
  const detail::Hypothesis<M>& fitted() const { return refits_.fitted(); }

  void serialise(Archive auto& archive) {
    archive.section("sensor learner", 1, [&](int) {
      archive.expect(dt_, sensors_.measured, sensors_.noise, sensors_.resolution, sensors_.delay, budget_);
      archive.sized(screen_, tracker_, refits_, reading_, samples_, unsure_, blind_);
    });
  }

 private:
  static constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  static constexpr double work_per_second = 3e8;  // multiplications
  static constexpr double slowest_paced = 0.03;   // s
  static constexpr std::int64_t fair_chance = 400;
  static constexpr double study_work = 2e5, least_study_effort = 12,
                          most_study_effort = 400;  // rows linearised

  static Sensors completed(const M& model, Sensors sensors) {
    if (!sensors.measured.empty()) return sensors;
    for (const auto& [position, speed] : model.rates()) sensors.measured.push_back(position);
    std::ranges::sort(sensors.measured);
    for (Index i = 0; i < model.states() && model.rates().empty(); ++i) sensors.measured.push_back(i);
    return sensors;
  }

  static Outcome validate(const M& model, double dt, const Sensors& sensors,
                          const SensorLearnerOptions& options) {
    if (Outcome outcome = check_model(model); !outcome) return outcome;
    if (!(dt > 0 && std::isnormal(dt))) return Status::invalid_time_step;
    if (model.parameters().size() > default_max_full_parameters)
      return {Status::too_large, "learning from readings is limited to 1024 parameters"};
    if (options.refit_effort && !(*options.refit_effort >= 2 && *options.refit_effort <= 100000))
      return {Status::invalid_option, "refit_effort must be from 2 to 100000"};
    if (options.buffer && (*options.buffer < 256 || *options.buffer > 100000))
      return {Status::invalid_option, "buffer must be from 256 to 100000"};
    if (Outcome outcome = sensors.check(model.states()); !outcome || !options.known) return outcome;
    return options.known->check(model.states(), model.outputs(), std::ssize(sensors.measured),
                                model.parameters().size());
  }

  static Index capacity(double dt, const SensorLearnerOptions& options) {
    return options.buffer.value_or(static_cast<Index>(std::clamp(10 / dt, 1024.0, 8192.0)));
  }

  Status move_on(const Input& applied, const Reading& next, Mark mark) {
    tracker_.send(applied);
    unsure_ = applied.allFinite() ? std::max<Index>(unsure_ - 1, 0) : delay() + 1;
    if (mark == Mark::reset) tracker_.filter.x.setZero();
    const Status status = take(next, mark != Mark::clean);
    whole_ = status == Status::ok && mark == Mark::clean;
    return status;
  }

  void start_from(const Reading& reading) {
    static_cast<void>(take(reading, true));
    store(true);
  }

  /// Screens and filters one reading. With `seam` it does not follow from the last.
  Status take(const Reading& reading, bool seam);

  /// After take().
  void store(bool trusted);

  void refit(Index work);

  /// The filter starts when they first give a usable fit.
  template <std::invocable Refit>
  void with_refits(Refit work) {
    const bool filtering = fitted().usable();
    work();
    if (!filtering && fitted().usable()) tracker_.filter.doubt(fitted().flaws.spread);
  }

  Outcome outcome_;
  Sensors sensors_;
  double dt_;
  detail::ReadingScreen screen_;
  detail::StateTracker<M> tracker_;
  detail::RefitSchedule<M> refits_;
  Reading reading_;
  Eigen::VectorXd range_;
  mutable Prediction<M> prediction_;
  bool seam_ = false, whole_ = false;  // of the reading that waits for store()
  std::int64_t samples_ = 0;
  Index budget_ = 0;
  Index unsure_ = 0;                 // samples for which an unknown input may still act
  Index blind_ = longest_coast + 1;  // samples since the last whole reading
};

template <FilteredModel M>
void SensorLearner<M>::settle(int iterations) {
  if (outcome_) with_refits([&] { refits_.settle(iterations, {screen_.records, samples_, true}); });
}

template <FilteredModel M>
Status SensorLearner<M>::take(const Reading& reading, bool seam) {
  reading_ = reading;
  if (fitted().usable() && !seam) tracker_.predict(fitted());
  const bool warm = refits_.log.size() >= detail::ReadingLog::warm_up;
  const Status status = screen_.screen(
      reading_, warm, informed() && !tracker_.surprised(), seam,
      [&](Index s) { return tracker_.filter.compare(model(), sensors_.measured[s], reading_(s), 0); });
  tracker_.correct(fitted(), screen_, warm, seam);
  blind_ = screen_.believed.hasNaN() ? blind_ + 1 : 0;
  seam_ = seam || unsure_ > 0;
  return status;
}

template <FilteredModel M>
void SensorLearner<M>::store(bool trusted) {
  samples_ += std::exchange(whole_, false) && trusted ? 1 : 0;
  trusted ? refits_.add(screen_.believed, state(), tracker_.recent.values(), seam_) : refits_.log.skip();
  if (trusted && refits_.log.size() == detail::ReadingLog::warm_up)
    screen_.end_warm_up(refits_.log, tracker_.filter.x);
  tracker_.look_ahead(model(), screen_, informed() ? delay() : 0);
}

template <FilteredModel M>
void SensorLearner<M>::refit(Index work) {
  with_refits([&] { refits_.advance(work, {screen_.records, samples_, tracker_.surprised()}); });
}

PROBEDYN_PRECOMPILE_FOR_MODELS(SensorLearner);

}  // namespace probedyn
