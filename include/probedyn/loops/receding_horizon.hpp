#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/core/random.hpp"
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
};

/// Regulates an unknown linear plant while learning it, with a new certified policy in each epoch.
///
/// The caller owns the loop: for each sample, replan() if plan_due(), propose() an input, apply it, and
/// observe() the result. replan() is snapshot(), plan_epoch() and adopt(); only plan_epoch() allocates or
/// takes long, and it may run on another thread while this object goes on with the last policy. The object
/// itself belongs to one thread.
class RecedingHorizon {
 public:
  using Sample = LeastSquares::Sample;

  /// Returns a Result<RecedingHorizon>. The sizes are those of `initial_data`, which may hold no samples if a
  /// saved state is to be loaded.
  static auto create(LeastSquares initial_data, RecedingHorizonOptions options) {
    using Created = Result<RecedingHorizon>;
    if (auto valid = check_options(initial_data, options); !valid) return Created(valid);
    const Index rank = semidefinite_factor(options.noise_covariance).cols();
    const auto c_delta = confidence_constant(rank, initial_data.regressors(), options.confidence);
    if (!c_delta) return Created(c_delta.outcome());
    return Created(RecedingHorizon(std::move(initial_data), std::move(options), *c_delta));
  }

  Index states() const { return data_.outputs(); }
  Index inputs() const { return data_.regressors() - data_.outputs(); }
  const LeastSquares& data() const { return data_; }

  /// Counted from 0. It equals the number of epochs once they are over; the last policy then goes on.
  Index epoch() const { return epoch_; }
  bool finished() const { return epoch_ == std::ssize(options_.epoch_lengths); }

  /// Whether no plan, successful or not, has been adopted for the current epoch.
  bool plan_due() const { return !finished() && planned_epoch_ < epoch_; }

  /// The policy in use, and the epoch on whose set it was certified: -1 until there is one.
  const CertifiedPolicy& policy() const { return policy_; }
  Index policy_epoch() const { return policy_epoch_; }

  /// Sets u = K x + dither. Until a policy has been adopted it fails with insufficient_data. Real-time.
  Status propose(const Sample& x, Eigen::Ref<Eigen::VectorXd> u) {
    if (x.size() != states() || u.size() != inputs()) return Status::wrong_size;
    if (!(x.array().abs() <= max_magnitude).all()) return Status::non_finite;
    if (policy_epoch_ < 0) return Status::insufficient_data;
    u.setZero();
    for (Index j = 0; j < states(); ++j) u += x(j) * policy_.policy.K.col(j);
    for (Index j = 0; j < inputs(); ++j) u += random_.normal() * dither_root_.col(j);
    return Status::ok;
  }

  /// Learns from one transition, with the input that was really applied, and counts a sample. Real-time.
  Status observe(const Sample& x, const Sample& applied_u, const Sample& next_x) {
    const Status status = data_.add(x, applied_u, next_x);
    if (status == Status::ok) skip();
    return status;
  }

  /// Counts a sample that is not to be learned from, such as a reset or a dropped reading. Real-time.
  void skip() {
    if (finished() || ++sample_in_epoch_ < options_.epoch_lengths[epoch_]) return;
    sample_in_epoch_ = 0;
    ++epoch_;
  }

  /// Copies what planning needs. It allocates only if `into` has not held a snapshot of this loop before.
  void snapshot(EpochSnapshot& into) const {
    into.epoch = epoch_;
    into.data = data_;
    into.noise_covariance = options_.noise_covariance;
    into.c_delta = c_delta_;
    into.weights = options_.weights;
    into.strategy = options_.strategy;
    into.lengths.clear();
    for (Index i = epoch_; i < std::ssize(options_.epoch_lengths); ++i) {
      if (std::ssize(into.lengths) < options_.horizon) into.lengths.push_back(0);
      into.lengths.back() +=
          static_cast<double>(options_.epoch_lengths[i] - (i == epoch_ ? sample_in_epoch_ : 0));
    }
  }

