#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "probedyn/core/work_pace.hpp"
#include "probedyn/estimate/detail/input_lag.hpp"
#include "probedyn/learn/affine_fit.hpp"
#include "probedyn/learn/outlier_gate.hpp"
#include "probedyn/models/stepper.hpp"

namespace probedyn {

/// The Observer of exact states, around any Learner. It turns transitions into samples of the drift, screens
/// them, and keeps the model's score. It predicts by an affine fit, but for the rows in which the model has
/// proved better. Inputs may come up to a sample late.
template <Learner L>
class StateReader {
 public:
  using ModelType = typename L::ModelType;
  using Scalar = typename ModelType::Scalar;
  using State = typename ModelType::State;
  using Input = typename ModelType::Input;
  using Reading = State;
  using Rough = AffineFit<Scalar, ModelType::fixed_states, ModelType::fixed_inputs>;

  L learner;
  OutlierGate<ModelType> gate;

  /// A `guarded` loop also gets an affine fit.
  [[gnu::noinline]] StateReader(L given, double dt, bool screen, bool guarded)
      : learner(std::move(given)),
        gate(model()),
        given_dt_(dt),
        dt_(static_cast<Scalar>(dt)),
        screen_(screen),
        x_(State::Zero(model().states())),
        point_(x_),
        drift_(x_),
        target_(x_),
        first_(x_),
        last_(x_),
        innovation_(x_),
        foreseen_(x_),
        gain_(x_),
        u_(Input::Zero(model().inputs())),
        prediction_(model()),
        error_(Eigen::VectorXd::Zero(model().outputs())),
        change_(error_),
        recent_error_(error_),
        recent_change_(error_) {
    if constexpr (requires { learner.pace(dt); }) learner.pace(dt);
    if constexpr (std::copyable<L>) untaught_ = learner;
    waiting_.fill({x_, x_, Input::Zero(model().inputs())});
    if (guarded) rough_.emplace(model().states(), model().inputs(), model().coordinates());
  }

  Outcome check() const { return learner.check(); }
  const ModelType& model() const { return learner.model(); }
  const Information<Scalar>& information() const { return learner.information(); }
  double dt() const { return given_dt_; }
  Index readings() const { return model().states(); }
  const State& state() const { return x_; }
  const State& ahead() const { return x_; }
  double lag() const { return lag_.share(); }  ///< of the inputs, in samples
  Index delay() const { return std::lround(lag()); }
  std::int64_t samples() const { return samples_; }
  bool informed() const { return rough_ && rough_->informed(); }

  bool answers(bool moved) const {
    return samples_ > 2 * opening &&
           (rough_ ? informed() : moved || (lead * error_.array() < change_.array()).any());
  }

  /// One refit that goes astray must not turn the brake's sign.
  const Rough& brake_model() const { return *rough_; }

  Index states() const { return model().states(); }
  Index inputs() const { return model().inputs(); }
  const Coordinates& coordinates() const { return model().coordinates(); }
  static Integration integration() { return Integration::euler; }

  void drift(const State& x, const Input& u, State& f) const {
    rough_->drift(x, u, f);
    overlay(f, prediction_.drift, [&] { model().drift(x, u, prediction_.drift); });
  }

  void doubt(const State& x, const Input& u, State& deviation) const {
    rough_->doubt(x, u, deviation);
    // A large model's own doubt is too dear, and that of the fit which it has beaten errs on the safe side.
    if (!detail::has_many_outputs(model().outputs(), learner.information().column_work()))
      overlay(deviation, prediction_.deviation, [&] {
        prediction_.evaluate_deviations(learner, x, u);
        for (Index k = 0; k < model().outputs(); ++k) {  // with what the model cannot fit
          Scalar& own = prediction_.deviation(model().learned_rows()[k]);
          own = static_cast<Scalar>(std::sqrt(own * own + std::max(carried_(k), 0.0)));
        }
      });
  }

  /// Whether the model has had its chance, and has predicted no learned row better than "no change".
  bool unskilled() const {
    return samples_ >= fair_chance && error_.sum() > 0 && (error_.array() >= change_.array()).all();
  }

  /// Whether the first state turned out to be wild, since this was last asked.
  bool misled() { return std::exchange(misled_, false); }

  /// Of each learned row's drift, lately: the mean squared error, and that of assuming no change.
  const Eigen::VectorXd& recent_error() const { return recent_error_; }
  const Eigen::VectorXd& recent_change() const { return recent_change_; }

