strata_add_program(report)
add_test(NAME report COMMAND test_report --no_color_output --run_test=!browser)
strata_add_system_test(browser $<TARGET_FILE:test_report> --run_test=browser)
