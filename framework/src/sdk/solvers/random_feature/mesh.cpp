#include "sdk/solvers/random_feature/mesh.hpp"

#include <strata/core/assert.hpp>
#include <strata/core/parallel.hpp>
#include <strata/numerics/ridge_qr.hpp>

#include <algorithm>

namespace strata::random_feature {
namespace {

bool is_same_box(const Box& a, const Box& b) {
  return a.low == b.low && a.high == b.high;
}

/// Returns `boxes`, with each one that the plane at `coordinate` along `axis` crosses split there.
std::vector<Box> split_boxes(const std::vector<Box>& boxes, std::size_t axis, double coordinate) {
  std::vector<Box> parts;
  for (const Box& box : boxes) {
    if (box.low[axis] < coordinate && coordinate < box.high[axis]) {
      parts.append_range(box.split(axis, coordinate));
    } else {
      parts.push_back(box);
    }
  }
  return parts;
}

} // namespace

Mesh::Mesh(const EquationSystem& system) : cells{system.box}, system_(&system) {
  for (std::size_t axis = 0; axis < system.get_dimension_count(); ++axis) {
    if (system.is_time_axis(axis)) {
      continue;
    }
    for (const double coordinate : system.cuts[axis]) {
      cells = split_boxes(cells, axis, coordinate);
    }
  }
}

bool Mesh::can_bisect(const Box& cell, std::size_t axis) const {
  return cell.dimension_count <= mesh_options.max_refined_dimension_count &&
         !system_->is_time_axis(axis) &&
         cell.get_length(axis) > mesh_options.min_length_fraction * system_->box.get_length(axis);
}

bool Mesh::bisect_cells(
    const std::function<bool(std::size_t cell_index, std::size_t axis)>& is_marked) {
  std::vector<Box> refined_cells;
  for (std::size_t cell_index = 0; cell_index < cells.size(); ++cell_index) {
    const Box& cell = cells[cell_index];
    std::vector<Box> parts{cell};
    for (std::size_t axis = 0; axis < system_->get_dimension_count(); ++axis) {
      if (can_bisect(cell, axis) && is_marked(cell_index, axis)) {
        parts = split_boxes(parts, axis, cell.get_midpoint(axis));
      }
    }
    refined_cells.append_range(parts);
  }
  const bool has_grown = refined_cells.size() > cells.size();
  cells = std::move(refined_cells);
  return has_grown;
}

bool Mesh::refine(const Decomposition& decomposition, const ErrorIndicator& indicator,
                  double max_residual_norm) {
  const arma::vec& values = indicator.values;
  STRATA_ASSERT(values.size() == decomposition.subdomains.size());
  const double threshold = std::max(mesh_options.marking_fraction * values.max(),
                                    max_residual_norm / std::sqrt(values.size()));
  // A marked cell gets the roughness of its subdomain with the largest indicator.
  std::vector<arma::vec> roughness(cells.size());
  parallel_for(cells.size(), [&](std::size_t cell_index) {
    double max_value = threshold;
    for (std::size_t i = 0; i < decomposition.subdomains.size(); ++i) {
      if (values[i] >= max_value &&
          is_same_box(decomposition.subdomains[i].box, cells[cell_index])) {
        max_value = values[i];
        roughness[cell_index] = indicator.compute_roughness(i);
      }
    }
  });
  return bisect_cells([&](std::size_t cell_index, std::size_t axis) {
    const arma::vec& cell_roughness = roughness[cell_index];
    return !cell_roughness.empty() &&
           cell_roughness[axis] >= mesh_options.roughness_fraction * cell_roughness.max();
  });
}

bool Mesh::refine_boundary_layers(const Decomposition& decomposition,
                                  const ErrorIndicator& indicator, double max_residual_norm) {
  const auto layers = indicator.find_unresolved_layers(max_residual_norm);
  return bisect_cells([&](std::size_t cell_index, std::size_t axis) {
    return std::ranges::any_of(layers, [&](const auto& layer) {
      const auto [subdomain_index, normal_axis] = layer;
      return normal_axis == axis &&
             is_same_box(decomposition.subdomains[subdomain_index].box, cells[cell_index]);
    });
  });
}

void Mesh::refine_uniformly(double min_cell_count) {
  bool has_grown = true;
  while (has_grown && static_cast<double>(cells.size()) < min_cell_count) {
    has_grown = bisect_cells([](std::size_t /*cell_index*/, std::size_t /*axis*/) { return true; });
  }
}

bool Mesh::can_merge(const Box& lower, const Box& upper) const {
  const Box hull = lower.compute_hull(upper);
  for (std::size_t axis = 0; axis < lower.dimension_count; ++axis) {
    const double coordinate = lower.high[axis];
    const auto [lower_part, upper_part] = hull.split(axis, coordinate);
    if (is_same_box(lower_part, lower) && is_same_box(upper_part, upper)) {
      const double ratio = lower.get_length(axis) / upper.get_length(axis);
      return ratio > mesh_options.merge_length_ratios.low &&
             ratio < mesh_options.merge_length_ratios.high &&
             !std::ranges::contains(system_->cuts[axis], coordinate);
    }
  }
  return false;
}

void Mesh::coarsen(const PiecewiseFunction& solution, const Basis& basis, const arma::vec& scales,
                   double max_residual_norm) {
  const Stencils& stencils = basis.stencils;
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  arma::mat scaled_values; // A column for each pair and unknown.
  for (std::size_t lower = 0; lower < cells.size(); ++lower) {
    for (std::size_t upper = 0; upper < cells.size(); ++upper) {
      if (lower != upper && can_merge(cells[lower], cells[upper])) {
        pairs.emplace_back(lower, upper);
        const Box hull = cells[lower].compute_hull(cells[upper]);
        const arma::mat values = solution.evaluate(hull.to_global(stencils.interior));
        scaled_values = arma::join_rows(scaled_values, values.each_row() / scales.t());
      }
    }
  }
  if (pairs.empty()) {
    return;
  }
  const arma::mat& sines = stencils.interior_values->sines;
  const arma::mat fit_errors =
      scaled_values - sines * solve_ridge(sines, scaled_values, mesh_options.merge_ridge);
  const std::size_t derivative_order = std::max<std::size_t>(system_->get_max_order(), 2);
  const double max_fit_error = std::pow(mesh_options.merge_error_fraction, derivative_order) *
                               max_residual_norm / std::sqrt(cells.size());
  std::vector<bool> is_merged(cells.size());
  std::vector<bool> is_removed(cells.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const auto [lower, upper] = pairs[i];
    const Box hull = cells[lower].compute_hull(cells[upper]);
    const double fit_error =
        arma::norm(fit_errors.cols(i * scales.size(), (i + 1) * scales.size() - 1), "fro") *
        std::sqrt(system_->compute_volume_fraction(hull) / static_cast<double>(fit_errors.n_rows));
    if (!is_merged[lower] && !is_merged[upper] && fit_error < max_fit_error) {
      cells[lower] = hull;
      is_merged[lower] = is_merged[upper] = is_removed[upper] = true;
    }
  }
  std::vector<Box> coarsened_cells;
  for (std::size_t cell_index = 0; cell_index < cells.size(); ++cell_index) {
    if (!is_removed[cell_index]) {
      coarsened_cells.push_back(cells[cell_index]);
    }
  }
  cells = std::move(coarsened_cells);
}

void Mesh::set_time_window(double start_time, double end_time) {
  if (const auto& time = system_->time) {
    for (Box& cell : cells) {
      cell.low[time->axis] = std::min(start_time, end_time);
      cell.high[time->axis] = std::max(start_time, end_time);
    }
  }
}

void Mesh::serialize(Snapshot& snapshot) {
  snapshot.carry_each(cells, [&](Box& cell) {
    snapshot.carry(cell.dimension_count);
    for (std::size_t axis = 0; axis < cell.dimension_count; ++axis) {
      snapshot.carry(cell.low[axis], cell.high[axis]);
    }
  });
}

} // namespace strata::random_feature
