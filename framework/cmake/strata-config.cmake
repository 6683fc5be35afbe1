# What find_package(strata) reads: strata::sdk, the program strata::strata, and strata_add_plugin.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
include(${CMAKE_CURRENT_LIST_DIR}/strata-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/add_plugin.cmake)