  Status sense(const State& x) {
    if (!x.allFinite()) return Status::non_finite;
    x_ = x;
    return Status::ok;
  }

  [[gnu::noinline]] Status track(const State& x, const Input& applied, const State& next, Mark mark) {
    const bool known = x.allFinite() && applied.allFinite() && next.allFinite();
    lag_.blend(applied, u_);
    innovation_.setConstant(next.allFinite() ? 0 : nan);
    pending_ = known && mark == Mark::clean;
    if (!pending_) return mark == Mark::clean ? Status::non_finite : Status::ok;
    x_ = x;
    drift_ = next - x;
    model().coordinates().wrap(drift_);
    drift_ /= dt_;
    if (waits()) return Status::ok;
    pending_ = compare(x, u_, drift_);
    pending_ ? void(innovation_ = dt_ * (target_ - first_)) : void(innovation_.setConstant(nan));
    if (!pending_) return Status::outlier;
    gain_ = dt_ * (first_ - foreseen_);
    foreseen_ = first_;
    return Status::ok;
  }

  const State& innovation() const { return innovation_; }

  /// From the same model's predictions for two samples in a row, so that an error which both share does not
  /// count.
  double speed_gain(Index s) const { return gain_(s); }

  [[gnu::noinline]] Status learn(bool trusted) {
    if (!std::exchange(pending_, false) || !trusted) return Status::ok;
    if (!waits())
      return lag_.learn(model(), point_, target_, first_, recent_error_) ? start_again()
                                                                         : update(x_, u_, drift_);
    Transition& held = waiting_[opened_++];
    held.x = x_, held.drift = drift_, held.u = u_;
    if (opened_ == opening) learn_opening();
    return Status::ok;
  }

  void rest_at(const Input& u) { lag_.rest_at(u); }
  static void relocate() {}

  /// A learner cannot take samples back, so only the affine fit starts again.
  void forget() {
    if (rough_) rough_->clear();
  }

  /// In its place in the explorer's section.
  void serialise_count(Archive auto& archive, int version) {
    archive(samples_);
    if (version == 1) {
      opened_ = samples_ > 0 ? opening : 0;
      return;
    }
    archive.sized(opened_, misled_, error_, change_, recent_error_, recent_change_, x_);
    if (rough_) archive(*rough_);
    for (Transition& held : waiting_) archive.sized(held.x, held.drift, held.u);
    if (version >= 3) archive(lag_), archive.sized(foreseen_, gain_, last_error_, carried_);
    archive.require(opened_ >= 0 && opened_ <= opening);
  }

 private:
  struct Transition {
    State x, drift;
    Input u;
  };

  static constexpr Scalar nan = std::numeric_limits<Scalar>::quiet_NaN();
  static constexpr int opening = 5;  // transitions that wait for wild_size()
  static constexpr Scalar fine_steps = 32;
  static constexpr double negligible = 1e-4;  // beside the recent squared errors
  static constexpr std::int64_t fair_chance = 200;
  static constexpr std::int64_t least_trial = 100;  // samples before the model may lead
  static constexpr double lead = 4;                 // in mean squared errors

  bool waits() const { return screen_ && opened_ < opening; }

  /// Puts the learner back as it was given. It happens once at most.
  Status start_again() {
    if (untaught_) std::swap(learner, *untaught_), samples_ = 0;
    return Status::ok;
  }

  /// Takes the model's values for the rows in which it has proved better. `evaluate` sets them.
  template <std::invocable Evaluate>
  void overlay(State& values, const State& models, Evaluate evaluate) const {
    bool evaluated = false;
    for (Index k = 0; k < model().outputs() && samples_ >= least_trial; ++k) {
      const Index row = model().learned_rows()[k];
      if (!(lead * recent_error_(k) < rough_->recent_error()(row))) continue;
      if (!std::exchange(evaluated, true)) evaluate();
      values(row) = models(row);
    }
  }

  void learn_opening() {
    std::array<bool, opening> wild{};
    for (Index i = 0; i < x_.size(); ++i) {
      std::array<Scalar, opening> sizes{};
      for (int t = 0; t < opening; ++t) sizes[t] = std::abs(waiting_[t].drift(i));
      const Scalar bound = wild_size(sizes, Surprise<Scalar>::longest_glitch);
      for (int t = 0; t < opening; ++t) wild[t] = wild[t] || (sizes[t] > bound && (bound > 0 || t == 0));
    }
    misled_ = wild[0];
    for (int t = 0; t < opening; ++t) {
      const auto& [x, mean, u] = waiting_[t];
      if (!wild[t] && compare(x, u, mean)) static_cast<void>(update(x, u, mean));
    }
  }

