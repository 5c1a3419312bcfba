#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/statespace/dataset.hpp"

namespace probedyn {
namespace detail {

/// The rows of a span before its first step, or all of them if no input moves. Nothing if an input does more
/// than go from one level to another, or an output is on its way somewhere before the step.
inline std::optional<Index> rows_before_step(const Dataset& data, Index begin, Index length) {
  constexpr double nearness = 0.1;  // of a range
  Index before = length;
  for (Index j = 0; j < data.u.rows(); ++j) {
    const Eigen::ArrayXd u = data.u.row(j).segment(begin, length);
    const double range = u.maxCoeff() - u.minCoeff();
    if (range <= nearness * (data.u.row(j).maxCoeff() - data.u.row(j).minCoeff())) continue;
    Index held = 0;
    while (held < length && std::abs(u(held) - u(0)) < nearness * range) ++held;
    if (((u.tail(length - held) - u(length - 1)).abs() >= nearness * range).any()) return std::nullopt;
    before = std::min(before, held);
  }
  for (Index i = 0, half = before / 2; i < data.y.rows() && half > 0 && before < length; ++i) {
    const Eigen::ArrayXd y = data.y.row(i).segment(begin, length);
    const double trend = y.segment(half, half).mean() - y.head(half).mean();
    if (2 * std::abs(trend) > nearness * (y.maxCoeff() - y.minCoeff())) return std::nullopt;
  }
  return before;
}

}  // namespace detail

/// A step test starts from rest, and all that it shows of the gain and the delay lies in its first rows,
/// which a fit would spend on the unknown state. So if no input steps more than once in a segment, the rest
/// before each step is extended backwards to a quarter of the segment. True if any was.
inline bool extend_rest(Dataset& data) {
  struct Span {
    Index begin = 0;
    Index end = 0;
    Index before = 0;
    Index added = 0;
  };
  std::vector<Span> spans;
  for (const Dataset::Run& run : data.runs) {
    if (spans.empty() || spans.back().begin != run.history) {
      if (run.begin != run.history) return false;
      spans.push_back({run.begin});
    }
    spans.back().end = run.end;
  }
  Index added = 0;
  for (Span& span : spans) {
    const auto before = detail::rows_before_step(data, span.begin, span.end - span.begin);
    if (!before) return false;
    span.before = *before;
    added += span.added = std::max<Index>((span.end - span.begin) / 4 - span.before, 0);
  }
  if (added == 0) return false;

  const Index columns = data.y.cols() + added;
  Dataset longer{Eigen::MatrixXd::Zero(data.y.rows(), columns),
                 Eigen::MatrixXd::Zero(data.u.rows(), columns)};
  longer.scaling = data.scaling;
  const auto append = [&](const Eigen::VectorXd& y, const Eigen::VectorXd& u, Index sample) {
    longer.y.col(std::ssize(longer.samples)) = y;
    longer.u.col(std::ssize(longer.samples)) = u;
    longer.samples.push_back(sample);
  };
  auto span = spans.begin();
  auto run = data.runs.begin();
  for (Index t = 0; t < std::ssize(data.samples); ++t) {
    if (span != spans.end() && span->begin == t) {
      const Index history = std::ssize(longer.samples);
      const Eigen::VectorXd y = data.y.middleCols(t, span->before).rowwise().mean();
      const Eigen::VectorXd u = data.u.middleCols(t, span->before).rowwise().mean();
      for (Index k = 0; k < span->added; ++k) append(y, u, data.samples[t]);
      const Index shift = history + span->added - t;
      for (; run != data.runs.end() && run->history == t; ++run)
        longer.runs.push_back({history, run->begin == t ? history : run->begin + shift, run->end + shift});
      ++span;
    }
    append(data.y.col(t), data.u.col(t), data.samples[t]);
  }
  data = std::move(longer);
  data.standardise();
  return true;
}

}  // namespace probedyn
