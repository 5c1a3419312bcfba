probedyn_need(CLI11 https://github.com/CLIUtils/CLI11.git v2.4.2)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(example_support STATIC ${support_sources})
target_include_directories(example_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_support PUBLIC probedyn_development CLI11::CLI11)

add_custom_target(examples)

# The demo builds sooner from the headers alone than it would with the whole of probedyn::compiled.
set(demo_programs power_on explore receding_horizon)

function(probedyn_example name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE example_support)
  if(NOT name IN_LIST demo_programs)
    target_link_libraries(${name} PRIVATE probedyn::compiled)
  endif()
  add_dependencies(examples ${name})
  if(PROBEDYN_INSTALL)
    install(PROGRAMS $<TARGET_FILE:${name}> DESTINATION ${CMAKE_INSTALL_BINDIR} RENAME probedyn-${name})
    set_target_properties(${name} PROPERTIES BUILD_RPATH "${probedyn_installed_rpath}")
  endif()
endfunction()

function(probedyn_program name)
  probedyn_example(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# NAME.cpp is a short example that needs only the library. NAME/main.cpp is a program, built from its whole
# folder as one translation unit, so that Eigen is compiled once for it.
file(GLOB short_examples CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS short_examples)
  cmake_path(GET source STEM name)
  probedyn_example(${name} ${source})
endforeach()

file(GLOB mains CONFIGURE_DEPENDS */main.cpp)
foreach(main IN LISTS mains)
  cmake_path(GET main PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(EXISTS ${folder}/build.cmake)
    include(${folder}/build.cmake)  # a program with needs of its own adds itself
  else()
    probedyn_program(${name} ${sources})
  endif()
endforeach()

add_custom_target(demo_programs DEPENDS ${demo_programs})
