#include "sdk/solvers/inverse/all_at_once_problem.hpp"

#include "sdk/pde/solution_error.hpp"
#include "sdk/solvers/random_feature/collocation_solve.hpp"

#include <strata/core/assert.hpp>
#include <strata/core/parallel.hpp>

#include <ranges>

namespace strata::inverse {
namespace {

using random_feature::compute_objectives;

/// Returns a block of `formulas` at the points of `side`, weighted by `row_scaling` alone.
ResidualBlock make_condition_block(const random_feature::Formulas& formulas,
                                   ResidualBlock::Side side, arma::mat row_scaling) {
  return {.role = ResidualBlock::Role::condition,
          .formulas = &formulas,
          .sides = {std::move(side)},
          .row_scaling = std::move(row_scaling),
          .smooth_weights = arma::ones(1, formulas.size())};
}

/// Fills the last columns of `rhs` with the random signs of the trace estimate. A row's signs
/// depend only on its entry of `measurement_indices`, and so not on the mesh.
void fill_random_signs(const arma::uvec& measurement_indices, arma::mat& rhs) {
  for (std::size_t row = 0; row < rhs.n_rows; ++row) {
    const std::uint64_t bits = Random(0).bits(measurement_indices[row]);
    for (std::size_t sample = 0; sample < all_at_once_problem_options.trace_sample_count;
         ++sample) {
      rhs(row, rhs.n_cols - 1 - sample) = (bits >> sample) % 2 == 0 ? 1 : -1;
    }
  }
}

} // namespace

AllAtOnceProblem::AllAtOnceProblem(const EquationSystem& system, const Basis& basis,
                                   const std::vector<Box>& cells, const DataTerm& data_term,
                                   double data_weight, const QuadratureRules& rules)
    : collocation(system, basis, cells, {}), system_(system), measurement_count_(data_term.size()),
      measurement_weight_(data_weight / std::sqrt(std::max<std::size_t>(measurement_count_, 1))) {
  const random_feature::Decomposition& decomposition = *collocation.decomposition;
  const std::size_t block_size = all_at_once_problem_options.max_measurements_per_block;
  for (const DataTerm::Quantity& quantity : data_term.quantities) {
    for (const auto& [subdomain, points] : decomposition.assign_points(quantity.positions)) {
      for (std::size_t first = 0; first < points.size(); first += block_size) {
        const arma::uvec block_points =
            points.subvec(first, std::min<std::size_t>(first + block_size, points.size()) - 1);
        const arma::uvec& indices = data_indices_.emplace_back(block_points + quantity.rows.a);
        data_blocks_.push_back(make_condition_block(
            system.conditions[quantity.condition_index],
            collocation.make_block_side(subdomain, quantity.positions.rows(block_points),
                                        data_term.values.elem(indices)),
            measurement_weight_ / data_term.noise_scales.elem(indices)));
      }
    }
  }
  for (const auto& [condition_index, rule] : rules) {
    const random_feature::SurfacePoints nodes{to_column_matrix(rule.points.inputs, rule.points),
                                              to_column_matrix(rule.points.data, rule.points)};
    const arma::vec quadrature_weights(rule.weights);
    Integral& integral = integrals_.emplace_back();
    for (const auto& [subdomain, points] :
         decomposition.assign_points(nodes.offset_along_normal(-1, system.box))) {
      integral.quadrature_weights.emplace_back(quadrature_weights.elem(points));
      integral.blocks.push_back(
          make_condition_block(system.conditions[condition_index],
                               collocation.make_block_side(subdomain, nodes.positions.rows(points),
                                                           nodes.normals.rows(points)),
                               {}));
    }
  }
}

void AllAtOnceProblem::compute_row_scaling(const PiecewiseFunction& function,
                                           const arma::vec& scales) {
  std::vector<ResidualBlock>& blocks = collocation.blocks;
  parallel_for(blocks.size(),
               [&](std::size_t i) { blocks[i].compute_row_scaling(function, scales, system_); });
  for (Integral& integral : integrals_) {
    double integral_scale = 0;
    for (auto&& [block, weights] : std::views::zip(integral.blocks, integral.quadrature_weights)) {
      block.compute_row_scaling(function, scales, system_);
      integral_scale += arma::accu(weights / block.row_scaling / block.smooth_weights[0]);
    }
    for (auto&& [block, weights] : std::views::zip(integral.blocks, integral.quadrature_weights)) {
      block.row_scaling = weights / integral_scale;
      block.smooth_weights.ones();
    }
  }
}

void AllAtOnceProblem::replace_data_by_predictions(const PiecewiseFunction& solution) {
  for (ResidualBlock& block : data_blocks_) {
    STRATA_ASSERT(block.target.empty());
    block.target = block.compute_residuals(solution) / block.row_scaling;
  }
}

void AllAtOnceProblem::add_uniqueness_probe(const PiecewiseFunction& solution,
                                            const arma::vec& scales, double penalty_weight) {
  const std::size_t subdomain_count = collocation.decomposition->subdomains.size();
  for (std::size_t subdomain = 0; subdomain < subdomain_count; ++subdomain) {
    const ResidualBlock& interior = collocation.blocks[subdomain];
    const std::size_t interior_count = interior.get_point_count();
    const auto point_count =
        std::min(all_at_once_problem_options.probe_points_per_subdomain, interior_count);
    const arma::mat positions = interior.sides.front().get_positions().rows(
        arma::linspace<arma::uvec>(0, interior_count - 1, point_count));
    const arma::vec row_weights(
        point_count,
        arma::fill::value(interior.volume_weight * penalty_weight / std::sqrt(point_count)));
    ResidualBlock& block = probe_blocks_.emplace_back(make_condition_block(
        system_.unknown_values, collocation.make_block_side(subdomain, positions),
        row_weights * (1 / scales.t())));
    block.target = solution.evaluate(positions);
    const arma::vec ramp = 1 + arma::mean(system_.box.to_local(positions), 1) / 2;
    probe_offsets_.emplace_back(arma::repmat(row_weights % ramp, scales.size(), 1));
  }
}

arma::vec AllAtOnceProblem::compute_equation_residuals(const PiecewiseFunction& function) const {
  arma::vec integral_residuals(integrals_.size());
  for (std::size_t i = 0; i < integrals_.size(); ++i) {
    integral_residuals[i] = arma::accu(compute_objectives(integrals_[i].blocks, function));
  }
  return arma::join_cols(compute_objectives(collocation.blocks, function), integral_residuals);
}

arma::vec AllAtOnceProblem::compute_data_residuals(const PiecewiseFunction& function) const {
  arma::vec residuals(measurement_count_);
  parallel_for(data_blocks_.size(), [&](std::size_t i) {
    residuals.elem(data_indices_[i]) =
        data_blocks_[i].compute_residuals(function) / measurement_weight_;
  });
  return residuals;
}

arma::mat AllAtOnceProblem::compute_data_response(const PiecewiseFunction& function,
                                                  const arma::vec& scales,
                                                  const arma::mat& state_steps) const {
  STRATA_ASSERT(state_steps.n_rows == function.weights.size());
  const std::size_t subdomain_size = function.weights.n_elem_slice;
  arma::mat response(measurement_count_, state_steps.n_cols);
  parallel_for(data_blocks_.size(), [&](std::size_t i) {
    const std::size_t first = subdomain_size * data_blocks_[i].sides.front().subdomain_index;
    response.rows(data_indices_[i]) = data_blocks_[i].compute_jacobians(function, scales).front() *
                                      state_steps.rows(first, first + subdomain_size - 1) /
                                      measurement_weight_;
  });
  return response;
}

arma::mat AllAtOnceProblem::compute_data_partials(const PiecewiseFunction& function) const {
  arma::mat partials(measurement_count_, function.fitted_coefficients.size());
  for (std::size_t i = 0; i < data_blocks_.size(); ++i) {
    partials.rows(data_indices_[i]) =
        data_blocks_[i].compute_fitted_jacobian(function) / measurement_weight_;
  }
  return partials;
}

arma::vec AllAtOnceProblem::compute_objective(const PiecewiseFunction& function) const {
  return arma::join_cols(compute_equation_residuals(function),
                         compute_objectives(data_blocks_, function),
                         compute_objectives(probe_blocks_, function));
}

arma::vec AllAtOnceProblem::compute_data_indicators(const PiecewiseFunction& function) const {
  arma::vec squared_norms(function.weights.n_slices);
  for (const ResidualBlock& block : data_blocks_) {
    squared_norms[block.sides.front().subdomain_index] +=
        arma::accu(arma::square(block.compute_residuals(function)));
  }
  return arma::sqrt(squared_norms);
}

// The right-hand sides of the factorization are, in order: the Jacobian's columns for the
// coefficients, the negated residuals, the probe's offsets, and the random signs. The leading rows
// of the R factor of their residuals are the reduced problem.
Linearization AllAtOnceProblem::linearize(const PiecewiseFunction& function,
                                          const arma::vec& scales, double ridge,
                                          double max_factor_entries, double& work) const {
  const std::size_t sample_count = all_at_once_problem_options.trace_sample_count;
  const std::size_t coefficient_count = function.fitted_coefficients.size();
  const std::size_t residual_column = coefficient_count;
  const std::size_t probe_column = residual_column + 1;
  const std::size_t rhs_count = probe_column + 1 + sample_count;
  std::vector<const ResidualBlock*> blocks;
  for (const auto* group : {&data_blocks_, &probe_blocks_, &collocation.blocks}) {
    blocks.append_range(
        std::views::transform(*group, [](const ResidualBlock& block) { return &block; }));
  }
  const auto make_common_rhs = [&](const ResidualBlock& block) {
    arma::mat rhs = arma::join_rows(block.compute_fitted_jacobian(function),
                                    random_feature::compute_rhs(block, function));
    rhs.resize(rhs.n_rows, rhs_count);
    return rhs;
  };
  const auto make_rhs = [&](std::size_t index) {
    arma::mat rhs = make_common_rhs(*blocks[index]);
    if (index < data_blocks_.size()) {
      fill_random_signs(data_indices_[index], rhs);
    } else if (const std::size_t probe_index = index - data_blocks_.size();
               probe_index < probe_blocks_.size()) {
      rhs.col(probe_column) = probe_offsets_[probe_index];
    }
    return rhs;
  };
  BlockSparseQr qr(function.weights.n_slices, function.weights.n_elem_slice, ridge,
                   max_factor_entries, rhs_count);
  random_feature::assemble_jacobian(blocks, function, scales, make_rhs, qr, work);
  for (const Integral& integral : integrals_) {
    Coupling row{.rhs = arma::mat(1, rhs_count)};
    for (const ResidualBlock& block : integral.blocks) {
      row.blocks.push_back(block.sides.front().subdomain_index);
      row.matrices.emplace_back(arma::sum(block.compute_jacobians(function, scales).front(), 0));
      row.rhs += arma::sum(make_common_rhs(block), 0);
    }
    qr.add_coupling(std::move(row));
  }
  const arma::mat state_steps = qr.solve();
  work += qr.get_flop_count();
  const arma::mat& residual_factor = qr.get_residual_factor();
  const arma::mat reduced_rows = residual_factor.head_rows(coefficient_count);
  const double residual_degrees_of_freedom =
      arma::accu(arma::square(residual_factor.tail_cols(sample_count))) /
      static_cast<double>(sample_count);
  return {.reduced = {.r_factor = reduced_rows.head_cols(coefficient_count),
                      .rhs = reduced_rows.col(residual_column)},
          .state_degrees_of_freedom =
              std::max(0.0, static_cast<double>(measurement_count_) - residual_degrees_of_freedom),
          .state_sensitivities = state_steps.head_cols(coefficient_count),
          .state_step = state_steps.col(residual_column),
          .probe_state_step = state_steps.col(probe_column),
          .probe_rhs = reduced_rows.col(probe_column)};
}

} // namespace strata::inverse
