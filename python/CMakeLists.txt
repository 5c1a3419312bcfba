# The extension module. Its build folder is also an importable copy of the whole package.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/probedyn)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS src/module.cpp src/loops.cpp)
target_link_libraries(_core PRIVATE probedyn::compiled probedyn::urdf)
target_compile_definitions(_core PRIVATE PROBEDYN_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
nanobind_add_stub(_core_stub MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package} DEPENDS _core)

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS probedyn/*.py probedyn/py.typed)
foreach(module IN LISTS modules)
  configure_file(${module} ${package} COPYONLY)
endforeach()

if(SKBUILD)
  set_target_properties(_core PROPERTIES INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>
    INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _core LIBRARY DESTINATION probedyn)
  install(FILES ${package}/_core.pyi DESTINATION probedyn)
  if(TARGET probedyn_libcsv)
    install(TARGETS probedyn_libcsv LIBRARY DESTINATION probedyn)
  endif()
endif()
