#pragma once

#include <concepts>
#include <cstdint>
#include <utility>

#include "probedyn/loops/detail/pilot.hpp"

namespace probedyn::detail {

/// Where a regulator's run stands.
struct RunState {
  Index epoch = 0;
  Index sample = 0;  ///< within the epoch
  Index planned_epoch = -1;
  std::int64_t total = 0;       ///< samples in all epochs
  Index setbacks = 0;           ///< controllers that have failed
  bool wary = false;            ///< whether none has passed its trial since the last of them
  bool beside_nominal = false;  ///< whether the latest input was proposed beside a controller of the caller's
  bool foreign_input = false;   ///< whether some input may have come from a sensor that is not read
};

/// Takes a plan's part: by a copy if the plan is to stay as it is, and otherwise by a swap, which neither
/// allocates nor frees.
template <class Part>
void take_part(Part& to, const Part& from) {
  to = from;
}

template <class Part>
void take_part(Part& to, Part& from) {
  std::swap(to, from);
}

/// How a regulator gets from samples to controllers: what it keeps of them, when it plans, and what it
/// claims. loops/receding_horizon.hpp and loops/detail/identified.hpp each have one.
template <class M>
concept RegulatorMethod = requires(M& method, const RunState& progress, const Eigen::VectorXd& signal,
                                   Pilot<typename M::Claim>& pilot, const typename M::Plan& plan) {
  { method.check() } -> std::convertible_to<Outcome>;
  { method.add(signal, signal, signal) } -> std::same_as<Status>;
  { method.finished(progress) } -> std::same_as<bool>;
  { method.epoch_over(progress, true) } -> std::same_as<bool>;
  { method.accept(plan, progress, pilot) } -> std::same_as<Status>;
  { method.claim_of(pilot) } -> std::same_as<const typename M::Claim&>;
  { method.snapshot_maker()() } -> std::same_as<typename M::Snapshot>;
  method.forget();
};

/// One that keeps the samples and fits a model with hidden states, and so has set points and probation.
template <class M>
concept TrackingMethod = RegulatorMethod<M> && requires(M& method, Pilot<typename M::Claim>& pilot) {
  method.end_segment();
  method.catch_up(pilot);
  method.retire(pilot);
  method.withdraw(pilot, pilot);
};

}  // namespace probedyn::detail
