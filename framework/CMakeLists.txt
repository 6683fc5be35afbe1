# The runner, on top of the SDK.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/plugin/*.cpp src/pipeline/*.cpp src/runner/*.cpp
                                           src/conformance/*.cpp)
add_library(strata_runner STATIC)
strata_add_sources(strata_runner cold ${sources})
target_include_directories(strata_runner PUBLIC src)
target_compile_definitions(strata_runner PUBLIC STRATA_VERSION="${PROJECT_VERSION}")
target_link_libraries(strata_runner
  PUBLIC strata::sdk nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE tomlplusplus::tomlplusplus cereal::cereal PkgConfig::xxHash ${CMAKE_DL_LIBS})

# The engine, which is all that a front end needs to run a study.
file(GLOB sources CONFIGURE_DEPENDS src/engine/*.cpp)
add_library(strata_engine STATIC)
strata_add_sources(strata_engine cold ${sources})
target_link_libraries(strata_engine PUBLIC strata_runner)

# The command line, which the program and the Python package both offer.
file(GLOB sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
add_library(strata_cli STATIC)
strata_add_sources(strata_cli cold ${sources})
target_link_libraries(strata_cli PUBLIC strata_engine PRIVATE Boost::program_options)

add_executable(strata)
strata_add_sources(strata cold src/cli/main.cpp)
add_executable(strata::strata ALIAS strata)
target_link_libraries(strata PRIVATE strata_cli)
