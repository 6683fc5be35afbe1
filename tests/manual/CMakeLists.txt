strata_add_program(manual)
add_test(NAME manual COMMAND test_manual --no_color_output --run_test=!fashion_mnist)
set_tests_properties(manual PROPERTIES COST 80)
strata_add_system_test(fashion_mnist $<TARGET_FILE:test_manual> --run_test=fashion_mnist)
