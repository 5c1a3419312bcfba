#pragma once

#include <Eigen/Core>
#include <concepts>

#include "probedyn/core/build_checks.hpp"
#include "probedyn/core/precompiled.hpp"

namespace probedyn {

using Eigen::Dynamic;
using Eigen::Index;

/// The scalars that the library computes with.
template <class T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;

template <class Scalar, int Rows = Dynamic>
using Vector = Eigen::Matrix<Scalar, Rows, 1>;

template <class Scalar, int Rows = Dynamic, int Cols = Dynamic>
using Matrix = Eigen::Matrix<Scalar, Rows, Cols>;

/// Any dense Eigen matrix, vector or expression.
template <class T>
concept Dense = requires(const T& value) {
  typename T::PlainObject;
  { value.rows() } -> std::convertible_to<Index>;
};

}  // namespace probedyn
