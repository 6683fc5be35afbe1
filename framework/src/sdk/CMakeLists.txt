# The SDK is a library for each subject. A cache key hashes only the libraries that its plugin
# needs, so a change to the reports or the graphs retrains nothing.
add_library(strata_sdk INTERFACE)
add_library(strata::sdk ALIAS strata_sdk)
set_target_properties(strata_sdk PROPERTIES EXPORT_NAME sdk)
target_link_options(strata_sdk INTERFACE LINKER:--as-needed)

# add_subject(DIRECTORY LIBRARY...) builds DIRECTORY as libstrata_NAME.so, on those libraries. NAME
# is the last component of DIRECTORY.
function(add_subject directory)
  cmake_path(GET directory FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  add_library(strata_${name} SHARED)
  strata_add_sources(strata_${name} standard ${sources})
  set_target_properties(strata_${name} PROPERTIES EXPORT_NAME ${name} INSTALL_RPATH $ORIGIN)
  target_include_directories(strata_${name} PRIVATE ${PROJECT_SOURCE_DIR}/framework/src)
  # The library calls its own copies of templates, and not the program's less optimised ones.
  target_link_options(strata_${name} PRIVATE LINKER:--as-needed,-Bsymbolic-functions)
  # A call into a library that it does not link fails here. Sanitizers leave their own undefined.
  target_link_options(strata_${name} PRIVATE $<$<CONFIG:Release>:LINKER:--no-undefined>)
  target_link_libraries(strata_${name} PUBLIC ${ARGN})
  target_link_libraries(strata_sdk INTERFACE strata_${name})
  add_dependencies(strata_program strata_${name})
  install(TARGETS strata_${name} EXPORT strata-targets LIBRARY DESTINATION lib)
endfunction()

add_subdirectory(blas)
add_subject(core fmt::fmt strata_blas)
add_subject(numerics strata_core)
add_subject(io strata_core)
add_subject(networks strata_numerics)
add_subject(graphs strata_networks)
add_subject(sampling strata_networks strata_io)
add_subject(expression strata_networks)
add_subject(pde strata_expression)
add_subject(pde_io strata_pde strata_io)
add_subject(solvers/last_layer strata_pde)
add_subject(solvers/random_feature strata_pde)
add_subject(solvers/inverse strata_random_feature)
add_subject(solvers/driver strata_inverse)
add_subject(verification strata_driver)
add_subject(trainer strata_verification)
add_subject(model_io strata_random_feature strata_io)
add_subject(findings strata_numerics)
add_subject(similarity strata_findings)
add_subject(reports strata_findings)

target_compile_features(strata_core PUBLIC cxx_std_23)
target_include_directories(strata_core
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/framework/include> $<INSTALL_INTERFACE:include>)
target_include_directories(strata_core SYSTEM PUBLIC $<BUILD_INTERFACE:${ARMADILLO_INCLUDE_DIR}>)
target_link_libraries(strata_core
  PRIVATE Boost::headers hwy::hwy nlohmann_json::nlohmann_json PkgConfig::xxHash Threads::Threads)
target_link_libraries(strata_io
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::libzip PkgConfig::utf8proc ZLIB::ZLIB)
target_link_libraries(strata_networks PRIVATE hwy::hwy)
target_link_libraries(strata_expression PRIVATE Eigen3::Eigen hwy::hwy)
target_link_libraries(strata_model_io PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(strata_similarity PRIVATE hwy::hwy)
target_link_libraries(strata_reports PRIVATE PkgConfig::utf8proc)
