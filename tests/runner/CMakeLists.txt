strata_add_program(runner strata_engine)
add_test(NAME runner COMMAND test_runner --no_color_output --run_test=!full_disk)
strata_add_system_test(full_disk $<TARGET_FILE:test_runner> --run_test=full_disk)
