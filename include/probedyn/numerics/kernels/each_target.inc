// Compiles the file that PROBEDYN_KERNELS names once for each instruction set, in a namespace of its own.
// That file includes nothing, and holds no lambda, which not every compiler gives the surrounding target.

#if PROBEDYN_KERNELS_PLAIN
namespace probedyn::detail::kernels::plain {
#if defined(__GNUC__) && !defined(EIGEN_DONT_VECTORIZE) && \
    (defined(__SSE2__) || defined(__aarch64__) || defined(__VSX__) || defined(__wasm_simd128__))
#define PROBEDYN_PACKET_BYTES 16
#else
#define PROBEDYN_PACKET_BYTES 0
#endif
#include PROBEDYN_KERNELS
#undef PROBEDYN_PACKET_BYTES
}  // namespace probedyn::detail::kernels::plain
#endif

#if PROBEDYN_KERNELS_AVX2
#if PROBEDYN_KERNELS_PLAIN && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#elif PROBEDYN_KERNELS_PLAIN
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif

namespace probedyn::detail::kernels::avx2 {
#define PROBEDYN_PACKET_BYTES 32
#include PROBEDYN_KERNELS
#undef PROBEDYN_PACKET_BYTES
}  // namespace probedyn::detail::kernels::avx2

#if PROBEDYN_KERNELS_PLAIN && defined(__clang__)
#pragma clang attribute pop
#elif PROBEDYN_KERNELS_PLAIN
#pragma GCC pop_options
#endif
#endif

#undef PROBEDYN_KERNELS
