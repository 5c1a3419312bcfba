# Each dependency is taken from the system where it is installed, and downloaded at a pinned version otherwise.
include(FetchContent)

# An install carries what was downloaded for the headers, in folders where it hides no other copy.
set(probedyn_carried_headers ${CMAKE_INSTALL_INCLUDEDIR}/probedyn-dependencies)
set(probedyn_carried_libraries ${CMAKE_INSTALL_LIBDIR}/probedyn)

# probedyn_carry(NAME SOURCE_DIR HEADER_OR_FOLDER...)
function(probedyn_carry name source)
  if(NOT PROBEDYN_INSTALL)
    return()
  endif()
  foreach(part IN LISTS ARGN)
    if(IS_DIRECTORY ${source}/${part})
      install(DIRECTORY ${source}/${part}/ DESTINATION ${probedyn_carried_headers}/${name}/${part})
    else()
      install(FILES ${source}/${part} DESTINATION ${probedyn_carried_headers}/${name})
    endif()
  endforeach()
  file(GLOB licences ${source}/COPYING* ${source}/LICENSE.* ${source}/LICENSE-*)
  install(FILES ${licences} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${name})
endfunction()

macro(probedyn_need package repository tag)
  find_package(${package} QUIET NO_MODULE)  # a user's own Find module may not set the version
  if(NOT ${package}_FOUND)
    message(STATUS "probedyn: ${package} is not installed; downloading ${tag}")
    FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON ${ARGN})
    FetchContent_MakeAvailable(${package})
  endif()
endmacro()

function(probedyn_need_eigen)
  if(TARGET Eigen3::Eigen)
    return()
  endif()
  # No version is requested, because Eigen 5 rejects a request for 3.4. SOURCE_SUBDIR names a folder with no
  # CMakeLists.txt, which keeps Eigen's own tests out of the build.
  probedyn_need(Eigen3 https://gitlab.com/libeigen/eigen.git 3.4.0 SOURCE_SUBDIR Eigen)
  if(NOT Eigen3_FOUND)
    add_library(Eigen3::Eigen INTERFACE IMPORTED GLOBAL)
    target_include_directories(Eigen3::Eigen INTERFACE ${eigen3_SOURCE_DIR})
    probedyn_carry(eigen ${eigen3_SOURCE_DIR} Eigen unsupported/Eigen)
  elseif(Eigen3_VERSION VERSION_LESS 3.4)
    message(FATAL_ERROR "probedyn needs Eigen 3.4 or later, but found ${Eigen3_VERSION}")
  endif()
endfunction()
