probedyn_program(identify ${sources})
target_link_libraries(identify PRIVATE probedyn::urdf $<TARGET_NAME_IF_EXISTS:probedyn::mat>)
