#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/loops/basic_regulator.hpp"
#include "probedyn/loops/receding_horizon_planning.hpp"

namespace probedyn {

struct RecedingHorizonOptions {
  CostWeights weights;
  Eigen::MatrixXd noise_covariance;  ///< of the process noise; it may be singular
  std::vector<Index> epoch_lengths;  ///< in samples
  EpochStrategy strategy = EpochStrategy::rrl;
  Confidence
      confidence{};        ///< set `designs` to the number of epochs for a level that holds for the whole run
  Index horizon = 10;      ///< epochs in a plan; those beyond are counted into its last
  std::uint64_t seed = 0;  ///< of the dither
  /// With limits on the inputs, the loop probes until it has a policy, coasts over wild readings, and can
  /// keep `limits` on the states. The guarantee is that of the unsaturated policy.
  InputLimits inputs{.max_norm = max_magnitude};
  Box limits{};
  SupervisorOptions supervisor{};
};

namespace detail {

/// The method of Umenberger and others' Algorithm 1: exact states, known noise, and epochs of given lengths.
class KnownNoise {
 public:
  using Data = LeastSquares;
  using Options = RecedingHorizonOptions;
  using Snapshot = EpochSnapshot;
  using Plan = EpochPlan;
  using Claim = CertifiedPolicy;

  KnownNoise(LeastSquares data, Options options)
      : options_(std::move(options)), data_(std::move(data)), outcome_(check_options()) {
    if (!outcome_) return;
    const Index rank = semidefinite_factor(options_.noise_covariance).cols();
    const auto c_delta = confidence_constant(rank, data_.regressors(), options_.confidence);
    outcome_ = c_delta.outcome();
    c_delta_ = c_delta ? *c_delta : 1;
  }

  const Outcome& check() const { return outcome_; }
  Index states() const { return data_.outputs(); }
  Index inputs() const { return std::max<Index>(data_.regressors() - data_.outputs(), 0); }
  const LeastSquares& data() const { return data_; }
  const Options& options() const { return options_; }
  static const Claim& claim_of(const Pilot<Claim>& pilot) { return pilot.claim; }
  static void open(RunState&) {}
  static void forget() {}  // its data may begin with the caller's
  Territory territory() const { return {states(), options_.limits}; }
  bool probes() const {
    return options_.inputs.max_norm < max_magnitude || !options_.inputs.box.upper.empty();
  }

  /// Of the size of every later one.
  Pilot<Claim> idle_pilot() const {
    return pilot_of({LinearPolicy::without_dither(Eigen::MatrixXd::Zero(inputs(), states()))}, -1);
  }

  Status add(const Eigen::VectorXd& x, const Eigen::VectorXd& u, const Eigen::VectorXd& next) {
    return data_.add(x, u, next);
  }

  bool finished(const RunState& progress) const {
    return progress.epoch >= std::ssize(options_.epoch_lengths);
  }
  bool epoch_over(const RunState& progress, bool) const {
    return progress.sample >= options_.epoch_lengths[progress.epoch];
  }

  std::function<Snapshot()> snapshot_maker() const {
    return [blank = Snapshot{
                .data = data_, .noise_covariance = options_.noise_covariance, .weights = options_.weights}] {
      Snapshot made = blank;
      made.lengths.reserve(max_planned_epochs);
      return made;
    };
  }

  bool snapshot(const RunState& progress, const Territory&, const Pilot<Claim>&, EpochSnapshot& into,
                Index) const {
    into.epoch = progress.epoch;
    into.data = data_;
    into.noise_covariance = options_.noise_covariance;
    into.c_delta = c_delta_;
    into.weights = options_.weights;
    into.strategy = options_.strategy;
    into.lengths.clear();
    for (Index i = progress.epoch; i < std::ssize(options_.epoch_lengths); ++i) {
      if (std::ssize(into.lengths) < options_.horizon) into.lengths.push_back(0);
      into.lengths.back() +=
          static_cast<double>(options_.epoch_lengths[i] - (i == progress.epoch ? progress.sample : 0));
    }
    return true;
  }

  static Status accept(const EpochPlan& plan, const RunState&, Pilot<Claim>&) {
    return plan.outcome().status;
  }

