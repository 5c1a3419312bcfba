#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "probedyn/numerics/quantiles.hpp"
#include "probedyn/statespace/detail/candidate.hpp"
#include "probedyn/statespace/detail/timing.hpp"

// A mode x⁺ = a x + b u with a > 1 stays bounded only because later inputs undo it: x(t) = −Σ a^(−k−1) b u(t
// + k). So a model that lacks such a mode has errors that foretell the inputs. So has any model under slow
// feedback.

namespace probedyn::detail {

/// A regression of the prediction errors on the bounded solution of w⁺ = pole w + u.
struct LookAhead {
  double pole = 1;
  double evidence = 0;     ///< twice the log-likelihood that it adds
  Eigen::MatrixXd effect;  ///< outputs × inputs

  double p_value() const { return effect.size() == 0 ? 1 : chi_square_tail(effect.size(), evidence); }
};

/// The most telling of a few poles.
inline LookAhead look_ahead(const Batch& batch, const Evaluation& evaluation,
                            std::initializer_list<double> poles = {1.008, 1.02, 1.05}) {
  const Index p = batch[0].y.rows();
  const Index m = batch[0].u.rows();
  LookAhead best;
  for (const double pole : poles) {
    Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(1 + m + p, 1 + m + p);
    for (std::size_t k = 0; k < batch.size(); ++k) {
      Eigen::MatrixXd w = -batch[k].u / pole;
      for (Index t = w.cols() - 2; t >= 0; --t) w.col(t) += w.col(t + 1) / pole;
      add_squares(gram, stacked(stacked(Eigen::MatrixXd::Ones(1, w.cols()), w), evaluation.runs[k].error));
    }
    const Eigen::MatrixXd root = ridged_factor(floored(mirrored(gram)));
    const double evidence = gram(0, 0) * (log_determinant(square_of(root.bottomRightCorner(p, m + p))) -
                                          log_determinant(square_of(root.bottomRightCorner(p, p))));
    if (!(evidence > best.evidence)) continue;
    best = {pole, evidence, times(root.block(1 + m, 1, p, m), invert_lower(root.block(1, 1, m, m)))};
  }
  return best;
}

/// The model with one more state, which explains its errors as `ahead` does. The predictor mirrors its pole.
inline StateSpaceModel with_growing_mode(const StateSpaceModel& model, const LookAhead& ahead) {
  const Index n = model.order();
  const Eigen::MatrixXd W = whitener(model.noise);
  const SingularValues parts = singular_values(times(W, ahead.effect));
  const Eigen::MatrixXd seen = times(ridged_factor(model.noise), parts.U.leftCols(1));
  const Eigen::MatrixXd reading = times(parts.U.leftCols(1).transpose(), W);  // reading × seen = 1
  StateSpaceModel grown = with_state(model, ahead.pole);
  grown.A.topRightCorner(n, 1) = times(model.K, seen);
  grown.B.bottomRows(1) = times(reading, ahead.effect);
  grown.C.rightCols(1) = seen;
  grown.K.bottomRows(1) = (ahead.pole - 1 / ahead.pole) * reading;
  return grown;
}

/// The poles that multiply a state many times over in this many samples.
inline Index growing_modes(const StateSpaceModel& model, Index samples) {
  constexpr double least_growth = 3;  // its logarithm
  return std::ranges::count_if(eigenvalues(model.A), [&](auto pole) {
    return std::log(std::abs(pole)) * static_cast<double>(samples) > least_growth;
  });
}

/// The fit with an unstable mode that it lacked, if the data allow one. Missing one loses the plant, so it
/// need not pay the usual price of a state. Data without one object, since its pole costs them 2 log(pole) a
/// sample.
inline std::optional<Candidate> with_hidden_mode(const Candidate& fitted, const Batch& batch) {
  constexpr double hint = 0.05;
  constexpr double false_alarm_rate = 1e-3;
  constexpr double objection = 4;  // in twice the log-likelihood
  constexpr int iterations = 12;
  const Index rows = rows_of(batch);
  // Beside an unstable mode, a second one fits by nearly cancelling it.
  if (growing_modes(fitted.model, rows) > 0) return std::nullopt;
  if (!(look_ahead(batch, evaluate(fitted.model, batch)).p_value() < hint)) return std::nullopt;
  const auto has_more = [&](const Candidate& other) {
    return growing_modes(other.model, rows) > growing_modes(fitted.model, rows);
  };

  Candidate plain{fitted.model, false, {}, fitted.score};
  const Evaluation without = refit(plain, batch, iterations);
  if (has_more(plain)) return plain;
  const LookAhead ahead = look_ahead(batch, without);
  if (ahead.effect.size() == 0) return std::nullopt;
  const auto gain_of = [&](Candidate& candidate) {
    return static_cast<double>(rows) * (without.cost - refit(candidate, batch, iterations).cost);
  };
  // The pole is held at first, since the fit would otherwise slide to its stable mirror image.
  Candidate held{with_growing_mode(plain.model, ahead), false, ahead.pole, fitted.score};
  const double held_gain = gain_of(held);
  Candidate freed{held.model, false, {}, fitted.score};
  const double freed_gain = gain_of(freed);
  const Candidate& found = has_more(freed) ? freed : held;
  const double gain = has_more(freed) ? freed_gain : held_gain;

  const double handicap =
      2 * static_cast<double>(rows) * std::log(std::min(ahead.pole, spectral_radius(found.model.A)));
  const Index unknowns = fitted.model.inputs() + 2 * fitted.model.outputs();
  if (!has_more(found) || !(gain > std::max(0.0, freed_gain - objection)) ||
      chi_square_tail(unknowns, gain + handicap) > false_alarm_rate)
    return std::nullopt;
  if (significant(ahead.evidence, ahead.effect.size())) return found;
  // Without plain feedback, it may only be that any slow state helps a model that has too few.
  Candidate mirror{with_state(plain.model, 1 / ahead.pole)};
  if (gain_of(mirror) > gain + objection && !has_more(mirror)) return std::nullopt;
  return found;
}

/// A model with an unstable mode that a stable fit lacks, if the errors point to one and the data do not
/// object, or if it fits better in spite of its pole. The evidence is too weak to prefer it, so a controller
/// must suit both.
inline std::optional<StateSpaceModel> with_faint_mode(const StateSpaceModel& fitted, const Batch& batch,
                                                      bool feedback) {
  const double false_alarm_rate = feedback ? 1e-2 : 1e-3;  // only feedback keeps such a mode bounded
  constexpr double objection = 10;                         // in twice the log-likelihood
  // Likewise. Each unknown of the new state gains about 1 by chance.
  const auto support =
      static_cast<double>(std::max<Index>(2 * (fitted.inputs() + 2 * fitted.outputs() - 6), 5));
  constexpr int iterations = 12;
  const Index rows = rows_of(batch);
  const Evaluation without = evaluate(fitted, batch);
  if (growing_modes(fitted, rows) > 0) return std::nullopt;
  const bool pointed_to = look_ahead(batch, without).p_value() < false_alarm_rate;
  if (!pointed_to && !feedback) return std::nullopt;
  for (const double pole : {1.02, 1.01}) {
    const LookAhead ahead = look_ahead(batch, without, {pole});
    if (ahead.effect.size() == 0) continue;
    Candidate held{with_growing_mode(fitted, ahead), false, pole};
    const double loss = static_cast<double>(rows) * (refit(held, batch, iterations).cost - without.cost);
    if (loss < (pointed_to ? objection : -support)) return held.model;
  }
  if (!feedback) return std::nullopt;
  // Or the fit has the mode, and slid to a stable pole in its place.
  Candidate moved{fitted, false, 1.02};
  moved.model.A = with_pole(fitted.A, *moved.held_pole);
  if (!stabilise_predictor(moved.model)) return std::nullopt;
  const double loss = static_cast<double>(rows) * (refit(moved, batch, iterations).cost - without.cost);
  if (loss < 0) return moved.model;
  return std::nullopt;
}

}  // namespace probedyn::detail
