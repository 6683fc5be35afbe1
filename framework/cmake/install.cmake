# A build folder is laid out as an installation is, so `strata new` and find_package work from both.
# Everything in either finds the rest by relative paths.
include(CMakePackageConfigHelpers)
set(package ${PROJECT_BINARY_DIR}/lib/cmake/strata)
set(share ${PROJECT_BINARY_DIR}/share)

write_basic_package_version_file(${package}/strata-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(framework/cmake/strata-config.cmake ${package}/ COPYONLY)
configure_file(framework/cmake/add_plugin.cmake ${package}/ COPYONLY)
export(EXPORT strata-targets NAMESPACE strata:: FILE ${package}/strata-targets.cmake)
file(MAKE_DIRECTORY ${share}/strata ${share}/man/man1 ${share}/bash-completion/completions)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/framework/templates ${share}/strata/templates SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/pipelines ${share}/strata/pipelines SYMBOLIC)

add_custom_command(OUTPUT ${share}/man/man1/strata.1 ${share}/bash-completion/completions/strata
  COMMAND strata manual > ${share}/man/man1/strata.1
  COMMAND strata completion > ${share}/bash-completion/completions/strata
  DEPENDS strata)
add_custom_target(strata_manual ALL DEPENDS ${share}/man/man1/strata.1)

set_target_properties(strata PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS strata strata_sdk EXPORT strata-targets RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(EXPORT strata-targets NAMESPACE strata:: DESTINATION lib/cmake/strata)
install(FILES ${package}/strata-config.cmake ${package}/strata-config-version.cmake
              ${package}/add_plugin.cmake DESTINATION lib/cmake/strata)
install(DIRECTORY framework/include/strata DESTINATION include)
install(DIRECTORY framework/templates pipelines DESTINATION share/strata)
install(DIRECTORY ${share}/man ${share}/bash-completion DESTINATION share)
install(DIRECTORY docs DESTINATION share/doc/strata)
install(FILES README.md DESTINATION share/doc/strata)
install(DIRECTORY framework/python/examples DESTINATION share/doc/strata/framework/python) # docs/ links there.

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The strata maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "Trains families of networks, compares their layers, and reports.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # Besides the libraries that it links: what draws its figures, and what its headers include.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
      "gnuplot-nox | gnuplot, fontconfig, fonts-dejavu-core, libarmadillo-dev, libfmt-dev")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake (>= 4.4), g++ (>= 4:16), make")
  include(CPack)
endif()
