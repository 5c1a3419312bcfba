#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "probedyn/nonlinear/detail/window_pass.hpp"

namespace probedyn::detail {

inline Batch in_plant_units(Batch batch, const Scaling& scaling) {
  for (Segment& segment : batch) {
    const Index p = segment.y.rows();
    for (Index k = 0; k < p + segment.u.rows(); ++k) {
      auto row = k < p ? segment.y.row(k) : segment.u.row(k - p);
      row.array() = scaling.centre(k) + scaling.spread(k) * row.array();
    }
  }
  return batch;
}

/// A batch that is not empty as a SampleSource, which refers to it.
class BatchSource {
 public:
  explicit BatchSource(const Batch& batch) : batch_(&batch) {}

  Index states() const { return batch_->front().y.rows(); }
  Index inputs() const { return batch_->front().u.rows(); }

  Outcome replay(const SampleVisitor& visit) const {
    for (const Segment& segment : *batch_) {
      const Eigen::MatrixXd samples = stacked(segment.y, segment.u);
      for (Index t = 0; t < samples.cols(); ++t) visit(samples.col(t), t == 0);
    }
    return {};
  }

 private:
  const Batch* batch_;
};

/// Starts each window from the Kalman filter's state.
template <FilteredModel M>
void start_windows(const FittedModel<M>& fitted, std::vector<Window>& windows) {
  Follower<M> follower(fitted);
  for (Window& window : windows) {
    follower.arrive_at(*window.segment, window.begin);
    window.start = follower.state();
  }
}

/// Cuts each segment into equal windows of about `horizon` rows, and keeps about `most_rows` of them in all.
template <FilteredModel M>
std::vector<Window> windows_of(const FittedModel<M>& fitted, const Batch& batch, Index horizon,
                               Index most_rows) {
  std::vector<Window> windows;
  for (const Segment& segment : batch) {
    const Index count = std::max<Index>((segment.length() + horizon / 2) / horizon, 1);
    for (Index k = 0; k < count; ++k)
      windows.push_back({&segment, k * segment.length() / count, (k + 1) * segment.length() / count, {}});
  }
  windows = some_of(windows, std::ssize(windows) * std::min(most_rows, rows_of(batch)) / rows_of(batch));
  start_windows(fitted, windows);
  return windows;
}

/// The errors of free runs of up to `horizon` rows, from the filter's state at many places in a batch. Each
/// doubling of the time ahead has a column of mean squares. No error counts for more than its output's
/// spread, so that a run that is lost tells nothing more. With `only`, just the rows that it holds out count.
template <FilteredModel M>
Eigen::ArrayXXd errors_ahead(const FittedModel<M>& fitted, const Batch& batch, Index horizon,
                             const HeldOut* only = nullptr) {
  constexpr Index places = 48;
  const auto octave = [](Index ahead) {
    return static_cast<Index>(std::bit_width(static_cast<std::size_t>(ahead))) - 1;
  };
  const std::vector<Index>& measured = fitted.discretisation.measured;
  Eigen::ArrayXXd squares = Eigen::ArrayXXd::Zero(std::ssize(measured), octave(horizon) + 1);
  const Eigen::ArrayXd spreads = output_spreads(fitted);
  Eigen::ArrayXd counts = Eigen::ArrayXd::Zero(squares.cols());
  Follower<M> follower(fitted);
  const Index stride = std::max<Index>(rows_of(batch) / places, 1);
  Index row = 0;
  for (const Segment& segment : batch) {
    const Index first = std::min(max_warm_up_rows, segment.length() / 3);
    for (; first + row + 1 < segment.length(); row += stride) {
      follower.arrive_at(segment, first + row);
      typename M::State x = follower.state();
      for (Index ahead = 1, t = first + row + 1; ahead <= horizon && t < segment.length(); ++ahead, ++t) {
        follower.advance(x, segment.u.col(t - 1));
        if (only != nullptr && !only->has_place(segment, t)) continue;
        ++counts(octave(ahead));
        for (Index s = 0; s < squares.rows(); ++s) {
          const double error = std::fmin(
              std::abs(fitted.model.coordinates().offset(measured[s], segment.y(s, t), x(measured[s]))),
              spreads(s));
          squares(s, octave(ahead)) += error * error;
        }
      }
    }
    row = std::max<Index>(first + row + 1 - segment.length(), 0);
  }
  Index kept = 0;
  for (Index k = 0; k < counts.size(); ++k) {
    if (counts(k) > 0) squares.col(kept++) = squares.col(k) / counts(k) + (noise_floor * spreads).square();
  }
  return squares.leftCols(kept);
}

/// The mean logarithm, so that each output and each time ahead counts alike.
template <Dense Squares>
double score_of(const Squares& squares) {
  return squares.size() > 0 ? squares.log().mean() : HUGE_VAL;
}

/// Sets the filter's process noise to the multiple that predicts best.
template <FilteredModel M>
void tune_filter(FittedModel<M>& fitted, const Batch& batch) {
  constexpr Index horizon = 127;
  const Eigen::VectorXd given = fitted.imperfections.process;
  double best = HUGE_VAL, best_factor = 1;
  for (const double factor : {1.0, 1e-1, 1e-2, 1e-3, 1e-5, 1e1, 1e2, 1e4}) {
    fitted.imperfections.process = factor * given;
    if (const double score = score_of(errors_ahead(fitted, batch, horizon)); score < best)
      best = score, best_factor = factor;
  }
  fitted.imperfections.process = best_factor * given;
}

}  // namespace probedyn::detail