  /// The noise covariance counts as state, so that a run resumes with the estimate that it started from.
  void serialise(Archive auto& archive, int version, Random& random, RunState& progress, Pilot<Claim>& pilot,
                 Pilot<Claim>&) {
    const Confidence& level = options_.confidence;
    archive.expect(std::string("receding_horizon"), options_.weights.Q, options_.weights.R,
                   options_.epoch_lengths, options_.strategy, options_.horizon, level.delta, level.constant,
                   level.designs);
    Index epoch = pilot.active ? pilot.epoch : -1;
    CertifiedPolicy policy = pilot.claim;
    Eigen::MatrixXd root = pilot.dither.root;
    archive.sized(data_, options_.noise_covariance, c_delta_, random, progress.epoch, progress.sample,
                  progress.planned_epoch, epoch, policy, root);
    version >= 2 ? archive.expect(options_.weights.N) : archive.require(options_.weights.N.size() == 0);
    if (!archive.loading) return;
    if (!probedyn::check(policy.policy, states(), inputs())) return archive.require(false);
    pilot = pilot_of(std::move(policy), epoch);
  }

 private:
  Outcome check_options() const {
    const Index n = states(), m = inputs();
    if (n < 1 || m < 1)
      return {Status::wrong_size, "the initial data must be LeastSquares::for_plant(states, inputs)"};
    if (n + m > max_states_and_inputs)
      return {Status::too_large, "states and inputs are limited to 64 together"};
    if (options_.epoch_lengths.empty() || std::ranges::min(options_.epoch_lengths) < 1)
      return {Status::invalid_option,
              "there must be at least one epoch, and each must last at least one sample"};
    if (options_.horizon < 1) return {Status::invalid_option, "the horizon must be at least one epoch"};
    if (options_.horizon > static_cast<Index>(max_planned_epochs))
      return {Status::too_large, "the horizon is limited to 200 epochs"};
    if (!probes() && Bounds<double>(options_.limits, n).active)
      return {Status::invalid_input_bound, "limits on the states need limits on the inputs"};
    if (options_.inputs.hold != 1)
      return {Status::invalid_option, "a regulator chooses an input at every sample, so the hold must be 1"};
    return first_failure({options_.limits.check("limits", n), probedyn::check(options_.weights, n, m),
                          check_noise_covariance(options_.noise_covariance, n)});
  }

  Options options_;
  LeastSquares data_;
  Outcome outcome_;
  double c_delta_ = 1;
};

}  // namespace detail

/// The regulator for a linear plant whose states are measured and whose noise is known. In each epoch it runs
/// u = K x + dither, certified on that epoch's credible set. Only plan_epoch() allocates.
using RecedingHorizon = BasicRegulator<detail::KnownNoise>;
PROBEDYN_PRECOMPILE_REGULATOR(detail::KnownNoise);

/// step(x, u) applies u to a plant in the state x and returns its next state.
template <class F>
concept PlantStep = requires(F& step, const Eigen::VectorXd& vector) {
  { step(vector, vector) } -> std::convertible_to<Eigen::VectorXd>;
};

struct EpochRecord {
  Outcome planning;        ///< if it failed, the policy is the one before
  CertifiedPolicy policy;  ///< the one that ran
};

/// Runs the remaining epochs from the state x, planning on this thread. Fails if there is no first policy, or
/// if the plant returns a state that cannot be used; the loop then holds what was learned until then.
Result<std::vector<EpochRecord>> run_epochs(RecedingHorizon& loop, Eigen::VectorXd x, PlantStep auto step) {
  std::vector<EpochRecord> records;
  Eigen::VectorXd u(loop.inputs());
  while (!loop.finished()) {
    const Outcome planning = loop.plan_due() ? loop.replan() : Outcome();
    if (!planning && loop.policy_epoch() < 0) return planning;
    records.push_back({planning, loop.policy()});
    for (const Index epoch = loop.epoch(); loop.epoch() == epoch;) {
      if (const Status status = loop.propose(x, u); status != Status::ok) return status;
      Eigen::VectorXd next = step(std::as_const(x), std::as_const(u));
      if (const Status status = loop.observe(x, u, next); status != Status::ok) return status;
      x = std::move(next);
    }
  }
  return records;
}

}  // namespace probedyn
