// Trains one given network on the whole domain as a physics-informed neural network (Raissi,
// Perdikaris and Karniadakis 2019), by the Levenberg–Marquardt method with continuation in time.
#pragma once

#include <strata/networks/levenberg_marquardt.hpp>
#include <strata/networks/training.hpp>
#include <strata/solvers/random_feature/solver.hpp>

namespace automatic {

using namespace strata;

/// The tuning constants of `train_single_network`.
struct SingleNetworkOptions {
  /// The numerical reference's tolerance is the network's, divided by this.
  double reference_accuracy_factor = 5;
  double seconds_per_flop = 1 / 7e10; ///< The rate that `step_estimate` assumes.
  // The bounds on the number of steps that the work limit allows.
  double min_step_count = 20;
  double max_step_count = 5000;
  double typical_step_count = 150; ///< For the plan's estimate of the time.
  std::size_t warm_up_step_count = 1500;
  /// After this many steps, new points are drawn and the error is measured.
  std::size_t steps_per_round = 4;
  std::size_t monitor_point_count = 2048; ///< For the error after each round.
  std::size_t test_point_count = 16384;   ///< For the final error.
  /// Before the horizon is 1, the error relative to the solution's local scale must be under this.
  double max_local_error = 0.1;
  /// The horizon is at least this factor times the fraction of the steps taken, so that the last
  /// third of the steps trains on the whole time interval.
  double min_horizon_rate = 1.5;

  /// A tolerance of at least this asks for only a few digits, as a study of many networks does.
  double coarse_tolerance = 3e-3;
  /// Training ends after more than this many consecutive stalled rounds. A plateau can be long.
  std::size_t max_stall_count = 60;
  /// The same at a coarse tolerance, once the error is within `acceptable_error_fraction` of the
  /// default `error_limit`, or on another problem's layers, where the plateau is the measurement.
  std::size_t max_coarse_stall_count = 8;
  double acceptable_error_fraction = 0.8;
};
inline constexpr SingleNetworkOptions single_network_options;

/// Returns the numbers of collocation points for solving `problem` to `tolerance`. For an ODE they
/// grow with `subdomain_count`, which is that of its numerical reference.
BatchSizes choose_batch_sizes(const Problem& problem, double tolerance,
                              std::size_t subdomain_count = 1);

/// Trains `model` from `start` on its problem's residuals, within the tolerance and the work limit
/// of `options`, and returns how that ended. A numerical reference measures the network's error,
/// and is never a training target.
SolverSummary train_single_network(const TrainingStart& start, const SolverOptions& options,
                                   Model& model, Task& task);

} // namespace automatic
