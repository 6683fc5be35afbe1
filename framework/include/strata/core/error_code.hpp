#pragma once

#include <map>
#include <string>

namespace strata {

/// The class of an Error. Programs and tests branch on this, and never on the message.
enum class ErrorCode {
  invalid_input, ///< None of the more specific codes applies.

  syntax_error,     ///< In a pipeline, a reference, a formula or a command line.
  unknown_name,     ///< Of a key, stage, axis, plugin, symbol, column or array.
  duplicate_name,   ///< A name is defined twice.
  missing_value,    ///< A required key, input or cell is absent.
  type_mismatch,    ///< A value or an input has the wrong type.
  out_of_range,     ///< A value lies outside its bounds, its choices or its domain.
  conflicting_keys, ///< Keys or options exclude each other.
  dependency_cycle, ///< Of stages, or of `extends`.
  axis_mismatch,    ///< A reference or a selection does not fit the pipeline's axes.
  shape_mismatch,   ///< Sizes, points or features of two values disagree.
  limit_exceeded,   ///< Input is past a stated limit of size, time or memory.
  not_finite,       ///< A number is NaN or infinite.

  unreadable_file,    ///< It is absent, or cannot be opened.
  corrupt_file,       ///< It is truncated, or violates its format.
  unsupported_format, ///< Its format, version, encoding or element type is not supported.
  ambiguous_format,   ///< It has several readings, and a key must select one.
  missing_column,     ///< A table's header lacks a required column.
  invalid_number,     ///< A cell does not hold a number.
  unit_mismatch,      ///< One quantity is given in two units.
  layout_required,    ///< The roles of an array's dimensions must be given.
  mask_required,      ///< Padded sequences need a mask.

  ill_posed_problem, ///< The equations and conditions determine no unique solution.
  invalid_plugin,    ///< A plugin cannot be loaded, or violates the SDK's contract.
};

/// The enumerator's name.
std::string to_string(ErrorCode code);

/// The values that an Error's message is about, by name. The conventional names are "file", "line",
/// "column", "name", "value", "expected", "limit" and "suggestion".
using ErrorFields = std::map<std::string, std::string>;

} // namespace strata
