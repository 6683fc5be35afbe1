// The Gauss–Newton method for nonlinear least squares, globalised by a line search or a trust
// region (Nocedal and Wright, Numerical Optimization, 2nd ed., 2006, chapters 3, 4 and 10).
//
// A problem owns its iterate, its Jacobian and its linear solver. The minimiser decides the ridge
// or radius of each step, whether to accept the step, and when to stop. A cost is a sum of squared
// residuals, without a factor of ½.
#pragma once

#include <strata/core/columns.hpp>
#include <strata/core/status.hpp>

#include <numbers>
#include <optional>

namespace strata {

/// The outcome of one iteration.
struct IterationSummary {
  int iteration = 0; ///< The index of the iteration, from 0.
  bool is_step_accepted = false;
  double initial_cost = 0; ///< Before the step.
  double final_cost = 0;   ///< After the step. It is `initial_cost` if the step was rejected.
};

/// The outcome of `minimize_gauss_newton`. The costs are 0 if no iteration ran.
struct GaussNewtonSummary {
  /// `converged`, `iteration_limit`, `work_limit` (the problem is over its budget), `stalled` (no
  /// step reduces the cost enough), or `breakdown` (stalled at a cost that is not finite).
  TerminationReason termination_reason = TerminationReason::iteration_limit;
  int iteration_count = 0; ///< Including those whose step was rejected.
  double initial_cost = 0; ///< At the start of the first iteration.
  double final_cost = 0;   ///< At the end of the last, with that iteration's residual weights.
};

/// The stopping criteria that a problem may add to those of either step strategy.
class LeastSquaresProblem {
public:
  virtual ~LeastSquaresProblem() = default;

  /// Returns whether the problem has used its budget of work. It is called before each iteration.
  virtual bool is_over_budget() const { return false; }
  /// Returns whether the iterate that `iteration` left is a solution. It is called after each
  /// iteration that the step strategy does not make the last.
  virtual bool has_converged(const IterationSummary& /*iteration*/) { return false; }
};

class StepResiduals;

/// A problem for the backtracking line search. With x the iterate and p the step, a `step_length`
/// denotes the point x + `step_length`·p.
class LineSearchProblem : public LeastSquaresProblem {
public:
  /// Linearises the residuals r at x, and stores the p that minimises |r + J·p|² + `ridge`²·|p|².
  /// Returns r. It may reweight or resample the residuals first: costs are compared only within
  /// one `iteration`.
  virtual arma::vec compute_step(int iteration, double ridge) = 0;
  /// Returns the residuals at `step_length`. They need not be finite.
  virtual arma::vec compute_residuals(double step_length) = 0;
  /// Moves the iterate to `step_length`.
  virtual void accept_step(double step_length) = 0;

  /// Returns whether the full step reaches a solution, in which case it is accepted even if it
  /// increases the cost. It is called only at the minimum ridge, and if `residuals.full` is finite.
  virtual bool is_final_step(StepResiduals& /*residuals*/) { return false; }
  /// Returns whether a full step that does not reduce the cost, and gives these finite `residuals`,
  /// may be accepted. See `LineSearchOptions::max_nonmonotone_step_count`.
  virtual bool allows_nonmonotone_step(const arma::vec& /*residuals*/) const { return false; }
};

/// The residuals along one step. Each point is evaluated at most once.
class StepResiduals {
public:
  /// Evaluates the full step of `problem`, whose residuals at the iterate are `initial_residuals`.
  StepResiduals(LineSearchProblem& problem, arma::vec initial_residuals);

  /// Returns the residuals at step length ½, which the first call evaluates.
  const arma::vec& evaluate_midpoint();
  /// Returns the norm of the part of `full` that the linearisation does not predict, estimated as
  /// twice the second difference along the step. It is infinite if a residual is not finite.
  double estimate_linearization_error();

