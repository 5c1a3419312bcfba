#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "probedyn/learn/samples.hpp"
#include "probedyn/statespace/model.hpp"

namespace probedyn {

/// Samples in memory, one a column, with each row of [y; u] at zero mean and unit variance.
struct Dataset {
  /// Consecutive samples. The inputs are known from `history` on, which is earlier if only outputs were lost.
  struct Run {
    Index history = 0;
    Index begin = 0;
    Index end = 0;

    Index length() const { return end - begin; }
  };

  Eigen::MatrixXd y;
  Eigen::MatrixXd u;
  std::vector<Run> runs{};
  Scaling scaling{};
  std::vector<Index> samples{};  ///< for each column, its place in the source

  /// A row of [y; u].
  Eigen::MatrixXd::ConstRowXpr channel(Index k) const {
    return k < y.rows() ? y.row(k) : u.row(k - y.rows());
  }

  /// The first column that is not before this sample of the source.
  Index column_of(Index sample) const { return std::ranges::lower_bound(samples, sample) - samples.begin(); }

  Index size() const {
    Index count = 0;
    for (const Run& run : runs) count += run.length();
    return count;
  }

  /// The length of the run that holds the median sample, when they are sorted by length.
  Index usual_length() const {
    std::vector<Run> sorted = runs;
    std::ranges::sort(sorted, {}, &Run::length);
    Index left = size() / 2;
    for (const Run& run : sorted) {
      if ((left -= run.length()) < 0) return run.length();
    }
    return 0;
  }

  /// Takes the columns [begin, end) out of the runs. The inputs there stay in use if they are sound.
  void leave_out(Index begin, Index end, bool inputs_sound) {
    std::vector<Run> kept;
    for (Run run : runs) {
      if (run.begin < begin) kept.push_back({run.history, run.begin, std::min(run.end, begin)});
      if (run.end <= end) continue;
      if (!inputs_sound) run.history = std::max(run.history, end);
      kept.push_back({run.history, std::max(run.begin, end), run.end});
    }
    runs = std::move(kept);
  }

  /// Sets `scaling` from the samples in the runs, and applies it. It may be called again after leave_out().
  void standardise() {
    const Index p = y.rows();
    const auto count = static_cast<double>(std::max<Index>(size(), 1));
    for (Index k = 0; k < p + u.rows(); ++k) {
      auto row = k < p ? y.row(k) : u.row(k - p);
      const double origin = runs.empty() ? 0 : row(runs[0].begin);  // keeps a constant row exactly zero
      row.array() -= origin;
      double mean = 0;
      double squares = 0;
      for (const Run& run : runs) mean += row.segment(run.begin, run.length()).sum() / count;
      row.array() -= mean;
      for (const Run& run : runs) squares += row.segment(run.begin, run.length()).squaredNorm();
      const double spread = squares > 0 ? std::sqrt(squares / count) : 1;
      row /= spread;
      scaling.centre(k) += scaling.spread(k) * (origin + mean);
      scaling.spread(k) *= spread;
    }
  }
};

/// A dataset holds at most this many samples, and this many numbers.
inline constexpr Index max_dataset_samples = 120'000;
inline constexpr Index max_dataset_values = 1'000'000;

/// All of a source, or four evenly spread stretches of one that is past those limits.
template <SampleSource Source>
Result<Dataset> load_dataset(const Source& source) {
  constexpr Index stretches = 4;
  const Index p = source.states();
  const Index m = source.inputs();
  if (p < 1 || m < 1) return {Status::wrong_size, "a model needs a state and an input"};
  Index total = 0;
  if (Outcome counted = source.replay([&](const Eigen::VectorXd&, bool) { ++total; }); !counted)
    return counted;
  const Index room = std::min({total, max_dataset_samples, max_dataset_values / (p + m)});
  const Index period = (total + stretches - 1) / stretches;

  Dataset data{Eigen::MatrixXd::Zero(p, room), Eigen::MatrixXd::Zero(m, room)};
  data.scaling = {Eigen::VectorXd::Zero(p + m), Eigen::VectorXd::Ones(p + m)};
  Index seen = 0;
  bool finite = true;
  const Outcome read = source.replay([&](const Eigen::VectorXd& sample, bool starts_segment) {
    const Index place = seen++;
    const Index t = std::ssize(data.samples);
    if (t == room || (room < total && place % period >= room / stretches)) return;
    if (starts_segment || t == 0 || data.samples.back() + 1 != place) data.runs.push_back({t, t, t});
    finite = finite && (sample.array().abs() <= max_magnitude).all();
    data.y.col(t) = sample.head(p);
    data.u.col(t) = sample.tail(m);
    data.samples.push_back(place);
    ++data.runs.back().end;
  });
  if (!read) return read;
  if (!finite) return Status::non_finite;
  data.standardise();
  return data;
}

/// Every column through one notch at `frequency` radians a sample, which forgets in a thirtieth of a run. The
/// plant between the columns stays the same, but a hum is gone or, at 0, a load or an offset that drifts.
inline Dataset without_drift(Dataset data, double frequency = 0) {
  constexpr double memories_in_a_run = 30;
  const double rate =
      std::min(memories_in_a_run / static_cast<double>(std::max<Index>(data.usual_length(), 1)), 0.1);
  const std::complex<double> turn = std::polar(1.0, frequency);
  const double sides = frequency > 0 ? 2 : 1;
  const Index lead = frequency > 0 ? std::lround(2 / rate) : 1;  // the samples that set the first level
  for (Eigen::MatrixXd* signals : {&data.y, &data.u}) {
    for (auto signal : signals->rowwise()) {
      Index done = 0;
      std::complex<double> level;
      for (const Dataset::Run& run : data.runs) {
        const Index first = signals == &data.y ? run.begin : std::max(run.history, done);
        if (done == 0 || run.history >= done) {
          const Index count = std::min(lead, run.end - first);
          level = 0;
          for (Index t = first + count - 1; t >= first; --t)
            level = level / turn + signal(t) / static_cast<double>(count);
        } else {
          level *= std::polar(1.0, frequency * static_cast<double>(first - done));
        }
        for (Index t = first; t < run.end; ++t) {
          signal(t) -= sides * level.real();
          level = turn * (level + rate * signal(t));
        }
        done = run.end;
      }
    }
  }
  return data;
}

namespace detail {

/// A run with each input moved by its delay, so that column t of u acts between columns t and t + 1 of y.
struct Segment {
  Eigen::MatrixXd y;
  Eigen::MatrixXd u;
  Dataset::Run run{};  ///< its columns in the dataset

