#pragma once

#include <strata/core/points.hpp>

inline constexpr std::size_t max_vtk_coordinates = 3;

/// An unstructured grid in VTK's XML, with a row of `values` for each name. A grid gets each cell
/// whose corners all lie in the domain, and any other point is a cell of its own.
std::string to_vtk(const strata::Points& points, const std::vector<std::string>& names,
                   std::span<const double> values);
