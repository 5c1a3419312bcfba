#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include "probedyn/models/detail/mechanism_terms.hpp"

// Without the hint g++ leaves these short loops rolled at -O2, which costs a fifth of the speed.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is declared
#define PROBEDYN_EACH_JOINT(i) _Pragma("GCC unroll 3") for (int i = 0; i < J; ++i)

namespace probedyn::detail {

/// Solves M(q) a + C(q, v) v + grad V(q) + friction(v) + bias = B u for the accelerations a, with their exact
/// derivatives, at z = (q, v, u).
///
/// theta holds, for each joint in turn, the logarithm of its mean inertia; likewise viscous friction, dry
/// friction and a bias; then the motors' gains; then the terms' coefficients. All but the first are in units
/// of their joint's inertia.
template <Real Scalar>
class LagrangeEquations {
 public:
  enum Block { log_inertia, viscous, dry, bias, gain };

  /// No pivot of M falls below this share of its joint's mean inertia, so M is definite whatever theta is.
  static constexpr Scalar least_pivot = Scalar(0.01);

  std::array<Scalar, max_joints> origin{};          ///< from which the powers of a joint count
  std::array<Scalar, max_joints> friction_speed{};  ///< over which dry friction changes sign

  LagrangeEquations() = default;

  LagrangeEquations(int joints, const std::vector<Index>& angles, const std::vector<Index>& actuated)
      : joints_(joints),
        actuated_(actuated),
        series_(joints, angles, actuated),
        theta_(size()),
        z_(2 * joints + actuated.size()),
        factors_(series_.factors.size()),
        shapes_(series_.shapes.size()) {
    friction_speed.fill(1);
    for (const auto& term : series_.terms) {
      ShapeValue& shape = shapes_[term.shape];
      shape.kinetic = shape.kinetic || term.row != MechanismTerms::potential;
      for (int i = 0; i < joints; ++i) {
        shape.first[i] = static_cast<Scalar>(series_.factors[series_.shapes[term.shape].first].k[i]);
        shape.second[i] = static_cast<Scalar>(series_.factors[series_.shapes[term.shape].second].k[i]);
      }
    }
  }

  const MechanismTerms& series() const { return series_; }
  Index index(Block block, Index i) const { return block * joints_ + i; }
  Index term_index(Index term) const { return index(gain, std::ssize(actuated_)) + term; }
  Index size() const { return term_index(std::ssize(series_.terms)); }

  /// Must follow a change of `origin` or `friction_speed`.
  void forget() { solved_ = false; }

  void accelerations(const Scalar* theta, const Scalar* z, Scalar* a) {
    with_joints([&]<int J>() { solve<J>(theta, z); });
    std::copy_n(a_.data(), joints_, a);
  }

  /// After accelerations(): out[k * stride + i] = d a_k / d theta_i.
  void parameter_slopes(Scalar* out, Index stride) {
    with_joints([&]<int J>() { fill_parameter_slopes<J>(out, stride); });
  }

  /// After accelerations(): out[k * size of z + i] = d a_k / d z_i.
  void state_slopes(Scalar* out) {
    with_joints([&]<int J>() { fill_state_slopes<J>(out); });
  }

  /// After accelerations(): an entry of the inverse of M.
  Scalar mobility(int row, int column) const { return inverse_[row][column]; }

  /// After accelerations(): the value of a shape that M holds.
  Scalar shape(Index shape) const { return shapes_[shape].value; }

  /// After accelerations(): a joint's mean inertia, and what multiplies each shape in M and in V.
  Scalar inertia(Index joint) const { return inertia_[joint]; }
  Scalar inertia(Index shape, Index row, Index column) const { return shapes_[shape].inertia[row][column]; }
  Scalar potential(Index shape) const { return shapes_[shape].potential; }

 private:
  using Joints = std::array<Scalar, max_joints>;
  using Square = std::array<Joints, max_joints>;

  struct FactorValue {
    Scalar value, slope, bend;
  };

