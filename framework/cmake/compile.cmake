# Compiles strata's own sources with precompiled headers and unity groups.
#
# A profile is a set of compiler options with a precompiled header, which is valid only under the
# options that it was built with. GCC accepts an -O2 header at -O3, but then generates other code,
# so profiles share none. compile_groups.cmake assigns sources to profiles and groups.

option(STRATA_UNITY "Compile the sources of each group as one translation unit" ON)

# strata_add_profile(NAME [OPTIONS OPTION...] [HEADERS HEADER...] [LIBRARIES LIBRARY...])
# Without HEADERS, the profile precompiles nothing.
function(strata_add_profile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;OPTIONS;LIBRARIES")
  set_property(GLOBAL APPEND PROPERTY strata_profiles ${name})
  set_property(GLOBAL PROPERTY strata_options:${name} ${arg_OPTIONS})
  if(arg_HEADERS AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    set(source ${PROJECT_BINARY_DIR}/empty.cpp)
    file(CONFIGURE OUTPUT ${source} CONTENT "")
    add_library(strata_pch_${name} OBJECT EXCLUDE_FROM_ALL ${source})
    target_compile_options(strata_pch_${name} PRIVATE ${arg_OPTIONS})
    target_link_libraries(strata_pch_${name} PRIVATE fmt::fmt ${arg_LIBRARIES})
    target_include_directories(strata_pch_${name} PRIVATE ${PROJECT_SOURCE_DIR}/framework/include)
    target_include_directories(strata_pch_${name} SYSTEM PRIVATE ${ARMADILLO_INCLUDE_DIR})
    target_precompile_headers(strata_pch_${name} PRIVATE ${arg_HEADERS})
  endif()
endfunction()

# strata_assign_groups(DIRECTORY PROFILE GROUP...)
# Each GROUP is a string of source names, relative to DIRECTORY and without ".cpp".
function(strata_assign_groups directory profile)
  foreach(group IN LISTS ARGN)
    separate_arguments(names UNIX_COMMAND ${group})
    list(GET names 0 first_name)
    string(MAKE_C_IDENTIFIER ${directory}/${first_name} group_name)
    foreach(name IN LISTS names)
      set(source ${PROJECT_SOURCE_DIR}/${directory}/${name}.cpp)
      if(NOT EXISTS ${source})
        message(FATAL_ERROR "compile_groups.cmake lists ${source}, which does not exist.")
      endif()
      set_property(GLOBAL PROPERTY strata_profile:${source} ${profile})
      if(NOT name STREQUAL group)
        set_property(GLOBAL PROPERTY strata_group:${source} ${group_name})
      endif()
    endforeach()
  endforeach()
endfunction()

# strata_add_sources(TARGET DEFAULT_PROFILE SOURCE...)
# Compiles the sources with TARGET's usage requirements, as one object library for each profile.
function(strata_add_sources target default_profile)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    get_property(profile GLOBAL PROPERTY strata_profile:${source})
    get_property(group GLOBAL PROPERTY strata_group:${source})
    if(NOT profile)
      set(profile ${default_profile})
    endif()
    list(APPEND sources_${profile} ${source})
    if(group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()

  get_property(profiles GLOBAL PROPERTY strata_profiles)
  foreach(profile IN LISTS profiles)
    if(NOT sources_${profile})
      continue()
    endif()
    set(objects ${target}.${profile})
    add_library(${objects} OBJECT EXCLUDE_FROM_ALL ${sources_${profile}})
    set_target_properties(${objects} PROPERTIES UNITY_BUILD ${STRATA_UNITY} UNITY_BUILD_MODE GROUP)
    get_property(options GLOBAL PROPERTY strata_options:${profile})
    target_compile_options(${objects} PRIVATE ${options})
    target_compile_definitions(${objects} PRIVATE $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)
    target_include_directories(${objects} PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
    target_link_libraries(${objects} PRIVATE $<TARGET_PROPERTY:${target},LINK_LIBRARIES>)
    if(TARGET strata_pch_${profile})
      target_precompile_headers(${objects} REUSE_FROM strata_pch_${profile})
    endif()
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
  endforeach()
endfunction()

# The order here is the link order. Of a template's copies, the linker keeps the first, which is
# therefore the most optimised.
set(STRATA_PRECOMPILED_HEADER ${CMAKE_CURRENT_LIST_DIR}/precompiled.hpp)
set(is_optimised $<NOT:$<CONFIG:Debug>>)

# Highway's kernels. Fully instrumented, they take many minutes to build and run far too slowly to
# test. They parse nothing and start no threads, so only their use of the heap is checked.
set(heap_only -O2 -fno-sanitize=undefined,thread -fno-sanitize-address-use-after-scope
              --param=asan-stack=0 --param=asan-instrumentation-with-call-threshold=1000000)
list(TRANSFORM heap_only REPLACE ".+" "$<$<CONFIG:Sanitized>:\\0>")
strata_add_profile(kernel OPTIONS $<$<CONFIG:Fuzzed>:-fno-sanitize=all> ${heap_only})

# Loops that vectorise only at -O3, and with a square root only if it need not set errno.
strata_add_profile(vectorised HEADERS ${STRATA_PRECOMPILED_HEADER}
                   OPTIONS -fno-math-errno $<${is_optimised}:-O3>)
strata_add_profile(standard HEADERS ${STRATA_PRECOMPILED_HEADER})
# Code whose time goes to allocation, to I/O or to calls into the profiles above.
strata_add_profile(cold HEADERS ${STRATA_PRECOMPILED_HEADER} OPTIONS $<${is_optimised}:-O1>)
# GUDHI fills a Boost flat_map through a cast that breaks the aliasing rules, and then frees twice.
strata_add_profile(aliasing OPTIONS -fno-strict-aliasing)

include(${CMAKE_CURRENT_LIST_DIR}/compile_groups.cmake)
