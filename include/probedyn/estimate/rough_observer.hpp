#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "probedyn/estimate/detail/delayed_fit.hpp"
#include "probedyn/learn/mark.hpp"
#include "probedyn/learn/surprise.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn {

/// The Observer of a loop that is given no model: a rough linear fit that needs no units, whose state is the
/// readings and their changes, and whose time counts in samples. It replaces a wild or missing reading by its
/// prediction. Nothing allocates after construction.
class RoughObserver {
 public:
  using ModelType = RoughObserver;
  using Scalar = double;
  using State = Eigen::VectorXd;
  using Input = Eigen::VectorXd;
  using Reading = Eigen::VectorXd;
  static constexpr int fixed_states = Dynamic, fixed_inputs = Dynamic;

  /// Unless it `fits`, it believes every finite reading and predicts nothing.
  RoughObserver(Index readings, Index inputs, bool fits)
      : inputs_(inputs),
        surprise_(readings),
        y_(Reading::Zero(readings)),
        before_(y_),
        expected_(y_),
        innovation_(y_),
        largest_change_(y_),
        start_(State::Zero(2 * readings)),
        span_(start_),
        tainted_(fits) {  // nothing can vouch for the first reading
    if (fits) fit_.emplace(readings, inputs);
  }

  bool fits() const { return fit_.has_value(); }
  const RoughObserver& model() const { return *this; }
  const RoughObserver& brake_model() const { return *this; }
  Index readings() const { return y_.size(); }
  Index states() const { return start_.size(); }
  Index inputs() const { return inputs_; }
  const Coordinates& coordinates() const { return coordinates_; }
  static Integration integration() { return Integration::euler; }
  bool informed() const { return fit_ && fit_->informed(); }
  Index delay() const { return fit_ ? fit_->delay() : 0; }
  bool answers(bool /*moved*/) const { return !fit_ || informed(); }
  bool misled() { return std::exchange(unvouched_, false); }
  void drift(const State& x, const Input& u, State& f) const { fit_->drift(x, u, f); }
  void doubt(const State& x, const Input& u, State& deviation) const { fit_->doubt(x, u, deviation); }

  const Reading& y() const { return y_; }  ///< as believed
  const Reading& innovation() const { return innovation_; }
  static double speed_gain(Index) { return nan; }
  const State& state() const { return fit_ ? fit_->state() : start_; }
  const State& ahead() { return fit_ ? fit_->ahead() : start_; }

  /// Of the last track(): where it began, whether there was a reading or a prediction to go on from, whether
  /// that was a reading, and whether the step may be learned from.
  const Reading& before() const { return before_; }
  bool moved() const { return moved_; }
  bool believed() const { return moved_ && !coasting_; }
  bool sound() const { return sound_; }

  std::int64_t samples() const { return samples_; }  ///< that were believed
  const State& start() const { return start_; }      ///< the first state
  const State& span() const { return span_; }        ///< how far each entry has been from it
  bool receding() const { return receding_; }        ///< whether every reading is farther from it than ever

  /// Sets y(), unless a prediction stands in for this reading.
  Status sense(const Reading& reading) {
    if (!coasting_ && !usable(reading)) return Status::non_finite;
    if (!coasting_) y_ = reading;
    if (fit_) fit_->sense(y_);
    return Status::ok;
  }

  Status track(const Reading& reading, const Input& applied, const Reading& next, Mark mark) {
    const bool given = usable(next), from_sound = !tainted_ && !coasting_;
    innovation_.setConstant(given ? 0 : nan);
    moved_ = sound_ = false;
    if (sense(reading) != Status::ok || !usable(applied) || (!given && !fit_))
      return break_off(), Status::non_finite;
    clean_ = mark == Mark::clean;
    tainted_ = mark == Mark::saturated;
    before_ = expected_ = y_;
    if (fit_) fit_->expect(applied, expected_);
    coasting_ = fit_ && (given ? clean_ && wild(next) : surprise_.refuse());
    if (!coasting_ && !given) return Status::non_finite;
    moved_ = true;
    y_ = coasting_ ? expected_ : next;
    coasting_ ? void(innovation_.setConstant(nan)) : void(innovation_ = y_ - expected_);
    sound_ = from_sound && clean_ && !coasting_;
    return !coasting_ ? Status::ok : given ? Status::outlier : Status::non_finite;
  }

  Status learn(bool trusted) {
    if (!fit_ || !moved_) return Status::ok;
    fit_->advance(y_, sound_ && trusted);
    if (coasting_) return Status::ok;
    if (samples_++ == 0) start_ = state(), unvouched_ = true;
    receding_ = ((state() - start_).cwiseAbs() - span_).head(readings()).minCoeff() > 0;
    span_ = span_.cwiseMax((state() - start_).cwiseAbs());
    if (clean_) surprise_.accept();
    if (sound_ && trusted) largest_change_ = largest_change_.cwiseMax((y_ - before_).cwiseAbs());
    return Status::ok;
  }

  /// The next reading is believed, whatever it is.
  void break_off() { coasting_ = false; }
  void relocate() { break_off(); }

  void rest_at(const Input& u) {
    break_off();
    if (fit_) fit_->rest(u);
  }

  void forget() {
    if (fit_) fit_->clear();
  }

  /// Its members lie in three places of a regulator's section.
  void serialise_reading(Archive auto& archive, bool& placed) {
    archive.sized(y_, placed, coasting_, tainted_);
  }
  void serialise_fit(Archive auto& archive) { archive.sized(*fit_, surprise_); }
  void serialise_record(Archive auto& archive) { archive.sized(largest_change_, start_, span_, samples_); }
  void serialise_trend(Archive auto& archive) { archive(receding_); }

 private:
  static constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  static constexpr double excused_changes = 3;  // an error within this many of the largest is no glitch

  static bool usable(const Eigen::VectorXd& signal) { return (signal.array().abs() <= max_magnitude).all(); }

  bool wild(const Reading& next) {
    surprise_.error = (next - expected_).cwiseAbs2();
    surprise_.change = (next - y_).cwiseAbs2();
    return surprise_.wild(
        [&](Index i) { return std::abs(next(i) - expected_(i)) <= excused_changes * largest_change_(i); });
  }

  Index inputs_;
  Coordinates coordinates_;  // the loop has counted the angles' turns
  std::optional<detail::DelayedFit> fit_;
  Surprise<double> surprise_;
  Reading y_, before_, expected_, innovation_, largest_change_;
  State start_, span_;
  std::int64_t samples_ = 0;
  bool coasting_ = false;   // whether y_ is a prediction
  bool tainted_;            // whether y_ must not be learned from
  bool unvouched_ = false;  // whether the reading before y_ was the first of all
  bool moved_ = false, clean_ = false, sound_ = false, receding_ = false;
};

}  // namespace probedyn
