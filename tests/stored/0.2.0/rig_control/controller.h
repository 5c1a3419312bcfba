/* Written by probedyn, header format 2. C89 or C++; needs no other file.
 * Verdict: validated. Guarantee: tested on the models that the data allow, and not proved. It is an observer
 * with integral action, and leaves no offset in 1 state. Bandwidth 32.3 radians per second. Worst peaks:
 * sensitivity 1.91, complementary 2.89, and 4.99 with a sample's error in timing. So the inputs may
 * act 0.65 to 2.09 times as strongly, or lag by 30 degrees. It holds for x1 from -0.038 to 0.0545,
 * x2 from 3.09 to 3.19, u1 from -6.46 to 5.64, as in the data.
 *
 * x: x1, x2
 * u: u1
 * d: none
 * Call controller_step once a sample, every 0.0333333 units of the log's time.
 *
 * In deviations from x0 and u0, with the set point r:
 *   next = A s + L x,  u = gain [next; inputs yet to act; r; d],  s = next + B (the inputs that act now).
 */
#ifndef CONTROLLER_H_INCLUDED
#define CONTROLLER_H_INCLUDED

#define CONTROLLER_STATES 2
#define CONTROLLER_INPUTS 1
#define CONTROLLER_DISTURBANCES 0

#if defined(__GNUC__)
#define CONTROLLER_FUNCTION static __attribute__((unused))
#else
#define CONTROLLER_FUNCTION static
#endif

static const double controller_x0[2] = {2.3322883528544697e-06, 3.141461065494077e+00};
static const double controller_u0[1] = {5.487784431084022e-04}; /* u, then d */
static const double controller_periods[2] = {0e+00, 6.283185307179586e+00}; /* of angles that wrap */
static const int controller_tracked[2] = {1, 1};
static const int controller_delays[1] = {0};
static const double controller_A[6][6] = {
    {7.162904564037982e-01, -1.585480401222693e+00, -1.6148972218064204e+00, 9.236046305080614e-01, -6.549256456217097e-01, 2.6950582191630197e+00},
    {-1.3907903291702445e-01, -2.4998045553181147e-01, -1.3683222741959162e+00, 1.0759722968389955e+00, -1.8816146413389126e-01, 1.9649446542188325e+00},
    {-2.35227201904085e-01, -9.022707153460992e-01, -3.24774474444824e-01, 8.414466835212288e-01, -3.463443874743708e-01, 1.4736985983169266e+00},
    {-2.548708578807938e-01, -1.1791711960293578e+00, -1.4636076615485647e+00, 1.6124380431610152e+00, -7.085286153886885e-01, 1.9019511082131322e+00},
    {2.02289253776815e-02, 8.771022852041682e-02, 1.1579512936051142e-01, -5.6038557936527254e-02, 1e+00, -1.380098715863081e-01},
    {9.630313084887416e-04, -4.929492373505701e-03, 1.1336311794848673e-02, -5.206445869346703e-03, 0e+00, 1.0044997067959702e+00}};
static const double controller_B[6][1] = {
    {-5.011335012522505e-01},
    {-1.439766696456893e-01},
    {-2.650144740771839e-01},
    {-5.421492166947948e-01},
    {0e+00},
    {0e+00}};
static const double controller_L[6][2] = {
    {-6.057743014098518e+00, -1.4417027349930288e+02},
    {-1.4553141326777613e+01, -1.0529671220254696e+02},
    {-2.4957353841117957e+01, -7.922601925029177e+01},
    {-1.3702392109565347e+01, -1.0191408817170269e+02},
    {1.4741372460342288e+00, 7.403796775300293e+00},
    {7.630575856079304e-01, -2.2672284470106063e-01}};
static const double controller_gain[1][8] = {
    {2.3069652734021734e-01, 2.491541012363505e-01, 3.6470098901421827e-01, 3.2305596005380527e-01, -7.537117662625606e-01, -3.86793885704644e-19, -2.2712631328286648e+00, -4.108473920962162e-02}};
