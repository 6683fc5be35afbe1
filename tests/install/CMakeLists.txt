add_test(NAME install COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/authors.sh ${PROJECT_BINARY_DIR})
set_tests_properties(install PROPERTIES COST 100)
