add_test(NAME includes
         COMMAND ${STRATA_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.py ${PROJECT_SOURCE_DIR})
