# CSDP is the yardstick. Without it the benchmark still builds, and says what is missing.
find_path(CSDP_INCLUDE_DIR csdp/declarations.h)
# The benchmark sets the tolerances by replacing initparams. That always works with the static library, but not
# with a shared one that was linked with -Bsymbolic-functions.
find_library(CSDP_LIBRARY NAMES libsdp.a sdp)
find_package(LAPACK QUIET)
if(CSDP_INCLUDE_DIR AND CSDP_LIBRARY AND LAPACK_FOUND)
  target_compile_definitions(bench_sdp PRIVATE PROBEDYN_HAS_CSDP)
  target_include_directories(bench_sdp SYSTEM PRIVATE ${CSDP_INCLUDE_DIR})
  target_link_libraries(bench_sdp PRIVATE ${CSDP_LIBRARY} LAPACK::LAPACK ${CMAKE_DL_LIBS})
  # A shared library must find the benchmark's own initparams.
  set_target_properties(bench_sdp PROPERTIES ENABLE_EXPORTS ON)
endif()