  const arma::vec initial; ///< At step length 0.
  const arma::vec full;    ///< At step length 1.

private:
  LineSearchProblem& problem_;
  std::optional<arma::vec> midpoint_;
};

/// A step is halved until it reduces the cost. If no length does, the ridge rises (Levenberg,
/// 1944), and each full step that reduces the cost lowers it again.
struct LineSearchOptions {
  int max_iteration_count = 100;
  int max_halving_count = 4; ///< In each iteration.
  /// The ridge of an undamped step, and of the first. It only bounds the growth of rounding errors
  /// where the Jacobian's columns are nearly dependent.
  double min_ridge = 1e-14;
  double min_damped_ridge = 1e-9; ///< The next ridge above `min_ridge`.
  double ridge_factor = 100;      ///< The ratio of successive ridges above that.
  double max_ridge = 1;           ///< A step that is rejected at this ridge or above is a stall.
  /// The total number of steps that `allows_nonmonotone_step` may have accepted.
  int max_nonmonotone_step_count = 0;
  /// Whether each iteration samples new residuals. A rejected step then neither raises the ridge
  /// nor is a stall, because the next sample gives another step.
  bool resamples_residuals = false;
};

/// A step that minimises the linearised cost within a trust region.
struct TrustRegionStep {
  double length = 0;             ///< In the norm that defines the region.
  double predicted_decrease = 0; ///< Of the cost, by the linearisation.
};

/// A problem for the trust region strategy, which needs only costs, and not the residuals.
class TrustRegionProblem : public LeastSquaresProblem {
public:
  /// Returns the cost at the iterate.
  virtual double get_cost() const = 0;
  /// Returns the absolute tolerance for the predicted decrease of the cost at the iterate. See
  /// `TrustRegionOptions::tolerance_fraction` for the convergence test.
  virtual double compute_decrease_tolerance() const = 0;
  /// Computes and stores a step from the iterate whose length is at most `radius`.
  virtual TrustRegionStep compute_step(double radius) = 0;
  /// Returns the cost after the step that was stored last, or nothing if it cannot be evaluated.
  virtual std::optional<double> evaluate_step() = 0;
  /// Moves the iterate to the point that `evaluate_step` evaluated last.
  virtual void accept_step() = 0;

  /// Tries to move the iterate, by other means than a step, to a point whose cost is lower by more
  /// than `min_decrease`, and returns whether it did. It is called before convergence is declared
  /// because the predicted decrease is within `TrustRegionOptions::tolerance_fraction` of the
  /// tolerance.
  virtual bool escape_plateau(double /*min_decrease*/) { return false; }
  /// Returns whether the cost at the iterate is so large that slow progress is a stall. See
  /// `TrustRegionOptions::max_slow_step_count`.
  virtual bool requires_fast_progress() const { return false; }
};

/// The radius follows the gain ratio, which is the actual decrease of the cost over the predicted
/// decrease. A step is accepted if that is positive.
struct TrustRegionOptions {
  int max_iteration_count = 100;
  double initial_radius = 1;
  double max_radius = std::numbers::ln10;
  /// At or below this gain ratio, the radius becomes the step's length over `shrink_divisor`.
  double low_gain_ratio = 0.25;
  double shrink_divisor = 3;
  /// Above this gain ratio, the radius becomes at least the step's length times `growth_factor`.
  double high_gain_ratio = 0.75;
  double growth_factor = 2;
  /// The iterate has converged if the predicted decrease at `max_radius` is within this fraction of
  /// the problem's tolerance. After a rejected step, the whole tolerance suffices: the error of the
  /// evaluations then exceeds the remaining decrease.
  double tolerance_fraction = 0.1;
  int max_rejection_count = 6; ///< This many consecutive rejected steps are a stall.
  /// A step is slow if `requires_fast_progress` holds and the step leaves more than
  /// `slow_cost_ratio` of the cost. This many in total are a stall, and the last is not accepted.
  int max_slow_step_count = 5;
  double slow_cost_ratio = 0.98;
};

/// Minimises the cost of `problem` by a backtracking line search with Levenberg damping, and leaves
/// `problem` at the last accepted iterate. Exceptions from `problem` propagate.
GaussNewtonSummary minimize_gauss_newton(LineSearchProblem& problem,
                                         const LineSearchOptions& options);
/// Minimises the cost of `problem` by a trust region method, and leaves `problem` at the last
/// accepted iterate. Exceptions from `problem` propagate.
GaussNewtonSummary minimize_gauss_newton(TrustRegionProblem& problem,
                                         const TrustRegionOptions& options);

/// Returns the Euclidean norm of `residuals`, or infinity if one of them is not finite.
double compute_residual_norm(const arma::vec& residuals);

} // namespace strata
