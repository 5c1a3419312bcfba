#pragma once

// Settings under which the library would compile and then give wrong answers without a word.

#if defined(__FAST_MATH__) || defined(_M_FP_FAST) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "probedyn: -ffast-math, -Ofast and -ffinite-math-only remove the tests for NaN. Add -fno-fast-math."
#elif defined(__ASSOCIATIVE_MATH__)
#error "probedyn: -funsafe-math-optimizations and -fassociative-math reorder sums whose order matters."
#endif

#ifdef EIGEN_DEFAULT_TO_ROW_MAJOR
#error "probedyn: the kernels need column-major matrices. Remove EIGEN_DEFAULT_TO_ROW_MAJOR."
#endif

#ifdef EIGEN_NO_AUTOMATIC_RESIZING
#error "probedyn: matrices are resized by assignment. Remove EIGEN_NO_AUTOMATIC_RESIZING."
#endif

static_assert(sizeof(1.0) == sizeof(double),
              "probedyn: the tolerances need double precision. Remove -fsingle-precision-constant.");
