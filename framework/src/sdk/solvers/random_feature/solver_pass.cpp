#include "sdk/solvers/random_feature/solver_pass.hpp"

#include "sdk/solvers/random_feature/collocation_solve.hpp"
#include "sdk/solvers/random_feature/inflow.hpp"

#include <strata/core/assert.hpp>

#include <utility>

namespace strata::random_feature {
namespace {

/// Returns `solution` at `positions`, extended as a constant in time beyond its window.
arma::mat extrapolate_in_time(const PiecewiseFunction& solution, arma::mat positions,
                              const EquationSystem& system) {
  if (const auto& time = system.time) {
    const Box& box = solution.decomposition->subdomains.front().box;
    positions.col(time->axis) =
        arma::clamp(positions.col(time->axis), box.low[time->axis], box.high[time->axis]);
  }
  return solution.evaluate(positions);
}

/// Returns whether `guess` violates an equation all of whose partial derivatives vanish there, in
/// the first subdomain of `collocation`.
bool has_vanishing_jacobian(const Collocation& collocation, const PiecewiseFunction& guess) {
  const ResidualBlock& block = collocation.blocks.front();
  const Program& program = block.formulas->program;
  const arma::mat registers = block.evaluate_registers(block.sides.front(), guess);
  std::vector<double> gradient_norms(block.formulas->size());
  for (const Program::Partial& entry : program.get_partials()) {
    gradient_norms[entry.formula] += arma::norm(registers.col(entry.row), 1);
  }
  for (std::size_t index = 0; index < gradient_norms.size(); ++index) {
    if (gradient_norms[index] == 0 && !registers.col(program.get_result_row(index)).is_zero()) {
      return true;
    }
  }
  return false;
}

/// Returns whether all residuals of `collocation` are finite at `guess`. It sets the row scaling of
/// the blocks that it tests, with `scales`.
bool has_finite_residuals(const EquationSystem& system, Collocation& collocation,
                          const PiecewiseFunction& guess, const arma::vec& scales) {
  return std::ranges::all_of(collocation.blocks, [&](ResidualBlock& block) {
    block.compute_row_scaling(guess, scales, system);
    return block.compute_residuals(guess).is_finite();
  });
}

/// Returns the limits of one Gauss–Newton solve of `system`, with `max_factor_entries`.
CollocationSolveLimits make_solve_limits(const EquationSystem& system, double max_factor_entries) {
  return {.max_iteration_count = system.time ? solver_pass_options.max_transient_iteration_count
                                             : solver_pass_options.max_steady_iteration_count,
          .max_factor_entries = max_factor_entries};
}

} // namespace

SolverPass::SolverPass(const EquationSystem& system, const ValidationPoints& validation_points,
                       const Random& random, AccuracyTarget target, const SolverPass* previous_pass)
    : system_(system), validation_points_(validation_points), target_(std::move(target)),
      basis_(system.get_dimension_count(), target_.degree, target_.error_floor,
             random.stream("solution")),
      enriched_basis_(system.get_dimension_count(), target_.enriched_degree,
                      accuracy_options.enriched_floor_fraction * target_.error_floor,
                      random.stream("check")),
      mesh_(system), candidate_mesh_(system) {
  if (const auto& time = system.time) {
    window_start_ = time->runs_backwards ? system.box.high[time->axis] : system.box.low[time->axis];
    window_length_ =
        solver_pass_options.initial_window_fraction * system.box.get_length(time->axis);
  } else if (previous_pass != nullptr) {
    mesh_ = candidate_mesh_ = previous_pass->mesh_;
    candidate_ = previous_pass->get_solution();
    candidate_flux_error_ = previous_pass->candidate_flux_error_;
  }
}

double SolverPass::get_completed_fraction() const {
  const auto& time = system_.time;
  if (!time) {
    return 0;
  }
  const double fraction =
      (window_start_ - system_.box.low[time->axis]) / system_.box.get_length(time->axis);
  return time->runs_backwards ? 1 - fraction : fraction;
}

PiecewiseFunction SolverPass::get_solution() const {
  return windows_.empty() ? candidate_ : concatenate_functions(windows_);
}

double SolverPass::compute_window_end() const {
  const auto& time = system_.time;
  if (!time) {
    return 0;
  }
  const double direction = time->runs_backwards ? -1 : 1;
  double stop_time =
      time->runs_backwards ? system_.box.low[time->axis] : system_.box.high[time->axis];
  for (const double cut : system_.cuts[time->axis]) {
    if (direction * (cut - window_start_) > 0 && direction * (stop_time - cut) > 0) {
      stop_time = cut;
    }
  }
  const double remaining_time = std::abs(stop_time - window_start_);
  if (remaining_time <= window_length_) {
    return stop_time;
  }
  return window_start_ + direction * std::min(window_length_, remaining_time / 2);
}

PiecewiseFunction SolverPass::make_initial_guess(Collocation& collocation) const {
  const PiecewiseFunction& previous = candidate_ || windows_.empty() ? candidate_ : windows_.back();
  const auto evaluate_previous = [&](const arma::mat& positions) {
    return extrapolate_in_time(previous, positions, system_);
  };
  PiecewiseFunction guess = previous && !system_.is_linear
                                ? collocation.fit_function(evaluate_previous)
                                : collocation.make_constant_function();
  if (!previous && !has_finite_residuals(system_, collocation, guess, target_.scales)) {
    // A logarithm of an unknown, or a division by one, is undefined at 0.
    guess = collocation.fit_function([&](const arma::mat& positions) -> arma::mat {
      return guess.evaluate(positions).each_row() + target_.scales.t();
    });
  }
  if (!candidate_ && !system_.is_linear &&
      has_vanishing_jacobian(collocation, collocation.make_constant_function())) {
    // Gauss–Newton cannot leave a constant guess, so add a function with no vanishing derivative.
    guess = collocation.fit_function([&](const arma::mat& positions) -> arma::mat {
      const arma::vec ramp = arma::exp(arma::mean(system_.box.to_local(positions), 1) / 2);
      return guess.evaluate(positions) + ramp * target_.scales.t();
    });
  }
  return guess;
}

void SolverPass::advance(bool is_over_budget, double& work) {
  STRATA_ASSERT(state_ == State::running);
  work += resource_options.work_per_solve;
  if (is_over_budget && candidate_) {
    return accept_last_candidate(work);
  }
  if (mesh_.cells.size() > resource_options.max_cell_count) {
    return stop_at_size_limit(work);
  }
  mesh_.set_time_window(window_start_, compute_window_end());
  Collocation collocation(system_, basis_, mesh_.cells,
                          windows_.empty() ? PiecewiseFunction() : windows_.back());
  const PiecewiseFunction initial_guess = make_initial_guess(collocation);
  PiecewiseFunction solution = initial_guess;
  bool has_converged = false;
  try {
    has_converged =
        minimize_residuals(system_, collocation.blocks, solution, target_.scales,
                           make_solve_limits(system_, resource_options.max_factor_entries), work);
  } catch (const SizeLimitExceeded&) {
    return stop_at_size_limit(work);
  }
  if (!has_converged && system_.time) {
    if (!candidate_ && windows_.empty()) {
      candidate_ = initial_guess;
    }
    if (!shrink_window()) {
      state_ = State::breakdown;
    }
    return;
  }
  candidate_ = solution;
  candidate_mesh_ = mesh_;

  double residual_limit = target_.residual_norm;
  if (const auto& time = system_.time) {
    residual_limit *= std::max(1.0, std::sqrt(solver_pass_options.short_window_fraction *
                                              system_.box.get_length(time->axis) /
                                              mesh_.cells[0].get_length(time->axis)));
  }
  ErrorIndicator indicator(system_, collocation, candidate_, target_.scales);
  candidate_flux_error_ = indicator.include_coefficient_steps(validation_points_, residual_limit);
  if (indicator.compute_residual_norm() <= residual_limit) {
    indicator.include_validation_residuals(validation_points_);
  }
  collocation.apply_scale_lower_bounds(candidate_, target_.scales);
  if (indicator.compute_residual_norm() > residual_limit &&
      refine_window(indicator, residual_limit)) {
    return;
  }
  if (const auto position = find_unconstrained_inflow(system_, collocation, candidate_)) {
    inflow_position_ = *position;
    state_ = State::unconstrained_inflow;
    return;
  }
  accept_window(indicator.compute_residual_norm(), residual_limit, work);
}

void SolverPass::stop_at_size_limit(double& work) {
  is_at_size_limit_ = true;
  if (system_.time || !candidate_) {
    state_ = State::size_limit;
  } else {
    accept_last_candidate(work);
  }
}

void SolverPass::accept_last_candidate(double& work) {
  mesh_ = candidate_mesh_;
  accept_window(target_.residual_norm, target_.residual_norm, work);
}

double SolverPass::compute_drift() const {
  STRATA_ASSERT(!enriched_windows_.empty());
  const std::size_t time_axis = system_.time.value().axis;
  arma::mat positions =
      validation_points_.get_interior_positions().head_rows(solver_pass_options.drift_point_count);
  positions.col(time_axis).fill(mesh_.cells[0].get_midpoint(time_axis));
  const arma::mat difference =
      candidate_.evaluate(positions) - enriched_windows_.back().evaluate(positions);
  return arma::max(arma::sqrt(arma::mean(arma::square(difference))) / target_.scales.t());
}

bool SolverPass::shrink_window() {
  const SolverPassOptions& options = solver_pass_options;
  const auto& time = system_.time;
  if (!time) {
    return false;
  }
  const double length = mesh_.cells[0].get_length(time->axis);
  if (length < options.min_window_fraction * system_.box.get_length(time->axis) +
                   options.min_relative_window_length * std::abs(window_start_)) {
    return false;
  }
  window_length_ = options.window_shrink_factor * length;
  windows_since_shrink_ = 0;
  return true;
}

bool SolverPass::refine_window(const ErrorIndicator& indicator, double max_residual_norm) {
  const SolverPassOptions& options = solver_pass_options;
  const Decomposition& decomposition = *candidate_.decomposition;
  if (!system_.time && mesh_.refine_boundary_layers(decomposition, indicator, max_residual_norm)) {
    return true;
  }
  const double residual_ratio = indicator.compute_residual_norm() / max_residual_norm;
  const bool has_progressed = residual_ratio < options.progress_fraction * min_residual_ratio_ ||
                              indicator.has_unresolved_step();
  stall_count_ = has_progressed ? 0 : stall_count_ + 1;
  min_residual_ratio_ = std::min(min_residual_ratio_, residual_ratio);
  const bool is_near_target = residual_ratio < options.near_target_factor;
  const bool has_stalled = stall_count_ > (is_near_target ? options.max_stall_count_near_target
                                                          : options.max_stall_count);
  // Far from the target, an ODE's window may contain a singularity that further shrinking excludes.
  if (has_stalled && (is_near_target || system_.get_dimension_count() > 1 || !system_.time)) {
    return false;
  }
  const arma::vec roughness = indicator.compute_roughness(indicator.values.index_max());
  if (system_.is_time_axis(roughness.index_max())) {
    return shrink_window();
  }
  return mesh_.refine(decomposition, indicator, max_residual_norm);
}

void SolverPass::add_uniqueness_probe(Collocation& collocation, double residual_norm) const {
  const SolverPassOptions& options = solver_pass_options;
  constexpr std::size_t point_count = solver_pass_options.probe_points_per_subdomain;
  const double row_weight =
      options.probe_weight_fraction *
      std::sqrt(std::max(residual_norm, options.min_probe_residual_norm) / point_count);
  for (std::size_t i = 0; i < collocation.decomposition->subdomains.size(); ++i) {
    const arma::mat interior_positions = collocation.blocks[i].sides.front().get_positions();
    const arma::mat positions =
        interior_positions.head_rows(std::min<std::size_t>(point_count, interior_positions.n_rows));
    const arma::vec ramp = 1 + arma::mean(system_.box.to_local(positions), 1) / 2;
    ResidualBlock block{.role = ResidualBlock::Role::initial_value,
                        .formulas = &system_.unknown_values,
                        .sides = {collocation.make_block_side(i, positions)},
                        .target = candidate_.evaluate(positions) +
                                  options.probe_offset * ramp * target_.scales.t(),
                        .row_weight = row_weight,
                        .volume_weight = collocation.blocks[i].volume_weight};
    block.build_smooth_basis(0);
    collocation.blocks.push_back(std::move(block));
  }
}

void SolverPass::solve_enriched(double residual_norm, double& work) {
  Collocation collocation(system_, enriched_basis_, mesh_.cells,
                          enriched_windows_.empty() ? PiecewiseFunction()
                                                    : enriched_windows_.back());
  // Contradictory conditions can be nearly met by a small residual in every subdomain. The enriched
  // problem weights one end of the domain more than the other, so its residuals lie elsewhere.
  for (ResidualBlock& block : collocation.blocks) {
    const Box& box = collocation.decomposition->subdomains[block.sides.front().subdomain_index].box;
    const arma::mat center = box.to_global(arma::zeros(1, box.dimension_count));
    block.volume_weight *= std::exp(arma::mean(system_.box.to_local(center).row(0)));
  }
  add_uniqueness_probe(collocation, std::min(residual_norm, target_.residual_norm));
  PiecewiseFunction enriched = collocation.fit_function(
      [&](const arma::mat& positions) { return candidate_.evaluate(positions); });
  minimize_residuals(system_, collocation.blocks, enriched, target_.scales,
                     make_solve_limits(system_, resource_options.max_enriched_factor_entries),
                     work);
  enriched_windows_.push_back(std::move(enriched));
}

void SolverPass::accept_window(double residual_norm, double max_residual_norm, double& work) {
  const SolverPassOptions& options = solver_pass_options;
  try {
    if (target_.estimates_error) {
      solve_enriched(residual_norm, work);
    }
  } catch (const SizeLimitExceeded&) {
    state_ = State::size_limit;
    return;
  }
  windows_.push_back(candidate_);
  max_flux_error_ = std::max(max_flux_error_, candidate_flux_error_);
  max_residual_norm_ =
      std::max(max_residual_norm_, residual_norm / max_residual_norm * target_.residual_norm);
  const auto& time = system_.time;
  window_start_ = compute_window_end();
  if (!time || window_start_ == (time->runs_backwards ? system_.box.low[time->axis]
                                                      : system_.box.high[time->axis])) {
    state_ = State::complete;
  } else if (target_.can_tighten && compute_drift() > options.max_drift) {
    state_ = State::drifted;
  } else if (windows_.size() == options.max_window_count) {
    state_ = State::size_limit;
  }
  if (state_ != State::running) {
    return;
  }
  // Unless the spatial error dominates, the residual is proportional to the window's length to the
  // power of the degree.
  const double growth =
      options.window_safety_factor *
      std::pow(max_residual_norm / residual_norm, 1 / static_cast<double>(target_.degree));
  window_length_ *= std::clamp(growth, windows_since_shrink_ > 1 ? options.min_window_growth : 1,
                               options.max_window_growth);
  window_length_ = std::min(window_length_, system_.box.get_length(time->axis));
  ++windows_since_shrink_;
  mesh_.coarsen(candidate_, basis_, target_.scales, max_residual_norm);
  candidate_ = {};
  min_residual_ratio_ = HUGE_VAL;
  stall_count_ = 0;
}

void SolverPass::serialize(Snapshot& snapshot) {
  const auto serialize_function = [&](PiecewiseFunction& function) {
    function.serialize(snapshot, system_.region_predicates);
  };
  auto state_index = std::to_underlying(state_);
  snapshot.carry(target_.scales, state_index, window_start_, window_length_, max_residual_norm_,
                 min_residual_ratio_, stall_count_, windows_since_shrink_, candidate_flux_error_,
                 max_flux_error_);
  state_ = static_cast<State>(state_index);
  mesh_.serialize(snapshot);
  candidate_mesh_.serialize(snapshot);
  snapshot.carry_each(windows_, serialize_function);
  snapshot.carry_each(enriched_windows_, serialize_function);
  serialize_function(candidate_);
}

} // namespace strata::random_feature
