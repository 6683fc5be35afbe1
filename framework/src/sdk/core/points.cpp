#include <strata/core/points.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

/// Bilinear interpolation of a square grid. A cell is outside if any that it is made of is.
std::vector<float> resample(const std::vector<double>& cells, std::size_t side,
                            std::size_t wanted) {
  const auto between = [&](std::size_t index, const auto& value) {
    const std::size_t below = index * (side - 1) / (wanted - 1);
    const std::size_t rest = index * (side - 1) % (wanted - 1);
    const double share = static_cast<double>(rest) / static_cast<double>(wanted - 1);
    return rest == 0 ? value(below) : (1 - share) * value(below) + share * value(below + 1);
  };
  std::vector<float> values;
  for (std::size_t y = 0; y < wanted; ++y) {
    for (std::size_t x = 0; x < wanted; ++x) {
      values.push_back(static_cast<float>(between(y, [&](std::size_t row) {
        return between(x, [&](std::size_t column) { return cells[row * side + column]; });
      })));
    }
  }
  return values;
}

} // namespace

std::vector<std::string> names_of(const std::vector<Coordinate>& coordinates) {
  std::vector<std::string> names(coordinates.size());
  std::ranges::transform(coordinates, names.begin(), &Coordinate::name);
  return names;
}

std::string describe(const std::vector<Coordinate>& coordinates, const Batch& batch,
                     std::size_t point) {
  std::vector<std::string> parts;
  parts.reserve(coordinates.size());
  for (const Coordinate& coordinate : coordinates) {
    parts.push_back(fmt::format("{} = {:.6g}", coordinate.name,
                                batch.inputs[parts.size() * batch.points + point]));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

Panel draw(const Points& points, std::span<const double> values, const std::string& label,
           std::size_t most_side) {
  const Points::Grid& grid = points.grid.value();
  const Coordinate& x = points.coordinates[0];
  if (grid.axes == 1) {
    Series line{label, Series::Style::line};
    for (std::size_t p = 0; p < values.size(); ++p) {
      if (std::isfinite(values[p])) {
        line.x.push_back(points.batch.inputs[p]);
        line.y.push_back(values[p]);
      }
    }
    return {"", {x.name}, {label}, {line}};
  }
  const Coordinate& y = points.coordinates[1];
  std::vector<double> cells(grid.side * grid.side, NAN);
  for (std::size_t p = 0; p < values.size(); ++p) {
    cells[grid.cells[p]] = std::isfinite(values[p]) ? values[p] : NAN;
  }
  const std::size_t side = std::min(grid.side, most_side);
  HeatMap map{
      label, side, side, {x.low, x.high}, {y.low, y.high}, resample(cells, grid.side, side)};
  return {"", {x.name}, {y.name}, {}, std::move(map)};
}

} // namespace strata
