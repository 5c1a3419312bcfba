#pragma once

#include <Eigen/Core>

// The target probedyn::compiled defines PROBEDYN_COMPILED. What is slow to compile is then declared as an
// explicit instantiation, which that library holds; its sources make definitions of the same lines by
// emptying PROBEDYN_EXTERN. Compilers instantiate inline functions regardless, so the heavy members of a
// class are defined outside it or are noinline. Merely reading a long definition is slow too, so its public
// header includes it only with PROBEDYN_DEFINITIONS, which that library's sources and the tests of internals
// set for themselves.

/// Stands in place of `inline`. As a template, the function is also compiled only where it is used.
#define PROBEDYN_HEAVY template <class = void>

#ifdef PROBEDYN_COMPILED

#define PROBEDYN_EXTERN extern
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is declared
#define PROBEDYN_PRECOMPILE(function) PROBEDYN_EXTERN template decltype(function<void>) function<void>
#define PROBEDYN_PRECOMPILE_CLASS(...) PROBEDYN_EXTERN template class __VA_ARGS__

/// What decides the layout of Eigen's objects, and how their memory is freed.
#define PROBEDYN_EIGEN_SETTINGS                                                                        \
  EIGEN_MAJOR_VERSION, EIGEN_MAX_ALIGN_BYTES, EIGEN_MAX_STATIC_ALIGN_BYTES, EIGEN_DEFAULT_ALIGN_BYTES, \
      EIGEN_MALLOC_ALREADY_ALIGNED, sizeof(Eigen::Index)

namespace probedyn::detail {

/// The library defines this for its own settings alone, so a program with others fails to link.
template <int... Settings>
bool compiled_library_needs_the_same_eigen_and_march_flags();

inline const bool library_matches =
    compiled_library_needs_the_same_eigen_and_march_flags<PROBEDYN_EIGEN_SETTINGS>();

}  // namespace probedyn::detail

#else

#define PROBEDYN_DEFINITIONS
#define PROBEDYN_PRECOMPILE(function) static_assert(true)
#define PROBEDYN_PRECOMPILE_CLASS(...) static_assert(true)

#endif
