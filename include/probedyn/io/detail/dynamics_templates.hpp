#pragma once

#include <string_view>

// The C that dynamics_c() fills in. A drift is the sum of the parts that a model has.

namespace probedyn::detail {

inline constexpr std::string_view dynamics_header_template =
    R"(/* Written by probedyn, dynamics format 1. C99; link with -lm. Nothing is allocated or kept between calls.
 *
 * x: @state_names@
 * u: @input_names@
 * y: @output_names@
 *
 * u is the input that acts during a step: u[j] was sent @NAME@_DELAYS[j] samples before x was read.
 * A delay of -1 marks the input that is logged beside the next reading. Angles are not wrapped.
@range@ */
#ifndef @NAME@_H_INCLUDED
#define @NAME@_H_INCLUDED

#define @NAME@_STATES @states@
#define @NAME@_INPUTS @inputs@
#define @NAME@_OUTPUTS @outputs@
#define @NAME@_DT @dt@
#define @NAME@_DELAYS @delays@

#ifdef __cplusplus
extern "C" {
#endif

/* The state one sample on, in the plant's own units. next may be x. */
void @name@_step(const double *x, const double *u, double *next);

/* The same, with A = d next / d x and B = d next / d u, row by row. Each of the three may be NULL. */
void @name@_jacobians(const double *x, const double *u, double *next, double *A, double *B);

/* What the sensors read in the state x. */
void @name@_output(const double *x, double *y);

#ifdef __cplusplus
}
#endif

#endif
)";

inline constexpr std::string_view dynamics_opening_template = R"(
#include <math.h>
#include <string.h>

typedef double real;
#define REAL(function) function

/* z = (x, u). Each part of the drift adds to f and, unless it is NULL, to its slope df/dz. */
enum { NX = @NAME@_STATES, NU = @NAME@_INPUTS, NZ = NX + NU };
)";

inline constexpr std::string_view dynamics_network_template = R"(
/* A feature is (z[source] - centre) * gain, or the same of its cosine (wave 1) or its sine (wave 2). */
enum { FEATURES = @features@, LAYERS = @layers@, UNITS = @units@, ROWS = @row_count@, SHORTCUTS = @shortcuts@ };
static const int source[FEATURES] = @source@;
static const int wave[FEATURES] = @wave@;
static const real centre[FEATURES] = @centre@;
static const real gain[FEATURES] = @gain@;
static const int width[LAYERS + 1] = @widths@; /* of the features, and then each tanh layer */
static const int rows[ROWS] = @rows@;
static const real row_scale[ROWS] = @row_scale@;
/* Each layer input by input, and then its biases. Then for each row its weights, its bias and its shortcuts. */
static const real weights[] = @weights@;

static void add_network(const real *z, real *f, real (*slope)[NZ]) {
  real value[UNITS], turn[FEATURES], delta[UNITS];
  const real *w = weights;
  int first = 0; /* of the values that feed the next layer */
  for (int i = 0; i < FEATURES; ++i) {
    const real raw = z[source[i]];
    value[i] = ((wave[i] == 0 ? raw : wave[i] == 1 ? REAL(cos)(raw) : REAL(sin)(raw)) - centre[i]) * gain[i];
    turn[i] = (wave[i] == 0 ? 1 : wave[i] == 1 ? -REAL(sin)(raw) : REAL(cos)(raw)) * gain[i];
  }
  for (int l = 0; l < LAYERS; ++l) {
    const int from = width[l], to = width[l + 1];
    for (int j = 0; j < to; ++j) {
      real sum = w[from * to + j];
      for (int i = 0; i < from; ++i) sum += w[i * to + j] * value[first + i];
      value[first + from + j] = REAL(tanh)(sum);
    }
    w += (from + 1) * to;
    first += from;
  }
  for (int k = 0; k < ROWS; ++k) {
    const real *row = w + k * (width[LAYERS] + 1 + SHORTCUTS), *shortcut = row + width[LAYERS] + 1;
    const real *layer = w;
    real sum = row[width[LAYERS]];
    for (int i = 0; i < width[LAYERS]; ++i) sum += row[i] * value[first + i];
    for (int i = 0; i < SHORTCUTS; ++i) sum += shortcut[i] * value[i];
    f[rows[k]] += row_scale[k] * sum;
    if (!slope) continue;

    memset(delta, 0, sizeof delta);
    for (int i = 0; i < width[LAYERS]; ++i) delta[first + i] = row[i];
    for (int l = LAYERS, at = first; l > 0; --l) {
      const int from = width[l - 1], to = width[l];
      layer -= (from + 1) * to;
      for (int j = 0; j < to; ++j) {
        const real pull = delta[at + j] * (1 - value[at + j] * value[at + j]);
        for (int i = 0; i < from; ++i) delta[at - from + i] += layer[i * to + j] * pull;
      }
      at -= from;
    }
    for (int i = 0; i < SHORTCUTS; ++i) delta[i] += shortcut[i];
    for (int i = 0; i < FEATURES; ++i) slope[rows[k]][source[i]] += row_scale[k] * delta[i] * turn[i];
  }
}
)";

