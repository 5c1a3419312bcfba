include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/probedyn)

install(DIRECTORY include/probedyn DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(TARGETS probedyn EXPORT probedynTargets)
install(EXPORT probedynTargets NAMESPACE probedyn:: DESTINATION ${package_dir})

if(NOT (PROBEDYN_COMPILED OR PROBEDYN_BUILD_EXAMPLES OR PROBEDYN_BUILD_TESTS OR PROBEDYN_BUILD_BENCHMARKS))
  set(probedyn_any_architecture ARCH_INDEPENDENT)
endif()
write_basic_package_version_file(${PROJECT_BINARY_DIR}/probedynConfigVersion.cmake
  COMPATIBILITY SameMinorVersion ${probedyn_any_architecture})
configure_package_config_file(cmake/probedynConfig.cmake.in ${PROJECT_BINARY_DIR}/probedynConfig.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS probedyn_carried_headers probedyn_carried_libraries
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
install(FILES ${PROJECT_BINARY_DIR}/probedynConfig.cmake ${PROJECT_BINARY_DIR}/probedynConfigVersion.cmake
  cmake/Mat.cmake DESTINATION ${package_dir})
