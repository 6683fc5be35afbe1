#include "sdk/solvers/inverse/inverse_fit.hpp"

#include "sdk/solvers/inverse/all_at_once_fit.hpp"
#include "sdk/solvers/inverse/reduced_space.hpp"
#include "sdk/solvers/random_feature/feature_resolution.hpp"

#include <utility>

namespace strata::inverse {
namespace {

bool has_converged(const CandidateFit& fit) {
  return fit.solution.summary.termination_reason == TerminationReason::converged;
}

/// Returns whether `fit` has converged, and agrees with the measurements.
bool is_verified(const CandidateFit& fit) {
  return has_converged(fit) && !fit.solution.summary.data_misfit;
}

/// Replaces `best` by `candidate` if `best` is empty or ranks lower, by `is_verified` and then by
/// `has_converged`. At equal rank, the unexplained fraction of `candidate` must be less than
/// `improvement_ratio` times that of `best`. An empty `candidate` is ignored.
void keep_better_fit(std::optional<CandidateFit> candidate, std::optional<CandidateFit>& best) {
  if (!candidate) {
    return;
  }
  const auto get_rank = [](const CandidateFit& fit) {
    return std::pair(is_verified(fit), has_converged(fit));
  };
  if (!best || get_rank(*candidate) > get_rank(*best) ||
      (get_rank(*candidate) == get_rank(*best) &&
       candidate->unexplained_fraction <
           inverse_fit_options.improvement_ratio * best->unexplained_fraction)) {
    best = std::move(candidate);
  }
}

} // namespace

random_feature::Solution solve_inverse(const Equations& equations, const SolverOptions& options,
                                       Task& task) {
  double work = 0;
  // Returns `options` with `fraction` of the remaining work as their limit.
  const auto allocate_work = [&](double fraction) {
    SolverOptions limited_options = options;
    limited_options.work_limit =
        fraction * std::max(options.work_limit - work, resource_options.work_per_solve);
    return limited_options;
  };
  const EquationSystem system = random_feature::make_solvable_system(equations);
  const std::optional<ReducedSpaceProblem> reduced_space = make_reduced_space_problem(system);
  std::optional<CandidateFit> best;
  if (reduced_space) {
    best = fit_reduced_space(
        *reduced_space, allocate_work(inverse_fit_options.reduced_space_work_fraction), task, work);
    if (best && is_verified(*best) &&
        best->unexplained_fraction < inverse_fit_options.max_unexplained_fraction) {
      return std::move(best->solution);
    }
  }
  // The all-at-once method follows the measurements first, and so avoids many local minima.
  std::optional<CandidateFit> all_at_once = fit_all_at_once(system, allocate_work(1), task, work);
  std::optional<CandidateFit> local_fit;
  if (all_at_once && reduced_space) {
    local_fit =
        fit_reduced_space_locally(*reduced_space, all_at_once->solution, allocate_work(1), task);
  }
  const bool is_superseded =
      local_fit && is_verified(*local_fit) &&
      local_fit->unexplained_fraction <
          inverse_fit_options.max_local_fit_ratio * all_at_once->unexplained_fraction;
  keep_better_fit(std::move(local_fit), best);
  if (!is_superseded) {
    keep_better_fit(std::move(all_at_once), best);
  }
  if (!best) {
    throw random_feature::make_problem_too_large_error();
  }
  return std::move(best->solution);
}

} // namespace strata::inverse
