// Adds measurements to a problem, from memory or from a known solution. Files are read in pde_io.
#include "sdk/pde/measurements.hpp"

#include "sdk/expression/program.hpp"
#include "sdk/pde/duplicate_measurements.hpp"
#include "sdk/pde/structure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace strata {

Batch make_measurement_batch(const std::vector<Measurement>& measurements,
                             std::size_t dimension_count) {
  Batch batch{.points = measurements.size(),
              .data = {std::from_range, std::views::transform(measurements, &Measurement::value)}};
  for (std::size_t axis = 0; axis < dimension_count; ++axis) {
    for (const Measurement& measurement : measurements) {
      batch.inputs.push_back(measurement.position[axis]);
    }
  }
  return batch;
}

void add_measurements(const Expr& formula, const std::string& name,
                      std::shared_ptr<const Batch> values, Equations& equations) {
  const Expr unmarked = remove_jumps(formula);
  if (collect_unknowns(unmarked).empty() ||
      !collect_nodes({&unmarked, 1}, Operation::normal).empty()) {
    throw Error(ErrorCode::type_mismatch,
                "A measured formula must have an unknown in it, and no normal derivative.",
                {{"name", name}});
  }
  for (Condition& condition : equations.conditions) {
    if (condition.measured && condition.measured_formula->hash == unmarked->hash) {
      condition.measured =
          std::make_shared<Batch>(merge_measurements({*condition.measured, *values}));
      return;
    }
  }
  const Expr residual = unmarked - make_normal_leaf(0); // That leaf reads a batch's data.
  equations.conditions.push_back({.residuals = {residual},
                                  .marked_residuals = {residual},
                                  .factor = default_condition_weight,
                                  .measured = std::move(values),
                                  .measured_formula = unmarked,
                                  .measured_name = is_plain_unknown(unmarked)
                                                       ? equations.unknowns.at(unmarked->index).name
                                                       : name});
}

void Equations::measurements(const Expr& formula, const Batch& values, const std::string& name) {
  if (values.points == 0 || values.data.size() != values.points ||
      values.inputs.size() != values.points * domain.get_dimension_count()) {
    throw Error(ErrorCode::shape_mismatch,
                "Measurements have a row for each coordinate, and one of values as their data.");
  }
  add_measurements(formula, name.empty() ? "the measured formula" : name,
                   std::make_shared<Batch>(merge_measurements({values})), *this);
}

void Equations::noise(const Expr& formula, double deviation) {
  if (!(deviation > 0)) {
    throw Error(ErrorCode::out_of_range,
                "The noise is a standard deviation, over 0. For exact values leave it out.",
                {{"value", fmt::to_string(deviation)}});
  }
  const Expr unmarked = remove_jumps(formula);
  std::erase_if(noises, [&](const auto& entry) { return entry.first->hash == unmarked->hash; });
  noises.emplace_back(unmarked, deviation);
}

std::optional<double> Equations::get_noise(const Expr& formula) const {
  const auto entry =
      std::ranges::find(noises, formula->hash, [](const auto& pair) { return pair.first->hash; });
  return entry == noises.end() ? std::nullopt : std::optional(entry->second);
}

void Equations::simulate_measurements(std::size_t points, std::uint64_t seed) {
  const auto solved = std::span(unknowns).first(solved_unknowns());
  const auto is_known = [](const Unknown& unknown) { return unknown.exact.has_value(); };
  const bool has_exact = std::ranges::any_of(solved, is_known);
  if (points == 0 || points > max_measurement_count || !has_exact) {
    throw Error(has_exact ? ErrorCode::out_of_range : ErrorCode::missing_value,
                fmt::format("Simulated measurements need `exact`, and from 1 to {} points.",
                            max_measurement_count));
  }
  require_points(conditions.front());
  const Random random = Random(seed).stream("measurements");
  std::vector<Measurement> samples;
  for (std::uint64_t attempt = 0; samples.size() < points; ++attempt) {
    Position position{};
    for (std::size_t axis = 0; axis < domain.get_dimension_count(); ++axis) {
      const auto& [name, low, high] = domain.get_coordinates()[axis];
      position[axis] = std::lerp(low, high, random.stream(attempt).uniform(axis));
    }
    if (domain.contains(position)) {
      samples.push_back({position, 0});
    }
  }
  Batch batch = make_measurement_batch(samples, domain.get_dimension_count());
  for (std::size_t index = 0; index < solved.size(); ++index) {
    const Unknown& unknown = solved[index];
    if (!unknown.exact) {
      continue;
    }
    batch.data = evaluate(*unknown.exact, batch);
    const Random noise_random = random.stream("noise").stream(index);
    for (std::size_t point = 0; point < points; ++point) {
      batch.data[point] +=
          get_noise(make_unknown_leaf(index)).value_or(0) * noise_random.normal(point);
    }
    measurements(make_unknown_leaf(index), batch);
  }
}

} // namespace strata
