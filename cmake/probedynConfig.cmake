include(CMakeFindDependencyMacro)

if(NOT TARGET Eigen3::Eigen)
  # No version is requested, because Eigen 5 rejects a request for 3.4.
  find_dependency(Eigen3)
  if(Eigen3_VERSION VERSION_LESS 3.4)
    set(probedyn_FOUND FALSE)
    set(probedyn_NOT_FOUND_MESSAGE "probedyn needs Eigen 3.4 or later, but found ${Eigen3_VERSION}")
    return()
  endif()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/probedynTargets.cmake)