static const double controller_start[6 + 1][2 + 0] = {
    {-5.022545252462727e-01, -6.13441681886238e+00},
    {4.6168127101755985e+01, -6.983561629108003e+01},
    {-3.935825972813242e+01, -7.5603269608652965e+00},
    {1.705788681493368e+01, 4.977951312665175e+00},
    {0e+00, 0e+00},
    {0e+00, 0e+00},
    {-3.6090285856579654e-02, -6.528349626190693e-04}};

typedef struct {
  double known[8]; /* next, the inputs yet to act, r and d */
  double last[1];
  double x[2];
  int started;
} controller_state;

/* Call before the first step, and after a reset of the plant or a gap. The set point goes back to x0. */
CONTROLLER_FUNCTION void controller_reset(controller_state *state) {
  int k;
  for (k = 0; k < 8; ++k) state->known[k] = 0.0;
  state->started = 0;
}

/* Takes one value for each entry of x, at any time. Those of free entries are not read. */
CONTROLLER_FUNCTION void controller_set_point(controller_state *state, const double *r) {
  int i;
  for (i = 0; i < 2; ++i) state->known[6 + i] = controller_tracked[i] ? r[i] - controller_x0[i] : 0.0;
}

/* Call before a step with the measured disturbances, if there are any. They are held until the next call. */
CONTROLLER_FUNCTION void controller_disturbances(controller_state *state, const double *d) {
  int j;
  for (j = 1; j < 1; ++j) state->known[8 - 1 + j] = d[j - 1] - controller_u0[j];
}

CONTROLLER_FUNCTION double controller_dot(const double *a, const double *b, int count) {
  double sum = 0.0;
  while (count-- > 0) sum += *a++ * *b++;
  return sum;
}

/* Takes the measurement x and writes the input u. The first step assumes that the plant has been at rest at x.
 * A reading that is NaN or infinite is replaced by the one before it. */
CONTROLLER_FUNCTION void controller_step(controller_state *state, const double *x, double *u) {
  double s[6 + 1];
  double *pending = state->known + 6;
  const double *d = state->known + 8 - 0;
  int i, j, k;
  for (i = 0; i < 2; ++i) {
    const double before = state->started ? state->x[i] : state->known[6 + i];
    double value = x[i] - controller_x0[i];
    if (!(value - value <= 0.0)) value = before;
    if (controller_periods[i] > 0.0) {
      const double turns = (value - before) / controller_periods[i];
      if (turns > -2e9 && turns < 2e9) value -= controller_periods[i] * (double)(long)(turns + (turns < 0.0 ? -0.5 : 0.5));
    }
    state->x[i] = value;
  }
  for (i = 0; i < 6 + 1; ++i) {
    if (!state->started) {
      s[i] = controller_dot(controller_start[i], state->x, 2) + controller_dot(controller_start[i] + 2, d, 0);
    } else if (i < 6) {
      s[i] = state->known[i];
    }
  }
  for (j = 0; j < 1; pending += controller_delays[j++]) {
    const int delay = controller_delays[j];
    if (state->started) {
      const double acting = delay > 0 ? pending[delay - 1] : state->last[j];
      for (i = 0; i < 6; ++i) s[i] += controller_B[i][j] * acting;
      for (k = delay - 1; k >= 0; --k) pending[k] = k > 0 ? pending[k - 1] : state->last[j];
    } else {
      for (k = 0; k < delay; ++k) pending[k] = s[6 + j];
    }
  }
  state->started = 1;
  for (i = 0; i < 6; ++i) {
    state->known[i] = controller_dot(controller_A[i], s, 6) + controller_dot(controller_L[i], state->x, 2);
  }
  for (j = 0; j < 1; ++j) {
    state->last[j] = controller_dot(controller_gain[j], state->known, 8);
    u[j] = controller_u0[j] + state->last[j];
  }
  for (j = 1; j < 1; ++j) state->last[j] = d[j - 1];
}

/* Call after a step if the plant got something other than its u: a clipped input, or one with dither. That is
 * what prevents wind-up. */
CONTROLLER_FUNCTION void controller_applied(controller_state *state, const double *u) {
  int j;
  for (j = 0; j < 1; ++j) state->last[j] = u[j] - controller_u0[j];
}

#endif
