target_link_libraries(bench_regulation PRIVATE probedyn::compiled)