  Index length() const { return y.cols(); }
};
using Batch = std::vector<Segment>;

inline constexpr Index shortest_segment = 4;

inline Index rows_of(const Batch& batch) {
  Index count = 0;
  for (const Segment& segment : batch) count += segment.length();
  return count;
}

/// Before it is known, an input is taken to have had its first value.
inline Eigen::RowVectorXd delayed_input(const Dataset& data, const Segment& segment, Index input,
                                        Index delay) {
  const Dataset::Run& run = segment.run;
  Eigen::RowVectorXd values(run.length());
  for (Index t = 0; t < run.length(); ++t)
    values(t) = data.u(input, std::clamp(run.begin + t - delay, run.history, run.end - 1));
  return values;
}

/// Each run starts `skip` samples after its inputs do, so that models with other delays can be compared on
/// the same samples.
inline Batch aligned(const Dataset& data, const std::vector<Index>& delays, Index skip) {
  Batch batch;
  for (const Dataset::Run& run : data.runs) {
    const Index first = std::max(run.begin, run.history + skip);
    const Index length = run.end - first;
    if (length < shortest_segment) continue;
    Segment segment{data.y.middleCols(first, length),
                    Eigen::MatrixXd(data.u.rows(), length),
                    {run.history, first, run.end}};
    for (Index j = 0; j < data.u.rows(); ++j) segment.u.row(j) = delayed_input(data, segment, j, delays[j]);
    batch.push_back(std::move(segment));
  }
  return batch;
}

inline Batch aligned(const Dataset& data, const StateSpaceModel& model) {
  return aligned(data, model.delays,
                 std::clamp<Index>(std::ranges::max(model.delays), 0, data.usual_length() / 2));
}

/// At most `most` of the items, evenly spread.
template <class T>
std::vector<T> some_of(const std::vector<T>& items, Index most) {
  std::vector<T> kept(std::min<Index>(std::max<Index>(most, 1), std::ssize(items)));
  for (Index k = 0; k < std::ssize(kept); ++k)
    kept[k] = items[(2 * k + 1) * std::ssize(items) / (2 * std::ssize(kept))];
  return kept;
}

/// About `most` samples, in a few long stretches: from each part of the data, that where the inputs vary
/// most.
inline Dataset thinned(Dataset data, Index most) {
  constexpr Index parts = 2;
  constexpr Index places = 8;
  const Index columns = data.y.cols();
  if (data.size() <= most) return data;
  const Index length = most * columns / data.size() / parts;
  Index kept_to = 0;
  for (Index part = 0; part < parts; ++part) {
    Index best = 0;
    double largest = -1;
    for (Index k = 0; k <= places; ++k) {
      const Index start = part * (columns / parts) + k * (columns / parts - length) / places;
      const Eigen::MatrixXd u = data.u.middleCols(start, length).cwiseMax(-3).cwiseMin(3);
      const double variation =
          u.squaredNorm() - u.rowwise().sum().squaredNorm() / static_cast<double>(length);
      if (variation <= largest) continue;
      largest = variation;
      best = start;
    }
    if (best > kept_to) data.leave_out(kept_to, best, true);
    kept_to = best + length;
  }
  data.leave_out(kept_to, columns, true);
  return data;
}

}  // namespace detail
}  // namespace probedyn
