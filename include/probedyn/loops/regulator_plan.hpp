#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "probedyn/core/precompiled.hpp"
#include "probedyn/loops/detail/pilot.hpp"
#include "probedyn/loops/detail/territory.hpp"
#include "probedyn/loops/regulator_options.hpp"

namespace probedyn {

namespace detail {

inline const Assurance no_claim_yet{};
inline const Assurance withdrawn_claim{
    Verdict::model_inadequate, "The controller did worse than its model predicted, and was withdrawn."};
inline const Assurance refuted_claim{Verdict::model_inadequate,
                                     "The loop was stopped, and no controller stands."};

/// The controller in charge, as a snapshot holds it.
struct Running {
  std::shared_ptr<const Blueprint<Assurance>> blueprint{};
  bool active = false, withdrawn = false, passed = false, dithers = false;
  bool holds = false;  ///< its set point, within the tolerance
  Index window = 0;    ///< of its probation

  const Assurance& claim() const {
    return withdrawn ? withdrawn_claim : blueprint ? blueprint->claim : no_claim_yet;
  }
  const Twin& twin() const { return blueprint->twin; }
  const FeedbackLaw& law() const { return twin().controller.law(); }
};

}  // namespace detail

/// Everything that a Regulator's plan depends on, copied out so that any thread may plan from it.
struct RegulatorSnapshot {
  Index epoch = 0;
  Index setbacks = 0;
  Recording data{0, 0};
  std::int64_t stored = 0;  ///< samples so far, with those no longer kept
  RegulatorOptions options;
  detail::Territory territory{0, {}};
  std::vector<double> lengths{};  ///< of this epoch and of those after it
  detail::Running running{};
  Index earlier = 0;  ///< how many of the samples that are kept came before that controller
  /// If set, a new controller must pass this test of the caller's too, such as a trial on a model of its own.
  std::function<bool(const FeedbackLaw&)> approves{};
  std::shared_ptr<void> approver{};  ///< what that test reads, for the loop that set it to bring up to date
  bool in_step = false;              ///< as for identify()
  bool wary = false;                 ///< a controller has failed, and none has passed its trial since
  bool last = false;                 ///< the run is over, so a new controller will get no trial

  /// Drops the samples and the controller, and keeps their room.
  void clear() {
    data.clear();
    running = {};
  }
};

/// A new controller, or what the data now say of the running one.
struct RegulatorPlan {
  Index for_epoch = 0;
  Index setbacks = 0;
  detail::Pilot<Assurance>
      next{};  ///< if it is not active, its claim and dither go to the running controller
  Outcome result{};
  std::int64_t obsolete = 0;  ///< the samples before this one are of a plant that has changed since

  Index epoch() const { return for_epoch; }
  const Outcome& outcome() const { return result; }
  const detail::Pilot<Assurance>& pilot() const { return next; }
  detail::Pilot<Assurance>& pilot() { return next; }
};

namespace detail {

/// detail/regulator_planner.hpp defines it.
PROBEDYN_HEAVY RegulatorPlan plan_regulator(const RegulatorSnapshot& snapshot);

inline constexpr Index observer_memory =
    1000;  // samples, before which a controller's observer has forgotten all

/// Shows a pilot the samples that it has not seen, of which `stored` have been taken in all. `y` and `u` are
/// room.
inline void catch_up(const Recording& data, std::int64_t stored, Pilot<Assurance>& pilot, Eigen::VectorXd& y,
                     Eigen::VectorXd& u) {
  const auto count =
      static_cast<Index>(std::min<std::int64_t>({stored - pilot.seen, data.size(), observer_memory}));
  if (count < stored - pilot.seen) pilot.forget();
  for (Index k = data.size() - count; k < data.size(); ++k)
    pilot.follow(y = data[k].head(data.states()), u = data[k].tail(data.inputs()), data.starts_segment(k));
  pilot.seen = stored;
}

}  // namespace detail
}  // namespace probedyn
