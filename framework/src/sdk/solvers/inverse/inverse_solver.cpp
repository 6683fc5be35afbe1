#include "sdk/solvers/inverse/inverse_solver.hpp"

#include "sdk/pde/solution_error.hpp"
#include "sdk/solvers/random_feature/collocation_solve.hpp"
#include "sdk/solvers/random_feature/feature_resolution.hpp"

#include <fmt/format.h>

namespace strata::inverse {
namespace {

using random_feature::ErrorIndicator;

/// The ridge of an undamped linearization.
constexpr double undamped_ridge = all_at_once_minimizer_options.line_search.min_ridge;

/// Returns a rule of `resolution` for each integral condition of `equations`.
QuadratureRules make_quadrature_rules(const Equations& equations,
                                      Quadrature::Resolution resolution) {
  QuadratureRules rules;
  for (std::size_t i = 0; i < equations.conditions.size(); ++i) {
    if (equations.conditions[i].is_integral) {
      rules.try_emplace(i, Region(equations.domain, equations.conditions[i]), resolution);
    }
  }
  return rules;
}

/// Returns the values at `local_positions` of a fixed function that has no symmetry, and a
/// component along every low mode.
arma::vec evaluate_perturbation(const arma::mat& local_positions) {
  const InverseSolverOptions& options = inverse_solver_options;
  arma::vec values(local_positions.n_rows);
  for (std::size_t wave = 0; wave < options.perturbation_wave_count; ++wave) {
    const Random random(wave);
    arma::vec phases(local_positions.n_rows,
                     arma::fill::value(2 * pi * random.uniform(max_coordinates)));
    for (std::size_t axis = 0; axis < local_positions.n_cols; ++axis) {
      phases += options.perturbation_wave_number * random.stream("rate").normal(axis) *
                local_positions.col(axis);
    }
    values += options.perturbation_amplitude * arma::sin(phases);
  }
  return values;
}

/// Returns the residual target and the features with which to start solving `system` to
/// `tolerance`.
AccuracyTarget make_initial_target(const EquationSystem& system, double tolerance) {
  const double fraction = accuracy_options.tolerance_fraction;
  AccuracyTarget target{
      .residual_norm = std::min(fraction * tolerance, inverse_solver_options.max_residual_norm),
      .scales = random_feature::get_initial_scales(system)};
  random_feature::choose_features(system, target.residual_norm / fraction, target);
  return target;
}

/// Returns the reduced problem of `data_residuals` alone, with a data weight of 1, from the
/// `linearization` of `problem` at `function`. The state follows each coefficient so that the
/// equations keep holding. Their residuals are omitted, because they would bias the coefficients
/// towards solutions that the basis represents well. If a derivative is not finite, neither is the
/// result's `r_factor`, and its `rhs` is empty.
ReducedProblem make_data_only_problem(const AllAtOnceProblem& problem,
                                      const PiecewiseFunction& function,
                                      const Linearization& linearization, const arma::vec& scales,
                                      const arma::vec& data_residuals) {
  const arma::mat jacobian =
      problem.compute_data_partials(function) -
      problem.compute_data_response(function, scales, linearization.state_sensitivities);
  if (!jacobian.is_finite()) {
    return {.r_factor = jacobian};
  }
  arma::mat q_factor;
  arma::mat r_factor;
  arma::qr_econ(q_factor, r_factor, jacobian);
  const double sqrt_count = std::sqrt(data_residuals.size());
  return {.r_factor = r_factor / sqrt_count, .rhs = -q_factor.t() * data_residuals / sqrt_count};
}

/// Returns the members of the `FitResult` of `iterate` that need no enriched solution.
FitResult make_unenriched_result(const FitIterate& iterate) {
  return {.solution = iterate.solution,
          .prior = iterate.prior,
          .data_weight = iterate.effective_data_weight,
          .data_residuals = iterate.data_residuals};
}

/// Returns the `FitResult` of `iterate`, with the reduced problem from the `linearization` of the
/// enriched `problem` at `enriched_solution`.
FitResult make_enriched_result(const FitIterate& iterate, const AllAtOnceProblem& problem,
                               const PiecewiseFunction& enriched_solution,
                               const Linearization& linearization, const arma::vec& scales) {
  FitResult result = make_unenriched_result(iterate);
  result.state_degrees_of_freedom = linearization.state_degrees_of_freedom;
  if (!iterate.data_only_reduced) {
    result.reduced = linearization.reduced;
    result.enriched_residual_norm =
        compute_residual_norm(problem.compute_equation_residuals(enriched_solution));
    return result;
  }
  const arma::vec response =
      problem.compute_data_response(enriched_solution, scales, linearization.state_step);
  result.reduced =
      make_data_only_problem(problem, enriched_solution, linearization, scales,
                             problem.compute_data_residuals(enriched_solution) + response);
  result.data_weight = 1;
  result.state_step_decrease = arma::dot(response, response);
  return result;
}

/// Returns, for each solved unknown, its RMS response at `positions` to the uniqueness probe of
/// `linearization`, relative to its scale. The coefficients start from `coefficients`, and respond
/// as `prior` allows. `enriched_solution` gives the decomposition.
arma::rowvec compute_probe_response(const Linearization& linearization, const Prior& prior,
                                    const arma::vec& coefficients,
                                    const PiecewiseFunction& enriched_solution,
                                    const arma::mat& positions) {
  const arma::vec coefficient_step = prior.compute_step(
      {linearization.reduced.r_factor, linearization.probe_rhs}, coefficients, undamped_ridge);
  const PiecewiseFunction response{
      enriched_solution.decomposition,
      random_feature::to_weight_step(
          linearization.probe_state_step - linearization.state_sensitivities * coefficient_step,
          enriched_solution, arma::ones(enriched_solution.weights.n_cols))};
  return arma::sqrt(arma::mean(arma::square(response.evaluate(positions)), 0));
}

} // namespace

double compute_mesh_stiffness(const Mesh& mesh, const EquationSystem& system) {
  const std::size_t dimension_count = system.get_dimension_count();
  double min_length_fraction = 1;
  for (const Box& cell : mesh.cells) {
    for (std::size_t axis = 0; axis < dimension_count; ++axis) {
      min_length_fraction =
          std::min(min_length_fraction, cell.get_length(axis) / system.box.get_length(axis));
    }
  }
  return std::min(std::sqrt(min_length_fraction),
                  std::pow(mesh.cells.size(), -1 / static_cast<double>(dimension_count)));
}

// The names of the random streams seed the points, so changing one changes the results.
InverseSolver::InverseSolver(const EquationSystem& system, const SolverOptions& options, Task& task)
    : system(system), data_term(system), target(make_initial_target(system, options.tolerance)),
      task_(task), validation_points_(system, Random(options.seed).stream("witnesses"),
                                      system.get_dimension_count() == 1
                                          ? inverse_solver_options.ode_validation_point_count
                                          : inverse_solver_options.pde_validation_point_count),
      basis_(system.get_dimension_count(), target.degree, target.error_floor,
             Random(options.seed).stream("solution")),
      enriched_basis_(system.get_dimension_count(), target.enriched_degree,
                      accuracy_options.enriched_floor_fraction * target.error_floor,
                      Random(options.seed).stream("check")),
      rules_(make_quadrature_rules(system.equations, Quadrature::Resolution::fine)),
      enriched_rules_(make_quadrature_rules(system.equations, Quadrature::Resolution::finer)),
      work_limit_(options.work_limit) {}

FitIterate InverseSolver::make_initial_iterate() const {
  return {.mesh = Mesh(system), .prior = Prior(system), .refined_mesh = Mesh(system)};
}

AllAtOnceProblem InverseSolver::make_problem(const Mesh& mesh, double effective_data_weight) const {
  return {system, basis_, mesh.cells, data_term, effective_data_weight, rules_};
}

AllAtOnceProblem InverseSolver::make_enriched_problem(const FitIterate& iterate) const {
  const double data_weight = iterate.effective_data_weight;
  return {system, enriched_basis_, iterate.mesh.cells, data_term, data_weight, enriched_rules_};
}

double InverseSolver::compute_row_noise(const FitIterate& iterate) const {
  if (data_term.size() == 0) {
    return std::max(iterate.residual_norm, rounding_level);
  }
  return std::max(iterate.effective_data_weight * data_term.known_noise.value_or(iterate.noise) /
                      std::sqrt(get_measurement_count()),
                  rounding_level);
}

bool InverseSolver::has_exact_data(const FitIterate& iterate) const {
  return data_term.size() > 0 && !data_term.known_noise && iterate.noise <= target.residual_norm;
}

PiecewiseFunction InverseSolver::make_initial_guess(const AllAtOnceProblem& problem,
                                                    const FitIterate& previous) const {
  const Collocation& collocation = problem.collocation;
  const PiecewiseFunction constant_function = collocation.make_constant_function();
  PiecewiseFunction guess = collocation.fit_function([&](const arma::mat& positions) -> arma::mat {
    if (previous.solution) {
      return previous.solution.evaluate(positions);
    }
    arma::mat values = data_term.interpolate(positions, constant_function.evaluate(positions));
    // Gauss–Newton preserves symmetry, so an even guess could never reach an odd eigenfunction.
    if (data_term.size() == 0 && !rules_.empty()) {
      values += evaluate_perturbation(system.box.to_local(positions)) * target.scales.t();
    }
    return values;
  });
  guess.series = previous.prior.series;
  guess.fitted_coefficients = previous.solution.fitted_coefficients;
  guess.fitted_coefficients.resize(guess.series->get_coefficient_count());
  return guess;
}

Linearization InverseSolver::minimize_objective(AllAtOnceProblem& problem, Prior& prior,
                                                PiecewiseFunction& solution,
                                                const MinimizationSettings& settings) {
  return minimize_all_at_once(
      problem, prior, solution, target.scales, settings, [this] { add_work(0); }, work_);
}

void InverseSolver::add_work(double work) {
  work_ += work;
  task_.progress(std::min(work_ / work_limit_, 1.0));
}

FitIterate InverseSolver::solve(const Mesh& mesh, double data_weight, const FitIterate& previous,
                                SolveMode mode) {
  work_ += resource_options.work_per_solve;
  if (mesh.cells.size() > resource_options.max_cell_count) {
    throw SizeLimitExceeded();
  }
  const bool has_data = data_term.size() > 0;
  const double effective_data_weight = data_weight * compute_mesh_stiffness(mesh, system);
  AllAtOnceProblem problem = make_problem(mesh, effective_data_weight);
  FitIterate iterate{.mesh = mesh,
                     .data_weight = data_weight,
                     .effective_data_weight = effective_data_weight,
                     .solution = make_initial_guess(problem, previous),
                     .prior = previous.prior,
                     .refined_mesh = mesh,
                     .residual_norm = previous.residual_norm,
                     .noise = previous.noise};
  PiecewiseFunction& solution = iterate.solution;
  MinimizationSettings settings{.max_iteration_count = inverse_solver_options.max_iteration_count,
                                .max_factor_entries = resource_options.max_factor_entries};
  if (!previous.solution) {
    // The derivatives of an interpolated guess are too inaccurate to update the coefficients with.
    settings.fixes_coefficients = true;
    minimize_objective(problem, iterate.prior, solution, settings);
    iterate.noise = has_data ? arma::stddev(problem.compute_data_residuals(solution)) : 0;
    iterate.residual_norm = compute_residual_norm(problem.compute_equation_residuals(solution));
  }
  settings.noise = iterate.noise;
  settings.row_noise = compute_row_noise(iterate);
  settings.fixes_coefficients = mode == SolveMode::fix_coefficients;
  settings.chooses_smoothness = !settings.fixes_coefficients;
  const Linearization linearization =
      minimize_objective(problem, iterate.prior, solution, settings);

  iterate.data_residuals = problem.compute_data_residuals(solution);
  if (settings.fixes_coefficients) {
    iterate.data_only_reduced = make_data_only_problem(problem, solution, linearization,
                                                       target.scales, iterate.data_residuals);
  }
  iterate.degrees_of_freedom =
      linearization.state_degrees_of_freedom +
      iterate.prior.compute_degrees_of_freedom(linearization.reduced, solution.fitted_coefficients,
                                               settings.row_noise);
  const double residual_degrees_of_freedom =
      std::max(get_measurement_count() - iterate.degrees_of_freedom, 1.0);
  iterate.noise =
      compute_residual_norm(iterate.data_residuals) / std::sqrt(residual_degrees_of_freedom);
  iterate.has_correlated_residuals = data_term.has_correlation(iterate.data_residuals);
  iterate.gcv_score =
      std::pow(compute_residual_norm(problem.compute_objective(solution)) /
                   residual_degrees_of_freedom / (has_data ? effective_data_weight : 1),
               2);
  // The data may have wavelengths that are too short for the mesh to leave an equation residual.
  evaluate_error_indicators(
      problem, mode == SolveMode::refine_by_data && iterate.has_correlated_residuals, iterate);
  problem.collocation.apply_scale_lower_bounds(solution, target.scales);
  return iterate;
}

ErrorIndicator InverseSolver::make_error_indicator(const AllAtOnceProblem& problem,
                                                   const FitIterate& iterate) const {
  return {system, problem.collocation, iterate.solution, target.scales};
}

double InverseSolver::apply_validation_points(ErrorIndicator& indicator) const {
  indicator.include_validation_residuals(validation_points_);
  return indicator.compute_residual_norm();
}

void InverseSolver::evaluate_error_indicators(const AllAtOnceProblem& problem, bool includes_data,
                                              FitIterate& iterate) const {
  ErrorIndicator indicator = make_error_indicator(problem, iterate);
  iterate.flux_error =
      indicator.include_coefficient_steps(validation_points_, target.residual_norm);
  iterate.has_unresolved_step = indicator.has_unresolved_step();
  iterate.residual_norm = indicator.compute_residual_norm();
  if (uses_validation_points && iterate.residual_norm <= target.residual_norm) {
    iterate.residual_norm = apply_validation_points(indicator);
  }
  if (includes_data) {
    indicator.values =
        arma::hypot(indicator.values, problem.compute_data_indicators(iterate.solution));
  }
  const random_feature::Decomposition& decomposition = *iterate.solution.decomposition;
  const double layer_threshold =
      std::max(target.residual_norm, iterate.residual_norm / inverse_solver_options.layer_divisor);
  if (!iterate.refined_mesh.refine_boundary_layers(decomposition, indicator, layer_threshold)) {
    const double refinement_target = std::min(
        target.residual_norm, iterate.residual_norm / inverse_solver_options.refinement_divisor);
    iterate.refined_mesh.refine(decomposition, indicator, refinement_target);
  }
}

arma::vec InverseSolver::compute_data_residuals(const FitIterate& iterate) const {
  const AllAtOnceProblem problem = make_problem(iterate.mesh, 1);
  return problem.compute_data_residuals(make_initial_guess(problem, iterate));
}

double InverseSolver::compute_validated_residual_norm(const FitIterate& iterate) const {
  AllAtOnceProblem problem = make_problem(iterate.mesh, iterate.effective_data_weight);
  problem.compute_row_scaling(iterate.solution, target.scales);
  ErrorIndicator indicator = make_error_indicator(problem, iterate);
  const double collocation_norm = indicator.compute_residual_norm();
  const double validated_norm = apply_validation_points(indicator);
  return validated_norm > collocation_norm ? std::max(validated_norm, iterate.residual_norm)
                                           : iterate.residual_norm;
}

// With noisy data, the enriched solution is fitted to the iterate's own predictions. The two then
// differ by the discretization error, and not by how each of them fits the noise.
ErrorEstimate InverseSolver::estimate_error(const FitIterate& iterate) {
  const InverseSolverOptions& options = inverse_solver_options;
  const arma::vec& coefficients = iterate.solution.fitted_coefficients;
  AllAtOnceProblem problem = make_enriched_problem(iterate);
  ErrorEstimate estimate{.enriched_solution = make_initial_guess(problem, iterate)};
  PiecewiseFunction& enriched_solution = estimate.enriched_solution;
  Prior prior = iterate.prior;
  if (has_exact_data(iterate)) {
    prior.scale_deviations(options.exact_data_prior_factor);
  } else {
    problem.replace_data_by_predictions(enriched_solution);
    prior.set_mean(coefficients);
  }
  problem.add_uniqueness_probe(
      iterate.solution, target.scales,
      std::min(options.probe_residual_factor * iterate.residual_norm,
               options.max_probe_weight_fraction * iterate.effective_data_weight));
  const Linearization linearization =
      minimize_objective(problem, prior, enriched_solution,
                         {.row_noise = iterate.residual_norm,
                          .max_iteration_count = options.max_enriched_iteration_count,
                          .max_factor_entries = resource_options.max_enriched_factor_entries,
                          .fixes_coefficients = iterate.data_only_reduced.has_value()});

  const Equations& equations = system.equations;
  const arma::mat& positions = validation_points_.get_interior_positions();
  const arma::mat values =
      system.apply_constraints(iterate.solution.evaluate_with_fitted(positions), positions);
  const arma::mat reference =
      system.apply_constraints(enriched_solution.evaluate_with_fitted(positions), positions);
  const Inference inference(
      system, data_term,
      make_enriched_result(iterate, problem, enriched_solution, linearization, target.scales),
      positions);
  estimate.scales = compute_error_scales(equations, values, reference);
  estimate.scales.tail(prior.series->expansions.size()) = inference.compute_error_scales();
  const Batch points = to_batch(positions);
  const SolutionError difference =
      compute_solution_error(equations, points, values, reference, estimate.scales);
  estimate.error =
      std::max(accuracy_options.error_safety_factor * difference.error, iterate.flux_error);
  estimate.description =
      format_error_location(equations, difference.unknown_index, points, difference.point_index);

  const arma::rowvec probe_response =
      compute_probe_response(linearization, prior, coefficients, enriched_solution, positions);
  if (probe_response.max() > options.max_probe_response) {
    estimate.has_null_space = true;
    estimate.description = fmt::format("the conditions and measurements leave {} free",
                                       equations.unknowns[probe_response.index_max()].name);
  }
  return estimate;
}

void InverseSolver::tighten_target(const FitIterate& iterate, const ErrorEstimate& estimate,
                                   double tolerance) {
  const double factor = std::clamp(accuracy_options.tolerance_fraction * tolerance / estimate.error,
                                   accuracy_options.min_tightening_factor, 1.0);
  target.residual_norm =
      std::max(iterate.residual_norm * factor, accuracy_options.min_residual_norm);
}

FitResult& InverseSolver::get_or_compute_fit_result(const FitIterate& iterate,
                                                    ErrorEstimate& estimate) {
  if (estimate.fit_result) {
    return *estimate.fit_result;
  }
  const PiecewiseFunction& enriched_solution = estimate.enriched_solution;
  AllAtOnceProblem problem = make_enriched_problem(iterate);
  problem.compute_row_scaling(enriched_solution, target.scales);
  const Linearization linearization =
      problem.linearize(enriched_solution, target.scales, undamped_ridge,
                        resource_options.max_enriched_factor_entries, work_);
  FitResult& result = estimate.fit_result.emplace(
      make_enriched_result(iterate, problem, enriched_solution, linearization, target.scales));
  result.enriched_coefficients = enriched_solution.fitted_coefficients;
  result.error_estimate = estimate.error;
  const bool has_field =
      iterate.solution.fitted_coefficients.size() > iterate.prior.series->expansions.size();
  if (data_term.size() > 0 && has_field) {
    result.data_only_reduced =
        make_data_only_problem(problem, enriched_solution, linearization, target.scales,
                               problem.compute_data_residuals(enriched_solution));
  }
  if (has_exact_data(iterate)) {
    result.prior.scale_deviations(inverse_solver_options.exact_data_prior_factor);
  }
  return result;
}

double InverseSolver::compute_relative_shift(const FitIterate& iterate, ErrorEstimate& estimate) {
  return Inference(system, data_term, get_or_compute_fit_result(iterate, estimate),
                   validation_points_.get_interior_positions())
      .compute_relative_shift();
}

CandidateFit InverseSolver::finalize_fit(const FitIterate& iterate,
                                         const std::optional<ErrorEstimate>& cached_estimate,
                                         TerminationReason reason) {
  ErrorEstimate estimate{.scales = arma::join_cols(
                             target.scales, arma::ones(iterate.prior.series->expansions.size()))};
  FitResult result = make_unenriched_result(iterate);
  try {
    estimate = cached_estimate ? *cached_estimate : estimate_error(iterate);
    result = get_or_compute_fit_result(iterate, estimate);
  } catch (const SizeLimitExceeded&) {
    estimate.error = 1;
  }
  const random_feature::Decomposition& decomposition = *iterate.solution.decomposition;
  SolverSummary summary{.error_estimate = estimate.error,
                        .termination_reason = reason,
                        .subdomain_count = decomposition.subdomains.size()};
  if (reason != TerminationReason::converged) {
    summary.error_estimate = std::max(estimate.error, iterate.residual_norm);
    summary.failure_description = estimate.description;
  }
  if (estimate.has_null_space) {
    summary.error_estimate = 1;
  }
  if (random_feature::mark_unresolved_feature(system, decomposition, summary)) {
    result.error_estimate = 1;
  }
  Inference(system, data_term, std::move(result), validation_points_.get_interior_positions())
      .write_summary(summary);
  return {.solution = {.function = iterate.solution,
                       .scales = estimate.scales,
                       .summary = std::move(summary)},
          .unexplained_fraction = data_term.compute_unexplained_fraction(iterate.data_residuals)};
}

} // namespace strata::inverse
