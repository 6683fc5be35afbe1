# The Python package. A wheel is a whole installation within the folder strata/, beside these files.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 2.12 CONFIG REQUIRED)
find_program(PATCHELF patchelf REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(strata_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN strata)
strata_add_profile(python OPTIONS -fvisibility=hidden $<$<NOT:$<CONFIG:Debug>>:-O1>)
strata_add_sources(strata_python python ${sources})
target_link_libraries(strata_python PRIVATE strata_cli)
# The runner's symbols are no business of the host's.
target_link_options(strata_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(strata_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} INSTALL_RPATH $ORIGIN/lib)

add_custom_target(strata_wheel)
add_dependencies(strata_wheel strata_python strata_product)

install(TARGETS strata_python LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(CODE "set(patchelf [[${PATCHELF}]])" SCRIPT bundle.cmake COMPONENT python EXCLUDE_FROM_ALL)
