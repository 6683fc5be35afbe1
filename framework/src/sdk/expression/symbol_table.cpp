#include "sdk/expression/functions.hpp"

#include <strata/expression/symbol_table.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace strata {

void SymbolTable::define(const std::string& name, const Expr& value) {
  if (!is_identifier(name)) {
    throw Error(ErrorCode::syntax_error,
                fmt::format("'{}' cannot be a name in formulas. Use a letter, then letters, digits "
                            "and '_'.",
                            name),
                {{"name", name}});
  }
  const std::size_t underscore = name.rfind('_');
  const auto stem = symbols_.find(name.substr(0, underscore));
  if (underscore != std::string::npos && stem != symbols_.end() &&
      stem->second->operation == Operation::unknown &&
      !parse_derivative_suffix(stem->second, name.substr(underscore + 1)).empty()) {
    throw Error(ErrorCode::duplicate_name,
                fmt::format("The name '{}' is already defined, as a derivative of '{}'.", name,
                            stem->first),
                {{"name", name}});
  }
  if (!symbols_.emplace(name, value).second) {
    throw Error(ErrorCode::duplicate_name, fmt::format("The name '{}' is already defined.", name),
                {{"name", name}});
  }
}

void SymbolTable::define_coordinate(const std::string& name, const Expr& coordinate) {
  define(name, coordinate);
  coordinates_.emplace(name, coordinate);
}

std::vector<Expr> SymbolTable::parse_derivative_suffix(const Expr& formula,
                                                       std::string_view suffix) const {
  if (suffix == "n" && !coordinates_.contains("n")) {
    return {differentiate_along_normal(formula, coordinates_.size())};
  }
  // A depth-first search. Each entry has the unparsed text and the coordinates before it.
  std::vector<std::pair<std::string_view, std::vector<Expr>>> stack{{suffix, {}}};
  std::vector<Expr> derivatives;
  while (!stack.empty()) {
    const auto [remainder, parsed] = stack.back();
    stack.pop_back();
    if (remainder.empty() && !parsed.empty()) {
      derivatives.push_back(formula);
      for (const Expr& coordinate : parsed) {
        derivatives.back() = d(derivatives.back(), coordinate);
      }
    }
    for (const auto& [name, coordinate] : coordinates_) {
      if (remainder.starts_with(name) && parsed.size() <= 2 * max_order) {
        const bool has_underscore =
            remainder.size() > name.size() + 1 && remainder[name.size()] == '_';
        stack.emplace_back(remainder.substr(name.size() + (has_underscore ? 1 : 0)), parsed);
        stack.back().second.push_back(coordinate);
      }
    }
  }
  return derivatives;
}

Expr SymbolTable::lookup(const std::string& name) const {
  if (const auto it = symbols_.find(name); it != symbols_.end()) {
    return it->second;
  }
  std::vector<Expr> derivatives;
  std::vector<std::string> valid_names;
  for (std::size_t underscore = name.find('_'); underscore != std::string::npos;
       underscore = name.find('_', underscore + 1)) {
    const std::string stem = name.substr(0, underscore);
    if (contains(stem) && !symbols_.at(stem)->is_constant() && !coordinates_.contains(stem)) {
      std::ranges::move(
          parse_derivative_suffix(symbols_.at(stem), std::string_view(name).substr(underscore + 1)),
          std::back_inserter(derivatives));
      for (const auto& [axis, coordinate] : coordinates_) {
        valid_names.push_back(fmt::format("{}_{}", stem, axis));
        valid_names.push_back(fmt::format("{}_{}{}", stem, axis, axis));
      }
    }
  }
  if (derivatives.size() > 1) {
    throw Error(
        ErrorCode::syntax_error,
        fmt::format("'{}' can be read as more than one derivative. Write it as d(..).", name),
        {{"name", name}});
  }
  if (derivatives.empty()) {
    valid_names.insert_range(valid_names.begin(), std::views::keys(symbols_));
    throw make_unknown_name_error(
        fmt::format("'{}' is not a coordinate, an unknown, a derivative or a constant.", name),
        name, valid_names);
  }
  return derivatives.front();
}

} // namespace strata
