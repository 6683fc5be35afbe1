#include "vtk.hpp"

#include <boost/property_tree/xml_parser.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

namespace {

using boost::property_tree::ptree;

/// VTK's numbers for a vertex, a line, a quadrilateral and a hexahedron.
constexpr std::array cell_types{1, 3, 9, 12};
/// A cell's corners in VTK's order. Bit i is a step along coordinate i.
constexpr std::array<unsigned, 8> corners{0b000, 0b001, 0b011, 0b010, 0b100, 0b101, 0b111, 0b110};

struct Cells {
  std::vector<std::size_t> points, offsets;
  std::vector<int> types;

  void add(const std::vector<std::size_t>& point_indices, std::size_t dimension_count) {
    points.append_range(point_indices);
    offsets.push_back(points.size());
    types.push_back(cell_types.at(dimension_count));
  }
};

/// Returns the index of the point of `grid` that lies one step from `cell` along each coordinate
/// whose bit is set in `steps`. Returns nothing if that point is outside the domain.
std::optional<std::size_t> find_corner(const strata::Points::Grid& grid, std::size_t cell,
                                       unsigned steps) {
  for (std::size_t axis = 0, stride = 1; axis < grid.axes; ++axis, stride *= grid.side) {
    if ((steps >> axis) % 2 == 0) {
      continue;
    }
    if (cell / stride % grid.side + 1 == grid.side) {
      return std::nullopt;
    }
    cell += stride;
  }
  const auto match = std::ranges::lower_bound(grid.cells, cell);
  if (match == grid.cells.end() || *match != cell) {
    return std::nullopt;
  }
  return match - grid.cells.begin();
}

/// Returns each grid cell whose corners are all among `points`, and a vertex cell for any other
/// point.
Cells make_cells(const strata::Points& points) {
  Cells cells;
  std::vector<bool> is_used(points.batch.points);
  const strata::Points::Grid grid = points.grid.value_or(strata::Points::Grid());
  const auto cell_corners = std::span(corners).first(std::size_t{1} << grid.axes);
  for (const std::size_t cell : grid.cells) {
    std::vector<std::size_t> point_indices;
    for (const unsigned steps : cell_corners) {
      if (const auto corner = find_corner(grid, cell, steps)) {
        point_indices.push_back(*corner);
      }
    }
    if (point_indices.size() == cell_corners.size()) {
      cells.add(point_indices, grid.axes);
      for (const std::size_t point : point_indices) {
        is_used[point] = true;
      }
    }
  }
  for (std::size_t point = 0; point < is_used.size(); ++point) {
    if (!is_used[point]) {
      cells.add({point}, 0);
    }
  }
  return cells;
}

/// Appends to `parent` an ASCII DataArray of `numbers`, and returns it.
ptree& add_array(ptree& parent, const std::string& name, const char* type, const auto& numbers) {
  ptree& array = parent.add("DataArray", fmt::to_string(fmt::join(numbers, " ")));
  array.put("<xmlattr>.Name", name);
  array.put("<xmlattr>.type", type);
  array.put("<xmlattr>.format", "ascii");
  return array;
}

} // namespace

std::string to_vtk(const strata::Points& points, const std::vector<std::string>& names,
                   std::span<const double> values) {
  const std::size_t count = points.batch.points;
  std::vector<double> positions(max_vtk_coordinates * count);
  for (std::size_t axis = 0; axis < points.coordinates.size(); ++axis) {
    for (std::size_t point = 0; point < count; ++point) {
      positions[point * max_vtk_coordinates + axis] = points.batch.inputs[axis * count + point];
    }
  }
  const Cells cells = make_cells(points);
  ptree document;
  document.put("VTKFile.<xmlattr>.type", "UnstructuredGrid");
  document.put("VTKFile.<xmlattr>.version", "0.1");
  ptree& piece = document.put_child("VTKFile.UnstructuredGrid.Piece", {});
  piece.put("<xmlattr>.NumberOfPoints", count);
  piece.put("<xmlattr>.NumberOfCells", cells.types.size());
  add_array(piece.put_child("Points", {}), "Points", "Float64", positions)
      .put("<xmlattr>.NumberOfComponents", max_vtk_coordinates);
  ptree& topology = piece.put_child("Cells", {});
  add_array(topology, "connectivity", "Int64", cells.points);
  add_array(topology, "offsets", "Int64", cells.offsets);
  add_array(topology, "types", "UInt8", cells.types);
  ptree& data = piece.put_child("PointData", {});
  for (std::size_t row = 0; row < names.size(); ++row) {
    add_array(data, names[row], "Float64", values.subspan(row * count, count));
  }
  std::ostringstream text;
  write_xml(text, document, boost::property_tree::xml_writer_make_settings<std::string>(' ', 1));
  return std::move(text).str();
}
