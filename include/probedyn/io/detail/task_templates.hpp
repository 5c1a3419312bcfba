#pragma once

#include <string_view>

// The C that task_c() fills in, around the drift of dynamics_templates.hpp.

namespace probedyn::detail {

inline constexpr std::string_view task_header_template =
    R"(/* Written by probedyn, task format 1. C99; link with -lm. Nothing is allocated. Do not use -ffast-math.
 *
 * Takes the plant from rest at @start@ to @target@, and holds it there.
 * It rests on a learned model, and carries no certificate. Call @name@_step every @dt@ s.
 *
 * y: @output_names@
 * u: @input_names@
 *
 * Define @NAME@_FLOAT, for this file and for @name@.c, to compute in float.
 */
#ifndef @NAME@_H_INCLUDED
#define @NAME@_H_INCLUDED

#define @NAME@_READINGS @outputs@
#define @NAME@_INPUTS @inputs@
#define @NAME@_DT @dt@

/* What @name@_step returns. After any but the first, the input is the safe one until @name@_reset. */
#define @NAME@_OK 0
#define @NAME@_SENSOR_LOST 1 /* a reading has been NaN or wild for too long */
#define @NAME@_STUCK 2       /* a reading stands still under large inputs: a sensor, a motor or an end stop */
#define @NAME@_OFF_COURSE 3  /* the plant is too far from where it should be */
#define @NAME@_PAST_LIMIT 4

#ifdef @NAME@_FLOAT
typedef float @name@_real;
#else
typedef double @name@_real;
#endif

typedef struct {
  @name@_real x[@states@];                /* the estimate */
  @name@_real sent[@delay@ + 1][@inputs@]; /* the newest first */
  @name@_real last[@outputs@];
  int missed[@outputs@], still[@outputs@];
  long sample;
  int fault;
} @name@_state;

#ifdef __cplusplus
extern "C" {
#endif

/* Call with the plant at rest where it starts. */
void @name@_reset(@name@_state *state);

/* Takes the readings y and writes the input u, which is always finite and inside its limits. */
int @name@_step(@name@_state *state, const @name@_real *y, @name@_real *u);

#ifdef __cplusplus
}
#endif

#endif
)";

inline constexpr std::string_view task_opening_template = R"(
#include <math.h>
#include <string.h>

typedef @name@_real real;
#ifdef @NAME@_FLOAT
#define REAL(function) function##f
#else
#define REAL(function) function
#endif

/* z = (x, u). Each part of the drift adds to f and, unless it is NULL, to its slope df/dz. */
enum { NX = @states@, NU = @inputs@, NZ = NX + NU, NY = @outputs@, DELAY = @delay@ };
)";

inline constexpr std::string_view task_step_template = R"(
enum { STEPS = @steps@, STRIDE = @stride@, SUBSTEPS = @substeps@, MIDPOINT = @midpoint@ };
enum { LONGEST_GAP = 5, LONGEST_STILL = @longest_still@ }; /* samples */
static const real dt = @dt@, turn = 6.283185307179586;
static const int measured[NY] = @measured@;
static const real unit[NY] = @unit@; /* of a reading, in the model's units */
static const real lowest[NY] = @lowest@;
static const real highest[NY] = @highest@;
static const real wild[NY] = @wild@; /* an error that no push explains */
static const real filter_gain[NY][NX] = @filter_gain@;
static const int angle[NX] = @angle@;
static const real leeway[NX] = @leeway@; /* about the path */
static const real safe[NU] = @safe@;
static const real least[NU] = @least@;
static const real most[NU] = @most@;
static const real max_change[NU] = @max_change@;
static const real max_norm = @max_norm@;
/* In step k, u = path_u[k] + path_gain[k] (x - the path). The last row holds the target. */
static const real path_x[STEPS + 2][NX] = @path_x@;
static const real path_u[STEPS + 1][NU] = @path_u@;
static const real path_gain[STEPS + 1][NU * NX] = @path_gain@;

static real offset(int i, real value, real from) {
  return angle[i] ? value - from - turn * REAL(floor)((value - from) / turn + (real)0.5) : value - from;
}

static void advance(real *x, const real *u) {
  const real h = dt / SUBSTEPS;
  real z[NZ], f[NX];
  memcpy(z + NX, u, NU * sizeof *u);
  for (int step = 0; step < SUBSTEPS; ++step) {
    memcpy(z, x, NX * sizeof *x);
    for (int stage = 0; stage <= MIDPOINT; ++stage) {
      drift(z, f, NULL);
      for (int i = 0; i < NX; ++i) z[i] = x[i] + h / 2 * f[i];
    }
    for (int i = 0; i < NX; ++i) x[i] += h * f[i];
  }
}

