#pragma once

#include "probedyn/rigid/inertia.hpp"

// Every operation here is a few multiplications, and g++ would otherwise call them through memory.
#define PROBEDYN_SPATIAL [[gnu::always_inline]] inline

namespace probedyn::detail {

/// Three numbers that stay in registers. Eigen's vectors of three are split between a packet and a scalar,
/// and each cross product then waits for a store.
struct Triple {
  double x = 0, y = 0, z = 0;

  PROBEDYN_SPATIAL static Triple of(const double* entries) { return {entries[0], entries[1], entries[2]}; }
  PROBEDYN_SPATIAL Triple operator+(const Triple& b) const { return {x + b.x, y + b.y, z + b.z}; }
  PROBEDYN_SPATIAL Triple operator-(const Triple& b) const { return {x - b.x, y - b.y, z - b.z}; }
  PROBEDYN_SPATIAL Triple operator*(double k) const { return {x * k, y * k, z * k}; }
  PROBEDYN_SPATIAL double dot(const Triple& b) const { return x * b.x + y * b.y + z * b.z; }
  PROBEDYN_SPATIAL Triple cross(const Triple& b) const {
    return {y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x};
  }
};

/// A 3 x 3 matrix, by its columns.
struct Triad {
  Triple x, y, z;

  static Triad of(const Eigen::Matrix3d& M) {
    return {Triple::of(M.data()), Triple::of(M.data() + 3), Triple::of(M.data() + 6)};
  }
  PROBEDYN_SPATIAL Triad operator+(const Triad& B) const { return {x + B.x, y + B.y, z + B.z}; }
  PROBEDYN_SPATIAL Triad operator*(double k) const { return {x * k, y * k, z * k}; }
  PROBEDYN_SPATIAL Triple operator*(const Triple& v) const { return x * v.x + y * v.y + z * v.z; }
  PROBEDYN_SPATIAL Triad operator*(const Triad& B) const { return {*this * B.x, *this * B.y, *this * B.z}; }
  PROBEDYN_SPATIAL Triple transposed_times(const Triple& v) const { return {x.dot(v), y.dot(v), z.dot(v)}; }
};

/// A motion or a force in Plücker coordinates (Featherstone).
struct Spatial {
  Triple angular, linear;

  PROBEDYN_SPATIAL Spatial operator+(const Spatial& b) const {
    return {angular + b.angular, linear + b.linear};
  }
  PROBEDYN_SPATIAL Spatial operator*(double k) const { return {angular * k, linear * k}; }
  PROBEDYN_SPATIAL double dot(const Spatial& b) const {
    return angular.dot(b.angular) + linear.dot(b.linear);
  }

  /// The rate of a motion, or of a force, that is carried along by this motion.
  PROBEDYN_SPATIAL Spatial cross_motion(const Spatial& m) const {
    return {angular.cross(m.angular), angular.cross(m.linear) + linear.cross(m.angular)};
  }
  PROBEDYN_SPATIAL Spatial cross_force(const Spatial& f) const {
    return {angular.cross(f.angular) + linear.cross(f.linear), angular.cross(f.linear)};
  }
};

/// An Inertia, as the map from a motion to a momentum.
struct SpatialInertia {
  double mass = 0;
  Triple moment;
  Triad rotational;

  static SpatialInertia of(const Inertia& inertia) {
    return {inertia.mass, Triple::of(inertia.moment.data()), Triad::of(inertia.rotational)};
  }

  PROBEDYN_SPATIAL SpatialInertia operator+(const SpatialInertia& b) const {
    return {mass + b.mass, moment + b.moment, rotational + b.rotational};
  }

  PROBEDYN_SPATIAL Spatial operator*(const Spatial& m) const {
    return {rotational * m.angular + moment.cross(m.linear), m.linear * mass + m.angular.cross(moment)};
  }

  /// The same body, in a frame in which its own is turned by R and lies at p.
  PROBEDYN_SPATIAL SpatialInertia placed(const Triad& R, const Triple& p) const {
    const Triple turned = R * moment, h = turned + p * (mass / 2);
    const Triad P = R * rotational;
    const Triple x = P * Triple{R.x.x, R.y.x, R.z.x}, y = P * Triple{R.x.y, R.y.y, R.z.y};
    const double zz = P.x.z * R.x.z + P.y.z * R.y.z + P.z.z * R.z.z;
    const double xy = x.y - h.x * p.y - h.y * p.x, xz = x.z - h.x * p.z - h.z * p.x;
    const double yz = y.z - h.y * p.z - h.z * p.y;
    const Triple d{2 * h.x * p.x, 2 * h.y * p.y, 2 * h.z * p.z};
    return {mass,
            turned + p * mass,
            {{x.x + d.y + d.z, xy, xz}, {xy, y.y + d.x + d.z, yz}, {xz, yz, zz + d.x + d.y}}};
  }
};

/// The map x -> v ×* I x - I (v × x) + x ×* I v of a body that moves at v. It depends only on the angular
/// part w of x, and is (D w, 2 w × p) for the body's linear momentum p.
struct Coriolis {
  Triad D;
  Triple p;

  PROBEDYN_SPATIAL static Coriolis of(const SpatialInertia& I, const Spatial& v, const Spatial& momentum) {
    const Triple &w = v.angular, &u = v.linear, &h = I.moment, &L = momentum.angular;
    const Triad W{w.cross(I.rotational.x) - h * u.x, w.cross(I.rotational.y) - h * u.y,
                  w.cross(I.rotational.z) - h * u.z};
    const double along = u.dot(h), xy = W.x.y + W.y.x, xz = W.x.z + W.z.x, yz = W.y.z + W.z.y;
    return {{{2 * (W.x.x + along), xy - L.z, xz + L.y},
             {xy + L.z, 2 * (W.y.y + along), yz - L.x},
             {xz - L.y, yz + L.x, 2 * (W.z.z + along)}},
            momentum.linear};
  }

  PROBEDYN_SPATIAL Coriolis operator+(const Coriolis& b) const { return {D + b.D, p + b.p}; }
  PROBEDYN_SPATIAL Spatial operator*(const Triple& w) const { return {D * w, w.cross(p) * 2}; }
  PROBEDYN_SPATIAL Triple transposed_times(const Spatial& m) const {
    return D.transposed_times(m.angular) + p.cross(m.linear) * 2;
  }
};

/// Adds the coefficients of Inertia::parameters() in x · I y.
PROBEDYN_SPATIAL void add_inertial_terms(const Spatial& x, const Spatial& y, double* terms) {
  const Triple &a = x.angular, &b = y.angular, moment = y.linear.cross(a) + x.linear.cross(b);
  const double all[] = {x.linear.dot(y.linear),
                        moment.x,
                        moment.y,
                        moment.z,
                        a.x * b.x,
                        a.x * b.y + a.y * b.x,
                        a.y * b.y,
                        a.x * b.z + a.z * b.x,
                        a.y * b.z + a.z * b.y,
                        a.z * b.z};
  for (const double term : all) *terms++ += term;
}

}  // namespace probedyn::detail

#undef PROBEDYN_SPATIAL
