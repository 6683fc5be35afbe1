// Parameter estimation for ODEs and PDEs: fits constants and fields to measurements and integral
// conditions, with the random feature method as the discretization.
//
// Constants are fitted by the reduced-space method (reduced_space.hpp). The all-at-once method
// (all_at_once_fit.hpp) fits all other problems, and those that the first method explains poorly.
// van Leeuwen and Herrmann, "A penalty method for PDE-constrained optimization in inverse problems"
// (2015), compare the two. docs/methods.md has the details.
#pragma once

#include "sdk/solvers/random_feature/forward_solver.hpp"

namespace strata::inverse {

/// The tuning constants of the choice between the two methods.
struct InverseFitOptions {
  double reduced_space_work_fraction = 0.5; ///< The first method's fraction of the work limit.
  /// Its verified fit is final if it leaves under this fraction of the variance unexplained.
  double max_unexplained_fraction = 0.3;
  /// A verified reduced-space fit replaces the all-at-once fit from which it started, if its
  /// unexplained fraction is under this multiple of that fit's.
  double max_local_fit_ratio = 2;
  /// A later fit replaces an equally verified one if it leaves under this fraction as much.
  double improvement_ratio = 0.99;
};
inline constexpr InverseFitOptions inverse_fit_options;

/// Solves the inverse problem `equations`, and reports progress to `task`. Returns the best fit,
/// also if it has not converged. Its `scales` include the fitted unknowns. `options.tolerance` and
/// the summary's `error_estimate` concern the solver's error alone: the effect of the noise is in
/// the intervals. Throws Error if not even one solve fits in memory.
random_feature::Solution solve_inverse(const Equations& equations, const SolverOptions& options,
                                       Task& task);

} // namespace strata::inverse
