#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "probedyn/loops/detail/regulator_method.hpp"
#include "probedyn/loops/regulator_plan.hpp"

namespace probedyn::detail {

/// The method for real plants: it keeps the samples, and takes each epoch's verdict from identify().
class Identified {
 public:
  using Data = Recording;
  using Options = RegulatorOptions;
  using Snapshot = RegulatorSnapshot;
  using Plan = RegulatorPlan;
  using Claim = Assurance;

  Identified(Recording data, Options options)
      : options_(std::move(options)),
        data_(std::move(data)),
        stored_(data_.size()),
        outcome_(check_options()),
        y_(states()),
        u_(inputs()) {
    if (!outcome_) return;
    capacity_ = data_.size() + options_.memory;
    data_.end_segment();
    data_.reserve(capacity_);
  }

  const Outcome& check() const { return outcome_; }
  Index states() const { return std::clamp<Index>(data_.states(), 0, max_states_and_inputs); }
  Index inputs() const { return std::clamp<Index>(data_.inputs(), 0, max_states_and_inputs); }
  const Recording& data() const { return data_; }
  const Options& options() const { return options_; }
  static bool probes() { return true; }
  static Pilot<Claim> idle_pilot() { return {}; }
  static const Claim& refuted() { return refuted_claim; }
  static const Claim& claim_of(const Pilot<Claim>& pilot) {
    return pilot.withdrawn ? withdrawn_claim : pilot.claim;
  }

  Territory territory() const {
    return {states(), options_.limits, options_.set_point, options_.radius, options_.angles};
  }

  void open(RunState& progress) const {
    if (data_.size() < fewest_samples()) progress.planned_epoch = 0;
    progress.foreign_input = data_.size() > 0;
  }

  Status add(const Eigen::VectorXd& y, const Eigen::VectorXd& u, const Eigen::VectorXd&) {
    // The earliest samples have the most excitation, and the latest show the plant as it is.
    if (data_.size() >= capacity_) data_.erase(capacity_ / 2, 3 * capacity_ / 4);
    ++stored_;
    return data_.add(y, u);
  }

  void end_segment() { data_.end_segment(); }
  void forget() { keep_latest(0); }

  bool finished(const RunState& progress) const {
    return options_.steps && progress.total >= *options_.steps;
  }

  /// The checks gain power with the samples, so the first design waits for the initial data.
  bool epoch_over(const RunState& progress, bool controlled) const {
    if (progress.planned_epoch < progress.epoch) return false;
    const Index before = std::max<Index>(data_.size() - progress.sample, 0);
    if (controlled) return progress.sample >= epoch_length(before);
    return data_.size() >= initial_samples(progress.beside_nominal) &&
           progress.sample > before / retries_a_doubling;
  }

  /// Makes snapshots that have room for all that snapshot() writes.
  std::function<Snapshot()> snapshot_maker() const {
    return [options = options_, territory = territory(), p = states(), m = inputs(), room = capacity_] {
      Snapshot blank{.data = {p, m}, .options = options, .territory = territory};
      blank.data.reserve(room);
      blank.lengths.reserve(planned_epochs);
      return blank;
    };
  }

  /// Copies at most this many samples, and returns whether `into` is complete.
  bool snapshot(const RunState& progress, const Territory& territory, const Pilot<Claim>& pilot,
                Snapshot& into, Index most) const {
    if (!into.data.catch_up_with(data_, most)) return false;
    into.epoch = progress.epoch;
    into.setbacks = progress.setbacks;
    into.stored = stored_;
    into.territory = territory;
    into.running = {pilot.blueprint, pilot.active, pilot.withdrawn};
    if (pilot.active) {
      into.running.passed = pilot.probation->passed(), into.running.window = pilot.probation->window();
      into.running.dithers = !pilot.dither.root.isZero(0);
    }
    // A full memory drops samples from its second half alone.
    into.earlier = static_cast<Index>(std::max<std::int64_t>(
        data_.size() - (stored_ - pilot.seen), std::min<std::int64_t>(pilot.seen - dropped_, capacity_ / 2)));
    into.in_step = !progress.foreign_input;
    into.wary = progress.wary;
    into.last = false;
    // An epoch's dither can pay only in those after it. The last of the plan stands for all that follow.
    into.lengths.clear();
    Index left = options_.steps ? *options_.steps - progress.total : open_ended * data_.size();
    for (Index so_far = data_.size(); left > 0;) {
      const Index length =
          into.lengths.size() + 1 < planned_epochs ? std::min(left, epoch_length(so_far)) : left;
      into.lengths.push_back(static_cast<double>(length));
      so_far += length;
      left -= length;
    }
    return true;
  }

  template <std::convertible_to<Plan> Given>
  Status accept(Given& plan, const RunState& progress, Pilot<Claim>& pilot) {
    if (plan.setbacks != progress.setbacks) return Status::check_failed;  // it knows nothing of that failure
    if (plan.obsolete > 0) keep_latest(stored_ - plan.obsolete);
    if (plan.next.active) return plan.result.status;
    take_part(pilot.claim, plan.next.claim);
    take_part(pilot.dither, plan.next.dither);
    take_part(pilot.blueprint, plan.next.blueprint);
    if (plan.next.scatter.stay.size() > 0) take_part(pilot.scatter, plan.next.scatter);
    pilot.withdrawn = false;
    return plan.result.status;
  }

  void catch_up(Pilot<Claim>& pilot) { detail::catch_up(data_, stored_, pilot, y_, u_); }

  /// A pilot that leaves has seen every sample so far.
  void retire(Pilot<Claim>& pilot) const { pilot.seen = stored_; }

