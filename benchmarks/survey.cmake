target_link_libraries(bench_survey PRIVATE probedyn::compiled)
