# KIND/NAME.cpp, or the files of a folder KIND/NAME/, become the plugin library KIND.NAME.so.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*)
# They share the libraries' precompiled headers, which have default visibility, so the linker hides
# their symbols.
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: strata_plugin; strata_sdk_version; local: *; };\n")
set(plugin_names "")
foreach(entry IN LISTS entries)
  string(REGEX REPLACE "^([a-z]+)/([a-z_0-9]+)(\\.cpp)?$" "\\1.\\2" name ${entry})
  if(name STREQUAL entry)
    continue()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${entry}/*.cpp)
  if(NOT sources)
    set(sources ${entry})
  endif()
  strata_add_plugin(${name})
  strata_add_sources(${name} standard ${sources})
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${STRATA_PLUGIN_DIRECTORY} INSTALL_RPATH $ORIGIN/../..)
  install(TARGETS ${name} DESTINATION lib/strata/plugins)
  add_dependencies(strata_plugins ${name})
  string(APPEND plugin_names "${name}\n")
endforeach()
file(CONFIGURE OUTPUT ${STRATA_PLUGIN_LIST} CONTENT ${plugin_names})

# The page's style and script, with Vega, are built into its plugin, so a report needs nothing else.
find_path(VEGA_DIR NAMES vega-view/build/vega-view.min.js vega-view.min.js REQUIRED
          PATH_SUFFIXES share/javascript/vega lib/node_modules/vega-cli/node_modules
          DOC "A folder with Vega 5's vega-*.min.js files, at any depth")
file(GLOB_RECURSE vega_files ${VEGA_DIR}/vega-*.min.js)
file(GLOB page_files CONFIGURE_DEPENDS report/html/page/*)
set(assets ${CMAKE_CURRENT_BINARY_DIR}/report_assets.cpp)
add_custom_command(OUTPUT ${assets}
  COMMAND ${CMAKE_COMMAND} -Dvega=${VEGA_DIR} -Doutput=${assets}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/report/html/embed.cmake
  DEPENDS report/html/embed.cmake ${page_files} ${vega_files})
target_sources(report.html PRIVATE ${assets})
target_include_directories(report.html PRIVATE report/html)
target_link_libraries(report.html PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
install(FILES report/html/page/notice.txt DESTINATION share/doc/strata RENAME vega-notice.txt)