  /// A shape's part of the Lagrangian is value * (v' inertia v / 2 - potential).
  struct ShapeValue {
    Square inertia;
    Scalar potential;
    bool kinetic;                // whether it has an inertia at all
    Joints first, second;        // the combinations k of its factors
    Scalar value, rate, energy;  // rate = gradient . v; energy is the bracket above
    Joints gradient, momentum;   // momentum = inertia v
  };

  /// Loops of a length known to the compiler are several times as fast.
  template <int J = 1, class Body>
  void with_joints(Body body) {
    if constexpr (J < max_joints) {
      if (joints_ > J) return with_joints<J + 1>(body);
    }
    body.template operator()<J>();
  }

  /// Copies `from` unless it is there already, since callers ask for several things at one point.
  static bool changed(std::vector<Scalar>& kept, const Scalar* from) {
    if (std::memcmp(kept.data(), from, kept.size() * sizeof(Scalar)) == 0) return false;
    std::copy_n(from, kept.size(), kept.data());
    return true;
  }

  Scalar parameter(Block block, Index i) const { return theta_[index(block, i)]; }
  Scalar speed(int i) const { return z_[joints_ + i]; }
  Scalar input(Index i) const { return z_[2 * joints_ + i]; }

  void gather_coefficients() {
    for (int i = 0; i < joints_; ++i)
      inertia_[i] = std::exp(std::clamp<Scalar>(parameter(log_inertia, i), -60, 60));
    const Scalar* coefficient = &theta_[term_index(0)];
    for (const auto& term : series_.terms) {
      ShapeValue& shape = shapes_[term.shape];
      const Scalar value = *coefficient++ * inertia_[term.owner];
      if (term.row == MechanismTerms::potential) {
        shape.potential = value;
      } else {
        shape.inertia[term.row][term.column] = shape.inertia[term.column][term.row] = value;
      }
    }
  }

  template <int J>
  void evaluate_factors() {
    Joints cosine{}, sine{};
    PROBEDYN_EACH_JOINT (i) {
      if (series_.is_angle(i)) cosine[i] = std::cos(z_[i]), sine[i] = std::sin(z_[i]);
    }
    FactorValue* out = factors_.data();
    for (const Factor& factor : series_.factors) {
      if (factor.kind == Factor::Kind::power) {
        const Scalar s = z_[factor.joint] - origin[factor.joint];
        FactorValue f{1, 0, 0};
        for (int p = 0; p < factor.exponent; ++p)
          f = {f.value * s, f.slope * s + f.value, f.bend * s + 2 * f.slope};
        *out++ = f;
      } else if (factor.kind == Factor::Kind::sine) {  // it follows its cosine
        *out = {-out[-1].slope, out[-1].value, out[-1].slope};
        ++out;
      } else {
        Scalar c = 1, s = 0;
        PROBEDYN_EACH_JOINT (i) {
          const Scalar turn = factor.k[i] < 0 ? -sine[i] : sine[i];
          for (auto times = std::abs(factor.k[i]); times > 0; --times)
            s = s * cosine[i] + std::exchange(c, c * cosine[i] - s * turn) * turn;
        }
        *out++ = {c, -s, -c};
      }
    }
  }

