#include "sdk/verification/measurement_figure.hpp"

#include "sdk/expression/program.hpp"
#include "sdk/pde/region.hpp"
#include "sdk/pde/structure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace strata::verification {
namespace {

constexpr std::size_t max_plotted_point_count = 400; ///< For each measured quantity.
constexpr std::size_t curve_point_count = 300;

/// Returns `row` of `rows`, each of which has a value for each point of `batch`.
std::vector<double> extract_row(const std::vector<double>& rows, std::size_t row,
                                const Batch& batch) {
  return {std::from_range, std::span(rows).subspan(row * batch.points, batch.points)};
}

/// Returns `derivative` of the output `unknown` of `predict` at `points`, by central differences.
/// The stencil is shifted inward at the faces of the bounding box of `domain`.
std::vector<double> predict_derivative(std::size_t unknown, Derivative derivative,
                                       const Domain& domain, const Predictor& predict,
                                       const Batch& points) {
  constexpr double relative_step = 1e-4;
  if (order(derivative) == 0) {
    return extract_row(predict(points), unknown, points);
  }
  const std::size_t axis = std::ranges::max_element(derivative) - derivative.begin();
  const auto& [name, low, high] = domain.get_coordinates()[axis];
  const double step = relative_step * static_cast<double>(order(derivative)) * (high - low);
  --derivative[axis];
  Batch backward = points;
  Batch forward = points;
  for (std::size_t index = axis * points.points; index < (axis + 1) * points.points; ++index) {
    backward.inputs[index] = std::clamp(points.inputs[index] - step, low, high - 2 * step);
    forward.inputs[index] = backward.inputs[index] + 2 * step;
  }
  std::vector<double> values = predict_derivative(unknown, derivative, domain, predict, forward);
  std::ranges::transform(values, predict_derivative(unknown, derivative, domain, predict, backward),
                         values.begin(),
                         [step](double a, double b) { return (a - b) / (2 * step); });
  return values;
}

/// Returns `formula` at `points`, with the outputs of `predict` for its unknowns.
std::vector<double> predict_formula(const Expr& formula, const Domain& domain,
                                    const Predictor& predict, const Batch& points) {
  // Each unknown's values become a row of the batch's data, which a normal leaf reads.
  Batch batch{.points = points.points, .inputs = points.inputs};
  const Expr data_formula = substitute(formula, [&](const Expr& leaf) {
    if (leaf->operation != Operation::unknown) {
      return leaf;
    }
    batch.data.append_range(
        predict_derivative(leaf->index, get_derivative(leaf), domain, predict, points));
    return make_normal_leaf(batch.data.size() / points.points - 1);
  });
  return evaluate(data_formula, batch);
}

/// Returns a panel of `measurements` of `condition` and the curve that `predict` fits to them,
/// along the only coordinate of `domain`.
Panel make_curve_panel(const Condition& condition, const Batch& measurements, const Domain& domain,
                       const Predictor& predict) {
  const Batch grid = domain.make_grid(curve_point_count, 1).batch;
  const std::vector<double> values =
      predict_formula(condition.measured_formula, domain, predict, grid);
  Series curve{"fitted", Series::Style::line};
  for (std::size_t point = 0; point < grid.points; ++point) {
    if (std::isfinite(values[point])) { // A logarithm, for example, may be undefined somewhere.
      curve.x.push_back(grid.inputs[point]);
      curve.y.push_back(values[point]);
    }
  }
  return {condition.measured_name,
          {domain.get_coordinates()[0].name},
          {condition.measured_name},
          {{"measured", Series::Style::points, measurements.inputs, measurements.data}, curve}};
}

/// Returns a panel of the `measured` against the `fitted` values of the quantity `name`.
Panel make_parity_panel(const std::string& name, const std::vector<double>& fitted,
                        const std::vector<double>& measured) {
  const auto [minimum, maximum] = std::ranges::minmax(fitted);
  return {name,
          {"fitted " + name},
          {"measured " + name},
          {{"", Series::Style::points, fitted, measured},
           {"", Series::Style::guide, {minimum, maximum}, {minimum, maximum}}}};
}

} // namespace

Figure make_measurement_figure(const Equations& equations, const Predictor& predict) {
  Figure figure{"measurements", "Measurements and the fit",
                fmt::format("The measured values beside the fitted ones, and the residuals, which "
                            "should show no pattern. At most {} of each are drawn.",
                            max_plotted_point_count)};
  const Domain& domain = equations.domain;
  for (const Condition& condition : equations.conditions) {
    if (!condition.measured) {
      continue;
    }
    Batch measurements;
    Region(domain, condition)
        .sample_points(Random(0), 0, std::min(max_plotted_point_count, condition.measured->points),
                       measurements);
    const std::vector<double> fitted =
        predict_formula(condition.measured_formula, domain, predict, measurements);
    if (!std::ranges::all_of(fitted, [](double value) { return std::isfinite(value); })) {
      continue;
    }
    const std::string& name = condition.measured_name;
    figure.panels.push_back(domain.get_dimension_count() == 1
                                ? make_curve_panel(condition, measurements, domain, predict)
                                : make_parity_panel(name, fitted, measurements.data));
    std::vector<double> residuals(measurements.points);
    std::ranges::transform(measurements.data, fitted, residuals.begin(), std::minus());
    for (std::size_t axis = 0; axis < domain.get_dimension_count(); ++axis) {
      const auto& [coordinate, low, high] = domain.get_coordinates()[axis];
      figure.panels.push_back({fmt::format("Residuals of {}, along {}", name, coordinate),
                               {coordinate},
                               {"measured − fitted"},
                               {{"", Series::Style::points,
                                 extract_row(measurements.inputs, axis, measurements), residuals},
                                {"", Series::Style::guide, {low, high}, {0, 0}}}});
    }
  }
  return figure;
}

} // namespace strata::verification
