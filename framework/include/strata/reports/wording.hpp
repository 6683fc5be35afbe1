#pragma once

#include <strata/core/table.hpp>

namespace strata {

/// A column's or an axis's name for readers: "transfer loss" for `transfer_loss`.
/// Symbols such as `u_x`, and any other text, stay as they are.
std::string in_words(const std::string& name);
/// The same with a capital, unless it starts with a symbol.
std::string as_heading(const std::string& name);
/// A column's heading, from its display name if it has one. `specificity_a` is "Specificity by
/// SVCCA" if that is its table's `method_a`.
std::string heading_of(const Table& table, const std::string& column);

/// What several names start with, up to a separator: "model.layers." for "model.layers.7" and its
/// like. It is empty for numbers.
std::string common_prefix(const std::vector<std::string>& names);

std::vector<std::string> sentences_of(const std::string& text);
/// The text, cut at each pair of backticks. The parts at odd places are names from a pipeline.
std::vector<std::string> split_at_code(const std::string& text);
/// The columns that the text takes up in a terminal, where a Chinese character takes two.
std::size_t display_width(std::string_view text);

} // namespace strata
