#include "sdk/io/dates.hpp"
#include "sdk/io/fields.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>
#include <array>

namespace strata::csv {
namespace {

/// Returns `field` with each run of one or two digits replaced by 'd', of four digits by 'y', and
/// any other run by 'n'. Letters become 'a'. So "20.01.2026" has the pattern "d.d.y".
std::string get_digit_pattern(std::string_view field) {
  std::string pattern;
  while (!field.empty()) {
    const auto length =
        static_cast<std::size_t>(std::ranges::find_if_not(field, is_digit) - field.begin());
    if (length == 0) {
      pattern += is_letter(field[0]) ? 'a' : field[0];
    } else if (length <= 2) {
      pattern += 'd';
    } else {
      pattern += length == 4 ? 'y' : 'n';
    }
    field.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return pattern;
}

bool contains_month_name(std::string_view field) {
  constexpr std::array<std::string_view, 12> months{"jan", "feb", "mar", "apr", "may", "jun",
                                                    "jul", "aug", "sep", "oct", "nov", "dec"};
  for (std::size_t i = 0; i < field.size(); ++i) {
    const auto starts_here = [&](std::string_view month) {
      return boost::istarts_with(field.substr(i), month, std::locale::classic());
    };
    if ((i == 0 || !is_letter(field[i - 1])) && std::ranges::any_of(months, starts_here)) {
      return true;
    }
  }
  return false;
}

} // namespace

std::optional<std::string_view> describe_date_or_time(std::string_view field) {
  constexpr std::array<std::string_view, 12> date_prefixes{"y-d",   "y/d",   "y.d.d",   "d-d-d",
                                                           "d-d-y", "d/d/d", "d/d/y",   "d/y",
                                                           "d.d.d", "d.d.y", "d. d. y", "y. d. d"};
  const std::string pattern = get_digit_pattern(field);
  const auto is_prefix = [&](std::string_view prefix) { return pattern.starts_with(prefix); };
  if (std::ranges::any_of(date_prefixes, is_prefix) || pattern == "d.d." ||
      (std::ranges::any_of(field, is_digit) && contains_month_name(field))) {
    return "a date";
  }
  if (pattern.contains("d:d") || pattern.contains("n:d")) {
    return "a clock time";
  }
  return std::nullopt;
}

} // namespace strata::csv
