#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "probedyn/learn/validation.hpp"
#include "probedyn/statespace/detail/predictor.hpp"

namespace probedyn {

/// The rows at the start of a segment that set the state: at most this many, and a tenth of the segment. A
/// linear model gets as many for every two states of each output, since close modes take long to tell apart.
inline constexpr Index max_warm_up_rows = 50;

namespace detail {

/// Runs the predictor and the free run over segments that arrive a sample at a time, in bounded memory.
class StreamedRuns {
 public:
  StreamedRuns(const StateSpaceModel& model, const PredictionVisitor& visit)
      : model_(&model),
        visit_(&visit),
        kept_(std::max<Index>(std::ranges::max(model.delays), 0)),
        samples_(model.outputs() + model.inputs(), kept_ + chunk),
        sums_{Eigen::VectorXd::Zero(model.outputs()), Eigen::VectorXd::Zero(model.outputs())} {}

  void add(const Eigen::VectorXd& sample, bool starts_segment) {
    if (starts_segment) end_segment();
    if (count_ == chunk) flush(chunk - 1);  // an input that shows in its own row needs one sample more
    if (count_ == 0) samples_.leftCols(kept_).colwise() = sample;
    samples_.col(kept_ + count_++) = sample;
  }

  const Validation& sums() {
    end_segment();
    return sums_;
  }

 private:
  static constexpr Index chunk = 60 * max_warm_up_rows;

  void end_segment() {
    if (count_ > 0) flush(count_);
    started_ = false;
  }

  void flush(Index length) {
    const StateSpaceModel& model = *model_;
    const Index p = model.outputs();
    Segment segment{samples_.block(0, kept_, p, length), Eigen::MatrixXd(model.inputs(), length)};
    for (Index j = 0; j < model.inputs(); ++j) {
      for (Index t = 0; t < length; ++t)
        segment.u(j, t) = samples_(p + j, kept_ + std::min(t - model.delays[j], count_ - 1));
    }
    const Eigen::MatrixXd drive = forcing(model, segment);
    const Index most = max_warm_up_rows * std::max<Index>(model.order() / (2 * p), 1);
    const Index warm_up = started_ ? 0 : std::clamp<Index>(length / 10, 1, most);
    if (!started_) {
      const PredictedRun start =
          predict(model, {segment.y.leftCols(warm_up), segment.u.leftCols(warm_up)}, 1);
      free_ = predicted_ = times(model.A, start.x.rightCols(1)) + times(model.K, start.error.rightCols(1)) +
                           drive.col(warm_up - 1);
    }
    Eigen::VectorXd measured, one_step, free_run, error, next;
    for (Index t = warm_up; t < length; ++t) {
      measured = segment.y.col(t);
      one_step = free_run = model.output_offset;
      add_product(model.C, predicted_.data(), one_step.data());
      add_product(model.C, free_.data(), free_run.data());
      error = measured - one_step;
      sums_.one_step_rmse += error.cwiseAbs2();
      sums_.free_run_rmse += (measured - free_run).cwiseAbs2();
      ++sums_.transitions;
      if (*visit_) (*visit_)(measured, one_step, free_run, !started_ && t == warm_up);
      for (Eigen::VectorXd* state : {&predicted_, &free_}) {
        next = drive.col(t);
        add_product(model.A, state->data(), next.data());
        state->swap(next);
      }
      add_product(model.K, error.data(), predicted_.data());
    }
    started_ = true;
    count_ -= length;
    samples_.leftCols(kept_ + count_) = samples_.middleCols(length, kept_ + count_).eval();
  }

  const StateSpaceModel* model_;
  const PredictionVisitor* visit_;
  Index kept_;  ///< earlier samples, for the delays
  Eigen::MatrixXd samples_;
  Validation sums_;
  Eigen::VectorXd predicted_, free_;
  Index count_ = 0;
  bool started_ = false;
};

}  // namespace detail

/// The errors over the samples that follow each segment's warm-up. Before a segment, each input is taken to
/// have had its first value.
template <SampleSource Source>
Result<Validation> validate(const StateSpaceModel& model, const Source& source,
                            const PredictionVisitor& visit = {}) {
  if (source.states() != model.outputs() || source.inputs() != model.inputs())
    return detail::mismatched_samples();
  detail::StreamedRuns runs(model, visit);
  const Outcome outcome =
      source.replay([&](const Eigen::VectorXd& sample, bool starts) { runs.add(sample, starts); });
  if (!outcome) return outcome;
  if (runs.sums().transitions == 0) return {Status::too_few_samples, "no segment is longer than one sample"};
  return detail::root_means(runs.sums());
}

}  // namespace probedyn
