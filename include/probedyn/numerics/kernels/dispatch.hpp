#pragma once

#include <algorithm>
#include <cmath>

#include "probedyn/core/types.hpp"

// The kernels are written once, in the .inc files of this folder, and each_target.inc compiles them for each
// instruction set that the program may meet. Only pointers and scalars cross into them, so the choice does
// not change the layout of any type.

#if defined(__GNUC__) && defined(__AVX2__) && defined(__FMA__)
#define PROBEDYN_KERNELS_PLAIN 0
#define PROBEDYN_KERNELS_AVX2 1
// On Windows, g++ cannot align the stack for AVX, and clang does not link the test of the processor.
#elif defined(__GNUC__) && defined(__x86_64__) && !defined(_WIN32) && !defined(__CYGWIN__) && \
    !defined(PROBEDYN_NO_DISPATCH) && !defined(EIGEN_DONT_VECTORIZE)
#define PROBEDYN_KERNELS_PLAIN 1
#define PROBEDYN_KERNELS_AVX2 1
#else
#define PROBEDYN_KERNELS_PLAIN 1
#define PROBEDYN_KERNELS_AVX2 0
#endif

// PROBEDYN_OUTLINE is for a function with many callers, where a copy in each would only slow the compiler.
#ifdef __GNUC__
#define PROBEDYN_INLINE inline __attribute__((always_inline))
#define PROBEDYN_OUTLINE inline __attribute__((noinline))
#define PROBEDYN_UNROLL _Pragma("GCC unroll 16")
#else
#define PROBEDYN_INLINE inline
#define PROBEDYN_OUTLINE inline
#define PROBEDYN_UNROLL
#endif

namespace probedyn::detail::kernels {

#if PROBEDYN_KERNELS_PLAIN && PROBEDYN_KERNELS_AVX2

inline bool processor_has_avx2() {
  __builtin_cpu_init();  // this may run before the run-time library's own constructor
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

/// Depends on the processor alone, so results on one machine repeat. Only tests change it.
inline bool use_avx2 = processor_has_avx2();

/// Makes a call to a kernel, in the best version that the processor can run.
#define PROBEDYN_DISPATCH(...)                                                            \
  (::probedyn::detail::kernels::use_avx2 ? ::probedyn::detail::kernels::avx2::__VA_ARGS__ \
                                         : ::probedyn::detail::kernels::plain::__VA_ARGS__)
#elif PROBEDYN_KERNELS_AVX2
#define PROBEDYN_DISPATCH(...) (::probedyn::detail::kernels::avx2::__VA_ARGS__)
#else
#define PROBEDYN_DISPATCH(...) (::probedyn::detail::kernels::plain::__VA_ARGS__)
#endif

}  // namespace probedyn::detail::kernels

#define PROBEDYN_KERNELS "probedyn/numerics/kernels/packet.inc"
#include "probedyn/numerics/kernels/each_target.inc"