  EpochSnapshot snapshot() const {
    EpochSnapshot fresh;
    snapshot(fresh);
    return fresh;
  }

  /// Switches to the plan's policy. If the plan failed, keeps the last certified policy and returns the
  /// plan's status. A plan that is older than the last one adopted is refused. Real-time.
  Status adopt(const EpochPlan& plan) {
    const Eigen::MatrixXd& K = plan.certified().policy.K;
    if (plan.epoch() < std::max<Index>(planned_epoch_, 0) || plan.epoch() > epoch_)
      return Status::invalid_option;
    if (plan.outcome() && (K.rows() != inputs() || K.cols() != states())) return Status::wrong_size;
    planned_epoch_ = plan.epoch();
    if (!plan.outcome()) return plan.outcome().status;
    policy_ = plan.certified();
    dither_root_ = plan.dither_root();
    policy_epoch_ = plan.epoch();
    return Status::ok;
  }

  /// Plans on this thread, and adopts the plan. On failure the last certified policy stays.
  Outcome replan() {
    const EpochPlan plan = plan_epoch(snapshot());
    const Status adopted = adopt(plan);
    return plan.outcome() ? Outcome(adopted) : plan.outcome();
  }

  /// The noise covariance counts as state, so that a run resumes with the estimate that it started from.
  void serialise(Archive auto& archive) {
    const Confidence& level = options_.confidence;
    archive.section("receding horizon", 2, [&](int version) {
      archive.expect(std::string("receding_horizon"), options_.weights.Q, options_.weights.R,
                     options_.epoch_lengths, options_.strategy, options_.horizon, level.delta, level.constant,
                     level.designs);
      archive(data_, options_.noise_covariance, c_delta_, random_, epoch_, sample_in_epoch_, planned_epoch_,
              policy_epoch_, policy_, dither_root_);
      version >= 2 ? archive.expect(options_.weights.N) : archive.require(options_.weights.N.size() == 0);
    });
  }

 private:
  RecedingHorizon(LeastSquares data, RecedingHorizonOptions options, double c_delta)
      : options_(std::move(options)),
        data_(std::move(data)),
        c_delta_(c_delta),
        random_(options_.seed, dither_stream),
        dither_root_(Eigen::MatrixXd::Zero(inputs(), inputs())) {
    policy_.policy = LinearPolicy::without_dither(Eigen::MatrixXd::Zero(inputs(), states()));
  }

  static Outcome check_options(const LeastSquares& data, const RecedingHorizonOptions& options) {
    const Index n = data.outputs();
    const Index m = data.regressors() - n;
    if (n < 1 || m < 1)
      return {Status::wrong_size, "the initial data must be LeastSquares::for_plant(states, inputs)"};
    if (n + m > max_states_and_inputs)
      return {Status::too_large, "states and inputs are limited to 64 together"};
    if (options.epoch_lengths.empty() || std::ranges::min(options.epoch_lengths) < 1)
      return {Status::invalid_option,
              "there must be at least one epoch, and each must last at least one sample"};
    if (options.horizon < 1) return {Status::invalid_option, "the horizon must be at least one epoch"};
    if (options.horizon > static_cast<Index>(max_planned_epochs))
      return {Status::too_large, "the horizon is limited to 200 epochs"};
    return first_failure({check(options.weights, n, m), check_noise_covariance(options.noise_covariance, n)});
  }

  /// Keeps the dither independent of a simulator's noise that was given the same seed.
  static constexpr std::uint64_t dither_stream = 0x646974686572;

  RecedingHorizonOptions options_;
  LeastSquares data_;
  double c_delta_;
  Random random_;
  Index epoch_ = 0;
  Index sample_in_epoch_ = 0;
  Index planned_epoch_ = -1;
  Index policy_epoch_ = -1;
  CertifiedPolicy policy_;
  Eigen::MatrixXd dither_root_;
};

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
