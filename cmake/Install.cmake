include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/probedyn)

install(DIRECTORY include/probedyn DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(TARGETS probedyn EXPORT probedynTargets)
install(EXPORT probedynTargets NAMESPACE probedyn:: DESTINATION ${package_dir})

write_basic_package_version_file(${PROJECT_BINARY_DIR}/probedynConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cmake/probedynConfig.cmake ${PROJECT_BINARY_DIR}/probedynConfigVersion.cmake
  DESTINATION ${package_dir})