  /// Sets target_ to the drift that was seen at point_, and first_ to the model's, unless the sample is wild.
  /// `mean` is the change over the sample, divided by dt.
  bool compare(const State& x, const Input& u, const State& mean) {
    point_ = x;
    target_ = mean;
    if (model().integration() != Integration::euler) collocate(x, u, mean);
    if (screen_ && gate.wild(learner, point_, u, target_)) return false;
    model().drift(point_, u, first_);
    return true;
  }

  /// After compare().
  Status update(const State& x, const Input& u, const State& mean) {
    if (const Status status = learner.update(point_, u, target_); status != Status::ok) return status;
    if (screen_) gate.accept();
    if (rough_) rough_->add(x, u, mean);
    score(target_);
    model().drift(point_, u, foreseen_);
    return Status::ok;
  }

  /// Sets point_ to the middle of the step from x whose mean drift is `mean`, and returns by how much that
  /// mean exceeds the drift there: Simpson's rule on the cubic through both ends. It is of second order even
  /// under a wrong model.
  const State& simpson(const State& x, const Input& u, const State& mean) {
    model().drift(x, u, first_);
    model().drift(point_ = x + dt_ * mean, u, last_);
    point_ = x + dt_ * (mean / 2 + (first_ - last_) / 8);
    first_ += last_;
    model().drift(point_, u, last_);
    return first_ = (first_ - 2 * last_) / 6;
  }

  /// Makes target_ the drift at point_. Simpson's rule misses a kink such as dry friction's, so its error on
  /// the model's own step, finely integrated if need be, is taken off too.
  void collocate(const State& x, const Input& u, const State& mean) {
    for (const Scalar steps : {Scalar(1), fine_steps}) {
      stepper_.tune(steps / dt_, 1, steps);
      stepper_.advance(model(), dt_, target_ = x, u);
      target_ = (target_ - x) / dt_;
      target_ -= simpson(x, u, target_);
      target_ -= last_;
      bool small = true;
      for (Index k = 0; k < model().outputs(); ++k)
        small = small && std::pow(target_(model().learned_rows()[k]), 2) <= negligible * recent_error_(k);
      if (small) break;
    }
    if (!target_.allFinite()) target_.setZero();
    target_ = mean - target_ - simpson(x, u, mean);
  }

  /// first_ is what the model predicted.
  void score(const State& drift) {
    // The earliest errors would outweigh the rest, so the sums fade over a share of the samples so far.
    const double kept = 1 - 4.0 / static_cast<double>(++samples_ + 16);
    const double fading = 1.0 / static_cast<double>(std::min<std::int64_t>(1 + samples_ / 4, 50));
    for (Index k = 0; k < model().outputs(); ++k) {
      const Index row = model().learned_rows()[k];
      const double missed = drift(row) - first_(row), error = missed * missed,
                   change = std::pow(drift(row), 2);
      error_(k) = kept * error_(k) + error;
      change_(k) = kept * change_(k) + change;
      recent_error_(k) += fading * (error - recent_error_(k));
      carried_(k) += fading * (missed * std::exchange(last_error_(k), missed) - carried_(k));
      recent_change_(k) += fading * (change - recent_change_(k));
    }
  }

  double given_dt_;
  Scalar dt_;
  bool screen_;
  State x_, point_, drift_, target_, first_, last_, innovation_, foreseen_, gain_;
  Input u_;
  mutable Prediction<ModelType> prediction_;
  std::optional<Rough> rough_;
  Stepper<ModelType> stepper_{model()};
  detail::InputLag<ModelType> lag_{model()};
  std::optional<L> untaught_;
  std::array<Transition, opening> waiting_;
  int opened_ = 0;
  std::int64_t samples_ = 0;
  Eigen::VectorXd error_, change_, recent_error_, recent_change_;
  Eigen::VectorXd last_error_ = error_,
                  carried_ = error_;  // the latter is the mean product of successive errors
  bool misled_ = false;
  bool pending_ = false;  // whether a tracked sample waits for learn()
};

}  // namespace probedyn
