# Each source's profile (see compile.cmake), and the groups of sources that are compiled together.
# A source that is not listed is compiled alone, with its target's default profile.
#
# A group shares its template instantiations, but an edit recompiles all of it. So a group holds
# about 20 s at most of compilation on a slow core, or more of tests; build/.ninja_log has the
# times. The sources of a group must not use the same file-local names.
# The groups are fixed here, and not computed from file sizes, so that the libraries' bytes depend
# on the sources alone.

strata_assign_groups(framework/python/native python "convert host measure module runs stage"
  "models plugins")
strata_assign_groups(framework/src/cli cold "cache compare list new show"
  "check graph pipeline_options run test" "command completion describe manual program"
  "schema signals" "plan summary work")
strata_assign_groups(framework/src/conformance cold "checks networks problems"
  "measures outputs scripts")
strata_assign_groups(framework/src/engine cold "comparison engine study summary")
strata_assign_groups(framework/src/pipeline cold "axes diagnostics interpolation reference"
  "axis_file document plan" "dag pipeline stage_uses" "expansion slurm_settings stage_reader"
  "extends planner size watched_file")
strata_assign_groups(framework/src/plugin cold "build_tree call libraries registry")
strata_assign_groups(framework/src/runner cold "cache machine stage_tables"
  "caveats slurm/commands slurm/dispatcher" "conclusions memory_budget share slurm/worker"
  "entry files results results_guard run running_task scheduler"
  "progress slurm/batches slurm/job_folder slurm/ledger" "cache_keys outdated_stages")

strata_assign_groups(framework/src/sdk/core cold
  "assert error schema setting status task value words" process)
strata_assign_groups(framework/src/sdk/core kernel kernel/products)
strata_assign_groups(framework/src/sdk/core standard "activations parallel points random table")
strata_assign_groups(framework/src/sdk/core vectorised columns views)
strata_assign_groups(framework/src/sdk/expression cold "builders calculus functions symbol_table"
  "normal_form parser")
strata_assign_groups(framework/src/sdk/expression kernel kernel)
strata_assign_groups(framework/src/sdk/expression standard "formula_op program"
  "slope_limiter spline_construction")
strata_assign_groups(framework/src/sdk/expression vectorised spline)
strata_assign_groups(framework/src/sdk/findings cold "plotting statistics transfer" scores)
strata_assign_groups(framework/src/sdk/graphs cold drawing)
strata_assign_groups(framework/src/sdk/graphs standard "explainer graph scorer")
strata_assign_groups(framework/src/sdk/io cold "gzip in_memory_files safetensors stored_layouts"
  arrays "header_detection npz_reader npz_writer table_keys" "count_line labels npy_header")
strata_assign_groups(framework/src/sdk/io standard "fields masks"
  "byte_source csv edge_list layout named_columns names row_numbers"
  "annotations dates lines numbers")
strata_assign_groups(framework/src/sdk/io vectorised "stored_array unicode")
strata_assign_groups(framework/src/sdk/model_io cold
  "model_format model_reader model_writer op_registry")
strata_assign_groups(framework/src/sdk/networks cold "architecture parameters training/stopping"
  "reuse/assembly training/model training/start" "reuse/pool training/matching")
strata_assign_groups(framework/src/sdk/networks kernel kernel/activation kernel/arithmetic)
strata_assign_groups(framework/src/sdk/networks standard "channels ops" "reuse/splice workspace"
  "image_kernels training/examples training/objective training/score training/training")
strata_assign_groups(framework/src/sdk/networks vectorised evaluator)
strata_assign_groups(framework/src/sdk/numerics cold "bounded_ridge gauss_newton pca")
strata_assign_groups(framework/src/sdk/numerics standard "cholesky householder ridge_qr statistics"
  block_sparse_qr)
strata_assign_groups(framework/src/sdk/pde cold
  "derived_quantity known_solution measurements pose verification_data"
  "equations table_coverage well_posedness" "identity jumps quadrature solution_error structure"
  "fitted_series gain_graph scaling")
strata_assign_groups(framework/src/sdk/pde standard "box domain solids"
  "duplicate_measurements interval_program narrow_features prediction")
strata_assign_groups(framework/src/sdk/pde vectorised "region sobol" residual_term)
strata_assign_groups(framework/src/sdk/pde_io cold
  "file_cache measurement_file row_selector sensors" "reference_file table_file")
strata_assign_groups(framework/src/sdk/reports cold "answer galleries gnuplot/layout methods"
  "conclusions figure_data looks prepared reporter restyling scales text_table verification"
  "gnuplot/axes_script gnuplot/fonts gnuplot/panel_script gnuplot/render wording")
