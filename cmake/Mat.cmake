# probedyn::mat: probedyn::io with matio and zlib, for io/mat.hpp. It exists where they are installed. An install
# includes this file too.
find_path(PROBEDYN_MATIO_INCLUDE_DIR matio.h)
find_library(PROBEDYN_MATIO_LIBRARY matio)
find_path(PROBEDYN_ZLIB_INCLUDE_DIR zlib.h)
find_library(PROBEDYN_ZLIB_LIBRARY z)
if(PROBEDYN_MATIO_INCLUDE_DIR AND PROBEDYN_MATIO_LIBRARY AND PROBEDYN_ZLIB_INCLUDE_DIR AND PROBEDYN_ZLIB_LIBRARY
   AND TARGET probedyn::io AND NOT TARGET probedyn::mat)
  add_library(probedyn::mat INTERFACE IMPORTED ${probedyn_target_scope})
  target_include_directories(probedyn::mat INTERFACE "${PROBEDYN_MATIO_INCLUDE_DIR}" "${PROBEDYN_ZLIB_INCLUDE_DIR}")
  target_compile_definitions(probedyn::mat INTERFACE PROBEDYN_HAS_MATIO)
  target_link_libraries(probedyn::mat INTERFACE probedyn::io "${PROBEDYN_MATIO_LIBRARY}" "${PROBEDYN_ZLIB_LIBRARY}")
endif()
