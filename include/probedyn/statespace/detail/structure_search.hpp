#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/statespace/detail/candidate.hpp"

namespace probedyn::detail {

/// The loss in twice the log-likelihood past which the data rule a delay out.
inline constexpr double delay_objection = 12;

/// How far ahead a model's errors count.
enum class Horizon {
  whole_run,
  output_error,  ///< likewise, and every model is fitted to its free run
  /// Under feedback the later inputs betray the noise, and a wrong model can use that to simulate better. So
  /// an error counts only while it is too small a share of the output's variance for that to matter.
  while_small,
  one_step
};

/// Chooses the order and the delays by the error of simulations from one sample to a whole run long.
class StructureSearch {
 public:
  /// Every candidate is judged on the samples that `skip` leaves.
  StructureSearch(const Dataset& data, Index skip, Horizon horizon, Index least_order, Index most_order)
      : data_(&data), skip_(skip), least_order_(least_order), most_order_(most_order), horizon_(horizon) {}

  const Candidate& best() const { return best_; }

  /// Whether the best model's free run leaves so little that no wider search is worth its time.
  bool runs_true() const {
    const Batch batch = aligned(*data_, best_.model.delays, skip_);
    return multi_step_error(best_.model, batch, evaluate(best_.model, batch), data_->usual_length()).mean() <
           largest_error_under_feedback;
  }

  /// Raises the order until two in a row bring nothing. True if it found a better model.
  bool try_orders(const std::vector<Index>& delays, Index most_order) {
    return offer(best_order(delays, most_order, std::nullopt), 0);
  }

  /// Where the plant has lightly damped modes far below the sample rate, one-step fits see only one of them,
  /// and cannot run freely. Laguerre filters of the outputs' bandwidth see such a log as lags would see it
  /// decimated. Their many starts also fit noise well, so a model from them must cut the errors' variance by
  /// a factor of e.
  void try_oversampled(const std::vector<Index>& delays) {
    const Batch batch = aligned(*data_, best_.model.delays, skip_);
    const auto frequency = smooth_frequency(batch);
    if (!frequency || *frequency > oversampled || runs_true()) return;
    // With more states than the log has periods, they would fit anything.
    const auto periods =
        static_cast<Index>(*frequency * static_cast<double>(data_->size()) / (2 * std::numbers::pi));
    const Index most = std::min(most_order_, least_order_ + periods);
    if (!offer(best_order(delays, most, 1 - *frequency), static_cast<double>(data_->size()))) return;
    // Spare states may only have helped the fit on its way.
    const auto spares = [&](const Mode& mode) {
      Candidate fewer{without_mode(best_.model, mode.pole), best_.free_run_fit};
      if (fewer.model.order() >= least_order_ && stabilise_predictor(fewer.model))
        judge(fewer, aligned(*data_, delays, skip_), 15);
      return offer(std::move(fewer), 0);
    };
    while (best_.model.order() > 2 && std::ranges::any_of(modes(best_.model), spares)) continue;
  }

  /// Moves one input's delay while that helps, and trades states for delay. True if the delay changed.
  bool try_delays(Index input, Index most_delay) {
    const Index before = best_.model.delays[input];
    for (const Index direction : {1, -1}) {
      for (Index stride = 1; stride > 0;) {
        Candidate moved{best_.model, best_.free_run_fit, best_.held_pole};
        Index& delay = moved.model.delays[input];
        delay += direction * stride;
        if (delay >= 0 && delay <= most_delay) judge(moved, aligned(*data_, moved.model.delays, skip_), 6);
        stride = offer(std::move(moved), 4) ? 2 * stride : stride / 2;
      }
      if (best_.model.delays[input] != before) break;
    }
    for (bool traded = true; traded && best_.model.order() > least_order_;) {
      std::vector<Index> longer = best_.model.delays;
      const Index order = best_.model.order() - 1;
      const Index least = std::exchange(least_order_, order);
      traded = ++longer[input] <= most_delay && try_orders(longer, order);
      least_order_ = least;
    }
    return best_.model.delays[input] != before;
  }