inline constexpr std::string_view dynamics_mechanism_template = R"(
/* The Lagrangian is v' diag(inertia) v / 2, plus for each shape two factors times v' M v / 2 - V. A factor is
 * (k . q - origin) to a power (kind 0), or the cosine (1) or the sine (2) of k . q. */
enum { NJ = NX / 2, FACTORS = @factor_count@, SHAPES = @shape_count@ };
static const struct { int kind, power, k[NJ]; real origin; } factors[FACTORS] = @factors@;
static const struct { int first, second; real V, M[NJ * NJ]; } shapes[SHAPES] = @shapes@;
static const real inertia[NJ] = @inertia@;
static const real viscous[NJ] = @viscous@; /* these forces are in units of their joint's inertia */
static const real dry[NJ] = @dry@;
static const real bias[NJ] = @bias@;
static const real motor[NU] = @motor@;
static const int actuated[NU] = @actuated@;
static const real friction_speed[NJ] = @friction_speed@;
static const real least_pivot = @least_pivot@;

/* Each factor's value, and its first two derivatives in k . q. */
static void evaluate_factors(const real *q, real (*out)[3]) {
  for (int n = 0; n < FACTORS; ++n) {
    real s = -factors[n].origin, *g = out[n];
    for (int i = 0; i < NJ; ++i) s += factors[n].k[i] * q[i];
    g[0] = factors[n].kind == 0 ? 1 : factors[n].kind == 1 ? REAL(cos)(s) : REAL(sin)(s);
    g[1] = factors[n].kind == 0 ? 0 : factors[n].kind == 1 ? -REAL(sin)(s) : REAL(cos)(s);
    g[2] = factors[n].kind == 0 ? 0 : -g[0];
    for (int p = 0; p < factors[n].power; ++p) {
      g[2] = g[2] * s + 2 * g[1];
      g[1] = g[1] * s + g[0];
      g[0] *= s;
    }
  }
}

/* Leaves minus the inverse. */
static void sweep(real (*mass)[NJ]) {
  for (int p = 0; p < NJ; ++p) {
    const real inverse = 1 / REAL(fmax)(mass[p][p], least_pivot * inertia[p]);
    for (int i = 0; i < NJ; ++i) {
      for (int j = 0; j < NJ; ++j) {
        if (i != p && j != p) mass[i][j] -= mass[i][p] * mass[p][j] * inverse;
      }
    }
    for (int i = 0; i < NJ; ++i) {
      mass[p][i] *= inverse;
      mass[i][p] = mass[p][i];
    }
    mass[p][p] = -inverse;
  }
}

static void add_mechanism(const real *z, real *f, real (*slope)[NZ]) {
  const real *v = z + NJ;
  real factor[FACTORS][3], gradient[SHAPES][NJ], mass[NJ][NJ] = {{0}}, force[NJ], a[NJ] = {0};
  real push[NJ][NZ] = {{0}}; /* the slope of force - mass a */
  evaluate_factors(z, factor);
  for (int i = 0; i < NJ; ++i) {
    const real smoothing = 1 / REAL(sqrt)(v[i] * v[i] + friction_speed[i] * friction_speed[i]);
    const real edge = friction_speed[i] * smoothing;
    mass[i][i] = inertia[i];
    force[i] = -inertia[i] * ((viscous[i] + dry[i] * smoothing) * v[i] + bias[i]);
    push[i][NJ + i] = -inertia[i] * (viscous[i] + dry[i] * edge * edge * smoothing);
  }
  for (int j = 0; j < NU; ++j) {
    push[actuated[j]][NX + j] = inertia[actuated[j]] * motor[j];
    force[actuated[j]] += push[actuated[j]][NX + j] * z[NX + j];
  }
  for (int s = 0; s < SHAPES; ++s) {
    const real *g = factor[shapes[s].first], *h = factor[shapes[s].second], *M = shapes[s].M;
    const int *k = factors[shapes[s].first].k, *l = factors[shapes[s].second].k;
    real *d = gradient[s], momentum[NJ] = {0}, rate = 0, energy = -shapes[s].V;
    for (int i = 0; i < NJ; ++i) {
      d[i] = g[1] * h[0] * k[i] + g[0] * h[1] * l[i];
      for (int j = 0; j < NJ; ++j) {
        mass[i][j] += g[0] * h[0] * M[i * NJ + j];
        momentum[i] += M[i * NJ + j] * v[j];
      }
      rate += d[i] * v[i];
      energy += momentum[i] * v[i] / 2;
    }
    for (int i = 0; i < NJ; ++i) force[i] += d[i] * energy - rate * momentum[i];
    for (int m = 0; m < NJ && slope; ++m) {
      real bend[NJ], turning = 0;
      for (int i = 0; i < NJ; ++i) {
        bend[i] = (g[2] * h[0] * k[m] + g[1] * h[1] * l[m]) * k[i] + (g[1] * h[1] * k[m] + g[0] * h[2] * l[m]) * l[i];
        turning += bend[i] * v[i];
      }
      for (int i = 0; i < NJ; ++i) {
        push[i][m] += bend[i] * energy - turning * momentum[i];
        push[i][NJ + m] += d[i] * momentum[m] - d[m] * momentum[i] - rate * M[i * NJ + m];
      }
    }
  }
  sweep(mass);
  for (int i = 0; i < NJ; ++i) {
    for (int j = 0; j < NJ; ++j) a[i] -= mass[i][j] * force[j];
    f[NJ + i] += a[i];
  }
  if (!slope) return;

  for (int i = 0; i < NJ; ++i) {
    for (int s = 0; s < SHAPES; ++s) {
      real pushed = 0;
      for (int j = 0; j < NJ; ++j) pushed += shapes[s].M[i * NJ + j] * a[j];
      for (int m = 0; m < NJ; ++m) push[i][m] -= gradient[s][m] * pushed;
    }
    for (int k = 0; k < NJ; ++k) {
      for (int m = 0; m < NZ; ++m) slope[NJ + k][m] -= mass[k][i] * push[i][m];
    }
  }
}
)";

