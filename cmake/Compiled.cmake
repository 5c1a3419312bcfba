# probedyn::compiled: the library, with its slowest parts to compile built once, for double.
add_library(probedyn_compiled STATIC src/identify.cpp src/nonlinear.cpp src/online.cpp src/regulator.cpp
  src/robust.cpp src/settings.cpp)
add_library(probedyn::compiled ALIAS probedyn_compiled)
target_link_libraries(probedyn_compiled PUBLIC probedyn::probedyn)
target_compile_definitions(probedyn_compiled PUBLIC PROBEDYN_COMPILED)
set_target_properties(probedyn_compiled PROPERTIES EXPORT_NAME compiled)

if(PROBEDYN_INSTALL)
  install(TARGETS probedyn_compiled EXPORT probedynTargets)
endif()
