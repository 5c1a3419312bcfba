target_sources(bench_exploration PRIVATE
  ${PROJECT_SOURCE_DIR}/examples/support/plot.cpp ${PROJECT_SOURCE_DIR}/examples/support/table.cpp)
