strata_add_test(pipeline)