  template <int J>
  void solve(const Scalar* theta, const Scalar* z) {
    const bool new_theta = changed(theta_, theta);
    if (!changed(z_, z) && !new_theta && solved_) return;
    if (new_theta || !solved_) gather_coefficients();
    solved_ = true;
    evaluate_factors<J>();

    Scalar mass[J][J] = {}, force[J], v[J];
    PROBEDYN_EACH_JOINT (i) {
      v[i] = speed(i);
      mass[i][i] = inertia_[i];
      smoothing_[i] = 1 / std::sqrt(v[i] * v[i] + friction_speed[i] * friction_speed[i]);
      force[i] = -inertia_[i] *
                 ((parameter(viscous, i) + parameter(dry, i) * smoothing_[i]) * v[i] + parameter(bias, i));
    }
    for (Index i = 0; i < std::ssize(actuated_); ++i)
      force[actuated_[i]] += inertia_[actuated_[i]] * parameter(gain, i) * input(i);
    for (std::size_t s = 0; s < shapes_.size(); ++s) {
      ShapeValue& shape = shapes_[s];
      const auto [first, second] = series_.shapes[s];
      const FactorValue &f = factors_[first], &g = factors_[second];
      const Scalar value = f.value * g.value, by_first = f.slope * g.value, by_second = f.value * g.slope;
      Scalar gradient[J], momentum[J] = {}, rate = 0, energy = -shape.potential;
      PROBEDYN_EACH_JOINT (i) gradient[i] = by_first * shape.first[i] + by_second * shape.second[i];
      if (!shape.kinetic) {
        PROBEDYN_EACH_JOINT (i) force[i] += (shape.gradient[i] = gradient[i]) * energy;
        shape.energy = energy;
        continue;
      }
      PROBEDYN_EACH_JOINT (i) {
        PROBEDYN_EACH_JOINT (j) {
          mass[i][j] += value * shape.inertia[i][j];
          momentum[i] += shape.inertia[i][j] * v[j];
        }
        rate += gradient[i] * v[i];
        energy += momentum[i] * v[i] / 2;
      }
      PROBEDYN_EACH_JOINT (i) {
        force[i] += gradient[i] * energy - rate * momentum[i];
        shape.gradient[i] = gradient[i], shape.momentum[i] = momentum[i];
      }
      shape.value = value, shape.rate = rate, shape.energy = energy;
    }
    invert<J>(mass);
    PROBEDYN_EACH_JOINT (i) {
      a_[i] = 0;
      PROBEDYN_EACH_JOINT (j) a_[i] += inverse_[i][j] * force[j];
    }
  }

  /// By sweeping each pivot in turn, which leaves minus the inverse.
  template <int J>
  void invert(Scalar (&mass)[J][J]) {
    PROBEDYN_EACH_JOINT (p) {
      const Scalar inverse = 1 / std::max(mass[p][p], least_pivot * inertia_[p]);
      PROBEDYN_EACH_JOINT (i) {
        PROBEDYN_EACH_JOINT (j) {
          if (i != p && j != p) mass[i][j] -= mass[i][p] * mass[p][j] * inverse;
        }
      }
      PROBEDYN_EACH_JOINT (i) mass[i][p] = mass[p][i] *= inverse;
      mass[p][p] = -inverse;
    }
    PROBEDYN_EACH_JOINT (i) {
      PROBEDYN_EACH_JOINT (j) inverse_[i][j] = -mass[i][j];
    }
  }

  /// out[k * stride] = (M^-1 force)_k
  template <int J>
  void respond(const Scalar (&force)[J], Scalar* out, Index stride) const {
    PROBEDYN_EACH_JOINT (k) {
      Scalar sum = 0;
      PROBEDYN_EACH_JOINT (i) sum += inverse_[k][i] * force[i];
      out[k * stride] = sum;
    }
  }

  template <int J>
  void fill_parameter_slopes(Scalar* out, Index stride) const {
    // A joint's inertia multiplies all that it owns, so its slope gathers theirs.
    Scalar owned[J][J], inverse[J][J];  // copied, since any store could alias the original
    PROBEDYN_EACH_JOINT (i) {
      PROBEDYN_EACH_JOINT (k)
        inverse[i][k] = inverse_[i][k], owned[i][k] = -inverse_[i][k] * inertia_[i] * a_[i];
    }
    const auto put = [&](Index i, Index owner, const Scalar(&response)[J], Scalar factor) {
      const Scalar value = theta_[i];
      factor *= inertia_[owner];
      PROBEDYN_EACH_JOINT (k) owned[owner][k] += value * (out[k * stride + i] = factor * response[k]);
    };
    PROBEDYN_EACH_JOINT (i) {
      put(index(viscous, i), i, inverse[i], -speed(i));
      put(index(dry, i), i, inverse[i], -speed(i) * smoothing_[i]);
      put(index(bias, i), i, inverse[i], -1);
    }
    for (Index i = 0; i < std::ssize(actuated_); ++i)
      put(index(gain, i), actuated_[i], inverse[actuated_[i]], input(i));
    Index next = term_index(0);
    for (const auto& [which, row, column, owner, plausibility] : series_.terms) {
      const ShapeValue& shape = shapes_[which];
      Scalar response[J] = {};  // to minus the term's force
      PROBEDYN_EACH_JOINT (k) {
        PROBEDYN_EACH_JOINT (i) response[k] += inverse[k][i] * shape.gradient[i];
      }
      if (row != MechanismTerms::potential) {
        const Scalar energy = speed(row) * speed(column);
        const Scalar on_row = shape.value * a_[column] + shape.rate * speed(column);
        const Scalar on_column = shape.value * a_[row] + shape.rate * speed(row);
        PROBEDYN_EACH_JOINT (k)
          response[k] = inverse[row][k] * on_row + inverse[column][k] * on_column - energy * response[k];
      }
      // An entry on the diagonal of M counts once, and any other twice.
      put(next++, owner, response, row == column ? Scalar(-0.5) : -1);
    }
    PROBEDYN_EACH_JOINT (i) {
      PROBEDYN_EACH_JOINT (k) out[k * stride + index(log_inertia, i)] = owned[i][k];
    }
  }

