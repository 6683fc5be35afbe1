// Anisotropic h-refinement by bisection, with maximum marking, and coarsening between time windows.
#pragma once

#include "sdk/solvers/random_feature/error_indicator.hpp"

namespace strata::random_feature {

/// The tuning constants of refinement and coarsening.
struct MeshOptions {
  /// Above this dimension, bisection gains too little, and the solver raises the degree instead.
  std::size_t max_refined_dimension_count = 4;
  /// A subdomain is marked if its indicator is at least this fraction of the largest.
  double marking_fraction = 0.2;
  /// It is bisected along each axis that has at least this fraction of its largest roughness.
  double roughness_fraction = 0.78;
  /// A cell is not bisected once its length is this fraction of the domain's.
  double min_length_fraction = 1e-9;
  /// The fit error that merging two cells may cause, as a fraction of the residual target. It
  /// applies once for each order of derivative, since each turns an error into a larger residual.
  double merge_error_fraction = 0.15;
  double merge_ridge = 1e-14; ///< The ridge of the fit on a merged cell.
  /// Two cells may merge only if the ratio of their lengths is strictly inside this interval.
  Interval merge_length_ratios{0.49, 2.01};
};
inline constexpr MeshOptions mesh_options;

/// The boxes into which a time window, or a steady problem's domain, is divided.
class Mesh {
public:
  /// Divides the bounding box of `system`, which must outlive the mesh, at its spatial cuts.
  explicit Mesh(const EquationSystem& system);

  /// Bisects each cell that has a subdomain in `decomposition` whose `indicator` is at least both
  /// `marking_fraction` of the maximum and `max_residual_norm` / √(subdomain count). It bisects
  /// along each axis for which `can_bisect` holds and that has at least `roughness_fraction` of the
  /// largest roughness. Returns whether any cell was bisected.
  bool refine(const Decomposition& decomposition, const ErrorIndicator& indicator,
              double max_residual_norm);
  /// Bisects, along the layer's normal, the cells in which `indicator` finds an unresolved boundary
  /// layer with a residual above `max_residual_norm`. Returns whether any cell was bisected.
  bool refine_boundary_layers(const Decomposition& decomposition, const ErrorIndicator& indicator,
                              double max_residual_norm);
  /// Bisects all cells along every spatial axis until there are `min_cell_count`, or none can be.
  void refine_uniformly(double min_cell_count);
  /// Merges disjoint pairs of cells for which `can_merge` holds, if one subdomain with `basis` fits
  /// `solution` on their union with an error, relative to `scales`, less than
  /// `merge_error_fraction`ⁿ · `max_residual_norm` / √(cell count). n is the equations' order, and
  /// at least 2.
  void coarsen(const PiecewiseFunction& solution, const Basis& basis, const arma::vec& scales,
               double max_residual_norm);
  /// Makes all cells span the times from `start_time` to `end_time`, which may be in either order.
  /// It has no effect on a steady problem.
  void set_time_window(double start_time, double end_time);
  /// Saves `cells` to `snapshot` or, if `snapshot` is restoring, overwrites `cells` from it.
  void serialize(Snapshot& snapshot);

  std::vector<Box> cells;

private:
  /// Bisects each cell along the axes for which `is_marked` and `can_bisect` hold. Returns whether
  /// any cell was bisected.
  bool bisect_cells(const std::function<bool(std::size_t cell_index, std::size_t axis)>& is_marked);
  /// Returns whether `axis` is spatial, `cell` has at most `max_refined_dimension_count`
  /// dimensions, and its length along `axis` exceeds `min_length_fraction` of the domain's.
  bool can_bisect(const Box& cell, std::size_t axis) const;
  /// Returns whether `lower` and `upper`, in that order along some axis, partition one box, the
  /// ratio of their lengths is strictly inside `merge_length_ratios`, and their common face is not
  /// on one of the system's `cuts`.
  bool can_merge(const Box& lower, const Box& upper) const;

  const EquationSystem* system_;
};

} // namespace strata::random_feature
