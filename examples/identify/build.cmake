probedyn_program(identify ${sources})
target_link_libraries(identify PRIVATE probedyn::urdf)
