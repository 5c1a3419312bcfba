#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/io/detail/c_text.hpp"

namespace probedyn {

struct CHeaderOptions {
  std::string prefix = "controller";  ///< starts every name in the header
  ChannelNames names;
  double sample_time = 0;  ///< 0 if unknown
  std::string note;        ///< for the opening comment, such as the certificate
};

namespace detail {

inline constexpr std::string_view c_header_template =
    R"(/* Written by probedyn, header format 2. C89 or C++; needs no other file.
 * @note@
 *
 * x: @state_names@
 * u: @input_names@
 * d: @disturbance_names@
 * Call @name@_step once a sample@sample_time@.
 *
 * In deviations from x0 and u0, with the set point r:
 *   next = A s + L x,  u = gain [next; inputs yet to act; r; d],  s = next + B (the inputs that act now).
 */
#ifndef @NAME@_H_INCLUDED
#define @NAME@_H_INCLUDED

#define @NAME@_STATES @states@
#define @NAME@_INPUTS @commanded@
#define @NAME@_DISTURBANCES @disturbances@

#if defined(__GNUC__)
#define @NAME@_FUNCTION static __attribute__((unused))
#else
#define @NAME@_FUNCTION static
#endif

static const double @name@_x0[@states@] = @x0@;
static const double @name@_u0[@inputs@] = @u0@; /* u, then d */
static const double @name@_periods[@states@] = @periods@; /* of angles that wrap */
static const int @name@_tracked[@states@] = {@tracked@};
static const int @name@_delays[@inputs@] = {@delays@};
static const double @name@_A[@order@][@order@] = @A@;
static const double @name@_B[@order@][@inputs@] = @B@;
static const double @name@_L[@order@][@states@] = @L@;
static const double @name@_gain[@commanded@][@known@] = @gain@;
static const double @name@_start[@order@ + @inputs@][@states@ + @disturbances@] = @start@;

typedef struct {
  double known[@known@]; /* next, the inputs yet to act, r and d */
  double last[@inputs@];
  double x[@states@];
  int started;
} @name@_state;

/* Call before the first step, and after a reset of the plant or a gap. The set point goes back to x0. */
@NAME@_FUNCTION void @name@_reset(@name@_state *state) {
  int k;
  for (k = 0; k < @known@; ++k) state->known[k] = 0.0;
  state->started = 0;
}

/* Takes one value for each entry of x, at any time. Those of free entries are not read. */
@NAME@_FUNCTION void @name@_set_point(@name@_state *state, const double *r) {
  int i;
  for (i = 0; i < @states@; ++i) state->known[@set_point@ + i] = @name@_tracked[i] ? r[i] - @name@_x0[i] : 0.0;
}

/* Call before a step with the measured disturbances, if there are any. They are held until the next call. */
@NAME@_FUNCTION void @name@_disturbances(@name@_state *state, const double *d) {
  int j;
  for (j = @commanded@; j < @inputs@; ++j) state->known[@known@ - @inputs@ + j] = d[j - @commanded@] - @name@_u0[j];
}

@NAME@_FUNCTION double @name@_dot(const double *a, const double *b, int count) {
  double sum = 0.0;
  while (count-- > 0) sum += *a++ * *b++;
  return sum;
}

/* Takes the measurement x and writes the input u. The first step assumes that the plant has been at rest at x.
 * A reading that is NaN or infinite is replaced by the one before it. */
@NAME@_FUNCTION void @name@_step(@name@_state *state, const double *x, double *u) {
  double s[@order@ + @inputs@];
  double *pending = state->known + @order@;
  const double *d = state->known + @known@ - @disturbances@;
  int i, j, k;
  for (i = 0; i < @states@; ++i) {
    const double before = state->started ? state->x[i] : state->known[@set_point@ + i];
    double value = x[i] - @name@_x0[i];
    if (!(value - value <= 0.0)) value = before;
    if (@name@_periods[i] > 0.0) {
      const double turns = (value - before) / @name@_periods[i];
      if (turns > -2e9 && turns < 2e9) value -= @name@_periods[i] * (double)(long)(turns + (turns < 0.0 ? -0.5 : 0.5));
    }
    state->x[i] = value;
  }
  for (i = 0; i < @order@ + @inputs@; ++i) {
    if (!state->started) {
      s[i] = @name@_dot(@name@_start[i], state->x, @states@) + @name@_dot(@name@_start[i] + @states@, d, @disturbances@);
    } else if (i < @order@) {
      s[i] = state->known[i];
    }
  }
  for (j = 0; j < @inputs@; pending += @name@_delays[j++]) {
    const int delay = @name@_delays[j];
    if (state->started) {
      const double acting = delay > 0 ? pending[delay - 1] : state->last[j];
      for (i = 0; i < @order@; ++i) s[i] += @name@_B[i][j] * acting;
      for (k = delay - 1; k >= 0; --k) pending[k] = k > 0 ? pending[k - 1] : state->last[j];
    } else {
      for (k = 0; k < delay; ++k) pending[k] = s[@order@ + j];
    }
  }
  state->started = 1;
  for (i = 0; i < @order@; ++i) {
    state->known[i] = @name@_dot(@name@_A[i], s, @order@) + @name@_dot(@name@_L[i], state->x, @states@);
  }
  for (j = 0; j < @commanded@; ++j) {
    state->last[j] = @name@_dot(@name@_gain[j], state->known, @known@);
    u[j] = @name@_u0[j] + state->last[j];
  }
  for (j = @commanded@; j < @inputs@; ++j) state->last[j] = d[j - @commanded@];
}

/* Call after a step if the plant got something other than its u: a clipped input, or one with dither. That is
 * what prevents wind-up. */
@NAME@_FUNCTION void @name@_applied(@name@_state *state, const double *u) {
  int j;
  for (j = 0; j < @commanded@; ++j) state->last[j] = u[j] - @name@_u0[j];
}

#endif
)";

}  // namespace detail

