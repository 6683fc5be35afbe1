// The table and the figure of an inverse problem's fitted fields, with their confidence bands.
#pragma once

#include <strata/pde.hpp>

namespace automatic {

/// Returns whether `equations` have a fitted unknown that varies with a coordinate.
bool has_fitted_fields(const strata::Equations& equations);
/// Returns the empty table `fields` of `problem`, whose rows are `SolverSummary::field_rows`.
strata::Table make_fields_table(const strata::Problem& problem);
/// Returns a figure with a panel for each field in the table `fields`. It plots the field along its
/// first coordinate, at the midpoint of the others.
strata::Figure make_fields_figure(const strata::Table& fields);

} // namespace automatic
