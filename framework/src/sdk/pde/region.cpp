#include "sdk/pde/region.hpp"
#include "sdk/expression/program.hpp"
#include "sdk/pde/sobol.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

/// Returns the column `point` of `rows`, a row-major matrix with `point_count` columns.
Position get_column(const std::vector<double>& rows, std::size_t point_count, std::size_t point) {
  Position position{};
  for (std::size_t i = 0; i * point_count < rows.size(); ++i) {
    position[i] = rows[i * point_count + point];
  }
  return position;
}

/// Sets the column `point` of `rows` to `position`.
void set_column(std::vector<double>& rows, std::size_t point_count, std::size_t point,
                const Position& position) {
  for (std::size_t i = 0; i * point_count < rows.size(); ++i) {
    rows[i * point_count + point] = position[i];
  }
}

} // namespace

Region::Region(Domain domain, Condition condition)
    : domain_(std::move(domain)), condition_(std::move(condition)),
      faces_(domain_.find_faces(condition_.boundaries)) {
  double area = 0;
  for (const auto& face : faces_) {
    cumulative_areas_.push_back(area += face.area);
  }
  for (double& cumulative_area : cumulative_areas_) {
    cumulative_area /= area;
  }
  if (!condition_.point.empty() || condition_.measured ||
      (domain_.is_box() && !condition_.selector)) {
    return;
  }
  constexpr std::size_t proposal_count = 16384;
  Batch proposals;
  propose_points(Random(0), 0, proposal_count, proposals);
  const std::size_t accepted_count = find_accepted_indices(proposals).size();
  if (accepted_count < 4) {
    throw Error(ErrorCode::out_of_range,
                faces_.empty() && !condition_.selector
                    ? "The domain is empty: its shapes leave nothing of the box."
                    : fmt::format("The condition on '{}' selects no points.", get_name()));
  }
  acceptance_rate_ = static_cast<double>(accepted_count) / proposal_count;
}

std::string Region::get_name() const {
  if (!condition_.point.empty()) {
    return fmt::format("({})", fmt::join(condition_.point, ", "));
  }
  if (condition_.measured) {
    return "measurements";
  }
  const std::string location =
      faces_.empty() ? "inside" : fmt::to_string(fmt::join(condition_.boundaries, ", "));
  return condition_.is_integral ? "integral, " + location : location;
}

void Region::sample_points(const Random& random, std::uint64_t step, std::size_t point_count,
                           Batch& batch) const {
  if (condition_.measured) {
    return sample_measurements(random, step, point_count, batch);
  }
  if (!condition_.point.empty()) {
    batch = {.points = point_count};
    for (const double coordinate : condition_.point) {
      batch.inputs.insert(batch.inputs.end(), point_count, coordinate);
    }
    return;
  }
  if (domain_.is_box() && !condition_.selector) {
    return propose_points(random, step * point_count, point_count, batch);
  }
  batch.points = point_count;
  batch.inputs.resize(domain_.get_dimension_count() * point_count);
  batch.data.resize(faces_.empty() ? 0 : batch.inputs.size());
  const auto initial_count =
      static_cast<std::size_t>(static_cast<double>(point_count) / acceptance_rate_) + 1;
  Batch proposals;
  for (std::size_t attempt = 0, filled_count = 0; filled_count < point_count; ++attempt) {
    const std::size_t count = attempt == 0 ? initial_count : initial_count / 16 + 16;
    propose_points(random.stream(attempt), step * count, count, proposals);
    for (const std::size_t point : find_accepted_indices(proposals)) {
      if (filled_count < point_count) {
        set_column(batch.inputs, point_count, filled_count,
                   get_column(proposals.inputs, count, point));
        set_column(batch.data, point_count, filled_count++,
                   get_column(proposals.data, count, point));
      }
    }
  }
}

// Successive steps go through all measurements in a random order, with a new order in each epoch.
void Region::sample_measurements(const Random& random, std::uint64_t step, std::size_t point_count,
                                 Batch& batch) const {
  const Batch& measurements = *condition_.measured;
  if (point_count == measurements.points) {
    batch = measurements;
    return;
  }
  batch.points = point_count;
  batch.inputs.resize(domain_.get_dimension_count() * point_count);
  batch.data.resize(point_count);
  for (std::size_t point = 0; point < point_count; ++point) {
    const std::uint64_t sequence_index = step * point_count + point;
    const std::size_t source_index =
        random.stream(sequence_index / measurements.points)
            .permuted(sequence_index % measurements.points, measurements.points);
    set_column(batch.inputs, point_count, point,
               get_column(measurements.inputs, measurements.points, source_index));
    batch.data[point] = measurements.data[source_index];
  }
}

void Region::propose_points(const Random& random, std::uint64_t first_index,
                            std::size_t point_count, Batch& batch) const {
  batch.points = point_count;
  batch.inputs.resize(domain_.get_dimension_count() * point_count);
  batch.data.resize(faces_.empty() ? 0 : batch.inputs.size());
  for (std::size_t i = 0; i < domain_.get_dimension_count(); ++i) {
    const std::span row(&batch.inputs[i * point_count], point_count);
    generate_sobol(random, i, first_index, point_count, row.data());
    if (faces_.empty()) {
      const double low = domain_.get_coordinates()[i].low;
      const double length = domain_.get_coordinates()[i].high - low;
      for (double& value : row) {
        value = low + length * value;
      }
    }
  }
  if (!faces_.empty()) {
    map_to_faces(batch);
  }
}

// The first Sobol coordinate selects a face, and its remainder is the first parameter on that face.
// A closed curve therefore gets evenly spaced points.
void Region::map_to_faces(Batch& batch) const {
  for (std::size_t point = 0; point < batch.points; ++point) {
    Position unit = get_column(batch.inputs, batch.points, point);
    const std::size_t face =
        std::ranges::lower_bound(cumulative_areas_, unit[0]) - cumulative_areas_.begin();
    const double start = face == 0 ? 0 : cumulative_areas_[face - 1];
    unit[0] = (unit[0] - start) / (cumulative_areas_[face] - start);
    Position position{};
    Position normal{};
    faces_[face].map_point(unit.data(), position, normal);
    set_column(batch.inputs, batch.points, point, position);
    set_column(batch.data, batch.points, point, normal);
  }
}

std::vector<std::size_t> Region::find_accepted_indices(const Batch& proposals) const {
  const std::vector<double> selected = evaluate(condition_.selector.value_or(1), proposals);
  std::vector<std::size_t> indices;
  for (std::size_t point = 0; point < proposals.points; ++point) {
    // A point of a face is on the boundary if the domain lies just behind it.
    Position inner_position = get_column(proposals.inputs, proposals.points, point);
    const Position normal = get_column(proposals.data, proposals.points, point);
    for (std::size_t i = 0; i < domain_.get_dimension_count(); ++i) {
      const Coordinate& coordinate = domain_.get_coordinates()[i];
      inner_position[i] -= 1e-9 * (coordinate.high - coordinate.low) * normal[i];
    }
    if (selected[point] != 0 && domain_.contains(inner_position)) {
      indices.push_back(point);
    }
  }
  return indices;
}

} // namespace strata
