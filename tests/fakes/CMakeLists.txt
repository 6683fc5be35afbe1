# Plugins for the tests. Those in sound/ load, though most have a `fault` to switch on.
# Their symbols are hidden, as in a user's plugin.
strata_add_profile(fake OPTIONS ${unoptimised} -fvisibility=hidden HEADERS ${STRATA_PRECOMPILED_HEADER})
function(add_fake folder name source)
  strata_add_plugin(${name})
  strata_add_sources(${name} fake ${source})
  target_compile_definitions(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
endfunction()

foreach(name echo problem measure network trainer)
  add_fake(sound fake.${name} ${name}.cpp)
endforeach()

add_fake(broken no_plugin broken.cpp)
add_fake(broken other_version broken.cpp OTHER_VERSION)
add_fake(broken missing_symbol broken.cpp MISSING_SYMBOL)
set_target_properties(missing_symbol PROPERTIES LINK_OPTIONS "")

add_fake(careless trainer careless.cpp CARELESS=Trainer)
add_fake(careless network careless.cpp CARELESS=Network)
add_fake(careless reporter careless.cpp CARELESS=Reporter)

add_fake(own fake.reader reader.cpp PLUGIN_NAME="fake.reader")
add_fake(namesake namesake reader.cpp PLUGIN_NAME="network.mlp")

add_fake(linked fake.linked linked.cpp)
add_library(fake_helper SHARED linked.cpp)
target_compile_definitions(fake_helper PRIVATE HELPER)
set_target_properties(fake_helper PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/linked)
target_link_libraries(fake.linked PRIVATE fake_helper)