static int estimate(@name@_state *state, const real *y) {
  int pushing = 0;
  for (int j = 0; j < NU; ++j) pushing |= 8 * REAL(fabs)(state->sent[DELAY][j] - safe[j]) > most[j] - least[j];
  if (state->sample > 0) advance(state->x, state->sent[DELAY]);
  for (int s = 0; s < NY; ++s) {
    const int i = measured[s];
    const real error = offset(i, unit[s] * y[s], state->x[i]);
    if (state->sample == 0 && !(REAL(fabs)(error) <= leeway[i])) return error == error ? @NAME@_OFF_COURSE : @NAME@_SENSOR_LOST;
    if (state->sample > 0 && !(REAL(fabs)(error) <= wild[s])) {
      if (++state->missed[s] > LONGEST_GAP) return @NAME@_SENSOR_LOST;
      continue;
    }
    state->missed[s] = 0;
    state->still[s] = y[s] == state->last[s] ? state->still[s] + pushing : 0;
    state->last[s] = y[s];
    for (int k = 0; k < NX; ++k) state->x[k] += state->sample > 0 ? filter_gain[s][k] * error : k == i ? error : 0;
    if (state->still[s] > LONGEST_STILL) return @NAME@_STUCK;
    if (!(state->x[i] >= lowest[s] && state->x[i] <= highest[s])) return @NAME@_PAST_LIMIT;
  }
  return @NAME@_OK;
}

/* From the state at which u will start to act. Within a step the speeds change evenly. */
static int steer(@name@_state *state, real *u) {
  const int step = (int)(state->sample / STRIDE);
  const real part = (real)(state->sample % STRIDE), share = part / STRIDE;
  const real *from = path_x[step < STEPS ? step : STEPS + 1], *to = path_x[step + 1];
  real x[NX];
  memcpy(x, state->x, sizeof x);
  for (int age = DELAY - 1; age >= 0; --age) advance(x, state->sent[age]);
  memcpy(u, path_u[step], NU * sizeof *u);
  for (int i = 0; i < NX; ++i) {
    const real bend = speed_of[i] < 0 ? 0 : (to[speed_of[i]] - from[speed_of[i]]) * part * dt * (1 - share) / 2;
    const real error = offset(i, x[i], from[i] + share * (to[i] - from[i]) - bend);
    if (!(REAL(fabs)(error) <= leeway[i])) return @NAME@_OFF_COURSE;
    for (int j = 0; j < NU; ++j) u[j] += path_gain[step][j * NX + i] * error;
  }
  if (step < STEPS) ++state->sample;
  return @NAME@_OK;
}

static real clamp(real value, real low, real high) { return value < low ? low : value > high ? high : value; }

/* The bounds first, and then as much of the way from `before` as the rate limits allow. */
static void limit(const real *before, real *u) {
  real square = 0, share = 1;
  for (int j = 0; j < NU; ++j) u[j] = clamp(u[j], least[j], most[j]);
  for (int j = 0; j < NU; ++j) square += u[j] / max_norm * u[j] / max_norm;
  for (int j = 0; j < NU; ++j) {
    if (square > 1) u[j] = clamp(u[j] / REAL(sqrt)(square), least[j], most[j]);
    if (share * REAL(fabs)(u[j] - before[j]) > max_change[j]) share = max_change[j] / REAL(fabs)(u[j] - before[j]);
  }
  for (int j = 0; j < NU && share < 1; ++j) u[j] = before[j] + share * (u[j] - before[j]);
}

void @name@_reset(@name@_state *state) {
  memset(state, 0, sizeof *state);
  memcpy(state->x, path_x[0], sizeof state->x);
  for (int age = 0; age <= DELAY; ++age) memcpy(state->sent[age], safe, sizeof safe);
}

int @name@_step(@name@_state *state, const real *y, real *u) {
  if (!state->fault) state->fault = estimate(state, y);
  if (!state->fault) state->fault = steer(state, u);
  if (state->fault) memcpy(u, safe, sizeof safe);
  limit(state->sent[0], u);
  for (int age = DELAY; age > 0; --age) memcpy(state->sent[age], state->sent[age - 1], sizeof safe);
  memcpy(state->sent[0], u, sizeof safe);
  return state->fault;
}
)";

}  // namespace probedyn::detail
