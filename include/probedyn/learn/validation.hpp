#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <string>

#include "probedyn/learn/lagged_model.hpp"

namespace probedyn {

/// Root-mean-square errors, one a state, over the samples that follow each segment's first L.
struct Validation {
  Eigen::VectorXd one_step_rmse;  ///< each prediction starts from measured samples
  Eigen::VectorXd free_run_rmse;  ///< only the inputs are measured; infinite if the simulation overflows
  Index transitions = 0;
};

/// Sees each measured x(t+1), its one-step prediction, its free-run prediction, and whether a segment starts.
using PredictionVisitor =
    std::function<void(const Eigen::VectorXd&, const Eigen::VectorXd&, const Eigen::VectorXd&, bool)>;

namespace detail {

inline Outcome mismatched_samples() {
  return {Status::wrong_size, "the samples and the model have different numbers of states or inputs"};
}

/// From sums of squares.
inline Validation root_means(const Validation& sums) {
  const auto root_mean = [&](double sum) {
    return std::isnan(sum) ? std::numeric_limits<double>::infinity()
                           : std::sqrt(sum / static_cast<double>(sums.transitions));
  };
  return Validation{sums.one_step_rmse.unaryExpr(root_mean), sums.free_run_rmse.unaryExpr(root_mean),
                    sums.transitions};
}

}  // namespace detail

template <LaggedPredictor Model, SampleSource Source>
Result<Validation> validate(Model& model, const Source& source, const PredictionVisitor& visit = {}) {
  const LagLayout layout = model.layout;
  if (source.states() != layout.states || source.inputs() != layout.inputs)
    return detail::mismatched_samples();
  Eigen::VectorXd one_step = Eigen::VectorXd::Zero(layout.states);
  Eigen::VectorXd free_run = one_step;
  Eigen::VectorXd simulated;
  Validation sums{one_step, one_step};
  const auto compare = [&](const Eigen::VectorXd& z, const Eigen::VectorXd& next, bool first) {
    if (first) {
      simulated = z;
    } else {
      layout.shift(simulated);
      simulated.head(layout.states) = free_run;
      simulated.tail(layout.inputs) = z.tail(layout.inputs);
    }
    model.predict(z, one_step);
    model.predict(simulated, free_run);
    sums.one_step_rmse += (one_step - next).cwiseAbs2();
    sums.free_run_rmse += (free_run - next).cwiseAbs2();
    ++sums.transitions;
    if (visit) visit(next, one_step, free_run, first);
  };
  if (Outcome outcome = for_each_transition(source, layout, compare); !outcome) return outcome;
  if (sums.transitions == 0) {
    return {Status::too_few_samples,
            "no segment is longer than the model's " + std::to_string(layout.lags) + " lags"};
  }
  return detail::root_means(sums);
}

}  // namespace probedyn
