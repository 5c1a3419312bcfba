#pragma once

#include <array>
#include <cmath>
#include <compare>
#include <concepts>
#include <numbers>
#include <type_traits>

#include "probedyn/core/types.hpp"

namespace probedyn {

/// A number with its derivatives along N directions, for forward-mode differentiation. With N = 0 it is a
/// plain number whose unqualified `abs` can never resolve to C's function of integers.
///
/// At a kink or a vertical tangent, such as `abs` or `sqrt` at 0, the slope is taken as 0.
template <Real S, int N>
struct Dual {
  S value = 0;
  std::array<S, N> slope{};

  Dual() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  Dual(T constant) : value(static_cast<S>(constant)) {}

  friend Dual operator+(const Dual& a) { return a; }
  friend Dual operator-(const Dual& a) { return chain(-a.value, -1, a); }
  friend Dual operator+(const Dual& a, const Dual& b) { return chain(a.value + b.value, 1, a, 1, b); }
  friend Dual operator-(const Dual& a, const Dual& b) { return chain(a.value - b.value, 1, a, -1, b); }
  friend Dual operator*(const Dual& a, const Dual& b) {
    return chain(a.value * b.value, b.value, a, a.value, b);
  }
  friend Dual operator/(const Dual& a, const Dual& b) {
    const S quotient = a.value / b.value;
    return chain(quotient, 1 / b.value, a, -quotient / b.value, b);
  }
  Dual& operator+=(const Dual& b) { return *this = *this + b; }
  Dual& operator-=(const Dual& b) { return *this = *this - b; }
  Dual& operator*=(const Dual& b) { return *this = *this * b; }
  Dual& operator/=(const Dual& b) { return *this = *this / b; }
  friend bool operator==(const Dual& a, const Dual& b) { return a.value == b.value; }
  friend std::partial_ordering operator<=>(const Dual& a, const Dual& b) { return a.value <=> b.value; }

// One row a function: its name, and its derivative in terms of the argument x and the result y.
#define PROBEDYN_ROW(name, derivative)                           \
  friend Dual name(const Dual& a) {                              \
    [[maybe_unused]] const S x = a.value, y = std::name(x);      \
    return chain(y, N == 0 ? 0 : static_cast<S>(derivative), a); \
  }
  PROBEDYN_ROW(sin, std::cos(x))
  PROBEDYN_ROW(cos, -std::sin(x))
  PROBEDYN_ROW(tan, 1 + y * y)
  PROBEDYN_ROW(asin, finite(1 / std::sqrt(1 - x * x)))
  PROBEDYN_ROW(acos, finite(-1 / std::sqrt(1 - x * x)))
  PROBEDYN_ROW(atan, 1 / (1 + x * x))
  PROBEDYN_ROW(sinh, std::cosh(x))
  PROBEDYN_ROW(cosh, std::sinh(x))
  PROBEDYN_ROW(tanh, 1 - y * y)
  PROBEDYN_ROW(asinh, 1 / std::sqrt(1 + x * x))
  PROBEDYN_ROW(acosh, finite(1 / std::sqrt(x * x - 1)))
  PROBEDYN_ROW(atanh, 1 / (1 - x * x))
  PROBEDYN_ROW(exp, y)
  PROBEDYN_ROW(expm1, y + 1)
  PROBEDYN_ROW(log, 1 / x)
  PROBEDYN_ROW(log1p, 1 / (1 + x))
  PROBEDYN_ROW(log10, std::numbers::log10e_v<S> / x)
  PROBEDYN_ROW(erf, 2 * std::numbers::inv_sqrtpi_v<S> * std::exp(-x * x))
  PROBEDYN_ROW(sqrt, finite(1 / (2 * y)))
  PROBEDYN_ROW(cbrt, finite(1 / (3 * y * y)))
  PROBEDYN_ROW(abs, (x > 0) - (x < 0))
  PROBEDYN_ROW(fabs, (x > 0) - (x < 0))
  PROBEDYN_ROW(floor, 0)
  PROBEDYN_ROW(ceil, 0)
  PROBEDYN_ROW(round, 0)
#undef PROBEDYN_ROW

  friend Dual pow(const Dual& a, const Dual& b) {
    const S y = std::pow(a.value, b.value);
    if constexpr (N == 0) return y;
    return chain(y, finite(b.value * std::pow(a.value, b.value - 1)), a, finite(y * std::log(a.value)), b);
  }
  friend Dual atan2(const Dual& a, const Dual& b) {
    const S inverse = finite(1 / (a.value * a.value + b.value * b.value));
    return chain(std::atan2(a.value, b.value), b.value * inverse, a, -a.value * inverse, b);
  }
  friend Dual hypot(const Dual& a, const Dual& b) { return sqrt(a * a + b * b); }
  friend Dual copysign(const Dual& a, const Dual& b) { return std::signbit(b.value) ? -abs(a) : abs(a); }
  friend Dual min(const Dual& a, const Dual& b) { return b < a ? b : a; }
  friend Dual max(const Dual& a, const Dual& b) { return a < b ? b : a; }
  friend Dual fmin(const Dual& a, const Dual& b) { return min(a, b); }
  friend Dual fmax(const Dual& a, const Dual& b) { return max(a, b); }
  friend Dual abs2(const Dual& a) { return a * a; }
  friend bool isfinite(const Dual& a) { return std::isfinite(a.value); }

 private:
  static S finite(S derivative) { return std::isfinite(derivative) ? derivative : 0; }

  static Dual chain(S result, S by_a, const Dual& a) {
    Dual out(result);
    for (int i = 0; i < N; ++i) out.slope[i] = by_a * a.slope[i];
    return out;
  }

  static Dual chain(S result, S by_a, const Dual& a, S by_b, const Dual& b) {
    Dual out(result);
    for (int i = 0; i < N; ++i) out.slope[i] = by_a * a.slope[i] + by_b * b.slope[i];
    return out;
  }
};

}  // namespace probedyn

namespace Eigen {

template <probedyn::Real S, int N>
struct NumTraits<probedyn::Dual<S, N>> : NumTraits<S> {
  using Real = probedyn::Dual<S, N>;
  using NonInteger = Real;
  using Nested = Real;
  using Literal = S;
  enum { RequireInitialization = 1 };
};

template <probedyn::Real S, int N, class Operation>
struct ScalarBinaryOpTraits<probedyn::Dual<S, N>, S, Operation> {
  using ReturnType = probedyn::Dual<S, N>;
};

template <probedyn::Real S, int N, class Operation>
struct ScalarBinaryOpTraits<S, probedyn::Dual<S, N>, Operation> {
  using ReturnType = probedyn::Dual<S, N>;
};

}  // namespace Eigen
