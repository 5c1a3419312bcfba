#pragma once

#include <string_view>

#include "probedyn/core/build_checks.hpp"

namespace probedyn {

// One row a status: its name, then the sentence that describe() returns.
#define PROBEDYN_STATUSES(ROW)                                                       \
  ROW(ok, "success")                                                                 \
  ROW(non_finite, "a value is NaN, infinite or too large to compute with")           \
  ROW(wrong_size, "a vector or matrix has the wrong size")                           \
  ROW(invalid_time_step, "the time step must be positive and finite")                \
  ROW(invalid_input_bound, "the input bound must be positive and finite")            \
  ROW(invalid_limits, "the limits contradict each other or exclude the safe input")  \
  ROW(invalid_confidence, "delta must lie strictly between 0 and 1")                 \
  ROW(invalid_option, "an option is outside its range")                              \
  ROW(not_symmetric, "a matrix that must be symmetric is not")                       \
  ROW(not_semidefinite, "a matrix that must be positive semidefinite is not")        \
  ROW(not_definite, "a matrix that must be positive definite is not")                \
  ROW(outlier, "the sample is too far from the prediction to be believed")           \
  ROW(too_few_samples, "there are too few samples")                                  \
  ROW(rank_deficient, "the data do not excite every direction")                      \
  ROW(too_large, "the problem is past the stated size limit")                        \
  ROW(not_stabilisable, "an unstable mode cannot be reached from the inputs")        \
  ROW(no_stabilising_solution, "the Riccati equation has no stabilising solution")   \
  ROW(unstable, "the closed loop is unstable")                                       \
  ROW(infeasible, "the problem has no solution")                                     \
  ROW(unbounded, "the objective has no lower bound")                                 \
  ROW(undecided, "neither a solution nor a proof that none exists was found")        \
  ROW(not_converged, "the iteration stopped before it converged")                    \
  ROW(check_failed, "the answer failed its independent check")                       \
  ROW(insufficient_data, "the data do not determine the plant well enough")          \
  ROW(model_inadequate, "the data contradict the model's assumptions")               \
  ROW(no_skill, "the model predicts no better than assuming that nothing changes")   \
  ROW(io_error, "a file could not be read or written")                               \
  ROW(parse_error, "a file's text could not be understood")                          \
  ROW(foreign_file, "the file was not written by probedyn, or holds something else") \
  ROW(damaged_file, "the file is truncated or damaged")                              \
  ROW(newer_file, "the file was written by a newer release of probedyn")             \
  ROW(mismatched_file, "the file was saved with other sizes or settings")            \
  ROW(sensor_stuck, "a reading stands still where it must move")                     \
  ROW(no_response, "the plant does not answer its inputs")                           \
  ROW(stalled, "a large input lasts, and the plant does not move")                   \
  ROW(plant_changed, "the plant no longer does what its model says")                 \
  ROW(runaway, "a reading is past its limit, and is not coming back")                \
  ROW(unreachable, "the inputs cannot take the plant to its target")

/// The outcome of a call. A call that is refused changes no state.
enum class [[nodiscard]] Status {
#define PROBEDYN_ROW(name, text) name,
  PROBEDYN_STATUSES(PROBEDYN_ROW)
#undef PROBEDYN_ROW
};

/// The status as it is spelled in code, such as "wrong_size".
constexpr std::string_view name_of(Status status) {
#define PROBEDYN_ROW(name, text) \
  if (status == Status::name) return #name;
  PROBEDYN_STATUSES(PROBEDYN_ROW)
#undef PROBEDYN_ROW
  return "unknown";
}

/// The status as a sentence.
constexpr std::string_view describe(Status status) {
#define PROBEDYN_ROW(name, text) \
  if (status == Status::name) return text;
  PROBEDYN_STATUSES(PROBEDYN_ROW)
#undef PROBEDYN_ROW
  return "unknown status";
}

#undef PROBEDYN_STATUSES

}  // namespace probedyn
