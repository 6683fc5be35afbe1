# What lets a build tree compile its plugins on first use. See framework/src/plugin/build_tree.hpp.
set(STRATA_PLUGIN_DIRECTORY ${PROJECT_BINARY_DIR}/lib/strata/plugins)
set(STRATA_PLUGIN_LIST ${PROJECT_BINARY_DIR}/lib/strata/plugin_targets.txt)
set(build_script ${PROJECT_BINARY_DIR}/lib/strata/build_targets.sh)
file(MAKE_DIRECTORY ${STRATA_PLUGIN_DIRECTORY})
configure_file(${CMAKE_CURRENT_LIST_DIR}/build_targets.sh ${build_script} @ONLY)

add_custom_target(strata_configure) # Empty, so building it only regenerates the build system.
add_custom_target(strata_program)   # The program and the SDK's libraries.
add_custom_target(strata_plugins)
add_custom_target(strata_product)   # All that is installed.
add_dependencies(strata_program strata)
add_dependencies(strata_product strata_program strata_plugins strata_manual)

# An installation has every plugin. This rule must precede those that copy files.
install(CODE "
  file(STRINGS [[${STRATA_PLUGIN_LIST}]] plugin_names)
  foreach(name IN LISTS plugin_names)
    if(NOT EXISTS \"${STRATA_PLUGIN_DIRECTORY}/\${name}.so\")
      execute_process(COMMAND [[${build_script}]] strata_product COMMAND_ERROR_IS_FATAL ANY)
      break()
    endif()
  endforeach()")
