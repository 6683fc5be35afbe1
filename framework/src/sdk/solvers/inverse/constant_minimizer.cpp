#include "sdk/solvers/inverse/constant_minimizer.hpp"

#include "sdk/numerics/block_sparse_qr.hpp"
#include "sdk/pde/guess.hpp"

#include <strata/core/assert.hpp>
#include <strata/numerics/ridge_qr.hpp>

namespace strata::inverse {

/// Adapts a `ConstantMinimizer` and its current iterate to `minimize_gauss_newton`.
class ConstantMinimizer::TrustRegionAdapter final : public TrustRegionProblem {
public:
  /// Updates `iterate` in place, except for its first `fixed_count` constants.
  TrustRegionAdapter(ConstantMinimizer& minimizer, Iterate& iterate, std::size_t fixed_count)
      : minimizer_(minimizer), iterate_(iterate), fixed_count_(fixed_count) {}

  bool is_over_budget() const override { return minimizer_.solver.is_over_budget(); }
  double get_cost() const override { return iterate_.cost; }
  bool requires_fast_progress() const override { return minimizer_.is_gross_misfit(iterate_); }

  double compute_decrease_tolerance() const override {
    const InverseSolver& solver = minimizer_.solver;
    const double resolution =
        constant_minimizer_options.resolution_fraction * solver.target.residual_norm;
    return std::max(minimizer_.compute_decrease_tolerance(iterate_),
                    solver.get_measurement_count() * std::pow(resolution, 2));
  }

  TrustRegionStep compute_step(double radius) override {
    const Step step =
        minimizer_.compute_step(iterate_, *iterate_.fit.data_only_reduced, radius, fixed_count_);
    trial_values_ = step.values;
    return {.length = step.length, .predicted_decrease = step.predicted_decrease};
  }

  std::optional<double> evaluate_step() override {
    trial_ = minimizer_.evaluate_from(iterate_, trial_values_, compute_trial_work_limit(iterate_));
    return trial_ ? std::optional(trial_->cost) : std::nullopt;
  }

  void accept_step() override {
    STRATA_ASSERT(trial_.has_value());
    iterate_ = std::move(*trial_);
  }

