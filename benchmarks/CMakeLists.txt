set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
probedyn_need(benchmark https://github.com/google/benchmark.git v1.8.3)

# The programs that are timed are those of `./run build`.
add_library(bench_process STATIC ${PROJECT_SOURCE_DIR}/tests/support/process.cpp)
target_include_directories(bench_process PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_features(bench_process PUBLIC cxx_std_20)
target_compile_definitions(bench_process PRIVATE PROBEDYN_EXAMPLES_DIR="${PROJECT_SOURCE_DIR}/build/examples")

# NAME.cpp builds as bench_NAME. Given a path, it writes there one JSON object, which joins build/bench.json.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(bench_${name} ${source})
  target_include_directories(bench_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(bench_${name} PRIVATE probedyn_development benchmark::benchmark)
  target_compile_definitions(bench_${name} PRIVATE PROBEDYN_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    PROBEDYN_SHARED_DIR="${PROBEDYN_SHARED_DIR}")
  include(${name}.cmake OPTIONAL)
endforeach()
