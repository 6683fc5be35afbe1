#include "sdk/pde_io/row_selector.hpp"

#include "sdk/io/numbers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace strata {
namespace {

/// Returns whether `field` equals `expected`. Numbers are compared by value, so that 3 selects 3.0.
bool matches_selection(const std::string& field, const std::string& expected) {
  if (field == expected) {
    return true;
  }
  const std::optional<double> number = csv::parse_double(expected);
  return number && number == csv::parse_double(field);
}

} // namespace

RowSelector::RowSelector(CsvReader& reader, RowSelection selection)
    : reader_(reader), selection_(std::move(selection)) {
  for (const std::string& name : std::views::keys(selection_)) {
    const std::optional<std::size_t> column = reader.find_column(name);
    if (!column) {
      reader.throw_error(ErrorCode::missing_column,
                         fmt::format("`select` names the column '{}', but the columns are {}.",
                                     name, fmt::join(reader.header, ", ")),
                         {{"name", name}});
    }
    columns_.push_back(*column);
  }
}

std::vector<std::size_t> RowSelector::get_data_columns() const {
  std::vector<std::size_t> data_columns = reader_.get_data_columns();
  std::erase_if(data_columns,
                [this](std::size_t column) { return std::ranges::contains(columns_, column); });
  return data_columns;
}

bool RowSelector::advance() {
  constexpr std::size_t max_listed_count = 12;
  const auto fields =
      std::views::transform(columns_, [this](std::size_t column) -> const std::string& {
        return reader_.get_text(column);
      });
  while (reader_.read_row()) {
    if (std::ranges::contains(fields, "")) {
      reader_.throw_error(
          ErrorCode::missing_value,
          fmt::format("`select` needs the {} of every row, and this one has an empty cell.",
                      fmt::join(std::views::keys(selection_), " and ")));
    }
    if (std::ranges::equal(fields, std::views::values(selection_), matches_selection)) {
      const std::string label =
          fmt::to_string(fmt::join(std::views::transform(fields, normalize_name), "' and '"));
      if (selected_label_.value_or(label) != label) {
        reader_.throw_error(
            ErrorCode::ambiguous_format,
            fmt::format("`select` matches both '{}' and '{}', which are equal as numbers. "
                        "Spell them alike, or give them names that are not numbers.",
                        *selected_label_, label),
            {{"value", label}});
      }
      selected_label_ = label;
      return true;
    }
    if (!selected_label_ && skipped_values_.size() < max_listed_count) {
      skipped_values_.insert(fmt::format("'{}'", fmt::join(fields, "' and '")));
    }
  }
  if (!selected_label_) {
    reader_.throw_error(
        ErrorCode::out_of_range,
        fmt::format("no row has the {} '{}' that `select` asks for. The rows have {}{}.",
                    fmt::join(std::views::keys(selection_), " and "),
                    fmt::join(std::views::values(selection_), "' and '"),
                    fmt::join(skipped_values_, ", "),
                    skipped_values_.size() == max_listed_count ? " and others" : ""));
  }
  return false;
}

} // namespace strata
