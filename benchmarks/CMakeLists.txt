set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
probedyn_need(benchmark https://github.com/google/benchmark.git v1.8.3)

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
