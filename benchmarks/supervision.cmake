target_link_libraries(bench_supervision PRIVATE probedyn::compiled)
target_include_directories(bench_supervision PRIVATE ${PROJECT_SOURCE_DIR}/tests)
