strata_add_test(solver)
