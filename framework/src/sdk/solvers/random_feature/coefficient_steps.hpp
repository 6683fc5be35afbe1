// Detects steep steps in the coefficient of a highest derivative, such as k in (k u′)′. At such a
// step the residual may have a spike that no collocation point samples. However narrow it is, the
// spike makes the whole solution wrong.
#pragma once

#include "sdk/solvers/random_feature/collocation.hpp"

namespace strata::random_feature {

/// The tuning constants of the search for steps.
struct CoefficientStepOptions {
  std::size_t line_count = 8; ///< The number of search lines along each axis, except in 1D.
  std::size_t points_per_line = 251;
  /// A change between adjacent points is a step if it exceeds `steepness_factor` times the nearby
  /// changes plus `min_relative_change` times the coefficient's magnitude.
  double steepness_factor = 4;
  double min_relative_change = 1e-4;
  int max_bisection_count = 50;
  /// Bisection stops inside the step, at an interval with this fraction of the step's height.
  double inner_height_fraction = 0.3;
  std::size_t quadrature_points_per_subdomain = 16; ///< For the integral of the residual.
  /// A jump is measured this far from an interface, as a fraction of the subdomain's length.
  double interface_offset_fraction = 1e-7;
};
inline constexpr CoefficientStepOptions coefficient_step_options;

/// One step in a coefficient, along one axis.
struct CoefficientStep {
  std::size_t subdomain_index = 0, axis = 0;
  double width = 0;      ///< The steepest part's width; infinite if it depends on the solution.
  double flux_error = 0; ///< The integral of the residual spike, relative to a typical flux.
};

/// Returns the steps on axis-parallel lines through the first rows of `interior_points`, which are
/// mapped into the time window of `solution`. `scales` has the scale of each unknown.
std::vector<CoefficientStep> find_coefficient_steps(const EquationSystem& system,
                                                    const Collocation& collocation,
                                                    const PiecewiseFunction& solution,
                                                    const arma::vec& scales,
                                                    const arma::mat& interior_points);

} // namespace strata::random_feature