  /// The `reserve` is about to take over from the `failed` pilot. If that had passed its trial, then the
  /// plant has changed, and the earlier samples and the reserve's claim are void.
  void withdraw(const Pilot<Claim>& failed, Pilot<Claim>& reserve) {
    constexpr Index windows_since_change = 3;
    const bool changed = failed.probation && failed.probation->passed() && failed.probation->failed();
    if (changed) keep_latest(windows_since_change * failed.probation->window());
    reserve.withdrawn = reserve.withdrawn || !reserve.active || changed;
  }

  void serialise(Archive auto& archive, int version, Random& random, RunState& progress, Pilot<Claim>& pilot,
                 Pilot<Claim>& reserve) {
    const Options& o = options_;
    archive.expect(std::string("identified"), o.weights.Q, o.weights.R, o.weights.N, o.lags,
                   o.confidence.delta, o.confidence.constant, o.confidence.designs, o.plain_gain, o.strategy,
                   o.initial, o.epoch, o.memory, o.dither, o.nominal_from_readings);
    archive(data_, stored_, capacity_, random, progress.epoch, progress.sample, progress.planned_epoch);
    archive.require(version >= 2 && capacity_ >= o.memory && capacity_ - o.memory <= stored_ &&
                    data_.size() <= capacity_ && capacity_ <= 2 * most_samples);
    for (Pilot<Claim>* each : {&pilot, &reserve}) {
      each->serialise(archive, states(), inputs());
      const bool whole = !each->active || (each->probation && each->seen >= 0 && each->seen <= stored_);
      if (version >= 3) archive(each->withdrawn, each->scatter);
      const bool sized = each->scatter.deviation.size() == states() && each->scatter.stay.size() == states();
      archive.require(whole && (version < 3 || !each->active || sized));
      if (!archive.loading || !whole) continue;
      each->blueprint = std::make_shared<const Blueprint<Claim>>(
          Blueprint<Claim>{each->claim, each->active ? each->probation->twin : Twin()});
    }
    if (version >= 3) archive(dropped_);
    if (archive.loading) data_.reserve(std::clamp<Index>(capacity_, 0, 2 * most_samples));
  }

 private:
  static constexpr Index most_samples = 1'000'000, least_memory = 200;
  static constexpr Index retries_a_doubling = 3;
  static constexpr Index open_ended = 10;  // times the samples so far, for a run of no given length
  static constexpr std::size_t planned_epochs = 5;

  /// What identify() needs for a certificate, and for checks that have some power.
  Index fewest_samples() const { return 22 + states() + inputs(); }
  Index initial_samples(bool beside_nominal) const {
    // Beside a nominal controller there is no hurry, and each sample tells less.
    const Index patience = beside_nominal ? 4 : 1;
    const Index least = patience * (100 + 25 * (states() + inputs()));
    const Index usual = !options_.steps ? least
                                        : std::min(std::clamp(*options_.steps / 8, least, 10 * least),
                                                   *options_.steps / (beside_nominal ? 2 : 4));
    return std::clamp(options_.initial.value_or(usual), fewest_samples(),
                      std::max(options_.memory / 2, fewest_samples()));
  }

  /// No epoch is longer than the data before it, so that a controller from few samples is soon replaced.
  Index epoch_length(Index so_far) const {
    constexpr Index usual_least = 100;
    return options_.epoch.value_or(std::max({so_far / 2, std::min(so_far, usual_least), fewest_samples()}));
  }

  void keep_latest(std::int64_t samples) {
    data_.erase(0, data_.size() - static_cast<Index>(std::min<std::int64_t>(samples, data_.size())));
    dropped_ = stored_ - data_.size();
  }

  Outcome check_options() const {
    const Options& o = options_;
    const IdentifyOptions design{.weights = o.weights, .lags = o.lags, .confidence = o.confidence};
    if (Outcome outcome = probedyn::check(design, data_.states(), data_.inputs()); !outcome) return outcome;
    if (o.lags < 0 || (states() + inputs()) * o.lags > max_states_and_inputs)
      return {Status::too_large, "the readings and inputs, times any lags, are limited to 64"};
    if (o.steps.value_or(1) < 1 || o.initial.value_or(1) < 1 || o.epoch.value_or(1) < 1)
      return {Status::invalid_option, "steps, initial and epoch must be at least one sample"};
    if (o.memory < least_memory || std::max(o.memory, data_.size()) > most_samples)
      return {Status::too_large, "the memory is from 200 to 1000000 samples, and the initial data no more"};
    if (!(o.dither > 0 && o.dither <= 1))
      return {Status::invalid_option, "dither must be above 0 and at most 1"};
    if (!(o.dt >= 0 && std::isfinite(o.dt))) return Status::invalid_time_step;
    if (!o.tolerance.empty() && std::ssize(o.tolerance) != states())
      return {Status::wrong_size, "the tolerance needs one entry for each reading, or none"};
    if (!std::ranges::all_of(o.tolerance, [](double entry) { return entry > 0; }))
      return {Status::invalid_option, "the tolerance must be positive"};
    if (o.inputs.hold != 1)
      return {Status::invalid_option, "a regulator chooses an input at every sample, so the hold must be 1"};
    return first_failure({o.limits.check("limits", states()), territory().check(o.set_point, o.radius)});
  }

  Options options_;
  Recording data_;
  std::int64_t stored_;
  std::int64_t dropped_ = 0;  // the stored samples before the first that is kept
  Index capacity_ = 0;
  Outcome outcome_;
  Eigen::VectorXd y_, u_;
};

}  // namespace probedyn::detail
