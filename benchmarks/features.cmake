target_link_libraries(bench_features PRIVATE probedyn::compiled ${CMAKE_DL_LIBS})
target_sources(bench_features PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/process.cpp)
target_include_directories(bench_features PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(bench_features PRIVATE PROBEDYN_C_COMPILER="${CMAKE_C_COMPILER}")
set_source_files_properties(${PROJECT_SOURCE_DIR}/tests/support/process.cpp PROPERTIES
  COMPILE_DEFINITIONS PROBEDYN_EXAMPLES_DIR="${PROJECT_BINARY_DIR}/examples")
