#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "probedyn/core/coordinates.hpp"

namespace probedyn::detail {

/// One reading's habits, and how far it is from them now. Every size is measured on the reading itself, so
/// neither its unit nor the plant's speed matters. Times are in samples.
struct ReadingWatch {
  bool angle = false;

  // Its motion. The position of an angle counts whole turns.
  double last = 0, position = 0, jump = 0;
  double level = 0, speed = 0, acceleration = 0;  ///< smoothed
  double lowest = unlimited, highest = -unlimited;
  double pace = 0;        ///< the greatest speed
  double resolution = 0;  ///< the least change, of the reading or its jump, that was not zero

  // The model's error.
  double error = 0;  ///< smoothed
  double bias = 0;   ///< its slow mean, which a load leaves
  double usual = 0;  ///< the mean square of the news
  /// The news that most strokes from one reversal to the next stay within. Friction, backlash and a delay
  /// that the model lacks all show in it.
  double slack = 0;
  double noisy = 0;  ///< the share of samples in which it zigzags by more than a count, unexplained

  Index still = 0;      ///< for how long it has repeated exactly
  Index pinned = 0;     ///< for how long it has hardly moved
  Index surprised = 0;  ///< for how long the news has been far beyond the usual
  double owed = 0;      ///< the sum of the news while it is pinned
  bool leapt = false;   ///< whether it came to its value faster than the plant can move

  double span() const { return std::max(highest - lowest, 0.0); }
  double news() const { return error - bias; }
  bool at_edge() const { return !leapt && std::min(position - lowest, highest - position) <= band(); }

  /// The time in which it would cross all that it has covered, at its best pace.
  double crossing() const { return pace > 0 ? span() / pace : 0; }

  /// Whether the model wants a motion that the plant's slack cannot hide.
  bool must_move() const { return strokes_ >= first_strokes && std::abs(news()) > slack_margin * std::max(slack, smoothing * resolution); }

  /// Minus the logarithm of the chance that noise would have let it stand still for so long, at least.
  double silence() const { return static_cast<double>(still) * noisy; }

  /// It is at y, and did not get there by a step that was seen.
  void place(double y) {
    last = position = level = anchor_ = turn_ = y;
    jump = speed = acceleration = owed = 0;
    still = pinned = surprised = 0;
    leapt = false;
  }

  /// A reading that the observer refused may be the first of a dead sensor's.
  void take_wild(double y) {
    refused_ = y == refused_value_ ? refused_ + 1 : 1;
    refused_value_ = y;
  }

  void take(double y, double innovation) {
    const double change = angle ? wrapped(y - last) : y - last;
    last = y;
    position += change;
    if (change != 0) {
      const double rounding = 1e-9 * std::abs(y);
      for (const double step : {std::abs(change), std::abs(change - jump)}) {
        if (step > rounding && (step < resolution || resolution == 0)) resolution = step;
      }
      leapt = refused_ > 0 && std::abs(change) > leap_paces * pace;
    }
    if (change != 0 && leapt) {
      level = anchor_ = turn_ = position;
      still = y == refused_value_ ? refused_ : 0;
      jump = speed = 0;
    } else {
      error += smoothing * (innovation - error);
      change == 0 ? void(++still) : note_move(change, innovation);
      follow(change);
    }
    refused_ = 0;
  }

  /// The present error is the plant's new habit.
  void accept_news() {
    usual = std::max(usual, news() * news() / surprise_ratio);
    bias = error;
    surprised = 0;
  }

  void serialise(Archive auto& archive) {
    archive(last, position, jump, level, speed, acceleration, lowest, highest, pace, resolution, error, bias, usual, slack, noisy,
            still, pinned, surprised, owed, leapt, anchor_, turn_, heading_, stroke_news_, strokes_, refused_, refused_value_);
  }

 private:
  static constexpr double smoothing = 0.3, fading = 1.0 / 64;  // of the quick means, and of the slow ones
  static constexpr double surprise_ratio = 6, slack_margin = 4, leap_paces = 5;
  static constexpr double least_move = 0.01;  // of the span
  static constexpr double slack_rise = 2, slack_fall = 0.8;
  static constexpr Index first_strokes = 3;

  /// A move smaller than this may be noise, or the give of a stop.
  double band() const { return std::max({least_move * span(), 2 * resolution, noisy * std::sqrt(usual) * 4}); }

  void note_move(double change, double innovation) {
    const double time = std::min(static_cast<double>(still + 1) * fading, 1.0);
    const bool zigzag = change * jump < -1.5 * resolution * resolution &&
                        std::abs(innovation) > std::max(std::abs(change) / 2, resolution);
    noisy += (zigzag ? fading : 0) - time * noisy;
    if (surprised == 0) bias += time * (error - bias);
    still = 0;

    // A stroke ends once the reading has come back from its farthest point by more than a flicker.
    if (heading_ * (position - turn_) >= 0) turn_ = position;
    if (std::abs(position - turn_) < 3 * resolution) return;
    slack = strokes_++ < first_strokes ? std::max(slack, stroke_news_)
                                       : std::clamp(stroke_news_, slack_fall * slack, slack_rise * std::max(slack, resolution));
    heading_ = -heading_;
    turn_ = position;
    stroke_news_ = 0;
  }

  void follow(double change) {
    jump = change;
    acceleration = smoothing * (change - speed);
    speed += acceleration;
    level += smoothing * (position - level);
    lowest = std::min(lowest, position), highest = std::max(highest, position);
    pace = std::max(pace, std::abs(speed));

    const double size = std::abs(news());
    stroke_news_ = std::max(stroke_news_, size);
    const double bound = surprise_ratio * surprise_ratio * std::max(usual, smoothing * smoothing * resolution * resolution);
    surprised = size * size > bound ? surprised + 1 : 0;
    if (surprised == 0 && still == 0) usual += fading * (size * size - usual);

    ++pinned;
    owed += news();
    if (std::abs(level - anchor_) > band()) anchor_ = level, pinned = 0, owed = 0;
  }

  double anchor_ = 0;  // where it is pinned
  double turn_ = 0, heading_ = 1, stroke_news_ = 0;  // of the present stroke
  Index strokes_ = 0;
  Index refused_ = 0;
  double refused_value_ = 0;
};

}  // namespace probedyn::detail
