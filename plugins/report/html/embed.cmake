# Writes `output`, a C++ file that holds the page's style and script. The script is Vega, from the
# folder `vega`, and then the page's own files.
set(page ${CMAKE_CURRENT_LIST_DIR}/page)
file(READ ${page}/notice.txt notice)
file(READ ${page}/page.css style)

# Vega comes as its packages' separate builds, which load one another as CommonJS modules.
set(script "/*\n${notice}*/\nconst packages = {\n")
foreach(name canvas dataflow encode event-selector expression format functions geo loader
             parser projection runtime scale scenegraph selection statistics time transforms util view
             view-transforms)
  file(GLOB_RECURSE file ${vega}/vega-${name}.min.js)
  file(READ ${file} code)
  string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" code "${code}")
  string(REGEX REPLACE "^selection$" "selections" name ${name})
  string(APPEND script "'vega-${name}': (exports, module, require) => {\n${code}\n},\n")
endforeach()
string(APPEND script "};\n")

foreach(name expressions vega store elements chart readout panel figure table glyphs main)
  file(READ ${page}/${name}.js code)
  string(APPEND script "${code}")
endforeach()
if(script MATCHES "</script|<!--")
  message(FATAL_ERROR "The page's script has text that would end its element.")
endif()
string(SHA256 hash "${script}")

file(WRITE ${output} "#include \"assets.hpp\"
using namespace std::string_view_literals;
const std::string_view html::style = R\"asset(${style})asset\"sv;
const std::string_view html::script = R\"asset(${script})asset\"sv;
const std::string_view html::script_hash = \"${hash}\";
")