  /// Two lags answer a step slowly at first, and noise hides that, so other delays fit as well with a zero.
  /// If the data allow it, the delay is that from which the response builds up: its increments go as 1, 3, 5.
  bool try_smooth_start(Index input) {
    constexpr double farthest = 12;  // samples
    const StateSpaceModel& model = best_.model;
    const Eigen::VectorXd first = times(model.C, model.B.col(input));
    const Eigen::VectorXd growth = times(model.C, times(model.A, model.B.col(input))) - first;
    const double shift = std::round(0.5 - first.dot(growth) / growth.squaredNorm());
    if (model.order() == model.outputs() || model.delays[input] < 0 || !(std::abs(shift) < farthest))
      return false;
    const bool runs_free = !under_feedback() && can_run_free(model, data_->usual_length());
    Candidate moved{model, runs_free || best_.free_run_fit, best_.held_pole};
    moved.model.delays[input] = std::max<Index>(model.delays[input] + std::lround(shift), 0);
    if (moved.model.delays == model.delays) return false;
    for (Index k = model.delays[input]; k < moved.model.delays[input]; ++k)
      moved.model.B.col(input) = times(model.A, moved.model.B.col(input));  // keeps the later response
    const Batch batch = aligned(*data_, moved.model.delays, skip_);
    const double loss =
        judge(moved, batch, 15).cost - evaluate(model, aligned(*data_, model.delays, skip_)).cost;
    return loss * static_cast<double>(rows_of(batch)) < delay_objection &&
           offer(std::move(moved), -best_.price * static_cast<double>(data_->size()));
  }

 private:
  static constexpr double largest_error_under_feedback = 0.03;
  static constexpr double least_gain_of_a_state = 0.02;
  static constexpr double middling_pole = 0.6;
  static constexpr double oversampled = 0.5;  // radians a sample
  static constexpr Index longest_span = 16;

  bool under_feedback() const { return horizon_ == Horizon::while_small || horizon_ == Horizon::one_step; }

  /// Where the outputs' power lies, in radians a sample, if they are smooth: each change is much like the
  /// last, over some span that their noise does not swamp.
  static std::optional<double> smooth_frequency(const Batch& batch) {
    for (Index span = 1; span <= longest_span; span *= 2) {
      double squares = 0, changes = 0, bends = 0;
      for (const Segment& part : batch) {
        const Index length = part.length() - 2 * span;
        if (length <= 0) continue;
        const auto y = [&](Index k) { return part.y.middleCols(k * span, length); };
        squares += y(0).squaredNorm(), changes += (y(1) - y(0)).squaredNorm();
        bends += (y(2) - 2 * y(1) + y(0)).squaredNorm();
      }
      if (bends < changes) return std::sqrt(changes / squares) / static_cast<double>(span);
    }
    return std::nullopt;
  }

  Candidate best_order(const std::vector<Index>& delays, Index most_order,
                       std::optional<double> laguerre_pole) const {
    const Batch batch = aligned(*data_, delays, skip_);
    if (batch.empty()) return {};
    const Index filters = affordable_filters(*data_, 8, 18);
    const double reach = std::min(static_cast<double>(data_->usual_length()) / 30, 300.0);
    std::vector<Subspace> starts{{batch, Basis::graded(filters, 1)}};
    if (starts[0].depth() > filters / 3 && filters > 2)
      starts.emplace_back(batch, Basis::graded(filters, reach));
    std::optional<Subspace> slow;
    if (laguerre_pole)
      slow.emplace(batch, Basis{std::vector(std::min(filters, most_order_), *laguerre_pole)});

    Candidate leader;
    Start lower;
    // Modes that lie close together pay their price only once all of them are in the model.
    const Index patience = slow ? 6 : 2;
    for (Index order = least_order_, idle = 0; order <= std::min(most_order, most_order_) && idle < patience;
         ++order) {
      Candidate found = fit_order(starts, slow, lower, batch, order);
      found.model.delays = delays;
      const bool leads = found.beats(leader);
      idle = leads ? 0 : idle + 1;
      if (leads) leader = std::move(found);
    }
    return leader;
  }

  bool offer(Candidate candidate, double evidence) {
    if (!candidate.beats(best_, evidence / static_cast<double>(data_->size()))) return false;
    best_ = std::move(candidate);
    return true;
  }

  struct Start {
    StateSpaceModel model;
    double cost = HUGE_VAL;
  };

