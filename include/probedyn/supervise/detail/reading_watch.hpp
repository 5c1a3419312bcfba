#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/core/coordinates.hpp"

namespace probedyn::detail {

/// One reading's habits, and how far it is from them now. Every size is measured on the reading itself, so
/// neither its unit nor the plant's speed matters. Times are in samples.
struct ReadingWatch {
  bool angle = false;

  // Its motion. The position of an angle counts whole turns.
  double last = 0, position = 0, jump = 0;
  double speed = 0, acceleration = 0;  ///< smoothed
  double lowest = unlimited, highest = -unlimited;
  double pace = 0;        ///< the greatest speed
  double resolution = 0;  ///< the least change, of the reading or its jump, that was not zero
  Index strokes = 0;      ///< from one reversal to the next

  Index still = 0;     ///< for how long it has repeated exactly
  double rest = 0;     ///< the longest that it has lately done so, and then moved again
  Index pinned = 0;    ///< for how long it has hardly moved
  double impact = 0;   ///< its speed in the last few moves before that
  bool leapt = false;  ///< whether it came to its value faster than the plant can move

  // The model's error. Its news is its smoothed value, less the slow mean that a load leaves.
  double usual = 0;     ///< the mean square of the news
  Index surprised = 0;  ///< for how long that has been far above the usual
  /// The news that most strokes stay within. Friction, backlash and a delay that the model lacks all show in
  /// it.
  double slack = 0;

  double span() const { return std::max(highest - lowest, 0.0); }
  bool left_its_step() const { return span() > 2.5 * resolution; }  ///< by more than a flicker
  double news() const { return error_ - bias_; }
  bool at_edge() const { return !leapt && std::min(position - lowest, highest - position) <= 2 * band(); }
  bool practised() const { return strokes >= first_strokes; }

  /// Whether something keeps it from going farther out.
  bool held_back() const { return news() * (2 * position - lowest - highest) < 0; }

  /// The time in which it would cross all that it has covered, at its best pace.
  double crossing() const { return pace > 0 ? span() / pace : 0; }

  /// Whether the model wants a motion that the plant's slack cannot hide.
  bool must_move() const {
    return practised() && std::abs(news()) > slack_margin * std::max(slack, smoothing * resolution);
  }

  bool suspect() const { return must_move() && surprised > 0; }

  /// The share of what the model expected that the plant has lately done: 1 if the model is right, 0 for a
  /// dead actuator, and below that for a reversed one. It comes from the regression of the changes of its
  /// speed on the predicted ones, which noise does not bias.
  double obedience() const { return expected_ > 0 ? 1 + missed_ / expected_ : 1; }

  /// It is at y, and did not get there by a step that was seen.
  void place(double y) {
    last = position = y;
    settle();
    leapt = false;
  }

  /// A reading that the observer refused may be the first of a dead sensor's.
  void take_wild(double y) {
    refused_ = y == refused_value_ ? refused_ + 1 : 1;
    refused_value_ = y;
  }

  /// `gain` is the change of its jump that the model gave for this step. If that is NaN, it is inferred from
  /// the innovation.
  void take(double y, double innovation, double gain) {
    const double change = angle ? wrapped(y - last) : y - last;
    last = y;
    position += change;
    if (change != 0) leapt = refused_ > 0 && pace > 0 && std::abs(change) > leap_paces * pace;
    if (change != 0 && leapt) {
      settle();
      still = y == refused_value_ ? refused_ : 0;
    } else {
      compare(change, innovation, gain);
      change == 0 ? void(++still) : note_move(change);
      follow(change);
    }
    refused_ = 0;
  }

  /// The present error is the plant's new habit.
  void accept_news() {
    usual = std::max(usual, envelope_ / surprise_ratio);
    bias_ = error_, load_ = surplus_;
    envelope_ = missed_ = expected_ = 0;
    surprised = 0;
  }

  void serialise(Archive auto& archive) {
    archive(last, position, jump, speed, acceleration, lowest, highest, pace, resolution, strokes, still,
            rest, pinned, impact, leapt, usual, surprised, slack, error_, bias_, envelope_, surplus_, load_,
            last_gain_, missed_, expected_, level_, anchor_, turn_, heading_, stroke_news_, refused_,
            refused_value_);
  }

