target_link_libraries(bench_features PRIVATE bench_process probedyn::compiled probedyn::urdf ${CMAKE_DL_LIBS})
target_compile_definitions(bench_features PRIVATE PROBEDYN_C_COMPILER="${CMAKE_C_COMPILER}")
