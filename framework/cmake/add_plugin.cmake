# strata_add_plugin(NAME SOURCE...) builds the plugin library NAME.so.
function(strata_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE strata::sdk)
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
  # Without a build type it is still optimised. Its bytes are in cache keys, so they hold no paths.
  target_compile_options(${name} PRIVATE $<$<CONFIG:>:-O2> -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
  set_target_properties(${name} PROPERTIES
    PREFIX "" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()
