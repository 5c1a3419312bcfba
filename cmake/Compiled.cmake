# probedyn::compiled: the library, with its slowest parts to compile built once, for double.
file(GLOB probedyn_compiled_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/compiled/*.cpp)
add_library(probedyn_compiled STATIC ${probedyn_compiled_sources})
add_library(probedyn::compiled ALIAS probedyn_compiled)
target_link_libraries(probedyn_compiled PUBLIC probedyn::probedyn)
target_compile_definitions(probedyn_compiled PUBLIC PROBEDYN_COMPILED)
set_target_properties(probedyn_compiled PROPERTIES EXPORT_NAME compiled POSITION_INDEPENDENT_CODE ON)

if(PROBEDYN_INSTALL)
  install(TARGETS probedyn_compiled EXPORT probedynTargets)
endif()
