#pragma once

#include "probedyn/numerics/kernels/dispatch.hpp"

namespace testing {

/// With `plain`, the kernels take their plain path for as long as this lives, if they have a choice.
class KernelPath {
 public:
#if PROBEDYN_KERNELS_PLAIN && PROBEDYN_KERNELS_AVX2
  explicit KernelPath(bool plain) {
    if (plain) probedyn::detail::kernels::use_avx2 = false;
  }
  ~KernelPath() { probedyn::detail::kernels::use_avx2 = probedyn::detail::kernels::processor_has_avx2(); }
#else
  explicit KernelPath(bool /*plain*/) {}
#endif
  KernelPath(const KernelPath&) = delete;
  KernelPath& operator=(const KernelPath&) = delete;
};

}  // namespace testing
