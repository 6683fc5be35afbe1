cmake_minimum_required(VERSION 4.4)
project(strata VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "What each layer of a neural network has learned, and whether it carries over")

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "strata needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. See docs/installing.md.")
endif()

option(STRATA_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(STRATA_PYTHON "Build the Python package, as pip does" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF) # There are none, and looking would preprocess every file twice.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options($<$<CONFIG:>:-O2>) # Within another project that sets no build type.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Cache keys hash the libraries' bytes, so those must not depend on where the tree lies.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>) # It misfires on every std::variant.

# A precompiled header is valid only under the options that it was built with, so these are global.
add_compile_options(-pthread -fno-semantic-interposition -fvisibility-inlines-hidden)
# GCC collects no garbage below this many KiB, which a source seldom reaches.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON) # An edit to a library relinks none of its dependents.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(Boost 1.74 REQUIRED COMPONENTS program_options)
find_package(cereal REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxHash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
find_path(ARMADILLO_INCLUDE_DIR armadillo REQUIRED)

include(framework/cmake/add_plugin.cmake)
include(framework/cmake/build_tree.cmake)
include(framework/cmake/compile.cmake)
add_subdirectory(framework/src/sdk)
add_subdirectory(framework)
add_subdirectory(plugins)
include(framework/cmake/install.cmake)
if(STRATA_PYTHON)
  add_subdirectory(framework/python)
endif()
if(STRATA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