/// The text of a C header that computes what OutputFeedback does.
inline Result<std::string> c_header(const FeedbackLaw& law, const CHeaderOptions& options = {}) {
  if (Outcome valid = check(law); !valid) return valid;
  const Index p = law.outputs();
  if (!detail::is_c_name(options.prefix)) {
    return {Status::invalid_option, "the prefix must be a letter, then letters, digits and underscores"};
  }
  const auto listed = [&](Index first, Index count) {
    std::vector<std::string> names;
    for (Index k = first; k < first + count; ++k) names.push_back(options.names.of(k, p));
    return count == 0 ? "none" : detail::c_comment_text(detail::joined(names, ", "));
  };
  const Index set_point = law.order() + law.pending();
  std::vector<std::string> tracked(p);
  std::vector<std::string> delays(law.inputs());
  for (Index i = 0; i < p; ++i) tracked[i] = law.gain.col(set_point + i).isZero(0) ? "0" : "1";
  for (Index j = 0; j < law.inputs(); ++j) delays[j] = std::to_string(law.delays[j]);
  const std::string period = ", every " + detail::brief(options.sample_time, 6) + " units of the log's time";
  return detail::fill_template(
      detail::c_header_template,
      {{"name", options.prefix},
       {"NAME", detail::in_capitals(options.prefix)},
       {"note", detail::c_comment_lines(detail::c_comment_text(options.note))},
       {"state_names", listed(0, p)},
       {"input_names", listed(p, law.commanded)},
       {"disturbance_names", listed(p + law.commanded, law.disturbances())},
       {"sample_time", options.sample_time > 0 ? period : ", at the rate of the log"},
       {"states", std::to_string(p)},
       {"inputs", std::to_string(law.inputs())},
       {"commanded", std::to_string(law.commanded)},
       {"disturbances", std::to_string(law.disturbances())},
       {"order", std::to_string(law.order())},
       {"known", std::to_string(law.gain.cols())},
       {"set_point", std::to_string(set_point)},
       {"tracked", detail::joined(tracked, ", ")},
       {"delays", detail::joined(delays, ", ")},
       {"x0", detail::c_initialiser(law.point.x)},
       {"u0", detail::c_initialiser(law.point.u)},
       {"periods", detail::c_initialiser(law.periods)},
       {"A", detail::c_matrix(law.A)},
       {"B", detail::c_matrix(law.B)},
       {"L", detail::c_matrix(law.L)},
       {"gain", detail::c_matrix(law.gain)},
       {"start", detail::c_matrix(law.start)}});
}

/// The text of a C header for feedback_law(layout, K, point).
inline Result<std::string> c_header(const LagLayout& layout, const Eigen::MatrixXd& K,
                                    const OperatingPoint& point, const CHeaderOptions& options = {}) {
  const Result<FeedbackLaw> law = feedback_law(layout, K, point);
  if (!law) return law.outcome();
  return c_header(*law, options);
}

}  // namespace probedyn