strata_assign_groups(framework/src/sdk/sampling cold sampling)
strata_assign_groups(framework/src/sdk/similarity cold "matrix matrix_figure sources")
strata_assign_groups(framework/src/sdk/similarity kernel kernel/integer_products)
strata_assign_groups(framework/src/sdk/similarity standard "comparison draws large_buffer")
strata_assign_groups(framework/src/sdk/similarity vectorised "centred kernel rounded_points"
  "neighbours point_products")
strata_assign_groups(framework/src/sdk/solvers/driver cold "numerical_reference solver")
strata_assign_groups(framework/src/sdk/solvers/inverse cold
  "all_at_once_minimizer all_at_once_problem data_term" prior
  "constant_minimizer forward_problem minimum_search reduced_space" "inference inference_report"
  "all_at_once_fit inverse_fit inverse_solver")
strata_assign_groups(framework/src/sdk/solvers/last_layer cold
  "discretization error_estimator initial_guess solver")
strata_assign_groups(framework/src/sdk/solvers/last_layer standard
  "last_layer_problem pool_features")
strata_assign_groups(framework/src/sdk/solvers/random_feature cold
  "accuracy_target feature_resolution forward_solver model_outline solver_summary time_horizon"
  "coefficient_steps inflow mesh" "collocation_solve equation_system solver_pass")
strata_assign_groups(framework/src/sdk/solvers/random_feature standard collocation
  "collocation_points piecewise_function piecewise_op" error_indicator)
strata_assign_groups(framework/src/sdk/solvers/random_feature vectorised
  "residual_block sine_features")
strata_assign_groups(framework/src/sdk/trainer cold trainer)
strata_assign_groups(framework/src/sdk/verification cold
  "caveat measurement_figure scoring solution_verifier")

strata_assign_groups(plugins/analysis cold chance difference dynamics evaluate mean_map payoff plot
  sensitivity)
strata_assign_groups(plugins/analysis/agreement cold "figures losses plugin")
strata_assign_groups(plugins/analysis/components standard "canonical plugin")
strata_assign_groups(plugins/analysis/generality cold "layer plugin" verdict)
strata_assign_groups(plugins/data cold model)
strata_assign_groups(plugins/data/graph cold "generated plugin")
strata_assign_groups(plugins/data/graph standard "classification files")
strata_assign_groups(plugins/explain cold ablate counterfactual)
strata_assign_groups(plugins/explain/visualize cold plugin)
strata_assign_groups(plugins/explain/visualize vectorised search)
strata_assign_groups(plugins/network cold graft mlp pool)
strata_assign_groups(plugins/network/conv cold plugin)
strata_assign_groups(plugins/network/gcn vectorised "convolution plugin")
strata_assign_groups(plugins/pde cold burgers heat helmholtz kovasznay poisson wave)
strata_assign_groups(plugins/pde/expression cold "entry plugin")
strata_assign_groups(plugins/probe/field aliasing persistence)
strata_assign_groups(plugins/probe/field cold figures plugin)
strata_assign_groups(plugins/probe/field vectorised "groups topology" "regression subject")
strata_assign_groups(plugins/report cold figures markdown)
strata_assign_groups(plugins/report/html cold chunks "markup plugin")
strata_assign_groups(plugins/sample/predict cold plugin)
strata_assign_groups(plugins/similarity cold cca gulp jaccard linear_regression mutual_knn
  procrustes pwcca stitching svcca transfer)
strata_assign_groups(plugins/similarity vectorised distance_correlation)
strata_assign_groups(plugins/similarity/neuron_match vectorised "assignment plugin")
strata_assign_groups(plugins/train cold gauss_newton)
strata_assign_groups(plugins/train vectorised adam)
strata_assign_groups(plugins/train/auto cold "fields plugin single_network time_continuation")
strata_assign_groups(plugins/train/least_squares cold "plugin pool_verifier")
strata_assign_groups(plugins/train/soap vectorised "plugin preconditioner")

strata_assign_groups(tests/analysis test
  "agreement_test chance_test components_test generality_test plot_test sensitivity_test")
strata_assign_groups(tests/manual test "examples_test shipped_test")
strata_assign_groups(tests/numerics test "factorizations_test gauss_newton_test statistics_test")
strata_assign_groups(tests/pipeline test "extends_test faults_test language_test")
strata_assign_groups(tests/plugins test
  "classifiers_test conformance_test file_forms_test formulas_test gcn_test graphs_test
   main_job_test measures_test outside_test probes_test saved_models_test splices_test
   training_test uncertainty_test")
strata_assign_groups(tests/report test "browser_test paper_test report_test study_test")
strata_assign_groups(tests/runner test
  "build_tree_test cache_test engine_test keeping_test libraries_test memory_test results_test
   shards_test survival_test watching_test")
strata_assign_groups(tests/sdk test "array_file_test csv_test edge_list_test"
  "jets_test own_ops_test pde_test scaling_test whitening_test")
strata_assign_groups(tests/solver test "auto_test fitted_terms_test linear_algebra_test"
  "fitting_test reuse_test status_test tables_test" "features_test minimum_test")
