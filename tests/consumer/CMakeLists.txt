# A user's project. HOW is find_package, subdirectory or fetch; SOURCE is probedyn's folder or its git URL.
# PROGRAM is the one source file. PROBEDYN_IO asks for probedyn::io, and PROBEDYN_COMPILED for
# probedyn::compiled.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_SOURCE_DIR})  # for its FindEigen3.cmake

if(HOW STREQUAL "find_package" AND PROBEDYN_IO)
  find_package(probedyn REQUIRED COMPONENTS io)
elseif(HOW STREQUAL "find_package" AND PROBEDYN_COMPILED)
  find_package(probedyn REQUIRED COMPONENTS compiled)
elseif(HOW STREQUAL "find_package")
  find_package(probedyn 0.3 REQUIRED)
elseif(HOW STREQUAL "subdirectory")
  add_subdirectory(${SOURCE} probedyn)
else()
  include(FetchContent)
  FetchContent_Declare(probedyn GIT_REPOSITORY ${SOURCE} GIT_TAG ${TAG})
  FetchContent_MakeAvailable(probedyn)
endif()

if(TARGET examples OR TARGET test_support)
  message(FATAL_ERROR "probedyn built its examples or tests for a consumer")
endif()

if(PROBEDYN_COMPILED)
  # The whole program is inside a shared library, as a ROS 2 component is.
  add_library(component SHARED ${PROGRAM})
  target_link_libraries(component PRIVATE probedyn::compiled)
  target_link_options(component PRIVATE LINKER:--no-undefined)
  file(TOUCH ${CMAKE_BINARY_DIR}/empty.cpp)
  add_executable(program ${CMAKE_BINARY_DIR}/empty.cpp)
  target_link_libraries(program PRIVATE component)
else()
  add_executable(program ${PROGRAM})
  target_link_libraries(program PRIVATE $<IF:$<BOOL:${PROBEDYN_IO}>,probedyn::io,probedyn::probedyn>)
endif()
