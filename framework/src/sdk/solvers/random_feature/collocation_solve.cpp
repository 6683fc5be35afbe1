#include "sdk/solvers/random_feature/collocation_solve.hpp"

#include <strata/core/assert.hpp>
#include <strata/core/parallel.hpp>

#include <ranges>

namespace strata::random_feature {
namespace {

/// Adapts the residual blocks of a Collocation to `minimize_gauss_newton`.
class CollocationProblem : public LineSearchProblem {
public:
  /// The arguments are those of `minimize_residuals`, and must outlive the problem.
  CollocationProblem(const EquationSystem& system, std::vector<ResidualBlock>& blocks,
                     PiecewiseFunction& solution, const arma::vec& scales,
                     double max_factor_entries, double& work)
      : system_(system), blocks_(blocks), solution_(solution), scales_(scales),
        max_factor_entries_(max_factor_entries), work_(work) {}

  arma::vec compute_step(int /*iteration*/, double ridge) override {
    parallel_for(blocks_.size(), [&](std::size_t i) {
      blocks_[i].compute_row_scaling(solution_, scales_, system_);
    });
    step_ = solve_linearized(ridge);
    return compute_objectives(blocks_, solution_);
  }

  arma::vec compute_residuals(double step_length) override {
    return compute_objectives(blocks_, make_trial_solution(step_length));
  }

  void accept_step(double step_length) override { solution_ = make_trial_solution(step_length); }

  bool is_final_step(StepResiduals& residuals) override {
    const CollocationSolveOptions& options = collocation_solve_options;
    const double initial_norm = compute_residual_norm(residuals.initial);
    const double final_norm = compute_residual_norm(residuals.full);
    const double noise = options.rounding_error * std::sqrt(solution_.weights.n_slices);
    if (std::abs(final_norm - initial_norm) < options.min_relative_change * initial_norm + noise) {
      return true;
    }
    return system_.is_linear || residuals.estimate_linearization_error() <=
                                    options.max_nonlinear_fraction * final_norm + noise;
  }

private:
  /// Returns the change in the weights that minimizes the linearized residuals with `ridge`.
  arma::cube solve_linearized(double ridge) {
    const std::vector<const ResidualBlock*> block_pointers(
        std::from_range,
        std::views::transform(blocks_, [](const ResidualBlock& block) { return &block; }));
    BlockSparseQr qr(solution_.weights.n_slices, solution_.weights.n_elem_slice, ridge,
                     max_factor_entries_);
    const auto make_rhs = [&](std::size_t i) { return compute_rhs(blocks_[i], solution_); };
    assemble_jacobian(block_pointers, solution_, scales_, make_rhs, qr, work_);
    const arma::vec scaled_step = qr.solve();
    work_ += qr.get_flop_count();
    return to_weight_step(scaled_step, solution_, scales_);
  }

  /// Returns the solution after `step_length` times the last computed step.
  PiecewiseFunction make_trial_solution(double step_length) const {
    return {solution_.decomposition, solution_.weights + step_length * step_};
  }

  const EquationSystem& system_;
  std::vector<ResidualBlock>& blocks_;
  PiecewiseFunction& solution_;
  const arma::vec& scales_;
  double max_factor_entries_;
  double& work_;
  arma::cube step_;
};

} // namespace

arma::vec compute_objectives(const std::vector<ResidualBlock>& blocks,
                             const PiecewiseFunction& function) {
  std::vector<std::size_t> offsets{0};
  for (const ResidualBlock& block : blocks) {
    offsets.push_back(offsets.back() + block.row_scaling.size());
  }
  arma::vec objectives(offsets.back());
  parallel_for(blocks.size(), [&](std::size_t i) {
    std::ranges::copy(blocks[i].compute_objective(function), &objectives[offsets[i]]);
  });
  return objectives;
}

arma::vec compute_rhs(const ResidualBlock& block, const PiecewiseFunction& function) {
  return zero_nonfinite(-block.compute_objective(function));
}

void assemble_jacobian(std::span<const ResidualBlock* const> blocks,
                       const PiecewiseFunction& function, const arma::vec& scales,
                       const std::function<arma::mat(std::size_t)>& make_rhs, BlockSparseQr& qr,
                       double& work) {
  // A local block lies in one subdomain, and a coupling block in two.
  std::vector<std::vector<std::size_t>> local_indices(function.weights.n_slices);
  std::vector<std::size_t> coupling_indices;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const std::size_t subdomain_index = blocks[i]->sides.front().subdomain_index;
    const bool is_local = subdomain_index == blocks[i]->sides.back().subdomain_index;
    (is_local ? local_indices[subdomain_index] : coupling_indices).push_back(i);
    work += collocation_solve_options.work_per_entry *
            static_cast<double>(blocks[i]->row_scaling.size() * function.weights.n_elem_slice);
  }
  parallel_for(local_indices.size(), [&](std::size_t subdomain_index) {
    for (const std::size_t i : local_indices[subdomain_index]) {
      std::vector<arma::mat> jacobians = blocks[i]->compute_jacobians(function, scales);
      if (jacobians.size() == 2) { // The subdomain meets itself across a periodic boundary.
        jacobians[0] += jacobians[1];
      }
      qr.add_block_rows(subdomain_index, arma::join_rows(jacobians[0], make_rhs(i)));
    }
  });
  std::vector<Coupling> couplings(coupling_indices.size());
  parallel_for(couplings.size(), [&](std::size_t i) {
    const ResidualBlock& block = *blocks[coupling_indices[i]];
    couplings[i] = {.blocks = {block.sides[0].subdomain_index, block.sides[1].subdomain_index},
                    .matrices = block.compute_jacobians(function, scales),
                    .rhs = make_rhs(coupling_indices[i])};
  });
  for (Coupling& coupling : couplings) {
    qr.add_coupling(std::move(coupling));
  }
}

arma::cube to_weight_step(const arma::vec& scaled_step, const PiecewiseFunction& function,
                          const arma::vec& scales) {
  STRATA_ASSERT(scaled_step.size() >= function.weights.size());
  arma::cube step(scaled_step.memptr(), function.weights.n_rows, function.weights.n_cols,
                  function.weights.n_slices);
  for (std::size_t unknown_index = 0; unknown_index < step.n_cols; ++unknown_index) {
    step.col(unknown_index) *= scales[unknown_index];
  }
  return step;
}

bool minimize_residuals(const EquationSystem& system, std::vector<ResidualBlock>& blocks,
                        PiecewiseFunction& solution, const arma::vec& scales,
                        const CollocationSolveLimits& limits, double& work) {
  STRATA_ASSERT(scales.size() == solution.weights.n_cols);
  CollocationProblem problem(system, blocks, solution, scales, limits.max_factor_entries, work);
  const GaussNewtonSummary summary =
      minimize_gauss_newton(problem, {.max_iteration_count = limits.max_iteration_count});
  return summary.termination_reason == TerminationReason::converged;
}

} // namespace strata::random_feature