  /// `lower` is the one-step fit of the order below, and becomes that of this one.
  Candidate fit_order(std::vector<Subspace>& subspaces, std::optional<Subspace>& slow, Start& lower,
                      const Batch& batch, Index order) const {
    Start start;
    const auto consider = [&](std::optional<StateSpaceModel> model) {
      const double cost = model ? evaluate(*model, batch).cost : HUGE_VAL;
      if (cost < start.cost) start = {*std::move(model), cost};
    };
    for (Subspace& subspace : subspaces) consider(subspace.model(order, subspace.depth()));
    consider(subspaces[0].model(order, 1));
    if (std::isinf(start.cost)) return {};
    Candidate fitted{start.model};
    Evaluation evaluation = judge(fitted, batch, 15);
    if (evaluation.cost > lower.cost) {  // a local minimum
      fitted = {with_state(lower.model, middling_pole)};
      evaluation = judge(fitted, batch, 15);
    }
    // The filters' own poles make this start a poor predictor, so it is judged only after its fit.
    if (auto filtered = slow ? slow->model(order, 1) : std::nullopt) {
      Candidate other{*std::move(filtered)};
      Evaluation its = judge(other, batch, 15);
      if (other.beats(fitted, other.price)) fitted = std::move(other), evaluation = std::move(its);
    }
    lower = {fitted.model, evaluation.cost};
    if (horizon_ == Horizon::one_step || !std::isfinite(fitted.score)) return fitted;

    // A pole that the log is too short to tell from 1 is tried there, lest it be spent on this log's trend.
    constexpr double time_constants_in_a_run = 3;
    const Index length = data_->usual_length();
    if (std::ranges::any_of(eigenvalues(fitted.model.A), [&](auto pole) {
          return std::abs(pole - 1.0) * static_cast<double>(length) < time_constants_in_a_run;
        })) {
      Candidate held{fitted.model, false, 1};
      held.model.A = with_pole(held.model.A, 1);
      Evaluation its = stabilise_predictor(held.model) ? judge(held, batch, 8) : Evaluation();
      if (held.beats(fitted)) {
        fitted = std::move(held);
        evaluation = std::move(its);
      }
    }

    Candidate simulated{fitted.model, true, fitted.held_pole};
    if (horizon_ == Horizon::output_error) {
      constexpr double integrator = 1 + 1e-6;
      if (spectral_radius(fitted.model.A) > integrator) simulated = {with_mirrored_poles(fitted.model), true};
      judge(simulated, batch, 15);
      return simulated;
    }
    // A free run that is much worse than the one-step errors shows slow noise or a misfit.
    if (!can_run_free(fitted.model, length)) return fitted;
    const double free_run = multi_step_error(fitted.model, batch, evaluation, length).sum();
    if (free_run < 1.1 * evaluation.noise.trace()) return fitted;
    judge(simulated, batch, 15);
    return simulated.beats(fitted) ? simulated : fitted;
  }

  Evaluation judge(Candidate& candidate, const Batch& batch, int iterations) const {
    const Evaluation evaluation = refit(candidate, batch, iterations);
    const StateSpaceModel& model = candidate.model;
    candidate.score = HUGE_VAL;
    if (!std::isfinite(evaluation.cost)) return evaluation;
    const auto rows = static_cast<double>(rows_of(batch));
    const bool feedback = under_feedback();
    const double ceiling = feedback ? largest_error_under_feedback : 1;
    const auto per_state = static_cast<double>(model.inputs() + 2 * model.outputs() + std::ssize(batch) - 1);
    std::vector<Index> horizons;
    for (Index horizon = data_->usual_length(); horizon >= 4; horizon /= 5) horizons.push_back(horizon);

    // The free run weighs as much as all other horizons, and under feedback so do the one-step errors.
    const double rest = 0.5 / static_cast<double>(horizons.size());
    candidate.score = (feedback ? 0.5 : rest) * evaluation.cost;
    candidate.price = least_gain_of_a_state + per_state * std::log(rows) / rows;
    for (const Index horizon : horizons) {
      if (horizon_ == Horizon::one_step) break;
      const double weight = horizon == horizons[0] ? 0.5 : rest;
      const Eigen::ArrayXd errors =
          multi_step_error(model, batch, evaluation, horizon).array() + noise_floor * noise_floor;
      candidate.score += weight * (errors / ceiling).min(1).log().sum();
      if (!(errors.minCoeff() < ceiling)) continue;
      // Errors that have grown this much from one step stay alike for about as many samples, and so count as
      // fewer.
      const double alike = std::min((errors.min(1) / evaluation.noise.diagonal().array()).mean(),
                                    static_cast<double>(horizon));
      candidate.price += weight * std::log1p(per_state * alike / rows);
    }
    return evaluation;
  }

  const Dataset* data_;
  Index skip_, least_order_, most_order_;
  Horizon horizon_;
  Candidate best_;
};

}  // namespace probedyn::detail
