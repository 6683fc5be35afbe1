strata_add_program(slurm)
strata_add_system_test(slurm bash ${CMAKE_CURRENT_SOURCE_DIR}/cluster.sh $<TARGET_FILE:test_slurm>)
set_tests_properties(slurm PROPERTIES COST 90 TIMEOUT 900)
