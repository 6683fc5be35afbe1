#include "sdk/pde/solids.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace strata {
namespace {

constexpr double max_grid_point_count = 2e7;

double get_length(const Coordinate& coordinate) {
  return coordinate.high - coordinate.low;
}

/// Returns the face of `box` at the low end of `axis` or, if `is_high`, at its high end.
Domain::Face make_box_face(const std::vector<Coordinate>& box, std::size_t axis, bool is_high) {
  const auto map_point = [box, axis, is_high](const double* unit, Position& position,
                                              Position& normal) {
    for (std::size_t i = 0; i < box.size(); ++i) {
      if (i != axis) {
        position[i] = box[i].low + get_length(box[i]) * *unit++;
      }
    }
    position[axis] = is_high ? box[axis].high : box[axis].low;
    normal[axis] = is_high ? 1 : -1;
  };
  return {.names = {"edge", box[axis].name + (is_high ? ".max" : ".min")},
          .area = 1,
          .map_point = map_point,
          .index = is_high ? 2 * axis + 1 : 2 * axis};
}

} // namespace

Domain::Domain(std::vector<Coordinate> coordinates) : coordinates_(std::move(coordinates)) {
  if (get_dimension_count() > max_coordinates) {
    throw Error(ErrorCode::limit_exceeded,
                fmt::format("A domain has at most {} coordinates.", max_coordinates),
                {{"limit", std::to_string(max_coordinates)}});
  }
  std::set<std::string> names;
  for (std::size_t axis = 0; axis < get_dimension_count(); ++axis) {
    const Coordinate& coordinate = coordinates_[axis];
    if (!(get_length(coordinate) > 0) || !std::isfinite(get_length(coordinate))) {
      throw Error(ErrorCode::out_of_range,
                  fmt::format("The domain is empty: '{}' goes from {} to {}.", coordinate.name,
                              coordinate.low, coordinate.high),
                  {{"name", coordinate.name}});
    }
    if (!names.insert(coordinate.name).second) {
      throw Error(ErrorCode::duplicate_name,
                  fmt::format("Two coordinates are named '{}'.", coordinate.name),
                  {{"name", coordinate.name}});
    }
    faces_.push_back(make_box_face(coordinates_, axis, false));
    faces_.push_back(make_box_face(coordinates_, axis, true));
  }
}

void Domain::keep(const Solid& solid) {
  add_part({solid, false}, {"edge", "wall"});
}

void Domain::remove(const Solid& solid, const std::string& name) {
  add_part({solid, true}, {name});
}

void Domain::set_periodic(std::size_t axis) {
  std::erase(faces_.at(2 * axis).names, "edge");
  std::erase(faces_.at(2 * axis + 1).names, "edge");
}

void Domain::add_part(const Part& part, const std::vector<std::string>& names) {
  validate_solid(part.solid, get_dimension_count());
  parts_.push_back(part);
  for (Face& face : make_faces(part.solid, coordinates_, part.is_hole)) {
    face.names = names;
    face.index = faces_.size();
    faces_.push_back(std::move(face));
  }
}

bool Domain::contains(const Position& position) const {
  constexpr double tolerance = 1e-12;
  for (std::size_t i = 0; i < get_dimension_count(); ++i) {
    const double fraction = (position[i] - coordinates_[i].low) / get_length(coordinates_[i]);
    if (fraction < -tolerance || fraction > 1 + tolerance) {
      return false;
    }
  }
  return std::ranges::all_of(parts_, [&](const Part& part) {
    const double distance =
        compute_signed_distance(part.solid, position) / get_length(coordinates_[0]);
    return (part.is_hole ? -distance : distance) >= -tolerance;
  });
}

std::vector<Domain::Face> Domain::find_faces(const std::vector<std::string>& names) const {
  std::vector<std::string> valid_names;
  std::vector<Face> matches;
  for (const Face& face : faces_) {
    valid_names.insert(valid_names.end(), face.names.begin(), face.names.end());
    if (std::ranges::find_first_of(face.names, names) != face.names.end()) {
      matches.push_back(face);
    }
  }
  for (const std::string& name : names) {
    if (!std::ranges::contains(valid_names, name)) {
      const Error error = make_unknown_name_error(fmt::format("There is no boundary '{}'.", name),
                                                  name, valid_names);
      throw Error(error,
                  fmt::format("{} The boundaries are {}.", error.what(),
                              fmt::join(std::set(valid_names.begin(), valid_names.end()), ", ")));
    }
  }
  return matches;
}

Points Domain::make_grid(std::size_t points_per_axis, std::size_t axis_count) const {
  const double cell_count = std::pow(points_per_axis, axis_count);
  if (cell_count > max_grid_point_count) {
    throw Error(
        ErrorCode::limit_exceeded,
        fmt::format("A grid of {} a side in {} coordinates has {:.3g} points, and the limit "
                    "is {:.3g}.",
                    points_per_axis, axis_count, cell_count, max_grid_point_count),
        {{"value", fmt::to_string(cell_count)}, {"limit", fmt::to_string(max_grid_point_count)}});
  }
  Points points{coordinates_, {}, Points::Grid{points_per_axis, axis_count}};
  std::vector<std::vector<double>> rows(get_dimension_count());
  for (std::size_t cell = 0; cell < static_cast<std::size_t>(cell_count); ++cell) {
    Position position{};
    for (std::size_t i = 0, quotient = cell; i < get_dimension_count();
         ++i, quotient /= points_per_axis) {
      const double fraction = static_cast<double>(quotient % points_per_axis) /
                              static_cast<double>(points_per_axis - 1);
      position[i] =
          std::lerp(coordinates_[i].low, coordinates_[i].high, i < axis_count ? fraction : 0.5);
    }
    if (contains(position)) {
      points.grid->cells.push_back(cell);
      for (std::size_t i = 0; i < get_dimension_count(); ++i) {
        rows[i].push_back(position[i]);
      }
    }
  }
  points.batch.points = points.grid->cells.size();
  for (const auto& row : rows) {
    points.batch.inputs.insert(points.batch.inputs.end(), row.begin(), row.end());
  }
  return points;
}

} // namespace strata
