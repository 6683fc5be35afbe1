// Recognises dates and clock times, so that an error can say what a field is.
#pragma once

#include <optional>
#include <string_view>

namespace strata::csv {

/// Returns "a date" if `field` resembles 2026-01-20, 20.01.2026 or 20 Jan 2026, "a clock time" if
/// it resembles 0:05 or 14:30:05.5, and otherwise nothing.
std::optional<std::string_view> describe_date_or_time(std::string_view field);

} // namespace strata::csv
