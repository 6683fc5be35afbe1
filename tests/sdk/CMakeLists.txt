strata_add_test(sdk hwy::hwy)
