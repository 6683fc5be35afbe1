#pragma once

#include "support/workspace.hpp"

#include <strata/core/random.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

namespace strata::test {

/// Returns a pipeline with the stage `problem`, a `pde.expression` with the TOML keys `problem`,
/// and the stage `solved`, which uses `trainer` with the further TOML `keys`.
inline std::string make_pipeline(const std::string& problem, const std::string& keys = "",
                                 const std::string& trainer = "train.auto") {
  return fmt::format("[stage.problem]\nuse = 'pde.expression'\n{}\n[stage.solved]\nuse = '{}'\n"
                     "problem = '@problem'\n{}\n",
                     problem, trainer, keys);
}

/// A workspace that writes measurements, and reads the tables of the stage `solved`.
struct InverseFixture : Workspace {
  /// Writes the CSV file `name`, with `header` and the `row_count` rows that `make_row` returns.
  void write_table(const std::string& name, const std::string& header, std::size_t row_count,
                   const std::function<std::vector<double>(std::size_t)>& make_row) const {
    std::string text = header + "\n";
    for (std::size_t i = 0; i < row_count; ++i) {
      text += fmt::format("{}\n", fmt::join(make_row(i), ","));
    }
    write(name, text);
  }

  /// Returns the first value of the summary's column `name`.
  double get_summary_value(const char* name) const { return column("solved/summary", name).at(0); }
  /// Returns the first value of the summary's column `status`.
  std::string get_status() const { return read_text_column("solved/summary", "status").at(0); }
  /// Returns the column `name` of the table of fitted constants.
  std::vector<double> get_constants(const char* name = "value") const {
    return column("solved/constants", name);
  }
  /// Returns whether the fitted constant `name` has an interval. It must be in the table, with both
  /// ends or with neither.
  bool has_interval(const std::string& name) const {
    const Strings names = read_text_column("solved/constants", "name");
    const auto row = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    const bool has_low = !read_text_column("solved/constants", "value_low").at(row).empty();
    const bool has_high = !read_text_column("solved/constants", "value_high").at(row).empty();
    BOOST_TEST(has_low == has_high);
    return has_low;
  }
};

} // namespace strata::test
