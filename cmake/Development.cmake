# What the examples, tests and benchmarks share. None of it reaches a consumer of the library.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(PROBEDYN_SHARED_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH "Reference data for tests and benchmarks")

find_program(PROBEDYN_CCACHE ccache)
if(PROBEDYN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${PROBEDYN_CCACHE})
endif()

find_package(Threads REQUIRED)

add_library(probedyn_development INTERFACE)
target_link_libraries(probedyn_development INTERFACE probedyn::io Threads::Threads)
target_compile_options(probedyn_development INTERFACE
  $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-Wall -Wextra -Wpedantic -Wno-missing-field-initializers>
  # g++ 12 reports these wrongly inside Eigen, std::string and its own vector intrinsics.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-array-bounds -Wno-restrict>)
