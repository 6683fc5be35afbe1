// Solves the nonlinear least-squares problem of one Collocation with `minimize_gauss_newton`, whose
// header cites the method. Each linear step is a block-sparse QR factorization.
#pragma once

#include "sdk/numerics/block_sparse_qr.hpp"
#include "sdk/solvers/random_feature/collocation.hpp"

#include <strata/numerics/gauss_newton.hpp>

namespace strata::random_feature {

/// The constants of the convergence test. The line search has the defaults of LineSearchOptions.
struct CollocationSolveOptions {
  /// A step has converged if its linearization error is under this fraction of the residual norm.
  double max_nonlinear_fraction = 0.02;
  /// It has also converged if it changes the residual norm by under this fraction, since it then
  /// only follows rounding errors.
  double min_relative_change = 0.02;
  double rounding_error = 1e-14; ///< The noise in the residual norm of one subdomain.

  /// The floating-point operations charged for assembling and scaling one Jacobian entry.
  double work_per_entry = 200;
};
inline constexpr CollocationSolveOptions collocation_solve_options;

/// The limits of one call of `minimize_residuals`.
struct CollocationSolveLimits {
  int max_iteration_count = 0;
  double max_factor_entries = 0; ///< The limit on the entries of a QR factorization.
};

/// Adds the Jacobians of `blocks` at `function` to `qr`. Block i gets the right-hand sides
/// `make_rhs(i)`. `scales` has each unknown's scale. Adds the floating-point operations to `work`.
void assemble_jacobian(std::span<const ResidualBlock* const> blocks,
                       const PiecewiseFunction& function, const arma::vec& scales,
                       const std::function<arma::mat(std::size_t)>& make_rhs, BlockSparseQr& qr,
                       double& work);
/// Converts `scaled_step`, a solution column of the assembled system, to a change in the weights of
/// `function`, by multiplying each unknown's part by its entry of `scales`.
arma::cube to_weight_step(const arma::vec& scaled_step, const PiecewiseFunction& function,
                          const arma::vec& scales);
/// Returns the negated objective of `block` at `function`, with 0 for entries that are not finite.
arma::vec compute_rhs(const ResidualBlock& block, const PiecewiseFunction& function);
/// Returns the concatenated objectives of `blocks` at `function`.
arma::vec compute_objectives(const std::vector<ResidualBlock>& blocks,
                             const PiecewiseFunction& function);

/// Minimizes the objectives of `blocks` over the weights of `solution`, starting from the present
/// ones. `scales` has each unknown's scale. Returns whether the iteration converged, and adds its
/// floating-point operations to `work`. The row scaling of `blocks` is left as it was at the start
/// of the last iteration. Throws SizeLimitExceeded if a factorization would exceed `limits`.
bool minimize_residuals(const EquationSystem& system, std::vector<ResidualBlock>& blocks,
                        PiecewiseFunction& solution, const arma::vec& scales,
                        const CollocationSolveLimits& limits, double& work);

} // namespace strata::random_feature
