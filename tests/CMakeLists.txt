find_package(Boost 1.74 REQUIRED COMPONENTS unit_test_framework)
# The one that came with the libraries. The first on PATH may well have no NumPy.
find_program(STRATA_TEST_PYTHON python3 PATHS /usr/bin NO_SYSTEM_ENVIRONMENT_PATH NO_CMAKE_SYSTEM_PATH REQUIRED)

set(unoptimised $<$<CONFIG:Release>:-O0>) # For the build's time.
# In a unity group GCC takes each source for a header, and warns of its file-local fixtures.
strata_add_profile(test OPTIONS ${unoptimised} $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
                   LIBRARIES Boost::unit_test_framework
                   HEADERS ${STRATA_PRECOMPILED_HEADER} <boost/test/unit_test.hpp>)

# main.cpp configures Boost.Test before it includes it, so it can use no precompiled header.
add_library(test_support STATIC support/main.cpp)
target_compile_options(test_support PRIVATE ${unoptimised})
strata_add_sources(test_support test support/workspace.cpp)
target_link_libraries(test_support PUBLIC Boost::unit_test_framework strata_runner)
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC
  STRATA_PROGRAM="$<TARGET_FILE:strata>" STRATA_SOURCE="${PROJECT_SOURCE_DIR}"
  STRATA_FAKES="${CMAKE_CURRENT_BINARY_DIR}/fakes")
target_compile_definitions(test_support PRIVATE STRATA_TEST_PYTHON="${STRATA_TEST_PYTHON}")

# strata_add_program(NAME LIBRARY...) makes test_NAME of the current folder's *_test.cpp files.
function(strata_add_program name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(test_${name})
  strata_add_sources(test_${name} test ${sources})
  target_link_libraries(test_${name} PRIVATE test_support ${ARGN})
  set_target_properties(test_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

# strata_add_test(NAME LIBRARY...) also runs all of that program, as the test NAME.
function(strata_add_test name)
  strata_add_program(${name} ${ARGN})
  add_test(NAME ${name} COMMAND test_${name} --no_color_output)
endfunction()

# strata_add_system_test(NAME COMMAND...) adds a test that needs something which conda-forge lacks.
# support/needs.sh says what, for each NAME.
option(STRATA_SKIP_MISSING "Skip, and do not fail, the tests whose system packages are missing" OFF)
function(strata_add_system_test name)
  add_test(NAME ${name}
           COMMAND bash ${PROJECT_SOURCE_DIR}/tests/support/needs.sh ${name} ${ARGN} --no_color_output)
  if(STRATA_SKIP_MISSING)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
