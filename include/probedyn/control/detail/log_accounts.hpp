#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/control/detail/log_caveats.hpp"
#include "probedyn/control/detail/log_doubts.hpp"
#include "probedyn/statespace/rate_limit.hpp"
#include "probedyn/statespace/smoothing.hpp"

// A doubt about a log becomes a rival model that the controller must suit too, or another account of the log.

namespace probedyn::detail {

inline ControllerOptions controller_options(const IdentifyOptions& options, bool exact_timing = false) {
  return {options.set_point, options.weights, options.disturbances, exact_timing, options.input_range};
}

/// One fit to a log, with its rivals and the controller that suits them.
struct Account {
  StateSpaceFit fit;
  PlausiblePlants plants{};
  std::vector<std::string> caveats{};
  ControllerDesign design{};
};

/// The poles that a log of this length cannot tell from a drift or, at a `frequency`, from a hum.
inline Index lasting_modes(const StateSpaceModel& model, Index length, double frequency) {
  constexpr double fastest_decay = 12;  // in a run
  constexpr double fastest_growth = 1.5;
  return std::ranges::count_if(eigenvalues(model.A), [&](std::complex<double> pole) {
    const auto change = (pole / std::polar(1.0, frequency) - 1.0) * static_cast<double>(length);
    return std::abs(change) < fastest_decay && change.real() < fastest_growth;
  });
}

class Accounts {
 public:
  /// `checks` are those of the lagged model. It refers to `options`.
  Accounts(Dataset data, StateSpaceFit fit, const std::optional<ResidualChecks>& checks,
           const IdentifyOptions& options)
      : data_(std::move(data)),
        options_(&options),
        first_{std::move(fit)},
        in_step_(options.in_step),
        drifts_(checks && !checks->drift.passed()) {
    if (!options.in_step) doubt_smoothing(), doubt_rates(), doubt_order();
    first_.plants = plants_of(data_, first_.fit);
  }

  /// Without a design.
  const Account& first() const { return first_; }

  /// The account that allows the best controller. Beside a `proved` gain, only one that allows none is
  /// replaced.
  Account best(bool proved) const {
    Account best = designed(first_, proved);
    const Obstacle obstacle = best.design.obstacle;
    if (obstacle == Obstacle::no_effect ||
        (proved && (obstacle == Obstacle::none || obstacle == Obstacle::timing)))
      return best;

    // A model that simulates well may be poor at the frequencies that feedback needs.
    const bool held_back = best.fit.free_run_fit && best.design.margins.uncertainty > 0.95 * uncertainty_aim;
    if (!best.design.vouched_for() || held_back) best = better(best, one_step_account(data_), proved);

    constexpr double fewest_periods = 20;  // in a run; the notch of a slower hum would reach the steady gain
    for (const Mode& mode : modes(best.plants.nominal)) {
      const double frequency = std::arg(mode.pole);
      const bool hums =
          frequency * static_cast<double>(data_.usual_length()) > 2 * std::numbers::pi * fewest_periods &&
          lasting_modes(best.plants.nominal, data_.usual_length(), frequency) > 0;
      if (hums && !best.design.vouched_for()) best = filtered(best, frequency, proved);
    }
    best = filtered(best, 0, proved);
    return best.design.vouched_for() || proved ? best : with_fewer_inputs(std::move(best));
  }

 private:
  static constexpr Index most_inputs_to_spare = 4;  // each costs a design

  void doubt_smoothing() {
    smoothing_ = find_smoothing(data_);
    if (smoothing_.length == 0) return;
    data_ = roughened(std::move(data_), smoothing_);
    // A smoothed row holds part of the next, so it shows the noise that feedback answered as an effect.
    in_step_ = first_.fit.may_have_feedback();
    if (auto fit = fit_state_space(data_, {options_->order, options_->delays, false, in_step_}))
      first_.fit = *std::move(fit);
    first_.caveats.push_back(smoothing_caveat(smoothing_, options_->names, data_.y.rows()));
  }

  void doubt_rates() {
    const std::optional<RateLimits> limits = find_rate_limits(data_, first_.fit);
    if (!limits) return;
    const Index slowest = std::ranges::min_element(limits->rates) - limits->rates.begin();
    doubts_.push_back({limits->plant, Rival::Kind::level, data_.y.rows() + slowest});
    first_.caveats.push_back(rate_caveat(limits->rates, options_->names, data_.y.rows()));
  }

  /// Where an input may have caused the states of its row or answered them, the plant is fitted both ways.
  void doubt_order() {
    const StateSpaceFit& fit = first_.fit;
    for (Index j = 0; j < data_.u.rows() - options_->disturbances && !options_->delays; ++j) {
      const bool late = fit.model.delays[j] < 0;
      if (!order_in_doubt(fit.inputs[j], late, is_noisy(fit.standardised())) || !can_settle_order(fit, j))
        continue;
      StateSpaceOptions other{.order = options_->order, .in_step = late};
      if (!late) other.delays.emplace(fit.model.delays)[j] = -1;
      if (const auto rival = fit_state_space(data_, other))
        doubts_.push_back({rival->standardised(), Rival::Kind::delay, data_.y.rows() + j});
    }
  }

