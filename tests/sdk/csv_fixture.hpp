// The fixture of the tests of the file readers.
#pragma once

#include "support/errors.hpp"

#include <strata/io/arrays.hpp>
#include <strata/io/csv.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <set>
#include <unistd.h>

namespace strata::test {

/// A temporary file, to which each method writes its `text` before it reads it.
struct CsvFile {
  ~CsvFile() { std::remove(path.c_str()); }

  /// Returns the columns x and y of `text`.
  auto read_xy(const std::string& text) const {
    std::ofstream(path, std::ios::binary) << text;
    return read_columns(path, {"x", "y"});
  }

  /// Returns the values of `text` as an array, in row-major order and joined by spaces.
  std::string read_array(const std::string& text, const TableFormat& format = {}) const {
    std::ofstream(path, std::ios::binary) << text;
    return fmt::to_string(
        fmt::join(open_arrays(path, format).get_single_array().read_finite_values(), " "));
  }

  /// Returns the sorted edges of `text`, as in "a-b b-c".
  std::string read_edges(const std::string& text, const TableFormat& format = {}) const {
    std::ofstream(path, std::ios::binary) << text;
    std::set<std::string> edges;
    read_edge_list(path, format, [&](auto& a, auto& b) { edges.insert(a + "-" + b); });
    return fmt::to_string(fmt::join(edges, " "));
  }

  /// Checks that `read`, which reads `text`, throws an Error with `code` and `fields` at `line` of
  /// the file. The message must start with that location, and name the key that the field "key"
  /// names.
  void expect_error_at(const std::function<void()>& read, const std::string& text,
                       std::optional<ErrorCode> code, int line, ErrorFields fields) const {
    BOOST_TEST_CONTEXT(text) {
      fields["file"] = path.string();
      fields["line"] = std::to_string(line);
      const ReportedError error = catch_error(read);
      BOOST_TEST(has_error({error}, {.code = code, .fields = fields}));
      BOOST_TEST(error.message.starts_with(fmt::format("{}:{}: ", path.string(), line)),
                 error.message);
      if (fields.contains("key")) {
        BOOST_TEST(error.message.contains("`" + fields.at("key")), error.message);
      }
    }
  }
  void expect_xy_error(const std::string& text, std::optional<ErrorCode> code, int line,
                       const ErrorFields& fields = {}) const {
    expect_error_at([&] { read_xy(text); }, text, code, line, fields);
  }
  void expect_array_error(const std::string& text, std::optional<ErrorCode> code, int line,
                          const ErrorFields& fields = {}) const {
    expect_error_at([&] { read_array(text); }, text, code, line, fields);
  }
  void expect_edges_error(const std::string& text, std::optional<ErrorCode> code, int line,
                          const ErrorFields& fields = {}) const {
    expect_error_at([&] { read_edges(text); }, text, code, line, fields);
  }

  std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("strata points " + std::to_string(getpid()));
};

} // namespace strata::test
