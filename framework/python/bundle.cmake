# The last step of a wheel's installation: copies in the system's libraries that strata needs.
# Each gets a name of its own, so that it neither stands in for the host's copy nor gives way to it.
# A process can have only one C++ library, so that keeps its name, and lies apart for where the
# host's is too old. strata/_load.py has that rule.
set(prefix $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
set(everywhere "^(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s)\\.so.*)$")
file(GLOB_RECURSE own ${prefix}/*.so)
file(GET_RUNTIME_DEPENDENCIES MODULES ${own} EXECUTABLES ${prefix}/bin/strata
     PRE_EXCLUDE_REGEXES ${everywhere} "^libstrata_" RESOLVED_DEPENDENCIES_VAR needed)

function(patch file)
  execute_process(COMMAND ${patchelf} ${ARGN} ${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

foreach(library IN LISTS needed)
  cmake_path(GET library FILENAME name)
  if(name MATCHES "^libstdc")
    set(copy ${prefix}/lib/runtime/${name})
    file(MAKE_DIRECTORY ${prefix}/lib/runtime)
    execute_process(COMMAND strip --strip-unneeded -o ${copy} ${library} COMMAND_ERROR_IS_FATAL ANY)
    continue()
  endif()
  string(REPLACE ".so" "-strata.so" private ${name})
  set(copy ${prefix}/lib/${private})
  execute_process(COMMAND strip --strip-unneeded -o ${copy} ${library} COMMAND_ERROR_IS_FATAL ANY)
  patch(${copy} --set-soname ${private})
  list(APPEND own ${copy})
  list(APPEND renames --replace-needed ${name} ${private})
endforeach()

foreach(file IN LISTS own)
  cmake_path(GET file PARENT_PATH folder)
  file(RELATIVE_PATH to_lib ${folder} ${prefix}/lib)
  patch(${file} ${renames})
  patch(${file} --force-rpath --set-rpath $ORIGIN/${to_lib})
endforeach()
patch(${prefix}/bin/strata ${renames})
patch(${prefix}/bin/strata --force-rpath --set-rpath $ORIGIN/../lib:$ORIGIN/../lib/runtime)
