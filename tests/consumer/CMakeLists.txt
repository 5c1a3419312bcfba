# A user's project. HOW is find_package, subdirectory or fetch; SOURCE is probedyn's folder or its git URL.
# PROGRAM is the one source file. PROBEDYN_IO asks for probedyn::io, and PROBEDYN_COMPILED for
# probedyn::compiled.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(HOW STREQUAL "find_package" AND PROBEDYN_IO)
  find_package(probedyn REQUIRED COMPONENTS io)
elseif(HOW STREQUAL "find_package" AND PROBEDYN_COMPILED)
  find_package(probedyn REQUIRED COMPONENTS compiled)
elseif(HOW STREQUAL "find_package")
  find_package(probedyn 0.1 REQUIRED)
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

add_executable(program ${PROGRAM})
if(PROBEDYN_IO)
  target_link_libraries(program PRIVATE probedyn::io)
elseif(PROBEDYN_COMPILED)
  target_link_libraries(program PRIVATE probedyn::compiled)
else()
  target_link_libraries(program PRIVATE probedyn::probedyn)
endif()