  template <int J>
  void fill_state_slopes(Scalar* out) const {
    Scalar by_position[J][J] = {}, by_speed[J][J] = {};  // [variable][equation]
    for (std::size_t s = 0; s < shapes_.size(); ++s) {
      const ShapeValue& shape = shapes_[s];
      const auto [first, second] = series_.shapes[s];
      const FactorValue &f = factors_[first], &g = factors_[second];
      const Joints &k = shape.first, &l = shape.second;
      const Scalar kk = f.bend * g.value, kl = f.slope * g.slope, ll = f.value * g.bend;
      Scalar hessian[J][J];
      PROBEDYN_EACH_JOINT (m) {
        const Scalar along_k = kk * k[m] + kl * l[m], along_l = kl * k[m] + ll * l[m];
        PROBEDYN_EACH_JOINT (i) {
          hessian[m][i] = along_k * k[i] + along_l * l[i];
          by_position[m][i] += hessian[m][i] * shape.energy;
        }
      }
      if (!shape.kinetic) continue;
      Scalar pushed[J] = {};  // inertia a
      PROBEDYN_EACH_JOINT (i) {
        PROBEDYN_EACH_JOINT (j) pushed[i] += shape.inertia[i][j] * a_[j];
      }
      PROBEDYN_EACH_JOINT (m) {
        Scalar turning = 0;
        PROBEDYN_EACH_JOINT (i) turning += hessian[m][i] * speed(i);
        PROBEDYN_EACH_JOINT (i) {
          by_position[m][i] -= turning * shape.momentum[i] + shape.gradient[m] * pushed[i];
          by_speed[m][i] += shape.gradient[i] * shape.momentum[m] - shape.gradient[m] * shape.momentum[i] -
                            shape.rate * shape.inertia[i][m];
        }
      }
    }
    const Index stride = std::ssize(z_);
    PROBEDYN_EACH_JOINT (m) {
      const Scalar edge = friction_speed[m] * smoothing_[m];
      by_speed[m][m] -=
          inertia_[m] * (parameter(viscous, m) + parameter(dry, m) * edge * edge * smoothing_[m]);
      respond<J>(by_position[m], out + m, stride);
      respond<J>(by_speed[m], out + J + m, stride);
    }
    for (Index i = 0; i < std::ssize(actuated_); ++i) {
      const Index joint = actuated_[i];
      PROBEDYN_EACH_JOINT (k)
        out[k * stride + 2 * J + i] = inverse_[k][joint] * inertia_[joint] * parameter(gain, i);
    }
  }

  int joints_ = 0;
  std::vector<Index> actuated_;
  MechanismTerms series_;
  std::vector<Scalar> theta_, z_;  // at which the rest was solved
  bool solved_ = false;
  std::vector<FactorValue> factors_;
  std::vector<ShapeValue> shapes_;
  Joints inertia_{}, smoothing_{}, a_{};  // smoothing = 1 / sqrt(v^2 + friction_speed^2)
  Square inverse_{};
};

}  // namespace probedyn::detail

#undef PROBEDYN_EACH_JOINT
