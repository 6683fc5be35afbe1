#pragma once

#include <strata/networks/model.hpp>

namespace strata {

/// What reports call the column `error_estimate`.
inline constexpr const char* error_estimate_display_name = "error over the solution’s spread";

/// For an outline: adds the empty tables `summary`, with any further columns, and `terms`, which
/// has each term's part of the loss.
void add_score_tables(const Problem& problem, Value& scored,
                      const std::vector<std::string>& further_columns = {});
/// Sets a cell in the one row of a value's `summary`, if that has the column.
void set_summary(Value& value, const std::string& column, const Cell& cell);
/// That cell. It is empty if there is none.
Cell summary_cell(const Value& value, const std::string& column);

/// For the outline of a model that is to be verified. Throws ParameterError if its problem provably
/// leaves the solution free, and adds a note for a diagnostic that is not proven.
void require_verifiable(Model& model);

/// Returns the test points of `term`. All models of `problem` get the same ones, so that their
/// losses are comparable.
std::shared_ptr<const Batch> get_fresh_points(const Problem& problem, std::size_t term);
/// One term's loss on points that no training has seen.
double fresh_loss(const Model& model, const Problem& problem, std::size_t term);

} // namespace strata
