# What the examples, tests and benchmarks share. None of it reaches a consumer of the library.
enable_language(C)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(PROBEDYN_SHARED_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH "Reference data for tests and benchmarks")

find_program(PROBEDYN_CCACHE ccache)
if(PROBEDYN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${PROBEDYN_CCACHE})
endif()

find_package(Threads REQUIRED)
probedyn_need(nlohmann_json https://github.com/nlohmann/json.git v3.11.3)

add_library(probedyn_development INTERFACE)
target_link_libraries(probedyn_development INTERFACE probedyn::probedyn nlohmann_json::nlohmann_json Threads::Threads)
target_compile_options(probedyn_development INTERFACE
  $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-Wall -Wextra -Wpedantic -Wno-missing-field-initializers>
  # g++ 12 reports these wrongly inside Eigen, std::string and its own vector intrinsics.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-array-bounds -Wno-restrict>)

# probedyn/io's CSV reader needs libcsv, which has no CMake package. SOURCE_SUBDIR skips its own build.
add_library(probedyn_libcsv INTERFACE)
find_path(LIBCSV_INCLUDE_DIR csv.h)
find_library(LIBCSV_LIBRARY csv)
if(LIBCSV_INCLUDE_DIR AND LIBCSV_LIBRARY)
  target_include_directories(probedyn_libcsv SYSTEM INTERFACE ${LIBCSV_INCLUDE_DIR})
  target_link_libraries(probedyn_libcsv INTERFACE ${LIBCSV_LIBRARY})
else()
  FetchContent_Declare(libcsv GIT_REPOSITORY https://github.com/rgamble/libcsv.git
                       GIT_TAG 44f79cf45e17175c2549689e2a9d2784de568456 SOURCE_SUBDIR examples)
  FetchContent_MakeAvailable(libcsv)
  add_library(probedyn_libcsv_source STATIC ${libcsv_SOURCE_DIR}/libcsv.c)
  target_include_directories(probedyn_libcsv_source SYSTEM PUBLIC ${libcsv_SOURCE_DIR})
  target_link_libraries(probedyn_libcsv INTERFACE probedyn_libcsv_source)
endif()
