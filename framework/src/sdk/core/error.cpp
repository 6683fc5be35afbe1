#include <strata/core/error.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

namespace strata {
namespace {

/// Levenshtein's distance, one row of its table at a time.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// Returns the element of `valid` that is nearest to `name`, or null if `valid` is empty.
const std::string* find_nearest_name(std::string_view name, std::span<const std::string> valid) {
  // A name that holds the other whole ("rate" in "learning_rate") is nearer than its edits suggest.
  const auto distance = [name](std::string_view other) {
    const std::size_t edits = edit_distance(name, other);
    const bool is_part =
        std::min(name.size(), other.size()) > 2 && (other.contains(name) || name.contains(other));
    return std::pair(is_part ? std::min<std::size_t>(edits, 2) : edits, edits);
  };
  const auto nearest = std::ranges::min_element(valid, {}, distance);
  return nearest == valid.end() ? nullptr : &*nearest;
}

} // namespace

std::string to_string(ErrorCode code) {
  constexpr std::array names{
      "invalid_input",    "syntax_error",    "unknown_name",      "duplicate_name",
      "missing_value",    "type_mismatch",   "out_of_range",      "conflicting_keys",
      "dependency_cycle", "axis_mismatch",   "shape_mismatch",    "limit_exceeded",
      "not_finite",       "unreadable_file", "corrupt_file",      "unsupported_format",
      "ambiguous_format", "missing_column",  "invalid_number",    "unit_mismatch",
      "layout_required",  "mask_required",   "ill_posed_problem", "invalid_plugin"};
  static_assert(names.size() == std::to_underlying(ErrorCode::invalid_plugin) + 1);
  return names.at(std::to_underlying(code));
}

Error::Error(const std::string& message) : std::runtime_error(message) {}

Error::Error(ErrorCode code, const std::string& message, ErrorFields fields)
    : std::runtime_error(message), code(code), fields(std::move(fields)) {}

Error::Error(const Error& cause, const std::string& message)
    : Error(cause.code, message, cause.fields) {}

Error::Error(const Error& other) = default;
Error& Error::operator=(const Error& other) = default;
Error::~Error() = default;

ParameterError::ParameterError(std::string key, const std::string& message,
                               std::optional<std::size_t> offset)
    : Error(message), key(std::move(key)), offset(offset) {}

ParameterError::ParameterError(std::string key, const Error& cause,
                               std::optional<std::size_t> offset)
    : Error(cause), key(std::move(key)), offset(offset) {}

std::string suggest(std::string_view name, std::span<const std::string> valid) {
  const std::string* nearest = find_nearest_name(name, valid);
  return nearest == nullptr ? "" : "Did you mean '" + *nearest + "'?";
}

Error make_unknown_name_error(const std::string& message, std::string_view name,
                              std::span<const std::string> valid) {
  ErrorFields fields{{"name", std::string(name)}};
  const std::string* nearest = find_nearest_name(name, valid);
  if (nearest == nullptr) {
    return {ErrorCode::unknown_name, message, std::move(fields)};
  }
  fields["suggestion"] = *nearest;
  return {ErrorCode::unknown_name, message + " " + suggest(name, valid), std::move(fields)};
}

} // namespace strata
