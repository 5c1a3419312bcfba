probedyn_program(${name} ${sources})
set_source_files_properties(${folder}/baud.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(${name} PRIVATE probedyn::urdf)
