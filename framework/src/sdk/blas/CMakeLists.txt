# strata's own copy of OpenBLAS. A host such as Python has a BLAS too, with the same symbols and with
# threads that are not ours to set. So this one exports each function as __wrap_NAME, and the linker's
# --wrap sends the calls of the SDK and of every plugin there.
# It is found by its files, since Fedora has no openblas.pc. There, the threaded one ends in p.
find_library(OPENBLAS_ARCHIVE NAMES libopenblasp.a libopenblas.a NAMES_PER_DIR REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas-pthread openblas REQUIRED)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(nm_options --plugin /dev/null) # Loading the LTO plugins for each member takes many seconds.
endif()
execute_process(COMMAND ${CMAKE_NM} ${nm_options} --extern-only --defined-only ${OPENBLAS_ARCHIVE}
                OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] ([a-z0-9]+_|(cblas|openblas_[gs]et)_[a-z0-9_]+)\n" functions "${symbols}")
list(TRANSFORM functions REPLACE " [TW] (.*)\n" "\\1")
list(REMOVE_DUPLICATES functions)

list(TRANSFORM functions REPLACE ".+" "EXTERN(\\0) __wrap_\\0 = \\0" OUTPUT_VARIABLE aliases)
list(JOIN aliases ";\n" aliases)
set(script ${CMAKE_CURRENT_BINARY_DIR}/exports.ld)
file(CONFIGURE OUTPUT ${script} CONTENT
     "${aliases};\nVERSION { { global: __wrap_*; local: __wrap_getenv; __wrap_blas_memory_alloc; __wrap_blas_memory_free; *; }; }\n")

list(JOIN functions "\n--wrap=" options)
set(wraps lib/cmake/strata/blas.options)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${wraps} CONTENT "--wrap=${options}\n")

add_library(strata_blas SHARED start.cpp buffers.cpp)
set_target_properties(strata_blas PROPERTIES EXPORT_NAME blas LINK_DEPENDS ${script})
target_include_directories(strata_blas SYSTEM PUBLIC $<BUILD_INTERFACE:${OPENBLAS_INCLUDE_DIR}>)
# Fortran's runtime goes by its full name, which needs no Fortran compiler.
target_link_libraries(strata_blas PRIVATE ${OPENBLAS_ARCHIVE} :libgfortran.so.5 Threads::Threads)
target_link_options(strata_blas PRIVATE ${script}
  LINKER:--wrap=getenv,--wrap=blas_memory_alloc,--wrap=blas_memory_free,-z,noexecstack
  INTERFACE $<BUILD_INTERFACE:-Wl,@${PROJECT_BINARY_DIR}/${wraps}>
            $<INSTALL_INTERFACE:-Wl,@$<INSTALL_PREFIX>/${wraps}>)
install(TARGETS strata_blas EXPORT strata-targets LIBRARY DESTINATION lib)
install(FILES ${PROJECT_BINARY_DIR}/${wraps} DESTINATION lib/cmake/strata)
