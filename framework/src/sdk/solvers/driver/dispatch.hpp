#pragma once

#include "sdk/solvers/inverse/inverse_fit.hpp"
#include "sdk/solvers/random_feature/forward_solver.hpp"

namespace strata {

/// Returns the solution of `equations` by the forward or the inverse solver, whichever applies.
/// With `is_resumable`, the forward solver takes snapshots through `task`, and resumes from them.
inline random_feature::Solution dispatch_solver(const Equations& equations,
                                                const SolverOptions& options, Task& task,
                                                bool is_resumable) {
  return equations.is_inverse()
             ? inverse::solve_inverse(equations, options, task)
             : random_feature::solve_forward(equations, options, task, is_resumable);
}

} // namespace strata
