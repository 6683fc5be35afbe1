// Interprets fields as the names of columns, vertices and classes.
#include "sdk/io/numbers.hpp"
#include "sdk/io/unicode.hpp"

#include <strata/core/error.hpp>
#include <strata/io/csv.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace strata {

bool is_missing(const std::string& field) {
  using namespace std::string_view_literals;
  // Unrolled, each comparison has a compile-time length, which is much faster than a search.
  return field.empty() || field == "NA"sv || field == "N/A"sv || field == "n/a"sv ||
         field == "#N/A"sv || field == "NaN"sv || field == "nan"sv || field == "<NA>"sv ||
         field == "NULL"sv || field == "null"sv;
}

std::string normalize_name(const std::string& field) {
  constexpr double max_exact_integer = 0x1p53;
  // East Asian input methods type full-width digits, whose first byte is 0xEF.
  if (field.starts_with('\xEF')) {
    const std::string digits = fold_case(field);
    return std::ranges::all_of(digits, csv::is_digit) ? digits : field;
  }
  // Without a point, as in 007 and 1e5, it may be a code.
  if (!field.contains('.')) {
    return field;
  }
  const auto number = csv::parse_double(field);
  if (number && *number == std::floor(*number) && std::abs(*number) < max_exact_integer) {
    return std::to_string(static_cast<std::int64_t>(*number));
  }
  return field;
}

bool is_id_column_name(const std::string& column_name) {
  constexpr std::array<std::string_view, 6> names{"id", "index", "idx", "level_0", "rowid", "...1"};
  constexpr std::array<std::string_view, 3> suffixes{"_id", " id", ".id"};
  const std::string name = fold_case(column_name);
  const bool is_camel_case = (column_name.ends_with("Id") || column_name.ends_with("ID")) &&
                             column_name.size() > 2 && column_name[column_name.size() - 3] >= 'a';
  return std::ranges::contains(names, name) || is_camel_case ||
         std::ranges::any_of(suffixes, [&](auto suffix) { return name.ends_with(suffix); });
}

void require_distinct_classes(const std::vector<std::string>& classes) {
  constexpr const char* no_break_space = "\u00a0";
  std::map<std::string, std::string> names_by_canonical_form;
  for (const std::string& name : classes) {
    const auto number = csv::parse_double(name);
    const std::string with_plain_spaces = boost::replace_all_copy(name, no_break_space, " ");
    const auto [existing, is_new] = names_by_canonical_form.emplace(
        number ? fmt::to_string(*number)
               : fold_case(boost::trim_copy(with_plain_spaces, std::locale::classic())),
        name);
    if (!is_new) {
      throw Error(ErrorCode::ambiguous_format,
                  fmt::format("The labels '{}' and '{}' may be one class or two. Spell them alike, "
                              "or give one another name.",
                              existing->second, name),
                  {{"name", existing->second}, {"value", name}});
    }
  }
}

std::optional<std::string> describe_singleton_classes(const std::vector<std::string>& labels) {
  constexpr std::size_t min_large_class_size = 10;
  constexpr std::size_t max_listed_count = 5;
  std::map<std::string, std::size_t> class_sizes;
  std::size_t max_class_size = 0;
  for (const std::string& label : labels) {
    max_class_size = std::max(max_class_size, ++class_sizes[label]);
  }
  std::vector<std::string> singletons;
  for (const auto& [name, count] : class_sizes) {
    if (count == 1) {
      singletons.push_back(name);
    }
  }
  if (singletons.empty() || max_class_size < min_large_class_size) {
    return std::nullopt;
  }
  const std::size_t listed_count = std::min(singletons.size(), max_listed_count);
  const std::string remainder = listed_count < singletons.size()
                                    ? fmt::format(" and {} more", singletons.size() - listed_count)
                                    : "";
  return fmt::format("A class with one member, beside one of {}, may be a misspelt label: '{}'{}. "
                     "Correct it, or leave that member out.",
                     max_class_size, fmt::join(std::span(singletons).first(listed_count), "', '"),
                     remainder);
}

} // namespace strata
