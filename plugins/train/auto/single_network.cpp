#include "single_network.hpp"

#include "time_continuation.hpp"

#include <strata/solvers/driver/numerical_reference.hpp>

namespace automatic {
namespace {

constexpr const SingleNetworkOptions& tuning = single_network_options;

/// Returns how many consecutive rounds of `model` may stall on the whole problem, where its lowest
/// error is `min_error`.
std::size_t get_max_stall_count(const Model& model, double tolerance, double min_error) {
  const bool is_acceptable =
      min_error <= tuning.acceptable_error_fraction * VerificationOptions().error_limit ||
      model.is_transfer();
  return tolerance >= tuning.coarse_tolerance && is_acceptable ? tuning.max_coarse_stall_count
                                                               : tuning.max_stall_count;
}

/// Returns the number of steps of `model` on batches of `sizes` that `work_limit` allows. It is a
/// whole number of rounds.
std::size_t compute_step_budget(const Model& model, const BatchSizes& sizes, double work_limit) {
  const double allowed_steps = work_limit * tuning.seconds_per_flop /
                               LevenbergMarquardt::step_estimate(model, sizes).seconds;
  return tuning.steps_per_round *
         static_cast<std::size_t>(
             std::clamp(allowed_steps, tuning.min_step_count, tuning.max_step_count) /
             static_cast<double>(tuning.steps_per_round));
}

/// Returns the outputs at `points` of the network of `objective`, with the free `weights`.
std::vector<double> evaluate_network(const Batch& points, Objective<double>& objective,
                                     std::span<const double> weights) {
  const auto& network = objective.model.architecture;
  std::vector<double> values(network->size(network->output_node()) * points.points);
  Evaluator<double>(network).activations(points, {0, points.points}, objective.all_weights(weights),
                                         network->output_node(), values);
  return values;
}

/// Returns the error from `reference`, up to `horizon`, of the network with `weights`. A small
/// value may grow later, as the first cases of an epidemic do. So for a `horizon` under 1, the
/// result also exceeds `tolerance` if the local error exceeds `max_local_error`.
double compute_horizon_error(double horizon, double tolerance, const NumericalReference& reference,
                             Objective<double>& objective, std::span<const double> weights) {
  const Batch points = reference.sample_horizon_points(horizon, tuning.monitor_point_count);
  const std::vector<double> values = evaluate_network(points, objective, weights);
  const double error = reference.compute_error(values, points);
  return horizon == 1 ? error
                      : std::max(error, reference.compute_local_error(values, points) * tolerance /
                                            tuning.max_local_error);
}

/// Returns a scale for each free weight of `parameters`. It is 1, except in the output layer: an
/// unknown that exceeds its guessed scale by its factor in `growth` needs larger weights there.
std::vector<double> compute_weight_scales(const Parameters& parameters,
                                          const std::vector<double>& growth) {
  std::vector<double> scales(parameters.free_size(), 1);
  const Block output_block = parameters.free_blocks().back();
  auto next = scales.begin() + static_cast<std::ptrdiff_t>(output_block.first);
  for (const Tensor& tensor : output_block.tensors) {
    if (tensor.dimensions.empty() || tensor.dimensions.front() != growth.size()) {
      break;
    }
    for (const double factor : growth) {
      next = std::fill_n(next, tensor.size() / growth.size(), factor);
    }
  }
  return scales;
}

} // namespace

BatchSizes choose_batch_sizes(const Problem& problem, double tolerance,
                              std::size_t subdomain_count) {
  constexpr std::size_t ode_points_per_subdomain = 24;
  constexpr std::size_t min_ode_points = 96;
  constexpr std::size_t max_ode_points = 1024;
  constexpr std::size_t ode_boundary_points = 16;
  if (problem.coordinates.size() == 1) {
    return {.interior = padded(std::clamp(ode_points_per_subdomain * subdomain_count,
                                          min_ode_points, max_ode_points)),
            .boundary = ode_boundary_points};
  }
  const std::size_t row_count = tolerance >= tuning.coarse_tolerance ? 768 : 3072;
  const std::size_t equation_count = problem.terms.front()->residuals;
  const std::size_t interior =
      padded(equation_count == 1 ? row_count : 3 * row_count / (2 * equation_count));
  return {.interior = interior * (problem.coordinates.size() > 2 ? 2 : 1),
          .boundary = padded(row_count / 6)};
}

SolverSummary train_single_network(const TrainingStart& start, const SolverOptions& options,
                                   Model& model, Task& task) {
  const double tolerance = options.tolerance;
  const NumericalReference reference(
      *start.problem,
      {.tolerance = tolerance / tuning.reference_accuracy_factor, .work_limit = options.work_limit},
      task);
  const SolverSummary& reference_summary = reference.get_summary();
  const BatchSizes sizes =
      choose_batch_sizes(*start.problem, tolerance, reference_summary.subdomain_count);
  const std::size_t step_budget = compute_step_budget(model, sizes, options.work_limit);

  Training training(model, task, step_budget, start);
  Objective<double> objective(model, sizes, training.random);
  LevenbergMarquardt optimizer(objective);
  const bool uses_continuation = reference.is_time_dependent() && !model.predecessor;
  ContinuationState state{.weights = training.start,
                          .horizon =
                              uses_continuation ? continuation_options.initial_increment : 1};
  const std::size_t first_step = training.resume([&](Snapshot& snapshot) {
    state.serialize(snapshot);
    objective.carry(snapshot);
    optimizer.carry(snapshot);
  });
  const auto apply_horizon = [&] {
    objective.terms = reference.make_horizon_terms(state.horizon);
    optimizer.set_scales(
        compute_weight_scales(model.parameters, reference.compute_horizon_growth(state.horizon)));
  };
  apply_horizon();
  if (first_step == 0 && !model.predecessor) {
    Objective<double> warm_up_objective(model, warm_up_sizes, training.random.stream("warm-up"));
    warm_up_objective.terms = objective.terms;
    warm_up(warm_up_objective, tuning.warm_up_step_count, state.weights);
    state.accepted_weights = state.weights;
  }

  const Batch test_points = reference.sample_horizon_points(1, tuning.test_point_count);
  const auto estimate_test_error = [&](std::span<const double> weights) {
    return reference.compute_error(evaluate_network(test_points, objective, weights), test_points) +
           reference_summary.error_estimate;
  };
  SolverSummary summary{.termination_reason = TerminationReason::work_limit, .subdomain_count = 1};
  for (std::size_t step = first_step;; ++step) {
    objective.redraw(step, tuning.steps_per_round, state.weights);
    if (state.round_count == 0) { // The horizon has moved.
      training.change_objective();
    }
    const double loss = optimizer.advance(state.weights).loss;
    if ((step + 1) % tuning.steps_per_round != 0) {
      training.record<double>(step + 1, loss, state.weights);
      continue;
    }
    const double error =
        compute_horizon_error(state.horizon, tolerance, reference, objective, state.weights);
    state.record_round(error);
    const bool is_full_horizon = state.horizon == 1;
    if (is_full_horizon && error <= tolerance && estimate_test_error(state.weights) <= tolerance) {
      state.best_weights = state.weights;
      summary.termination_reason = TerminationReason::converged;
    } else if (is_full_horizon &&
               state.stall_count > get_max_stall_count(model, tolerance, state.min_error)) {
      summary.termination_reason = TerminationReason::stalled;
    } else if (step + 1 < step_budget) {
      const double min_horizon =
          tuning.min_horizon_rate * static_cast<double>(step) / static_cast<double>(step_budget);
      if (uses_continuation && state.update_horizon(tolerance, min_horizon)) {
        apply_horizon();
      }
      training.record<double>(step + 1, loss, state.weights);
      continue;
    }
    training.stop<double>(step + 1, loss, state.best_weights,
                          to_string(summary.termination_reason));
    break;
  }
  training.finish();
  summary.error_estimate = estimate_test_error(state.best_weights);
  summary.failure_description =
      reference_summary.error_estimate > tolerance
          ? "the solution in pieces that it is held against fell short too: " +
                reference_summary.failure_description
          : reference.describe_error_location(model.predict(test_points), test_points);
  return summary;
}

} // namespace automatic
