#pragma once

#include <strata/core/error_code.hpp>

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace strata {

/// An error that the user can correct. The message names the cause and, if there is one, the fix.
class Error : public std::runtime_error {
public:
  explicit Error(const std::string& message);
  Error(ErrorCode code, const std::string& message, ErrorFields fields = {});
  /// Keeps the code and the fields of `cause`, for a `message` that adds context to its own.
  Error(const Error& cause, const std::string& message);
  // Defined in the library, which keeps the code at each `throw` small.
  Error(const Error& other);
  Error& operator=(const Error& other);
  ~Error() override;

  ErrorCode code = ErrorCode::invalid_input;
  ErrorFields fields;
};

/// An error in one parameter or input of a stage, which the runner reports at that key's location.
class ParameterError : public Error {
public:
  ParameterError(std::string key, const std::string& message,
                 std::optional<std::size_t> offset = std::nullopt);
  /// Keeps the message, the code and the fields of `cause`.
  ParameterError(std::string key, const Error& cause,
                 std::optional<std::size_t> offset = std::nullopt);

  std::string key;                   ///< A path within the stage: "layers", "conditions[1].hold".
  std::optional<std::size_t> offset; ///< Bytes into the parameter's text.
};

/// Runs `action`, and rethrows any Error as a ParameterError at `key`.
template <class Action> void at_key(const std::string& key, const Action& action) {
  try {
    action();
  } catch (const ParameterError&) {
    throw;
  } catch (const Error& error) {
    throw ParameterError(key, error);
  }
}

/// Returns an `unknown_name` Error whose message is `message` and then a spelling hint. Its fields
/// are "name" and, unless `valid` is empty, "suggestion".
Error make_unknown_name_error(const std::string& message, std::string_view name,
                              std::span<const std::string> valid);

/// "Did you mean 'width'?" for the valid name nearest to `name`; empty if there are no valid names.
std::string suggest(std::string_view name, std::span<const std::string> valid);

/// A map's names, for `suggest`.
template <class Map> std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) {
    keys.push_back(entry.first);
  }
  return keys;
}

} // namespace strata
