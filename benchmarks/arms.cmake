target_link_libraries(bench_arms PRIVATE probedyn::compiled)
