/* Written by probedyn, header format 2. C89 or C++; needs no other file.
 * Verdict: validated. Guarantee: tested on the models that the data allow, and not proved. It is an observer
 * with integral action, and leaves no offset in 2 states. Bandwidth 47.2 radians per second. Worst
 * peaks: sensitivity 1.7, complementary 1.64, and 3.02 with a sample's error in timing. So the inputs
 * may act 0.39 to 2.44 times as strongly, or lag by 35 degrees. It holds for x1 from -1.32 to 26, x2
 * from -1.28 to 8.41, x3 from -7.67 to 0.701, u1 from -2.63 to 3, u2 from -2.62 to 2.73, as in the
 * data.
 *
 * x: x1, x2, x3
 * u: u1, u2
 * d: none
 * Call controller_step once a sample, every 0.02 units of the log's time.
 *
 * In deviations from x0 and u0, with the set point r:
 *   next = A s + L x,  u = gain [next; inputs yet to act; r; d],  s = next + B (the inputs that act now).
 */
#ifndef CONTROLLER_H_INCLUDED
#define CONTROLLER_H_INCLUDED

#define CONTROLLER_STATES 3
#define CONTROLLER_INPUTS 2
#define CONTROLLER_DISTURBANCES 0

#if defined(__GNUC__)
#define CONTROLLER_FUNCTION static __attribute__((unused))
#else
#define CONTROLLER_FUNCTION static
#endif

static const double controller_x0[3] = {1.4838520180406434e-02, -1.215031585597881e-03, 2.9394056331515372e-03};
static const double controller_u0[2] = {1.4229277237244065e-01, 7.225401576314872e-02}; /* u, then d */
static const double controller_periods[3] = {0e+00, 0e+00, 0e+00}; /* of angles that wrap */
static const int controller_tracked[3] = {1, 1, 1};
static const int controller_delays[2] = {1, 0};
static const double controller_A[8][8] = {
    {-4.52691515142509e+00, -4.830843375107626e+00, 4.517068014496904e+00, -1.5051504934009051e+01, 8.821931124470995e+00, -3.3416014170647423e-01, 2.974399978329255e-01, 1.5291358345495736e+01},
    {-2.0526679743206563e-01, 3.6669392717804045e-01, -2.0440836260590745e-01, 1.3301918122335923e+00, -4.429965949090159e-01, 1.0650495329731818e-01, -3.8549591987123993e-01, 3.7133600200206542e+00},
    {-1.9204001295828457e+00, -2.251518907814411e+00, 2.315891693413649e+00, -7.009542557431191e+00, 3.968087804428946e+00, -1.547723298166641e-01, 9.067073601934679e-02, 7.503448559835724e+00},
    {-3.3471156044203587e+00, -2.992366353486734e+00, 2.8769178325135734e+00, -9.706259440129053e+00, 5.936910760565997e+00, -1.7363449086555208e-01, 4.1295053815017596e-01, 8.807243362391818e+00},
    {-6.925242137495242e+00, -5.93316098863135e+00, 5.636877843104049e+00, -1.9047559833543552e+01, 1.18601201988444e+01, -3.1636946822493284e-01, 5.932311741053372e-01, 1.8821288803744082e+01},
    {1.4114040911277703e+00, 1.4430314266978295e+00, -1.2418234788694757e+00, 4.36476863909445e+00, -2.614143143672961e+00, 1e+00, 0e+00, -4.312580543402271e+00},
    {1.041514197011843e-01, 1.3582178104840825e-01, 1.6365630209712656e-01, -6.312503912177605e-01, 2.2650941954962167e-01, 0e+00, 1e+00, -1.4478730951390615e+00},
    {-2.0511822507392447e-02, -1.2282627969943146e-02, 2.6003145897099993e-02, -3.757421344961446e-02, 2.4732272207235496e-02, 0e+00, 0e+00, 9.943834113730595e-01}};
static const double controller_B[8][2] = {
    {-2.2349523065184437e-01, 2.575042218519209e-01},
    {7.123335829698345e-02, -3.3373731709510396e-01},
    {-1.0351586929024961e-01, 7.849683127189118e-02},
    {-1.1613138654699183e-01, 3.5750574154261233e-01},
    {-2.1159635290746823e-01, 5.135810011406151e-01},
    {0e+00, 0e+00},
    {0e+00, 0e+00},
    {0e+00, 0e+00}};
static const double controller_L[8][3] = {
    {-2.1834693854434715e+00, -6.114080800028317e-02, -1.4614685910488e-01},
    {-2.673701917723878e-01, 3.654502937648235e-01, -1.2052661976990546e+00},
    {-1.101841632798742e+00, 9.215420160267874e-01, 4.751608149738416e-01},
    {-1.3783367026049902e+00, 8.75577164200247e-02, 5.760912564945965e-01},
    {-2.7098567008179297e+00, -1.4199458998371103e-01, -9.467214095261514e-02},
    {6.306174652013823e-01, -8.633769471456156e-02, -7.640960574101258e-02},
    {9.10582274162102e-02, -6.120247630330773e-02, 5.70140620199236e-01},
    {-7.689648335839172e-04, -1.9373200881951227e-02, -3.326347456821103e-05}};
