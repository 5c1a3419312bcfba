// Records the settings of Eigen under which probedyn::compiled was built.
#include "probedyn/core/precompiled.hpp"

namespace probedyn::detail {

template <int... Settings>
bool compiled_library_needs_the_same_eigen_and_march_flags() {
  return true;
}

template bool compiled_library_needs_the_same_eigen_and_march_flags<PROBEDYN_EIGEN_SETTINGS>();

}  // namespace probedyn::detail
