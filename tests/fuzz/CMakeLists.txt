add_library(readers STATIC)
strata_add_sources(readers cold readers.cpp)
target_include_directories(readers PUBLIC ..)
target_link_libraries(readers PUBLIC strata_runner)
strata_add_test(fuzz readers)

# It needs clang and instrumented libraries, which `./dev fuzz` sets up.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE readers)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
