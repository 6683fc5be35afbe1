#include "sdk/solvers/inverse/all_at_once_minimizer.hpp"

#include "sdk/solvers/random_feature/collocation_solve.hpp"

#include <strata/core/assert.hpp>

namespace strata::inverse {
namespace {

/// Adapts the arguments of `minimize_all_at_once` to `minimize_gauss_newton`.
class AllAtOnceAdapter final : public LineSearchProblem {
public:
  AllAtOnceAdapter(AllAtOnceProblem& problem, Prior& prior, PiecewiseFunction& solution,
                   const arma::vec& scales, const MinimizationSettings& settings,
                   const std::function<void()>& report_progress, double& work)
      : problem_(problem), prior_(prior), solution_(solution), scales_(scales), settings_(settings),
        report_progress_(report_progress), work_(work) {}

  arma::vec compute_step(int iteration, double ridge) override {
    report_progress_();
    problem_.compute_row_scaling(solution_, scales_);
    linearization =
        problem_.linearize(solution_, scales_, ridge, settings_.max_factor_entries, work_);
    const arma::vec equation_residuals = problem_.compute_equation_residuals(solution_);
    equation_row_count_ = equation_residuals.size();
    const arma::vec& coefficients = solution_.fitted_coefficients;
    if (settings_.chooses_smoothness && iteration < options.smoothness_iteration_count) {
      prior_.choose_smoothness(linearization.reduced, coefficients, settings_.row_noise);
    }
    coefficient_step_.zeros(coefficients.size());
    if (!settings_.fixes_coefficients) {
      const double min_ridge =
          options.coefficient_ridge_fraction *
          std::min({compute_residual_norm(equation_residuals), 1.0, settings_.row_noise});
      coefficient_step_ =
          prior_.compute_step(linearization.reduced, coefficients, std::max(ridge, min_ridge));
    }
    weight_step_ = random_feature::to_weight_step(
        linearization.state_step - linearization.state_sensitivities * coefficient_step_, solution_,
        scales_);
    return compute_objective(solution_);
  }

  arma::vec compute_residuals(double step_length) override {
    return compute_objective(make_trial_solution(step_length));
  }

  void accept_step(double step_length) override { solution_ = make_trial_solution(step_length); }

  bool is_final_step(StepResiduals& residuals) override {
    if (!residuals.initial.is_finite()) {
      return false;
    }
    const double scale =
        std::max({compute_equation_norm(residuals.full), settings_.row_noise, rounding_level});
    const double next_step_norm = std::min(1.0, options.curvature_bound * settings_.noise) *
                                  compute_residual_norm(residuals.full - residuals.initial);
    const double decrease =
        arma::dot(residuals.initial - residuals.full, residuals.initial + residuals.full);
    return std::abs(decrease) < options.min_relative_decrease * scale * scale ||
           std::max(residuals.estimate_linearization_error(), next_step_norm) <=
               options.negligible_fraction * scale;
  }

  bool allows_nonmonotone_step(const arma::vec& residuals) const override {
    return compute_equation_norm(residuals) < options.max_nonmonotone_residual_norm;
  }

  Linearization linearization; ///< The result of the last iteration's factorization.

private:
  static constexpr const AllAtOnceMinimizerOptions& options = all_at_once_minimizer_options;

  /// Returns the objective of the problem at `function`, followed by the prior's rows.
  arma::vec compute_objective(const PiecewiseFunction& function) const {
    return arma::join_cols(problem_.compute_objective(function),
                           prior_.compute_residuals(function.fitted_coefficients));
  }

  /// Returns the norm of the equations' rows of `objective`.
  double compute_equation_norm(const arma::vec& objective) const {
    return compute_residual_norm(objective.head(equation_row_count_));
  }

  /// Returns the solution plus `step_length` times the stored step.
  PiecewiseFunction make_trial_solution(double step_length) const {
    return {solution_.decomposition, solution_.weights + step_length * weight_step_,
            solution_.series, solution_.fitted_coefficients + step_length * coefficient_step_};
  }

  AllAtOnceProblem& problem_;
  Prior& prior_;
  PiecewiseFunction& solution_;
  const arma::vec& scales_;
  const MinimizationSettings& settings_;
  const std::function<void()>& report_progress_;
  double& work_;
  arma::cube weight_step_;
  arma::vec coefficient_step_;
  std::size_t equation_row_count_ = 0;
};

} // namespace

Linearization minimize_all_at_once(AllAtOnceProblem& problem, Prior& prior,
                                   PiecewiseFunction& solution, const arma::vec& scales,
                                   const MinimizationSettings& settings,
                                   const std::function<void()>& report_progress, double& work) {
  STRATA_ASSERT(settings.max_iteration_count > 0);
  AllAtOnceAdapter adapter(problem, prior, solution, scales, settings, report_progress, work);
  LineSearchOptions line_search = all_at_once_minimizer_options.line_search;
  line_search.max_iteration_count = settings.max_iteration_count;
  // The caller judges the solution by its error indicators, however the iteration has terminated.
  minimize_gauss_newton(adapter, line_search);
  return std::move(adapter.linearization);
}

} // namespace strata::inverse
