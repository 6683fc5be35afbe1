#include <strata/core/assert.hpp>
#include <strata/numerics/gauss_newton.hpp>

namespace strata {
namespace {

/// The outcome of one iteration of a step strategy.
struct StepOutcome {
  bool is_accepted = false;
  double initial_cost = 0, final_cost = 0;
  std::optional<TerminationReason> termination_reason; ///< Set if this iteration is the last.
};

/// Chooses the steps of one problem, and accepts or rejects them.
class StepStrategy {
public:
  virtual ~StepStrategy() = default;
  /// Tries the step with the index `iteration`, and moves the problem's iterate if it accepts it.
  virtual StepOutcome take_step(int iteration) = 0;
};

/// See LineSearchOptions.
class LineSearchStrategy : public StepStrategy {
public:
  LineSearchStrategy(LineSearchProblem& problem, const LineSearchOptions& options)
      : problem_(problem), options_(options), ridge_(options.min_ridge) {}

  StepOutcome take_step(int iteration) override {
    StepResiduals residuals(problem_, problem_.compute_step(iteration, ridge_));
    const double initial_norm = compute_residual_norm(residuals.initial);
    const double initial_cost = initial_norm * initial_norm;
    double length = 1;
    double norm = compute_residual_norm(residuals.full);
    const auto accept_step = [&](std::optional<TerminationReason> reason = std::nullopt) {
      problem_.accept_step(length);
      return StepOutcome{true, initial_cost, norm * norm, reason};
    };

    if (residuals.full.is_finite()) {
      // A damped step may be short anywhere, so it is no evidence of convergence.
      if (ridge_ == options_.min_ridge && problem_.is_final_step(residuals)) {
        return accept_step(TerminationReason::converged);
      }
      if (norm >= initial_norm && nonmonotone_step_count_ < options_.max_nonmonotone_step_count &&
          problem_.allows_nonmonotone_step(residuals.full)) {
        ++nonmonotone_step_count_;
        return accept_step();
      }
    }
    for (int count = 0; count < options_.max_halving_count && norm >= initial_norm; ++count) {
      length /= 2;
      norm = count == 0 ? compute_residual_norm(residuals.evaluate_midpoint())
                        : compute_residual_norm(problem_.compute_residuals(length));
    }
    if (norm >= initial_norm) {
      return {false, initial_cost, initial_cost, reject_step()};
    }
    if (length == 1) {
      ridge_ =
          ridge_ > options_.min_damped_ridge ? ridge_ / options_.ridge_factor : options_.min_ridge;
    }
    return accept_step();
  }

private:
  /// Raises the ridge after a step that no length made acceptable. Returns `stalled` if it cannot.
  std::optional<TerminationReason> reject_step() {
    if (options_.resamples_residuals) {
      return std::nullopt;
    }
    if (ridge_ >= options_.max_ridge) {
      return TerminationReason::stalled;
    }
    ridge_ = std::max(options_.min_damped_ridge, ridge_ * options_.ridge_factor);
    return std::nullopt;
  }

  LineSearchProblem& problem_;
  LineSearchOptions options_;
  double ridge_;
  int nonmonotone_step_count_ = 0;
};

/// See TrustRegionOptions.
class TrustRegionStrategy : public StepStrategy {
public:
  TrustRegionStrategy(TrustRegionProblem& problem, const TrustRegionOptions& options)
      : problem_(problem), options_(options), radius_(options.initial_radius) {}