inline constexpr std::string_view dynamics_drift_template = R"(
static const int speed_of[NX] = @speed_of@; /* the state that is each one's rate, or -1 */

static void drift(const real *z, real *f, real (*slope)[NZ]) {
  if (slope) memset(slope, 0, NX * sizeof *slope);
  for (int i = 0; i < NX; ++i) {
    f[i] = speed_of[i] < 0 ? 0 : z[speed_of[i]];
    if (slope && speed_of[i] >= 0) slope[i][speed_of[i]] = 1;
  }
@parts@}
)";

inline constexpr std::string_view dynamics_step_template = R"(
static const int measured[@NAME@_OUTPUTS] = @measured@;

/* Euler's method, or the classical one of Runge and Kutta. */
enum { STAGES = @stages@, SUBSTEPS = @substeps@ };
static const double stage_weight[STAGES] = @stage_weight@;
static const double stage_reach[STAGES] = @stage_reach@;

void @name@_jacobians(const double *x, const double *u, double *next, double *A, double *B) {
  const int columns = A || B ? NZ : 0;
  double z[NZ], end[NX], start[NX], f[NX], slope[NX][NZ];
  double d_z[NX][NZ], d_end[NX][NZ], d_start[NX][NZ], d_f[NX][NZ]; /* their slopes in (x, u) */
  memcpy(end, x, sizeof end);
  memcpy(z + NX, u, NU * sizeof *u);
  for (int i = 0; i < NX; ++i) {
    for (int j = 0; j < columns; ++j) d_end[i][j] = i == j ? 1.0 : 0.0;
  }
  for (int step = 0; step < SUBSTEPS; ++step) {
    for (int i = 0; i < NX; ++i) {
      z[i] = start[i] = end[i];
      for (int j = 0; j < columns; ++j) d_z[i][j] = d_start[i][j] = d_end[i][j];
    }
    for (int stage = 0; stage < STAGES; ++stage) {
      drift(z, f, columns ? slope : NULL);
      for (int i = 0; i < NX; ++i) {
        for (int j = 0; j < columns; ++j) {
          d_f[i][j] = j < NX ? 0.0 : slope[i][j];
          for (int k = 0; k < NX; ++k) d_f[i][j] += slope[i][k] * d_z[k][j];
        }
      }
      for (int i = 0; i < NX; ++i) {
        end[i] += stage_weight[stage] * f[i];
        z[i] = start[i] + stage_reach[stage] * f[i];
        for (int j = 0; j < columns; ++j) {
          d_end[i][j] += stage_weight[stage] * d_f[i][j];
          d_z[i][j] = d_start[i][j] + stage_reach[stage] * d_f[i][j];
        }
      }
    }
  }
  for (int i = 0; i < NX; ++i) {
    if (next) next[i] = end[i];
    if (A) memcpy(A + i * NX, d_end[i], NX * sizeof *A);
    if (B) memcpy(B + i * NU, d_end[i] + NX, NU * sizeof *B);
  }
}

void @name@_step(const double *x, const double *u, double *next) { @name@_jacobians(x, u, next, NULL, NULL); }

void @name@_output(const double *x, double *y) {
  for (int i = 0; i < @NAME@_OUTPUTS; ++i) y[i] = x[measured[i]];
}
)";

}  // namespace probedyn::detail
