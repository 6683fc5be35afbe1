#include "sdk/solvers/driver/dispatch.hpp"

#include <strata/solvers/driver/solver.hpp>

namespace strata {

SolverSummary solve_piecewise(const Equations& equations, const SolverOptions& options, Task& task,
                              Content& content) {
  random_feature::Solution solution = dispatch_solver(equations, options, task, true);
  random_feature::store_function(solution.function, content);
  return std::move(solution.summary);
}

Termination to_termination(const SolverSummary& summary) {
  Termination termination{.reason = summary.termination_reason,
                          .error_estimate = summary.error_estimate,
                          .error_location = summary.failure_description};
  if (summary.data_misfit) {
    termination.data_misfit =
        Caveat{.cause = summary.data_misfit->cause, .hint = summary.data_misfit->hint};
  }
  return termination;
}

} // namespace strata
