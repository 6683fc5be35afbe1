strata_add_test(numerics)
