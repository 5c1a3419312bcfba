#pragma once

#include <string_view>

// The C that dynamics_c() appends, so that CasADi can load the step.

namespace probedyn::detail {

inline constexpr std::string_view dynamics_casadi_template = R"(
/* The same step as a CasADi external function, with its first and second derivatives. Matrices are dense and go
 * column by column. An argument that is NULL is zero, and a result that is NULL is not wanted. */
#ifndef casadi_int
#define casadi_int long long int
#endif

static const double typical_size[NZ] = @typical_size@;

static void gather(const double **arg, double *z) {
  for (int i = 0; i < NZ; ++i) z[i] = i < NX ? (arg[0] ? arg[0][i] : 0.0) : (arg[1] ? arg[1][i - NX] : 0.0);
}

static void slope_by_columns(const double *z, double *out) {
  double A[NX * NX], B[NX * NU];
  @name@_jacobians(z, z + NX, NULL, A, B);
  for (int i = 0; i < NX; ++i) {
    for (int j = 0; j < NZ; ++j) out[j * NX + i] = j < NX ? A[i * NX + j] : B[i * NU + j - NX];
  }
}

static void order_0(double *z, double **res) { @name@_jacobians(z, z + NX, res[0], NULL, NULL); }

static void order_1(double *z, double **res) {
  double slope[NX * NZ];
  slope_by_columns(z, slope);
  if (res[0]) memcpy(res[0], slope, NX * NX * sizeof *slope);
  if (res[1]) memcpy(res[1], slope + NX * NX, NX * NU * sizeof *slope);
}

/* Central differences of the exact Jacobians, for solvers that ask for a Hessian. */
static void order_2(double *z, double **res) {
  for (int j = 0; j < NZ; ++j) {
    const double middle = z[j], h = 1e-6 * typical_size[j] + 1e-9 * fabs(middle);
    double above[NX * NZ], below[NX * NZ];
    double *of_A = res[j < NX ? 0 : 1], *of_B = res[j < NX ? 3 : 4];
    const int column = j < NX ? j : j - NX;
    z[j] = middle + h;
    slope_by_columns(z, above);
    z[j] = middle - h;
    slope_by_columns(z, below);
    z[j] = middle;
    for (int i = 0; i < NX * NZ; ++i) above[i] = (above[i] - below[i]) / (2.0 * h);
    if (of_A) memcpy(of_A + column * NX * NX, above, NX * NX * sizeof *above);
    if (of_B) memcpy(of_B + column * NX * NU, above + NX * NX, NX * NU * sizeof *above);
  }
  if (res[2]) memset(res[2], 0, NX * NX * NX * sizeof(double));
  if (res[5]) memset(res[5], 0, NX * NU * NX * sizeof(double));
}

/* The arguments of each order are those of the order below and its results, which are not read. */
enum { ENTRIES = 11 };
static const char *const entry_name[ENTRIES] = {
    "x", "u", "next", "jac_next_x", "jac_next_u",
    "jac_jac_next_x_x", "jac_jac_next_x_u", "jac_jac_next_x_out_next",
    "jac_jac_next_u_x", "jac_jac_next_u_u", "jac_jac_next_u_out_next"};
static const char *const argument_name[] = {"x", "u", "out_next", "out_jac_next_x", "out_jac_next_u"};
static const casadi_int entry_shape[ENTRIES][3] = {
    {NX, 1, 1}, {NU, 1, 1}, {NX, 1, 1}, {NX, NX, 1}, {NX, NU, 1},
    {NX * NX, NX, 1}, {NX * NX, NU, 1}, {NX * NX, NX, 1},
    {NX * NU, NX, 1}, {NX * NU, NU, 1}, {NX * NU, NX, 1}};

#define DEFINE(declaration) declaration; declaration
#define EXTERNAL(name, body, ins, outs) \
  DEFINE(casadi_int name##_n_in(void)) { return ins; } \
  DEFINE(casadi_int name##_n_out(void)) { return outs; } \
  DEFINE(const char *name##_name_in(casadi_int i)) { return i >= 0 && i < ins ? argument_name[i] : NULL; } \
  DEFINE(const char *name##_name_out(casadi_int i)) { return i >= 0 && i < outs ? entry_name[ins + i] : NULL; } \
  DEFINE(const casadi_int *name##_sparsity_in(casadi_int i)) { return i >= 0 && i < ins ? entry_shape[i] : NULL; } \
  DEFINE(const casadi_int *name##_sparsity_out(casadi_int i)) { \
    return i >= 0 && i < outs ? entry_shape[ins + i] : NULL; \
  } \
  DEFINE(int name##_work(casadi_int *args, casadi_int *results, casadi_int *integers, casadi_int *reals)) { \
    if (args) *args = ins; \
    if (results) *results = outs; \
    if (integers) *integers = 0; \
    if (reals) *reals = 0; \
    return 0; \
  } \
  DEFINE(int name(const double **arg, double **res, casadi_int *iw, double *w, int mem)) { \
    double z[NZ]; \
    (void)iw, (void)w, (void)mem; \
    gather(arg, z); \
    body(z, res); \
    return 0; \
  }

EXTERNAL(@name@, order_0, 2, 1)
EXTERNAL(jac_@name@, order_1, 3, 2)
EXTERNAL(jac_jac_@name@, order_2, 5, 6)
)";

}  // namespace probedyn::detail
