target_link_libraries(bench_programs PRIVATE bench_process probedyn::urdf)
target_sources(bench_programs PRIVATE ${PROJECT_SOURCE_DIR}/examples/support/table.cpp)
