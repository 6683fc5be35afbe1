// The all-at-once (quadratic penalty) formulation of an inverse problem on one mesh: the residuals
// of the equations and the weighted data residuals form one least-squares problem. See van Leeuwen
// and Herrmann, "A penalty method for PDE-constrained optimization in inverse problems" (2015).
//
// Throughout this library, the "state" is the vector of the subdomains' weights, which represents
// the solved unknowns, and the "coefficients" are those of the fitted constants and fields.
#pragma once

#include "sdk/pde/quadrature.hpp"
#include "sdk/solvers/inverse/data_term.hpp"
#include "sdk/solvers/random_feature/collocation.hpp"

namespace strata::inverse {

using random_feature::Basis;
using random_feature::Collocation;
using random_feature::PiecewiseFunction;
using random_feature::ResidualBlock;

/// Scaled residuals below this magnitude are rounding errors.
inline constexpr double rounding_level = 1e-13;

/// The tuning constants of `AllAtOnceProblem`.
struct AllAtOnceProblemOptions {
  /// The number of random sign vectors in Hutchinson's estimate of the state's degrees of freedom,
  /// which is the trace of the influence matrix. It is at most 64.
  std::size_t trace_sample_count = 8;
  std::size_t max_measurements_per_block = 2048; ///< The limit on the rows of one residual block.
  std::size_t probe_points_per_subdomain = 24;   ///< The rows of the uniqueness probe.
};
inline constexpr AllAtOnceProblemOptions all_at_once_problem_options;

/// The quadrature rule of each integral condition, by the condition's index.
using QuadratureRules = std::map<std::size_t, Quadrature>;

/// The linear least-squares problem for the coefficients' step that remains when the state is
/// eliminated: minimize |`r_factor` · step − `rhs`|.
struct ReducedProblem {
  arma::mat r_factor;
  arma::vec rhs;
};

/// The Gauss–Newton linearization of an `AllAtOnceProblem`. Each state step has every unknown's
/// weights in units of that unknown's scale.
struct Linearization {
  ReducedProblem reduced;
  /// The estimated number of the measurements' degrees of freedom that the state absorbs.
  double state_degrees_of_freedom = 0;
  /// A column for each coefficient: the state step that compensates its change by −1.
  arma::mat state_sensitivities;
  arma::vec state_step; ///< The Gauss–Newton step of the state at fixed coefficients.
  /// The counterparts of `state_step` and `reduced.rhs` for the offset of the uniqueness probe.
  arma::vec probe_state_step, probe_rhs;
};

/// The equations, integral conditions and measurements on one mesh, as one least-squares problem.
/// Every `scales` argument has the scale of each solved unknown.
class AllAtOnceProblem {
public:
  /// Discretizes `system` with `basis` on `cells`. The RMS residual of `data_term` enters the
  /// objective times `data_weight`. `system` and `basis` must outlive this object.
  AllAtOnceProblem(const EquationSystem& system, const Basis& basis, const std::vector<Box>& cells,
                   const DataTerm& data_term, double data_weight, const QuadratureRules& rules);

  /// Equilibrates the rows of the equations and the integrals, linearized at `function`.
  void compute_row_scaling(const PiecewiseFunction& function, const arma::vec& scales);
  /// Replaces each measured value by the one that `solution` predicts. Call it at most once.
  void replace_data_by_predictions(const PiecewiseFunction& solution);
  /// Adds penalty rows of `penalty_weight` that tie the unknowns to `solution`. `linearize` then
  /// also solves for an offset of their targets by about one scale. A large response to that
  /// indicates a null space.
  void add_uniqueness_probe(const PiecewiseFunction& solution, const arma::vec& scales,
                            double penalty_weight);

  /// Returns the scaled residuals of the equations and the integrals at `function`.
  arma::vec compute_equation_residuals(const PiecewiseFunction& function) const;
  /// Returns the residual of each measurement at `function`, in `DataTerm::noise_scales`.
  arma::vec compute_data_residuals(const PiecewiseFunction& function) const;
  /// Returns the first-order change of the data residuals at `function` under each column of
  /// `state_steps`.
  arma::mat compute_data_response(const PiecewiseFunction& function, const arma::vec& scales,
                                  const arma::mat& state_steps) const;
  /// Returns the partial derivatives of the data residuals at `function` with respect to the
  /// coefficients, as measurements × coefficients.
  arma::mat compute_data_partials(const PiecewiseFunction& function) const;
  /// Returns the vector whose norm is minimized, at `function`: the equation residuals, then the
  /// weighted data residuals, then the rows of the uniqueness probe.
  arma::vec compute_objective(const PiecewiseFunction& function) const;
  /// Returns, for each subdomain, the norm of its weighted data residuals at `function`.
  arma::vec compute_data_indicators(const PiecewiseFunction& function) const;
  /// Linearizes the objective at `function`, and eliminates the state by a QR factorization with
  /// `ridge`. Adds the floating-point operations to `work`. Throws SizeLimitExceeded if the
  /// factorization needs more than `max_factor_entries`.
  Linearization linearize(const PiecewiseFunction& function, const arma::vec& scales, double ridge,
                          double max_factor_entries, double& work) const;

  Collocation collocation;

private:
  /// An integral condition. Its one residual is the sum of the rows of all `blocks`.
  struct Integral {
    std::vector<ResidualBlock> blocks;         ///< The quadrature points, by subdomain.
    std::vector<arma::vec> quadrature_weights; ///< For each of `blocks`.
  };

  const EquationSystem& system_;
  std::size_t measurement_count_;
  double measurement_weight_; ///< The factor of one data residual in the objective.
  std::vector<ResidualBlock> data_blocks_, probe_blocks_;
  std::vector<arma::uvec> data_indices_; ///< By data block: its rows among all measurements.
  std::vector<arma::vec> probe_offsets_; ///< By probe block: the weighted offsets of its targets.
  std::vector<Integral> integrals_;
};

} // namespace strata::inverse
