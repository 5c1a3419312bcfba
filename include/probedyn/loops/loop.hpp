#pragma once

#include <concepts>
#include <limits>

#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"
#include "probedyn/learn/mark.hpp"

namespace probedyn {

/// What every loop offers. It is built by its constructor, which accepts anything.
///
///     check()                          why it cannot run, if so; the other calls then return that status
///     propose(y, u)                    sets u, which is finite and keeps the input limits whatever the
///     status observe(y, applied, next, mark)  what followed, with the input that really went to the plant
///     step(y)                          both: observes the last step, and returns the next input
///     resume_from(u)                   the actuators hold u, after a pause or a manual override
///     restart()                        the plant was put somewhere else; only what was learned stays
///
/// None but the first allocates, locks or does I/O. A copy of a loop goes on exactly as the loop does.
template <class L>
concept Loop = std::copyable<L> && requires(L& loop, const typename L::Reading& y, typename L::Input& u) {
  { loop.check() } -> std::convertible_to<Outcome>;
  { loop.propose(y, u) } -> std::same_as<Status>;
  { loop.observe(y, u, y, Mark::clean) } -> std::same_as<Status>;
  { loop.step(y) } -> std::same_as<const typename L::Input&>;
  { loop.resume_from(u) } -> std::same_as<Status>;
  loop.restart();
};

/// In a target or a set point, a reading that may end anywhere.
inline constexpr double anywhere = std::numeric_limits<double>::quiet_NaN();

/// Where the last proposed input came from: an experiment, the guard or a failure, or a controller.
enum class Source { designer, fallback, policy };

/// How far a loop has come with its plant.
enum class Stage { exploring, moving, holding };

constexpr std::string_view name_of(Stage stage) {
  return stage == Stage::exploring ? "exploring" : stage == Stage::moving ? "moving" : "holding";
}

namespace detail {

/// From a row or a column of any scalar.
template <Dense From, Dense To>
Status copy_entries(const From& from, To& to) {
  if (from.size() != to.size() || (from.rows() != 1 && from.cols() != 1)) return Status::wrong_size;
  for (Index i = 0; i < to.size(); ++i)
    to(i) = static_cast<typename To::Scalar>(from.cols() == 1 ? from(i, 0) : from(0, i));
  return Status::ok;
}

/// Whether two targets are the same, with the same readings free.
template <Dense A, Dense B>
bool same_entries(const A& a, const B& b) {
  return a.rows() == b.rows() && a.cols() == b.cols() &&
         (a.array() == b.array() || (a.array().isNaN() && b.array().isNaN())).all();
}

/// What came of a plan: why it failed, or else how its adoption went.
template <class Plan>
  requires requires(const Plan& plan) { plan.outcome(); }
Outcome outcome_of(const Plan& plan, Status adopted) {
  return plan.outcome() ? Outcome(adopted) : plan.outcome();
}

}  // namespace detail
}  // namespace probedyn
