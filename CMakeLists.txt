cmake_minimum_required(VERSION 3.22)
project(probedyn VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Informative inputs, online learning and checked robust control")

option(PROBEDYN_BUILD_EXAMPLES "Build the example programs" ${PROJECT_IS_TOP_LEVEL})
option(PROBEDYN_BUILD_TESTS "Build the tests" OFF)
option(PROBEDYN_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(PROBEDYN_IO "Define probedyn::io in this build, finding or downloading what it needs" OFF)
option(PROBEDYN_INSTALL "Generate install rules" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
probedyn_need_eigen()

add_library(probedyn INTERFACE)
add_library(probedyn::probedyn ALIAS probedyn)
target_compile_features(probedyn INTERFACE cxx_std_20)
target_link_libraries(probedyn INTERFACE Eigen3::Eigen)
target_include_directories(probedyn INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

if(PROBEDYN_INSTALL)
  include(cmake/Install.cmake)
endif()

if(PROBEDYN_BUILD_EXAMPLES OR PROBEDYN_BUILD_TESTS OR PROBEDYN_BUILD_BENCHMARKS)
  include(cmake/Io.cmake)
  include(cmake/Development.cmake)
elseif(PROBEDYN_IO)
  include(cmake/Io.cmake)
endif()
if(PROBEDYN_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(PROBEDYN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(PROBEDYN_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
