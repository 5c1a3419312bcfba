probedyn_need(Catch2 https://github.com/catchorg/Catch2.git v3.7.1)
list(APPEND CMAKE_MODULE_PATH ${Catch2_DIR} ${catch2_SOURCE_DIR}/extras)
include(Catch)

add_library(test_support OBJECT support/main.cpp support/allocations.cpp support/process.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(test_support PUBLIC probedyn_development Catch2::Catch2)
target_compile_definitions(test_support PUBLIC
  PROBEDYN_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  PROBEDYN_SHARED_DIR="${PROBEDYN_SHARED_DIR}"
  PROBEDYN_EXAMPLES_DIR="${PROJECT_BINARY_DIR}/examples"
  PROBEDYN_C_COMPILER="${CMAKE_C_COMPILER}")
# Eigen compiles in about half the time at -O1, and the tests stay quick.
target_compile_options(test_support PUBLIC $<$<CONFIG:Release>:-O1>)
# Without this, g++ below -O2 leaves vzeroupper out of the AVX kernels, and the code around them stalls.
target_compile_options(test_support PUBLIC $<$<CXX_COMPILER_ID:GNU>:-fexpensive-optimizations>)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_compile_definitions(test_support PUBLIC PROBEDYN_COUNTS_ALLOCATIONS)
  target_link_options(test_support PUBLIC LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
endif()

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
if(NOT PROBEDYN_BUILD_EXAMPLES)
  list(REMOVE_ITEM folders examples)
endif()

# One program and one translation unit a folder, so that Eigen is compiled once for it.
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE test_support probedyn::compiled)
  set_target_properties(test_${folder} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  catch_discover_tests(test_${folder} TEST_PREFIX "${folder}: "
    PROPERTIES LABELS quick SKIP_REGULAR_EXPRESSION "SKIPPED:")
endforeach()

# These also test what is behind the declarations.
foreach(folder control statespace)
  target_compile_definitions(test_${folder} PRIVATE PROBEDYN_DEFINITIONS)
endforeach()
target_link_libraries(test_rigid PRIVATE probedyn::urdf)
target_link_libraries(test_io PRIVATE ${CMAKE_DL_LIBS} $<TARGET_NAME_IF_EXISTS:probedyn::mat>)

if(TARGET test_examples)
  add_dependencies(test_examples examples)
  target_link_libraries(test_examples PRIVATE example_support probedyn::urdf)
endif()

# The serial tests stand a pseudo-terminal in for a cable, and run the sketch on Arduino's own Stream and Print.
if(TARGET test_examples AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_subdirectory(serial)
endif()
