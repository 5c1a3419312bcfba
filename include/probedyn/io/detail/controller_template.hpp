#pragma once

#include <string_view>

namespace probedyn::detail {

inline constexpr std::string_view c_header_template =
    R"(/* Written by probedyn, header format 3. C89 or C++; needs no other file. Do not use -ffast-math.
 * @note@
 *
 * x: @state_names@
 * u: @input_names@
 * d: @disturbance_names@
 * Call @name@_step once a sample@sample_time@.
 *
 * In deviations from x0 and u0, with the set point r:
 *   next = A s + L x,  u = gain [next; inputs yet to act; r; d],  s = next + B (the inputs that act now).
 * u is then cut to the limits below, and the observer is told, so that it cannot wind up.
 */
#if defined(@NAME@_H_INCLUDED) && @NAME@_H_INCLUDED + 0 != @identity@
#error "two different controllers are both named @name@: export one with another --name"
#endif
#ifndef @NAME@_H_INCLUDED
#define @NAME@_H_INCLUDED @identity@

#define @NAME@_STATES @states@
#define @NAME@_INPUTS @commanded@
#define @NAME@_DISTURBANCES @disturbances@

/* What the calls return. A value is unusable if it is NaN, or larger than @name@_largest. */
#define @NAME@_OK 0
#define @NAME@_COASTING 1    /* a reading is unusable, and its prediction stands in */
#define @NAME@_SENSOR_LOST 2 /* that lasted too long, or there has been no reading yet: u goes safe */
#define @NAME@_DIVERGED 3    /* the input that the law asked for is unusable: u goes safe */
#define @NAME@_LEFT_OUT 4    /* a set point, disturbance or applied input is unusable: the one before stays */

/* Define these first to change them. The controller coasts for MAX_GAP samples in a row. Once it has gone safe,
 * it starts afresh after as many whole readings in a row, or with LATCH only after a reset. */
#ifndef @NAME@_MAX_GAP
#define @NAME@_MAX_GAP 10
#endif
#ifndef @NAME@_LATCH
#define @NAME@_LATCH 0
#endif

#if defined(__GNUC__)
#define @NAME@_FUNCTION static __attribute__((unused))
#else
#define @NAME@_FUNCTION static
#endif

static const double @name@_largest = @largest@;
static const double @name@_safe[@commanded@] = @safe@;
static const double @name@_min[@commanded@] = @min@;
static const double @name@_max[@commanded@] = @max@;
static const double @name@_max_change[@commanded@] = @max_change@; /* in a sample; 0 for no limit */
static const double @name@_max_norm = @max_norm@; /* 0 if min and max say it all */

static const double @name@_x0[@states@] = @x0@;
static const double @name@_u0[@inputs@] = @u0@; /* u, then d */
static const double @name@_periods[@states@] = @periods@; /* of angles that wrap */
static const int @name@_tracked[@states@] = {@tracked@};
static const int @name@_delays[@inputs@] = {@delays@};
static const double @name@_A[@order@][@order@] = @A@;
static const double @name@_B[@order@][@inputs@] = @B@;
static const double @name@_L[@order@][@states@] = @L@;
static const double @name@_expected[@states@][@order@] = @expected@;
static const double @name@_gain[@commanded@][@known@] = @gain@;
static const double @name@_start[@order@ + @inputs@][@states@ + @disturbances@] = @start@;

typedef struct {
  double known[@known@]; /* next, the inputs yet to act, r and d */
  double last[@inputs@];
  double x[@states@];
  double u[@commanded@]; /* where the actuators stand, if placed */
  long gap[@states@];    /* unusable readings in a row */
  long whole;            /* whole readings in a row since the fault */
  int started, placed, fault;
} @name@_state;

@NAME@_FUNCTION int @name@_usable(double value) { return value >= -@name@_largest && value <= @name@_largest; }

@NAME@_FUNCTION double @name@_dot(const double *a, const double *b, int count) {
  double sum = 0.0;
  while (count-- > 0) sum += *a++ * *b++;
  return sum;
}

@NAME@_FUNCTION double @name@_clamp(double value, double low, double high) {
  return value < low ? low : value > high ? high : value;
}

/* Moves u to the nearest input that the limits allow after `before`, which may be null. That is u times the
 * largest factor up to 1 that keeps the norm's bound, with each entry clamped. */
@NAME@_FUNCTION void @name@_limit(const double *before, double *u) {
  double low[@commanded@], high[@commanded@];
  double inside = @name@_max_norm > 0.0 ? 0.0 : 1.0, outside = 1.0, factor = 1.0;
  int j, k;
  for (j = 0; j < @commanded@; ++j) {
    const double change = @name@_max_change[j];
    low[j] = @name@_min[j];
    high[j] = @name@_max[j];
    if (before && change > 0.0) {
      double down = before[j] - change, up = before[j] + change;
      if (before[j] - down > change) down += 1e-6 * change; /* it was rounded outwards */
      if (up - before[j] > change) up -= 1e-6 * change;
      if (down > low[j]) low[j] = down;
      if (up < high[j]) high[j] = up;
    }
  }
  for (k = 0; k < 80 && outside - inside > 1e-6 * outside; ++k) {
    double sum = 0.0;
    for (j = 0; j < @commanded@; ++j) {
      const double share = @name@_clamp(factor * u[j], low[j], high[j]) / @name@_max_norm;
      sum += share * share;
    }
    *(sum <= 1.0 - 1e-14 ? &inside : &outside) = factor;
    factor = 0.5 * (inside + outside);
  }
  for (j = 0; j < @commanded@; ++j) u[j] = @name@_clamp(inside * u[j], low[j], high[j]);
}

/* Moves the observer on by a sample, or starts it. The prediction of a lost reading leaves the integrators alone. */
@NAME@_FUNCTION void @name@_observe(@name@_state *state, const double *x) {
  double s[@order@ + @inputs@];
  double *pending = state->known + @order@;
  const double *d = state->known + @known@ - @disturbances@;
  int i, j, k;
  for (i = 0; i < @states@; ++i) {
    double value = x[i] - @name@_x0[i];
    if (!@name@_usable(x[i])) continue;
    if (@name@_periods[i] > 0.0) {
      const double turns = (value - (state->started ? state->x[i] : state->known[@set_point@ + i])) / @name@_periods[i];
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
  for (i = 0; i < @states@; ++i) {
    if (!@name@_usable(x[i])) state->x[i] = @name@_dot(@name@_expected[i], s, @order@);
  }
  for (i = 0; i < @order@; ++i) {
    state->known[i] = @name@_dot(@name@_A[i], s, @order@) + @name@_dot(@name@_L[i], state->x, @states@);
  }
  for (j = @commanded@; j < @inputs@; ++j) state->last[j] = d[j - @commanded@];
}

/* Counts the gaps in the readings, raises and clears the fault, and gives the status of this sample. */
@NAME@_FUNCTION int @name@_supervise(@name@_state *state, const double *x) {
  int i, lost = 0;
  for (i = 0; i < @states@; ++i) {
    if (@name@_usable(x[i])) {
      state->gap[i] = 0;
      continue;
    }
    lost = 1;
    if (state->started && state->gap[i]++ >= @NAME@_MAX_GAP) state->fault = @NAME@_SENSOR_LOST;
  }
  if (lost || !state->fault || @NAME@_LATCH) {
    state->whole = 0;
  } else if (state->whole++ >= @NAME@_MAX_GAP) {
    state->fault = @NAME@_OK;
    state->whole = 0;
  }
  if (state->fault) return state->fault;
  return !lost ? @NAME@_OK : state->started ? @NAME@_COASTING : @NAME@_SENSOR_LOST;
}

/* Call before the first step, and after a reset of the plant or a pause. The set point goes back to x0, a fault
 * is cleared, and the actuators are taken to stand at the safe input. */
@NAME@_FUNCTION void @name@_reset(@name@_state *state) {
  int k;
  for (k = 0; k < @known@; ++k) state->known[k] = 0.0;
  for (k = 0; k < @states@; ++k) state->gap[k] = 0;
  state->whole = state->started = state->placed = state->fault = 0;
}

/* Takes one value for each entry of x, at any time. Those of free entries are not read. */
@NAME@_FUNCTION int @name@_set_point(@name@_state *state, const double *r) {
  int i, status = @NAME@_OK;
  for (i = 0; i < @states@; ++i) {
    if (!@name@_tracked[i]) continue;
    if (@name@_usable(r[i])) state->known[@set_point@ + i] = r[i] - @name@_x0[i];
    else status = @NAME@_LEFT_OUT;
  }
  return status;
}

/* Call before a step with the measured disturbances, if there are any. They are held until the next call. */
@NAME@_FUNCTION int @name@_disturbances(@name@_state *state, const double *d) {
  int j, status = @NAME@_OK;
  for (j = @commanded@; j < @inputs@; ++j) {
    if (@name@_usable(d[j - @commanded@])) state->known[@known@ - @inputs@ + j] = d[j - @commanded@] - @name@_u0[j];
    else status = @NAME@_LEFT_OUT;
  }
  return status;
}

/* Takes the measurement x and writes the input u, which is always finite and inside the limits. The first step
 * assumes that the plant has been at rest at x. */
@NAME@_FUNCTION int @name@_step(@name@_state *state, const double *x, double *u) {
  int j, status = @name@_supervise(state, x);
  if (status <= @NAME@_COASTING) {
    @name@_observe(state, x);
    for (j = 0; j < @commanded@; ++j) {
      u[j] = @name@_u0[j] + @name@_dot(@name@_gain[j], state->known, @known@);
      if (!@name@_usable(u[j])) status = state->fault = @NAME@_DIVERGED;
    }
  }
  if (status > @NAME@_COASTING) {
    state->started = 0;
    for (j = 0; j < @commanded@; ++j) u[j] = @name@_safe[j];
  }
  @name@_limit(state->placed ? state->u : @name@_safe, u);
  state->placed = 1;
  for (j = 0; j < @commanded@; ++j) {
    state->u[j] = u[j];
    state->last[j] = u[j] - @name@_u0[j];
  }
  return status;
}

/* Call after a step if the plant got something other than its u, such as an input with dither, or one that you
 * clipped further. After a reset, it says where the actuators stand. */
@NAME@_FUNCTION int @name@_applied(@name@_state *state, const double *u) {
  int j, status = @NAME@_OK;
  for (j = 0; j < @commanded@; ++j) {
    if (!state->placed) state->u[j] = @name@_safe[j];
    if (@name@_usable(u[j])) {
      state->u[j] = u[j];
      state->last[j] = u[j] - @name@_u0[j];
    } else {
      status = @NAME@_LEFT_OUT;
    }
  }
  @name@_limit(0, state->u);
  state->placed = 1;
  return status;
}

#endif
)";

}  // namespace probedyn::detail
