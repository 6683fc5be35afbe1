strata_add_test(plugins)
add_test(NAME conformance COMMAND strata test)
