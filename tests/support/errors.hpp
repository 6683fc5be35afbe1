// Assertions on structured errors, whether a command reports them or a C++ call throws them.
#pragma once

#include <strata/core/error.hpp>

#include <boost/test/unit_test.hpp>

#include <functional>

namespace strata {

/// Prints `code` for BOOST_TEST.
std::ostream& boost_test_print_type(std::ostream& stream, ErrorCode code);

} // namespace strata

namespace strata::test {

using Strings = std::vector<std::string>;

/// A diagnostic, the failure of a task, or a thrown Error. Members that do not apply are empty.
struct ReportedError {
  ErrorCode code = ErrorCode::invalid_input;
  std::string message; ///< Without the location and the source excerpt.
  ErrorFields fields;
  std::string stage;
  /// The path within `stage`, such as "conditions[1].hold". Without a stage, it is the path from
  /// the pipeline's root, such as "axes.seed".
  std::string key;
  std::string file; ///< The pipeline file. A data file is in `fields`.
  std::size_t line = 0, column = 0;
  std::map<std::string, std::string> labels; ///< The axis values of a failed task.
};

/// The properties that an error must have. Members that are not set match any error.
struct ExpectedError {
  std::optional<ErrorCode> code;
  std::optional<std::string> stage;
  std::optional<std::string> key;
  std::optional<std::size_t> line; ///< In the pipeline file.
  /// A subset of the error's fields. "file" also matches a path that ends in "/" and this value.
  ErrorFields fields;
  Strings message_parts; ///< Substrings of the message.
};

/// Whether one of `errors` has all the properties in `expected`. A false result lists `errors`.
boost::test_tools::predicate_result has_error(const std::vector<ReportedError>& errors,
                                              const ExpectedError& expected);

/// Calls `action`, which must throw an Error, and returns that error.
ReportedError catch_error(const std::function<void()>& action);

/// Checks that `action` throws an Error that matches `expected`.
void expect_error(const std::function<void()>& action, const ExpectedError& expected);

} // namespace strata::test