static const double controller_gain[2][12] = {
    {5.283178582657214e+00, 3.3203191096489486e+00, -2.974361167411875e+00, 9.768162922233314e+00, -6.931861988206925e+00, -1.4951555822102625e+00, 5.6656850025568015e-02, -2.2106834539177415e-16, -3.0398774189348543e-01, 5.736336201551812e-01, 1.6126599635802323e+00, -2.22917217765094e+00},
    {1.4337797829199397e+00, 9.169568454183753e-01, -7.334674961075792e-01, -9.491071935961067e-01, -1.4654937884194752e-01, -2.3163442586202343e-15, -6.826921581769185e-01, 1.1724071759362537e-16, -3.796905386151508e-02, -1.4452000122635722e-01, 1.9836214397219876e+00, 1.549505657343441e+00}};
static const double controller_start[8 + 2][3 + 0] = {
    {-1.5003078029819758e-01, 8.959284995039239e-02, -4.0485736238333325e-01},
    {-3.7846507223540077e-01, 3.320544251900609e-01, -1.0484554871860172e+00},
    {-3.942039955852898e-01, 1.314093053073663e+00, -2.402163281779887e-01},
    {-3.594748128660243e-02, 4.4214004662813267e-01, 7.305931010987733e-01},
    {7.855566503887385e-02, 3.126249593587234e-01, 5.073918673233185e-01},
    {0e+00, 0e+00, 0e+00},
    {0e+00, 0e+00, 0e+00},
    {0e+00, 0e+00, 0e+00},
    {-4.828537506269514e-03, 3.2733794414073597e-01, 1.5968340239597906e-01},
    {-7.271238357177129e-02, 1.0945273986030284e+00, 8.194954464363862e-01}};

typedef struct {
  double known[12]; /* next, the inputs yet to act, r and d */
  double last[2];
  double x[3];
  int started;
} controller_state;

/* Call before the first step, and after a reset of the plant or a gap. The set point goes back to x0. */
CONTROLLER_FUNCTION void controller_reset(controller_state *state) {
  int k;
  for (k = 0; k < 12; ++k) state->known[k] = 0.0;
  state->started = 0;
}

/* Takes one value for each entry of x, at any time. Those of free entries are not read. */
CONTROLLER_FUNCTION void controller_set_point(controller_state *state, const double *r) {
  int i;
  for (i = 0; i < 3; ++i) state->known[9 + i] = controller_tracked[i] ? r[i] - controller_x0[i] : 0.0;
}

/* Call before a step with the measured disturbances, if there are any. They are held until the next call. */
CONTROLLER_FUNCTION void controller_disturbances(controller_state *state, const double *d) {
  int j;
  for (j = 2; j < 2; ++j) state->known[12 - 2 + j] = d[j - 2] - controller_u0[j];
}

CONTROLLER_FUNCTION double controller_dot(const double *a, const double *b, int count) {
  double sum = 0.0;
  while (count-- > 0) sum += *a++ * *b++;
  return sum;
}

/* Takes the measurement x and writes the input u. The first step assumes that the plant has been at rest at x.
 * A reading that is NaN or infinite is replaced by the one before it. */
CONTROLLER_FUNCTION void controller_step(controller_state *state, const double *x, double *u) {
  double s[8 + 2];
  double *pending = state->known + 8;
  const double *d = state->known + 12 - 0;
  int i, j, k;
  for (i = 0; i < 3; ++i) {
    const double before = state->started ? state->x[i] : state->known[9 + i];
    double value = x[i] - controller_x0[i];
    if (!(value - value <= 0.0)) value = before;
    if (controller_periods[i] > 0.0) {
      const double turns = (value - before) / controller_periods[i];
      if (turns > -2e9 && turns < 2e9) value -= controller_periods[i] * (double)(long)(turns + (turns < 0.0 ? -0.5 : 0.5));
    }
    state->x[i] = value;
  }
  for (i = 0; i < 8 + 2; ++i) {
    if (!state->started) {
      s[i] = controller_dot(controller_start[i], state->x, 3) + controller_dot(controller_start[i] + 3, d, 0);
    } else if (i < 8) {
      s[i] = state->known[i];
    }
  }
  for (j = 0; j < 2; pending += controller_delays[j++]) {
    const int delay = controller_delays[j];
    if (state->started) {
      const double acting = delay > 0 ? pending[delay - 1] : state->last[j];
      for (i = 0; i < 8; ++i) s[i] += controller_B[i][j] * acting;
      for (k = delay - 1; k >= 0; --k) pending[k] = k > 0 ? pending[k - 1] : state->last[j];
    } else {
      for (k = 0; k < delay; ++k) pending[k] = s[8 + j];
    }
  }
  state->started = 1;
  for (i = 0; i < 8; ++i) {
    state->known[i] = controller_dot(controller_A[i], s, 8) + controller_dot(controller_L[i], state->x, 3);
  }
  for (j = 0; j < 2; ++j) {
    state->last[j] = controller_dot(controller_gain[j], state->known, 12);
    u[j] = controller_u0[j] + state->last[j];
  }
  for (j = 2; j < 2; ++j) state->last[j] = d[j - 2];
}

/* Call after a step if the plant got something other than its u: a clipped input, or one with dither. That is
 * what prevents wind-up. */
CONTROLLER_FUNCTION void controller_applied(controller_state *state, const double *u) {
  int j;
  for (j = 0; j < 2; ++j) state->last[j] = u[j] - controller_u0[j];
}

#endif