  StepOutcome take_step(int /*iteration*/) override {
    const double cost = problem_.get_cost();
    const auto reject_step = [&](std::optional<TerminationReason> reason = std::nullopt) {
      return StepOutcome{false, cost, cost, reason};
    };
    const double tolerance = problem_.compute_decrease_tolerance();
    const double max_decrease = problem_.compute_step(options_.max_radius).predicted_decrease;
    if (max_decrease <= options_.tolerance_fraction * tolerance) {
      if (problem_.escape_plateau(tolerance)) {
        return {true, cost, problem_.get_cost(), std::nullopt};
      }
      return reject_step(TerminationReason::converged);
    }

    const TrustRegionStep step = problem_.compute_step(radius_);
    const std::optional<double> trial_cost = problem_.evaluate_step();
    const double gain_ratio = trial_cost ? (cost - *trial_cost) / step.predicted_decrease : -1;
    update_radius(gain_ratio, step.length);
    const bool is_slow = problem_.requires_fast_progress() &&
                         (!trial_cost || *trial_cost > options_.slow_cost_ratio * cost);
    if (is_slow && ++slow_step_count_ == options_.max_slow_step_count) {
      return reject_step(TerminationReason::stalled);
    }
    if (gain_ratio > 0) {
      problem_.accept_step();
      rejection_count_ = 0;
      return {true, cost, problem_.get_cost(), std::nullopt};
    }
    if (max_decrease <= tolerance) {
      return reject_step(TerminationReason::converged);
    }
    if (++rejection_count_ == options_.max_rejection_count) {
      return reject_step(TerminationReason::stalled);
    }
    return reject_step();
  }

private:
  /// Adapts the radius to the `gain_ratio` of a step of `step_length`. A NaN ratio counts as low.
  void update_radius(double gain_ratio, double step_length) {
    if (!(gain_ratio > options_.low_gain_ratio)) {
      radius_ = step_length / options_.shrink_divisor;
    } else if (gain_ratio > options_.high_gain_ratio) {
      radius_ =
          std::min(std::max(radius_, options_.growth_factor * step_length), options_.max_radius);
    }
  }

  TrustRegionProblem& problem_;
  TrustRegionOptions options_;
  double radius_;
  int rejection_count_ = 0, slow_step_count_ = 0;
};

/// Takes steps with `strategy` until it or `problem` terminates, or for `max_iteration_count`.
GaussNewtonSummary run_iterations(LeastSquaresProblem& problem, StepStrategy& strategy,
                                  int max_iteration_count) {
  GaussNewtonSummary summary;
  std::optional<TerminationReason> reason;
  while (!reason && summary.iteration_count < max_iteration_count) {
    if (problem.is_over_budget()) {
      reason = TerminationReason::work_limit;
      break;
    }
    const int iteration = summary.iteration_count++;
    const StepOutcome step = strategy.take_step(iteration);
    if (iteration == 0) {
      summary.initial_cost = step.initial_cost;
    }
    summary.final_cost = step.final_cost;
    reason = step.termination_reason;
    if (!reason &&
        problem.has_converged({iteration, step.is_accepted, step.initial_cost, step.final_cost})) {
      reason = TerminationReason::converged;
    }
  }
  if (reason == TerminationReason::stalled && !std::isfinite(summary.final_cost)) {
    reason = TerminationReason::breakdown;
  }
  summary.termination_reason = reason.value_or(TerminationReason::iteration_limit);
  return summary;
}

} // namespace

double compute_residual_norm(const arma::vec& residuals) {
  return residuals.is_finite() ? arma::norm(residuals) : HUGE_VAL;
}

StepResiduals::StepResiduals(LineSearchProblem& problem, arma::vec initial_residuals)
    : initial(std::move(initial_residuals)), full(problem.compute_residuals(1)), problem_(problem) {
  STRATA_ASSERT(full.size() == initial.size());
}

const arma::vec& StepResiduals::evaluate_midpoint() {
  if (!midpoint_) {
    midpoint_ = problem_.compute_residuals(0.5);
  }
  return *midpoint_;
}

// With r(t) = r(0) + a·t + b·t², the second difference r(1) − 2·r(½) + r(0) is b / 2.
double StepResiduals::estimate_linearization_error() {
  return 2 * compute_residual_norm(full - 2 * evaluate_midpoint() + initial);
}

GaussNewtonSummary minimize_gauss_newton(LineSearchProblem& problem,
                                         const LineSearchOptions& options) {
  LineSearchStrategy strategy(problem, options);
  return run_iterations(problem, strategy, options.max_iteration_count);
}

GaussNewtonSummary minimize_gauss_newton(TrustRegionProblem& problem,
                                         const TrustRegionOptions& options) {
  TrustRegionStrategy strategy(problem, options);
  return run_iterations(problem, strategy, options.max_iteration_count);
}

} // namespace strata
