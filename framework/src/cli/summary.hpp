#pragma once

#include "engine/engine.hpp"

namespace strata::cli {

/// The findings of the stages that nothing but a reporter uses, and where the results are.
std::string summary_text(const Summary& summary, const std::filesystem::path& folder);

/// Where the results and the reports are.
std::string places_text(const Summary& summary, const std::filesystem::path& folder);

/// What became of the folder's earlier results, or why the new ones were not written. It is empty
/// if there is nothing to tell.
std::string folder_text(const RunResult& result);

/// Columns that line up, with intervals beside their values. Long tables are cut short, and wide
/// ones go on below, after their labels again.
std::string aligned(const Table& table, std::size_t most_rows);
/// Lines that fit the terminal and have at most 100 characters, each after `indent`. Control
/// characters become spaces.
std::string wrapped(const std::string& text, const std::string& indent = "");

} // namespace strata::cli