 private:
  // The weights of a new value in quick, middling and slow means.
  static constexpr double smoothing = 0.3, recent = 1.0 / 8, fading = 1.0 / 64;
  static constexpr double surprise_ratio = 25;  // of mean squares
  static constexpr double slack_margin = 4, leap_paces = 5;
  static constexpr double least_move = 0.01;  // of the span
  static constexpr Index first_strokes = 3;

  /// A move smaller than this may be noise, or the give of a stop.
  double band() const {
    return std::max({least_move * span(), 2 * resolution, 2 * std::min(std::abs(acceleration), slack)});
  }

  void settle() {
    level_ = anchor_ = turn_ = position;
    jump = speed = acceleration = envelope_ = missed_ = expected_ = 0;
    still = pinned = surprised = 0;
  }

  void compare(double change, double innovation, double gain) {
    // An estimate that has diverged says no more than any large error does.
    const double most = leap_paces * std::max(pace, std::abs(change));
    error_ += smoothing * (std::clamp(innovation, -most, most) - error_);
    const double foreseen =
        std::isfinite(gain + last_gain_) ? (gain + last_gain_) / 2 : change - jump - innovation;
    last_gain_ = gain;
    const double surplus = std::clamp(change - jump - foreseen, -most, most);
    surplus_ += smoothing * (surplus - surplus_);
    const double missed = surplus - load_, expected = change - jump - missed;
    missed_ += recent * (missed * expected - missed_);
    expected_ += recent * (expected * expected - expected_);

    const double square = news() * news(),
                 floor = std::max(usual, smoothing * smoothing * resolution * resolution);
    envelope_ += smoothing * (square - envelope_);
    surprised = envelope_ > surprise_ratio * floor ? surprised + 1 : 0;
    // What is usual rises only slowly, so that an error which grows is not taken for it.
    if (surprised == 0 && change != 0) usual += fading * (std::min(square, 3 * floor) - usual);
    stroke_news_ = std::max(stroke_news_, std::abs(news()));
  }

  void note_move(double change) {
    for (const double step : {std::abs(change), std::abs(change - jump)}) {
      if (step > 1e-9 * std::abs(last) && (step < resolution || resolution == 0)) resolution = step;
    }
    const double share = surprised > 0 ? 0 : std::min(static_cast<double>(still + 1) * fading, 1.0);
    bias_ += share * (error_ - bias_), load_ += share * (surplus_ - load_);
    rest = std::max(static_cast<double>(still), rest * (1 - fading));
    still = 0;

    // A stroke ends once the reading has come back from its farthest point by more than a flicker.
    if (heading_ * (position - turn_) >= 0) turn_ = position;
    if (std::abs(position - turn_) < 3 * resolution) return;
    slack = practised() ? std::clamp(stroke_news_, 0.8 * slack, 2 * std::max(slack, resolution))
                        : std::max(slack, stroke_news_);
    ++strokes;
    heading_ = -heading_;
    turn_ = position;
    stroke_news_ = 0;
  }

  void follow(double change) {
    jump = change;
    acceleration = smoothing * (change - speed);
    speed += acceleration;
    level_ += smoothing * (position - level_);
    lowest = std::min(lowest, position), highest = std::max(highest, position);
    pace = std::max(pace, std::abs(speed));
    ++pinned;
    if (!(std::abs(level_ - anchor_) > band())) return;
    anchor_ = level_, pinned = 0;
    impact = std::max(std::abs(speed), (1 - recent) * impact);
  }

  double error_ = 0, bias_ = 0, envelope_ = 0;
  double surplus_ = 0, load_ = 0;  // as the first two, of the change of the jump
  double missed_ = 0, expected_ = 0, last_gain_ = 0;
  double level_ = 0, anchor_ = 0;                    // the smoothed position, and where that is pinned
  double turn_ = 0, heading_ = 1, stroke_news_ = 0;  // of the present stroke
  Index refused_ = 0;
  double refused_value_ = 0;
};

}  // namespace probedyn::detail
