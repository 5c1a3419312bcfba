#pragma once

#include <string_view>

// The part of a drift that robot_c() fills in.

namespace probedyn::detail {

inline constexpr std::string_view dynamics_robot_template = R"(
/* Parents come first. A link's frame is turned by R and moved by p in its parent's, and then by its joint. Its mass,
 * moment h and inertia I are about that frame. gain u = rigid-body torque + rotor a + viscous v + dry tanh(v / slip)
 * + bias. */
enum { NJ = NU };
static const struct {
  int joint, parent, slides;
  real R[9], p[3], axis[3], mass, h[3], I[9], rotor, viscous, dry, slip, bias, gain;
} links[NJ] = @links@;
static const real gravity[3] = @gravity@;

/* Six numbers are an angular part and then a linear one. */
static void add_cross(real *out, real factor, const real *a, const real *b) {
  for (int i = 0; i < 3; ++i) out[i] += factor * (a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
}

static void momentum_of(int k, const real *motion, real *out) {
  for (int i = 0; i < 3; ++i) {
    out[i] = links[k].I[3 * i] * motion[0] + links[k].I[3 * i + 1] * motion[1] + links[k].I[3 * i + 2] * motion[2];
    out[3 + i] = links[k].mass * motion[3 + i];
  }
  add_cross(out, 1, links[k].h, motion + 3);
  add_cross(out + 3, -1, links[k].h, motion);
}

static void into_link(real (*R)[3], const real *p, const real *motion, real *out) {
  real linear[3];
  memcpy(linear, motion + 3, sizeof linear);
  add_cross(linear, 1, motion, p);
  for (int i = 0; i < 3; ++i) {
    out[i] = R[0][i] * motion[0] + R[1][i] * motion[1] + R[2][i] * motion[2];
    out[3 + i] = R[0][i] * linear[0] + R[1][i] * linear[1] + R[2][i] * linear[2];
  }
}

/* Newton and Euler's recursion, with `weight` times gravity and no friction. */
static void rigid_torques(const real *q, const real *v, const real *a, real weight, real *torque) {
  real R[NJ][3][3], p[NJ][3], speed[NJ + 1][6] = {{0}}, pace[NJ + 1][6] = {{0}}, force[NJ + 1][6] = {{0}};
  for (int i = 0; i < 3; ++i) pace[0][3 + i] = -weight * gravity[i];
  for (int k = 0; k < NJ; ++k) {
    const int j = links[k].joint, part = 3 * links[k].slides;
    const real *axis = links[k].axis, angle = part ? 0 : q[j], c = REAL(cos)(angle), s = REAL(sin)(angle);
    real *w = speed[k + 1], *dw = pace[k + 1], *f = force[k + 1], held[6];
    for (int i = 0; i < 3; ++i) {
      const real *row = links[k].R + 3 * i, along = row[0] * axis[0] + row[1] * axis[1] + row[2] * axis[2];
      for (int m = 0; m < 3; ++m) R[k][i][m] = c * row[m] + (1 - c) * along * axis[m];
      add_cross(R[k][i], s, row, axis);
      p[k][i] = links[k].p[i] + (part ? along * q[j] : 0);
    }
    into_link(R[k], p[k], speed[links[k].parent + 1], w);
    into_link(R[k], p[k], pace[links[k].parent + 1], dw);
    add_cross(dw + part, v[j], w, axis);
    if (!part) add_cross(dw + 3, v[j], w + 3, axis);
    for (int i = 0; i < 3; ++i) w[part + i] += axis[i] * v[j], dw[part + i] += axis[i] * a[j];
    momentum_of(k, w, held);
    momentum_of(k, dw, f);
    add_cross(f, 1, w, held);
    add_cross(f, 1, w + 3, held + 3);
    add_cross(f + 3, 1, w, held + 3);
  }
  for (int k = NJ - 1; k >= 0; --k) {
    const int j = links[k].joint;
    const real *f = force[k + 1], *along = f + 3 * links[k].slides, *axis = links[k].axis;
    real *up = force[links[k].parent + 1], linear[3];
    torque[j] = axis[0] * along[0] + axis[1] * along[1] + axis[2] * along[2] + links[k].rotor * a[j];
    for (int i = 0; i < 3; ++i) {
      up[i] += R[k][i][0] * f[0] + R[k][i][1] * f[1] + R[k][i][2] * f[2];
      up[3 + i] += linear[i] = R[k][i][0] * f[3] + R[k][i][1] * f[4] + R[k][i][2] * f[5];
    }
    add_cross(up, 1, p[k], linear);
  }
}

/* Solves L D L' x = b in place. L is below the diagonal, and D on it. */
static void solve_mass(real (*mass)[NJ], real *b) {
  for (int i = 0; i < NJ; ++i) {
    for (int j = 0; j < i; ++j) b[i] -= mass[i][j] * b[j];
  }
  for (int i = NJ - 1; i >= 0; --i) {
    b[i] /= mass[i][i];
    for (int j = i + 1; j < NJ; ++j) b[i] -= mass[j][i] * b[j];
  }
}

/* Central differences are exact in the speeds, and good to about nine digits in the positions. */
static void add_robot(const real *z, real *f, real (*slope)[NZ]) {
  real mass[NJ][NJ], rest[NJ] = {0}, unit[NJ] = {0}, a[NJ], x[NX], push[NJ], below[NJ];
  for (int i = 0; i < NJ; ++i) {
    unit[i] = 1;
    rigid_torques(z, rest, unit, 0, mass[i]);
    unit[i] = 0;
    for (int j = 0; j <= i; ++j) {
      for (int k = 0; k < j; ++k) mass[i][j] -= mass[i][k] * mass[j][k] * mass[k][k];
      if (j < i) mass[i][j] /= mass[j][j];
    }
  }
  rigid_torques(z, z + NJ, rest, 1, a);
  for (int k = 0; k < NJ; ++k) {
    const int j = links[k].joint;
    a[j] = links[k].gain * z[NX + j] - a[j] - links[k].bias - links[k].viscous * z[NJ + j] -
           links[k].dry * REAL(tanh)(z[NJ + j] / links[k].slip);
  }
  solve_mass(mass, a);
  for (int j = 0; j < NJ; ++j) f[NJ + j] += a[j];

  memcpy(x, z, sizeof x);
  for (int k = 0; k < NJ && slope; ++k) {
    for (int m = links[k].joint; m < NZ; m += NJ) {
      const real h = m < NJ ? 1e-5 : 1, edge = REAL(tanh)(z[NJ + m % NJ] / links[k].slip);
      memset(push, 0, sizeof push);
      if (m < NX) {
        x[m] = z[m] + h;
        rigid_torques(x, x + NJ, a, 1, push);
        x[m] = z[m] - h;
        rigid_torques(x, x + NJ, a, 1, below);
        x[m] = z[m];
        for (int j = 0; j < NJ; ++j) push[j] = (below[j] - push[j]) / (2 * h);
      }
      if (m >= NJ)
        push[m % NJ] += m >= NX ? links[k].gain : -links[k].viscous - links[k].dry * (1 - edge * edge) / links[k].slip;
      solve_mass(mass, push);
      for (int j = 0; j < NJ; ++j) slope[NJ + j][m] += push[j];
    }
  }
}
)";

}  // namespace probedyn::detail
