#pragma once

#include <concepts>

#include "probedyn/design/setting.hpp"
#include "probedyn/estimate/observer.hpp"
#include "probedyn/loops/loop.hpp"
#include "probedyn/supervise/supervisor.hpp"

namespace probedyn::detail {

/// What a policy has put forward, and so what the guard does with it.
struct Proposal {
  enum Kind {
    excitation,  ///< a vector in the unit ball, which the guard may weaken or reverse
    input,       ///< which the guard may replace
    unguarded,   ///< an input of which the guard knows no better than the policy
    none,
  };

  Kind kind;
  Source source = Source::designer;
  bool brisk = false;  ///< an excitation that may need the speeds that a task does
};

/// What a policy chooses from. `x` is the state at which the input will start to act.
template <Observer O>
struct Occasion {
  const O& observer;
  const Setting<typename O::ModelType>& setting;
  const typename O::State& x;
  const typename O::Input& previous;
  bool stabilised = false;  ///< whether a stabiliser holds the plant while it is explored
};

/// What followed an input.
template <Observer O>
struct Sequel {
  const O& observer;
  const Setting<typename O::ModelType>& setting;
  const typename O::Input& sent;
  const typename O::Input& applied;
  const typename O::Reading& next;
  Mark mark;
  bool trusted;  ///< whether the supervisor has no doubt about it
};

/// What has the plant, with the state machine that says which of its parts does.
///
///     choose(occasion, wanted)       when a new input is due
///     sent(u, source, status)        at every sample: what went out, and why
///     learns(observer)               whether the observer should learn from the sample that it has tracked
///     observe(sequel)
///     stage(), intent()
///     interrupt()                    something else has had the plant, so plans start afresh
///     restart(), forget()            as the loop's and the observer's
template <class P, class O>
concept Policy = requires(P& policy, const Occasion<O>& now, const Sequel<O>& sequel, typename O::Input& u) {
  { policy.choose(now, u) } -> std::same_as<Proposal>;
  policy.sent(u, Source::policy, Status::ok);
  { policy.learns(now.observer) } -> std::same_as<bool>;
  { policy.observe(sequel) } -> std::same_as<Status>;
  { policy.stage() } -> std::same_as<Stage>;
  { policy.intent() } -> std::same_as<Intent>;
  policy.interrupt();
  policy.restart();
  policy.forget();
};

}  // namespace probedyn::detail
