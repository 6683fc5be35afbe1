strata_add_test(analysis)