  PlausiblePlants plants_of(const Dataset& data, const StateSpaceFit& fit) const {
    PlausiblePlants plants = *plausible_plants(data, fit);
    allow_for_smoothing(plants, smoothing_);
    plants.rivals.insert(plants.rivals.end(), doubts_.begin(), doubts_.end());
    return plants;
  }

  Account designed(Account account, bool proved) const {
    constexpr double most_unproved_uncertainty = 0.85;
    ControllerOptions options = controller_options(*options_);
    // Under feedback a flaw in the log biases the fit, and a log that gives no proof may have one.
    if (!proved && !options_->in_step && account.fit.may_have_feedback())
      options.most_uncertainty = most_unproved_uncertainty;
    account.design = *design_controller(account.plants, options);
    return account;
  }

  std::optional<Account> one_step_account(const Dataset& data) const {
    const auto fit = fit_state_space(data, {options_->order, options_->delays, true, in_step_});
    if (!fit || same_row_refusal(*fit, *options_, true)) return std::nullopt;
    Account account{*fit, plants_of(data, *fit), first_.caveats};
    keep_growth(account.plants);
    account.plants.low = first_.plants.low, account.plants.high = first_.plants.high;
    return account;
  }

  /// Feedback may be all that bounds a mode, so a second fit that misses one does not disprove it.
  void keep_growth(PlausiblePlants& plants) const {
    constexpr double least_decay = 0.1;  // its logarithm, in the whole log
    const auto decays = [&](const StateSpaceModel& model) {
      return (1 - spectral_radius(model.A)) * static_cast<double>(data_.size()) > least_decay;
    };
    if (!decays(plants.nominal) || !first_.fit.may_have_feedback()) return;
    const auto keep = [&](const StateSpaceModel& model) {
      if (decays(model)) return;
      plants.rivals.push_back(
          {rescaled(rescaled(model, first_.plants.scaling), plants.scaling.inverse()), Rival::Kind::growth});
    };
    keep(first_.plants.nominal);
    for (const Rival& rival : first_.plants.rivals) {
      if (rival.kind == Rival::Kind::growth) keep(rival.model);
    }
  }

  /// The `other` account if it allows a controller where the first does not, or a far faster one.
  Account better(const Account& first, const std::optional<Account>& other, bool proved) const {
    constexpr double far_faster = 1.2;
    if (!other) return first;
    const Account second = designed(*other, proved);
    const ControllerDesign &was = first.design, &now = second.design;
    const bool gains =
        !was.vouched_for() || (now.held >= was.held && now.slowness <= was.slowness - far_faster);
    return now.vouched_for() && gains ? second : first;
  }

  /// One input that was excited too little need not spoil the others. Under feedback it biases their fit.
  Account with_fewer_inputs(Account account) const {
    const Index commanded = data_.u.rows() - options_->disturbances;
    if (account.fit.may_have_feedback() || commanded > most_inputs_to_spare) return account;
    for (Index j = 0; j < commanded && !account.design.vouched_for(); ++j) {
      if (!account.plants.established[j]) continue;
      Account fewer = account;
      fewer.plants.established[j] = false;
      fewer.caveats.push_back(spared_caveat(options_->names.of(data_.y.rows() + j, data_.y.rows())));
      account = better(account, fewer, false);
    }
    return account;
  }

  /// A drift or a hum is fitted as a lasting mode, whose tie to the inputs the data cannot settle. A
  /// controller must also stabilise the plant without that mode, which may stand in for a model that allows
  /// none.
  Account filtered(Account account, double frequency, bool proved) const {
    const auto lasting = [&](const Account& of) {
      return lasting_modes(of.plants.nominal, data_.usual_length(), frequency);
    };
    if (lasting(account) == 0 && (!drifts_ || account.design.vouched_for())) return account;
    std::optional<Account> without = one_step_account(without_drift(data_, frequency));
    // A mode that outlasts the filter is the plant's own.
    if (!without || lasting(*without) >= std::max<Index>(lasting(account), 1)) return account;
    StateSpaceModel& plant = without->plants.nominal;
    if (frequency > 0 && plant.order() >= account.plants.nominal.order()) return account;
    if (account.design.vouched_for()) {
      Account both = account;
      both.plants.rivals.push_back({plant, Rival::Kind::load});
      return margins(both.design.law, both.plants)->stabilises_models() ? account : designed(both, proved);
    }
    // At 0 the filter took the levels away too, so the data's mean stands in for an equilibrium.
    if (frequency == 0) {
      plant.drift.setZero(), plant.output_offset.setZero();
      without->fit.model = rescaled(plant, without->plants.scaling);
    }
    without->caveats.push_back(filter_caveat(frequency));
    return better(account, without, proved);
  }

  Dataset data_;
  const IdentifyOptions* options_;
  Account first_;
  bool in_step_;  ///< no input is fitted as a row late
  bool drifts_;
  Smoothing smoothing_;
  std::vector<Rival> doubts_;  ///< those of the log, whatever its fit
};

}  // namespace probedyn::detail
