#pragma once

#include <algorithm>
#include <vector>

#include "probedyn/core/delay_line.hpp"
#include "probedyn/estimate/sensors.hpp"
#include "probedyn/estimate/state_filter.hpp"
#include "probedyn/models/discretisation.hpp"
#include "probedyn/statespace/validation.hpp"

namespace probedyn {

/// A model of a log, with what it takes to find its state from readings.
template <FilteredModel M>
struct FittedModel {
  M model;
  Discretisation discretisation;  ///< with `measured` and `delays` filled in
  Imperfections imperfections;
  Eigen::VectorXd usual_state;  ///< the guess for a state that no sensor reads
};

namespace detail {

inline Index warm_up_rows(Index length) { return std::clamp<Index>(length / 10, 1, max_warm_up_rows); }

template <FilteredModel M>
Eigen::ArrayXd output_spreads(const FittedModel<M>& fitted) {
  Eigen::ArrayXd spreads(fitted.discretisation.measured.size());
  for (Index s = 0; s < spreads.size(); ++s)
    spreads(s) = fitted.imperfections.spread(fitted.discretisation.measured[s]);
  return spreads;
}

/// A Kalman filter on a fitted model, to which it refers.
template <FilteredModel M>
class Follower {
 public:
  explicit Follower(const FittedModel<M>& fitted)
      : fitted_(&fitted), filter_(fitted.model, fitted.discretisation.dt) {
    filter_.stepper().fix_steps(fitted.discretisation.substeps);
  }

  const typename M::State& state() const { return filter_.x; }

  /// Forgets all before this reading.
  void start(const double* reading) {
    filter_.x = fitted_->usual_state;
    for (Index s = 0; s < readings(); ++s) filter_.x(measured(s)) = reading[s];
    filter_.doubt(fitted_->imperfections.spread);
    correct(reading);
  }

  /// Finds the state at a row of a segment, from the readings that lead up to it.
  void arrive_at(const Segment& segment, Index row) {
    const Index first = std::max<Index>(row + 1 - max_warm_up_rows, 0);
    start(&segment.y(0, first));
    for (Index t = first; t < row; ++t) {
      predict(segment.u.col(t));
      take(&segment.y(0, t + 1));
    }
  }

  void predict(const typename M::Input& u) {
    filter_.predict(fitted_->model, u, fitted_->imperfections.process);
  }

  /// Takes the reading that follows predict(), or starts again if the filter has overflowed.
  void take(const double* reading) {
    correct(reading);
    if (!filter_.x.allFinite() || !filter_.covariance.allFinite()) start(reading);
  }

  /// Any state one sample on.
  void advance(typename M::State& x, const typename M::Input& u) { filter_.advance(fitted_->model, x, u); }

  /// What the sensors would read in the state x, with each angle in the turn nearest to `reading`.
  void read(const typename M::State& x, const double* reading, Eigen::VectorXd& out) const {
    out.resize(readings());
    for (Index s = 0; s < readings(); ++s)
      out(s) = reading[s] + fitted_->model.coordinates().offset(measured(s), x(measured(s)), reading[s]);
  }

 private:
  Index readings() const { return std::ssize(fitted_->discretisation.measured); }
  Index measured(Index s) const { return fitted_->discretisation.measured[s]; }

  void correct(const double* reading) {
    for (Index s = 0; s < readings(); ++s)
      filter_.correct(fitted_->model, measured(s), reading[s], fitted_->imperfections.sensor(s));
  }

  const FittedModel<M>* fitted_;
  StateFilter<M> filter_;
};

}  // namespace detail

/// The errors over the samples that follow each segment's warm-up, which is that of a linear model. The
/// one-step prediction is a Kalman filter's, and the free run starts from its state.
template <FilteredModel M, SampleSource Source>
Result<Validation> validate(const FittedModel<M>& fitted, const Source& source,
                            const PredictionVisitor& visit = {}) {
  const Index p = std::ssize(fitted.discretisation.measured);
  if (source.states() != p || source.inputs() != fitted.model.inputs()) return detail::mismatched_samples();
  std::vector<Index> lengths;
  Outcome read = source.replay([&](const Eigen::VectorXd&, bool starts) {
    if (starts || lengths.empty()) lengths.push_back(0);
    ++lengths.back();
  });
  if (!read) return read;

  detail::Follower<M> follower(fitted);
  const std::vector<Index>& delays = fitted.discretisation.delays;
  DelayLine sent(source.inputs(), std::ranges::max(delays) + 1);
  typename M::State simulated = follower.state();
  typename M::Input u = M::Input::Zero(source.inputs());
  Eigen::VectorXd measured, one_step, free_run;
  Validation sums{Eigen::VectorXd::Zero(p), Eigen::VectorXd::Zero(p)};
  std::size_t segment = 0;
  Index row = -1, warm_up = 0;
  read = source.replay([&](const Eigen::VectorXd& sample, bool starts) {
    row = starts ? 0 : row + 1;
    if (row == 0) sent.fill(sample.tail(u.size()));  // as if each input had always had its first value
    sent.push(sample.tail(u.size()));
    for (Index j = 0; j < u.size(); ++j) u(j) = sent[1 + delays[j]](j);
    if (row == 0) {
      warm_up = detail::warm_up_rows(lengths[std::min(segment++, lengths.size() - 1)]);
      return follower.start(sample.data());
    }
    if (row == warm_up) simulated = follower.state();
    follower.predict(u);
    if (row >= warm_up) {
      follower.advance(simulated, u);
      measured = sample.head(p);
      follower.read(follower.state(), sample.data(), one_step);
      follower.read(simulated, sample.data(), free_run);
      sums.one_step_rmse += (one_step - measured).cwiseAbs2();
      sums.free_run_rmse += (free_run - measured).cwiseAbs2();
      ++sums.transitions;
      if (visit) visit(measured, one_step, free_run, row == warm_up);
    }
    follower.take(sample.data());
  });
  if (!read) return read;
  if (sums.transitions == 0) return {Status::too_few_samples, "no segment is longer than one sample"};
  return detail::root_means(sums);
}

}  // namespace probedyn
