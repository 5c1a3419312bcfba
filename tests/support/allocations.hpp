#pragma once

#include <cstddef>

#include "support/catch.hpp"

#ifdef PROBEDYN_COUNTS_ALLOCATIONS
#define NEEDS_ALLOCATION_COUNT() static_assert(true)
#else
#define NEEDS_ALLOCATION_COUNT() SKIP_UNLESS(false, "allocations are counted on Linux only")
#endif

namespace testing {

/// Heap allocations by this thread so far, Eigen's and operator new's alike.
std::size_t allocations();

template <class Work>
std::size_t allocations_in(Work&& work) {
  const std::size_t before = allocations();
  work();
  return allocations() - before;
}

}  // namespace testing
