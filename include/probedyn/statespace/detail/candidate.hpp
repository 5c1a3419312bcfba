#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <optional>

#include "probedyn/statespace/detail/subspace.hpp"
#include "probedyn/statespace/prediction_error.hpp"

// A model under trial: how it is refitted, and the neighbours from which a fit may start.

namespace probedyn::detail {

/// A standardised model, and how it did.
struct Candidate {
  StateSpaceModel model;
  bool free_run_fit = false;  ///< the plant was fitted to its free run, and only K to the one-step errors
  std::optional<double> held_pole{};  ///< one that the fit does not move, such as 1 for an integrator
  double score = HUGE_VAL;            ///< a weighted mean of the logarithms of the multi-step errors
  double price = HUGE_VAL;            ///< what one more state could gain in that by fitting noise

  bool beats(const Candidate& other, double margin = 0) const {
    constexpr double states_for_a_free_run_fit = 0.2;
    if (!std::isfinite(score) || !std::isfinite(other.score)) return score < other.score;
    const double extra = static_cast<double>(model.order() - other.model.order()) +
                         states_for_a_free_run_fit * ((free_run_fit ? 1 : 0) - (other.free_run_fit ? 1 : 0));
    return score + std::min(price, other.price) * extra + margin < other.score;
  }
};

/// The multiplications that one Gauss-Newton step may take, in the search and in the last fit.
inline constexpr Index search_work = 12'000'000;
inline constexpr Index final_work = 400'000'000;

/// Refits a candidate in the way that it was fitted. A model too large for `work` is only evaluated.
inline Evaluation refit(Candidate& candidate, const Batch& batch, int iterations,
                        Index work = 10 * search_work) {
  StateSpaceModel& model = candidate.model;
  if (step_work(model.order(), model.outputs(), model.inputs()) * rows_of(batch) > work) iterations = 0;
  if (!candidate.free_run_fit) {
    Evaluation evaluation = refine(model, batch, Unknowns::all, iterations, candidate.held_pole);
    if (candidate.held_pole != 1 || !std::isfinite(evaluation.cost)) return evaluation;
    level_free_run(model, batch, evaluation);
    return refine(model, batch, Unknowns::noise, 0);
  }
  const Eigen::MatrixXd K = model.K;
  const Eigen::MatrixXd noise = model.noise;
  model.K.setZero();
  refine(model, batch, Unknowns::dynamics, iterations, candidate.held_pole);
  model.K = K;
  model.noise = noise;
  if (!stabilise_predictor(model)) return {};
  return refine(model, batch, Unknowns::noise, iterations / 2);
}

/// The same model with one more state, which one output shows and nothing drives yet.
inline StateSpaceModel with_state(StateSpaceModel model, double pole) {
  const Index n = model.order();
  model.A = block_diagonal(model.A, Eigen::MatrixXd::Constant(1, 1, pole));
  for (Eigen::MatrixXd* drive : {&model.B, &model.K})
    *drive = stacked(*drive, Eigen::MatrixXd::Zero(1, drive->cols()));
  model.drift = stacked(model.drift, Eigen::MatrixXd::Zero(1, 1));
  model.C = stacked(model.C.transpose(), Eigen::MatrixXd::Zero(1, model.outputs())).transpose();
  model.C(n % model.outputs(), n) = 1;
  return model;
}

/// A stable model near this one: the predictor for a plant with hardly any noise mirrors its growing poles.
inline StateSpaceModel with_mirrored_poles(StateSpaceModel model) {
  StateSpaceModel quiet = model;
  quiet.K.setZero();
  stabilise_predictor(quiet);
  model.A -= times(quiet.K, model.C);
  return model;
}

/// The other modes of a model, each as it is.
inline StateSpaceModel without_mode(StateSpaceModel model, std::complex<double> pole) {
  using Eigen::MatrixXd;
  const Index n = model.order();
  const MatrixXd shifted = model.A - pole.real() * identity(n);
  // P annuls the mode, and its range Q holds the others.
  const MatrixXd P =
      pole.imag() > 0 ? times(shifted, shifted) + std::norm(pole.imag()) * identity(n) : shifted;
  const MatrixXd Q = singular_values(P).U.leftCols(n - (pole.imag() > 0 ? 2 : 1));
  const MatrixXd onto = times(singular_values(times(P, Q)).inverse(Q.cols()), P);
  model.A = times(onto, times(model.A, Q));
  model.B = times(onto, model.B), model.K = times(onto, model.K), model.drift = times(onto, model.drift);
  model.C = times(model.C, Q);
  return model;
}

}  // namespace probedyn::detail