  bool escape_plateau(double min_decrease) override {
    trial_ = fixed_count_ == 0 ? minimizer_.escape_plateau(iterate_, min_decrease) : std::nullopt;
    if (!trial_) {
      return false;
    }
    accept_step();
    return true;
  }

private:
  ConstantMinimizer& minimizer_;
  Iterate& iterate_;
  std::size_t fixed_count_;
  arma::vec trial_values_;
  std::optional<Iterate> trial_;
};

ConstantMinimizer::ConstantMinimizer(const ReducedSpaceProblem& problem,
                                     const SolverOptions& options, Task& task)
    : solver(problem.system, options, task),
      guesses_(get_initial_guesses(problem.system.equations)),
      initial_unknown_scales_(solver.target.scales),
      is_determined_(problem.determinacy == Determinacy::determined) {
  const Equations& equations = problem.system.equations;
  solver.uses_validation_points = false;
  lower_bounds = upper_bounds = guess_magnitudes_ = arma::zeros(guesses_.size());
  for (std::size_t index = 0; index < guesses_.size(); ++index) {
    const Equations::Unknown& unknown = equations.unknowns[equations.solved_unknowns() + index];
    STRATA_ASSERT(unknown.is_constant());
    const Interval bounds = get_bounds(unknown);
    lower_bounds[index] = bounds.low;
    upper_bounds[index] = bounds.high;
    guess_magnitudes_[index] = get_magnitude(*unknown.guess);
  }
  // Newton's method on all times at once can converge to a trivial solution, and marching cannot.
  const EquationSystem forward(fix_constants(equations, guess_magnitudes_));
  const bool can_march = is_determined_ && forward.time.has_value();
  always_marches_ = can_march && forward.get_dimension_count() == 1;
  marches_cold_start_ = can_march && !forward.is_linear;
}

double ConstantMinimizer::get_residual_degrees_of_freedom() const {
  return std::max(solver.get_measurement_count() - static_cast<double>(guesses_.size()), 1.0);
}

arma::vec ConstantMinimizer::clamp_to_bounds(const arma::vec& values) const {
  return arma::min(arma::max(values, lower_bounds), upper_bounds);
}

std::optional<PiecewiseFunction>
ConstantMinimizer::march(const arma::vec& values, const AccuracyTarget& target, double max_work) {
  double work = 0;
  std::optional<PiecewiseFunction> solution = march_forward(
      fix_constants(solver.system.equations, values), solver.system.cuts, target, max_work, work);
  solver.add_work(work);
  return solution;
}

FitIterate ConstantMinimizer::make_initial_fit(const arma::vec& values,
                                               PiecewiseFunction solution) const {
  FitIterate fit = solver.make_initial_iterate();
  if (solution) {
    std::vector<Box>& cells = fit.mesh.cells;
    cells.clear();
    for (const random_feature::Subdomain& subdomain : solution.decomposition->subdomains) {
      // The subdomains of one cell are consecutive.
      if (cells.empty() || cells.back().low != subdomain.box.low) {
        cells.push_back(subdomain.box);
      }
    }
  }
  fit.solution = std::move(solution);
  fit.solution.fitted_coefficients = (values - guesses_) / guess_magnitudes_;
  return fit;
}

// The data weight is too small to make the solution violate the equations. Where measurements
// replace missing conditions, it must still be far above the equations' residual.
FitIterate ConstantMinimizer::solve_with_refinement(FitIterate fit, double work_limit) {
  const ConstantMinimizerOptions& options = constant_minimizer_options;
  const double target_norm = solver.target.residual_norm;
  double effective_data_weight =
      is_determined_ ? target_norm : options.underdetermined_weight_factor * std::sqrt(target_norm);
  if (always_marches_) {
    // An initial value problem can amplify a residual by any factor.
    effective_data_weight = rounding_level;
  }
  Mesh mesh = fit.mesh;
  for (int refinement = 0; refinement <= options.max_refinement_count; ++refinement) {
    fit = solver.solve(mesh, effective_data_weight / compute_mesh_stiffness(mesh, solver.system),
                       fit, SolveMode::fix_coefficients);
    const std::size_t refined_cell_count = fit.refined_mesh.cells.size();
    if (fit.residual_norm <= target_norm || solver.get_work() > work_limit ||
        refined_cell_count == mesh.cells.size() ||
        refined_cell_count > resource_options.max_cell_count) {
      break;
    }
    mesh = fit.refined_mesh;
  }
  return fit;
}

std::optional<ConstantMinimizer::Iterate>
ConstantMinimizer::evaluate(const arma::vec& values, const PiecewiseFunction& initial_solution,
                            double max_work) {
  const ConstantMinimizerOptions& options = constant_minimizer_options;
  STRATA_ASSERT(values.size() == guesses_.size());
  const double initial_work = solver.get_work();
  max_work = std::min(max_work, solver.get_work_limit() - initial_work);
  solver.target.scales = initial_unknown_scales_;
  std::optional<PiecewiseFunction> solution = initial_solution;
  if (always_marches_ || (marches_cold_start_ && !initial_solution)) {
    solution = march(values, solver.target, max_work);
  }
  if (!solution) {
    return std::nullopt;
  }
  try {
    FitIterate fit =
        solve_with_refinement(make_initial_fit(values, *solution), initial_work + max_work);
    const double cost = arma::dot(fit.data_residuals, fit.data_residuals);
    if (!std::isfinite(cost) || !fit.data_only_reduced->r_factor.is_finite() ||
        !(fit.residual_norm < options.max_residual_ratio * solver.target.residual_norm)) {
      return std::nullopt;
    }
    arma::vec variable_scales =
        options.linear_fraction * arma::min(arma::abs(values), guess_magnitudes_);
    variable_scales.replace(0, 1);
    return Iterate{.values = values,
                   .variable_scales = variable_scales,
                   .unknown_scales = solver.target.scales,
                   .fit = std::move(fit),
                   .cost = cost,
                   .work = solver.get_work() - initial_work};
  } catch (const SizeLimitExceeded&) {
    return std::nullopt;
  }
}

std::optional<ConstantMinimizer::Iterate>
ConstantMinimizer::evaluate_from(const Iterate& origin, const arma::vec& values, double max_work) {
  std::optional<Iterate> iterate = evaluate(values, origin.fit.solution, max_work);
  if (iterate) {
    iterate->variable_scales = origin.variable_scales;
  }
  return iterate;
}

double ConstantMinimizer::estimate_cost(const arma::vec& values, double max_work) {
  AccuracyTarget target = solver.target;
  target.residual_norm =
      std::max(target.residual_norm, constant_minimizer_options.ranking_residual_norm);
  target.scales = initial_unknown_scales_;
  if (!always_marches_) {
    std::swap(target, solver.target);
    const std::optional<Iterate> iterate = evaluate(values, {}, max_work);
    std::swap(target, solver.target);
    return iterate ? iterate->cost : HUGE_VAL;
  }
  const std::optional<PiecewiseFunction> solution = march(values, target, max_work);
  if (!solution) {
    return HUGE_VAL;
  }
  const arma::vec residuals = solver.compute_data_residuals(make_initial_fit(values, *solution));
  return residuals.is_finite() ? arma::dot(residuals, residuals) : HUGE_VAL;
}

double ConstantMinimizer::compute_trial_work_limit(const Iterate& iterate) {
  return constant_minimizer_options.trial_work_factor * iterate.work +
         constant_minimizer_options.trial_solve_count * resource_options.work_per_solve;
}

ConstantMinimizer::Step ConstantMinimizer::compute_step(const Iterate& iterate,
                                                        const ReducedProblem& reduced,
                                                        double radius,
                                                        std::size_t fixed_count) const {
  const ConstantMinimizerOptions& options = constant_minimizer_options;
  const arma::vec& scales = iterate.variable_scales;
  const arma::vec variables = arma::asinh(iterate.values / scales);
  const double sqrt_count = std::sqrt(solver.get_measurement_count());
  const arma::mat jacobian =
      sqrt_count * reduced.r_factor * arma::diagmat(compute_variable_slopes(iterate));
  const arma::vec rhs = sqrt_count * reduced.rhs;
  arma::vec min_step = arma::asinh(lower_bounds / scales) - variables;
  arma::vec max_step = arma::asinh(upper_bounds / scales) - variables;
  min_step.head(fixed_count).zeros();
  max_step.head(fixed_count).zeros();

  double damping =
      options.min_damping * std::sqrt(iterate.cost / get_residual_degrees_of_freedom()) +
      rounding_level;
  arma::vec step = solve_bounded_ridge(jacobian, rhs, min_step, max_step, damping);
  while (arma::abs(step).max() > radius) {
    damping *= options.damping_factor;
    step = solve_bounded_ridge(jacobian, rhs, min_step, max_step, damping);
  }
  const arma::vec response = jacobian * step;
  return {{.length = arma::abs(step).max(),
           .predicted_decrease = arma::dot(response, 2 * rhs - response)},
          clamp_to_bounds(scales % arma::sinh(variables + step))};
}

bool ConstantMinimizer::is_gross_misfit(const Iterate& iterate) const {
  return iterate.fit.has_correlated_residuals &&
         iterate.cost > constant_minimizer_options.gross_misfit_fraction *
                            solver.data_term.compute_total_sum_of_squares();
}

double ConstantMinimizer::predict_decrease(const Iterate& iterate,
                                           const ReducedProblem& reduced) const {
  return compute_step(iterate, reduced, constant_minimizer_options.trust_region.max_radius, 0)
      .predicted_decrease;
}

double ConstantMinimizer::compute_decrease_tolerance(const Iterate& iterate) const {
  const ConstantMinimizerOptions& options = constant_minimizer_options;
  return iterate.cost * std::min(options.relative_cost_tolerance,
                                 options.chi_squared_tolerance / get_residual_degrees_of_freedom());
}

// The cost is nearly flat in the asinh variable of a constant that is far smaller than its standard
// error. So this step is in the constants themselves.
std::optional<ConstantMinimizer::Iterate> ConstantMinimizer::escape_plateau(const Iterate& iterate,
                                                                            double min_decrease) {
  constexpr double min_column_norm = 1e-300; // It avoids a division by 0.
  const ReducedProblem& reduced = *iterate.fit.data_only_reduced;
  const arma::vec column_norms =
      arma::sqrt(arma::sum(arma::square(reduced.r_factor))).t() + min_column_norm;
  const arma::mat jacobian = reduced.r_factor * arma::diagmat(1 / column_norms);
  const arma::vec step_scales = guess_magnitudes_ / column_norms;
  const arma::vec step = solve_bounded_ridge(
      jacobian, reduced.rhs, (lower_bounds - iterate.values) / step_scales,
      (upper_bounds - iterate.values) / step_scales, constant_minimizer_options.plateau_ridge);
  const arma::vec response = jacobian * step;
  const double predicted_decrease =
      solver.get_measurement_count() * arma::dot(response, 2 * reduced.rhs - response);
  if (!(predicted_decrease > min_decrease)) {
    return std::nullopt;
  }
  for (const double fraction : constant_minimizer_options.plateau_step_fractions) {
    const arma::vec values = clamp_to_bounds(iterate.values + fraction * step % step_scales);
    if (!values.is_finite()) {
      continue;
    }
    std::optional<Iterate> trial =
        evaluate_from(iterate, values, compute_trial_work_limit(iterate));
    if (trial && trial->cost < iterate.cost - min_decrease) {
      return trial;
    }
  }
  return std::nullopt;
}

ConstantMinimizer::Iterate ConstantMinimizer::minimize(Iterate iterate, std::size_t fixed_count) {
  TrustRegionAdapter adapter(*this, iterate, fixed_count);
  // The minimum is verified on enriched features later, however the iteration has terminated.
  minimize_gauss_newton(adapter, constant_minimizer_options.trust_region);
  return iterate;
}

} // namespace strata::inverse
