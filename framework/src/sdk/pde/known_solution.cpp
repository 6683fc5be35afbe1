#include "sdk/pde/known_solution.hpp"
#include "sdk/expression/program.hpp"
#include "sdk/pde/region.hpp"
#include "sdk/pde/solution_error.hpp"

#include <fmt/format.h>

#include <cmath>

namespace strata {
namespace {

/// Returns a panel with `title` that plots `values` over `points`. `label` names the quantity.
Panel make_titled_panel(const Points& points, std::span<const double> values,
                        const std::string& label, std::string title) {
  Panel panel = draw(points, values, label);
  panel.title = std::move(title);
  return panel;
}

/// Returns the sentence of a caption that applies if plots show only a slice of `domain`.
std::string format_slice_note(const Domain& domain) {
  return domain.get_dimension_count() > 2
             ? " The other coordinates are at the middle of their ranges."
             : "";
}

} // namespace

std::shared_ptr<const Points> KnownSolution::get_grid(std::size_t points_per_axis,
                                                      std::size_t axis_count) const {
  const std::lock_guard lock(grid_mutex_);
  auto& points = grids_[{points_per_axis, axis_count}];
  if (!points) {
    points = std::make_shared<Points>(equations_.domain.make_grid(points_per_axis, axis_count));
  }
  return points;
}

std::shared_ptr<const Points>
KnownSolution::get_grid(std::optional<std::size_t> points_per_axis) const {
  constexpr std::array<std::size_t, max_coordinates> default_sizes{1000, 100, 25, 12, 7,
                                                                   5,    4,   3,  3,  3};
  const std::size_t axis_count = equations_.domain.get_dimension_count();
  return get_grid(points_per_axis.value_or(default_sizes[axis_count - 1]), axis_count);
}

std::shared_ptr<const Points> KnownSolution::get_plot_grid() const {
  return equations_.domain.get_dimension_count() == 1 ? get_grid(200, 1) : get_grid(50, 2);
}

std::shared_ptr<const Points> make_scattered_points(const Domain& domain) {
  constexpr std::size_t point_count = 16384;
  const auto points = std::make_shared<Points>(Points{domain.get_coordinates()});
  Region(domain, {}).sample_points(Random(0).stream("test points"), 0, point_count, points->batch);
  return points;
}

// A grid is unsuitable in many dimensions, since most of its points lie on the boundary.
std::shared_ptr<const Points> KnownSolution::get_test_points() const {
  constexpr std::size_t max_grid_dimension_count = 4;
  const Domain& domain = equations_.domain;
  return domain.get_dimension_count() <= max_grid_dimension_count ? get_grid(std::nullopt)
                                                                  : make_scattered_points(domain);
}

bool KnownSolution::is_known(std::size_t unknown_index) const {
  const Equations::Unknown& unknown = equations_.unknowns[unknown_index];
  return unknown.exact || !unknown.reference.empty();
}

ReferenceValues KnownSolution::evaluate_exact(std::shared_ptr<const Points> points) const {
  ReferenceValues result{std::move(points)};
  for (const auto& unknown : equations_.unknowns) {
    result.values.push_back(unknown.exact ? evaluate(*unknown.exact, result.points->batch)
                                          : std::vector<double>());
  }
  return result;
}

ReferenceValues KnownSolution::collect_reference_values() const {
  ReferenceValues result{equations_.reference_points};
  for (const auto& unknown : equations_.unknowns) {
    result.values.push_back(unknown.reference);
  }
  return result;
}

const ReferenceValues& KnownSolution::get_test_values() const {
  const std::lock_guard lock(values_mutex_);
  if (test_values_) {
    return *test_values_;
  }
  ReferenceValues result =
      equations_.reference_points ? collect_reference_values() : evaluate_exact(get_test_points());
  for (const std::vector<double>& values : result.values) {
    const auto nonfinite =
        std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
    if (nonfinite != values.end()) {
      throw Error(ErrorCode::not_finite,
                  fmt::format("The exact solution is {} at {}.", *nonfinite,
                              describe(equations_.domain.get_coordinates(), result.points->batch,
                                       nonfinite - values.begin())));
    }
  }
  return test_values_.emplace(std::move(result));
}

const ReferenceValues& KnownSolution::get_plot_values() const {
  const std::lock_guard lock(values_mutex_);
  return plot_values_ ? *plot_values_ : plot_values_.emplace(evaluate_exact(get_plot_grid()));
}

Figure make_solution_figure(const Equations& equations, const Predictor& predict,
                            const ReferenceValues& plot_values,
                            const std::string& reference_title) {
  Figure figure{"solution", "Solution",
                "The network's solution; any that it is held against, and their difference; and "
                "what it leaves of the scaled equations." +
                    format_slice_note(equations.domain)};
  const Points& points = *plot_values.points;
  const arma::mat predicted = to_column_matrix(predict(points.batch), points.batch);
  for (std::size_t unknown = 0; unknown < plot_values.values.size(); ++unknown) {
    if (equations.unknowns[unknown].is_constant()) {
      continue;
    }
    const std::string& name = equations.unknowns[unknown].name;
    figure.panels.push_back(
        make_titled_panel(points, {predicted.colptr(unknown), predicted.n_rows}, name, "Network"));
    const std::vector<double>& expected = plot_values.values[unknown];
    if (expected.empty()) {
      continue;
    }
    arma::mat errors(arma::size(predicted));
    errors.col(unknown) = predicted.col(unknown) - arma::vec(expected);
    errors = remove_gauge_modes(equations, points.batch, errors);
    figure.panels.push_back(make_titled_panel(points, expected, name, reference_title));
    figure.panels.push_back(make_titled_panel(points, {errors.colptr(unknown), errors.n_rows},
                                              "error in " + name, "Difference"));
    if (auto& map = figure.panels.back().map) {
      map->diverging = true;
    }
  }
  return figure;
}

Figure KnownSolution::make_figure() const {
  Figure figure{"problem", "The problem",
                "The problem's given functions and exact solution." +
                    format_slice_note(equations_.domain)};
  const auto points = get_plot_grid();
  for (const auto& [name, formula] : equations_.shown) {
    figure.panels.push_back(
        make_titled_panel(*points, evaluate(formula, points->batch), name, name));
  }
  for (const auto& unknown : equations_.unknowns) {
    if (unknown.exact && !unknown.is_constant()) {
      figure.panels.push_back(make_titled_panel(*points, evaluate(*unknown.exact, points->batch),
                                                unknown.name, "Exact " + unknown.name));
    }
  }
  return figure;
}

} // namespace strata
