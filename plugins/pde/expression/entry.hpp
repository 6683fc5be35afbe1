#pragma once

#include <strata/core/setting.hpp>
#include <strata/expression/symbol_table.hpp>

namespace expression {

/// A part of a parameter's value, with its key path. Each member that finds an invalid value throws
/// a ParameterError at that path.
class Entry {
public:
  Entry(const strata::Setting& setting, std::string path)
      : setting_(&setting), path_(std::move(path)) {}

  /// Returns whether the pipeline sets the value.
  explicit operator bool() const { return !setting_->empty(); }
  bool is_table() const { return setting_->as<strata::Setting::Map>() != nullptr; }

  /// Returns the items of a list. A single value is a list of one, and an absent one is empty.
  std::vector<Entry> get_items() const;
  /// Returns the keys and the values of a table, in order. An absent table is empty.
  std::vector<std::pair<std::string, Entry>> get_members() const;
  /// Checks that it is a table with all keys in `required`, and no others except `optional`.
  void require_keys(const std::vector<std::string>& required,
                    const std::vector<std::string>& optional) const;
  /// Returns the member `key` of a table. If there is none, it is absent and has the table's path.
  Entry operator[](const std::string& key) const;

  std::string get_text() const;
  std::vector<std::string> get_texts() const;
  /// Returns the value, which must be a string or a number.
  const strata::Setting& get_scalar() const;
  /// Returns the value, a number or a formula's text, as a formula.
  strata::Expr parse_formula(const strata::SymbolTable& symbols) const;
  /// Returns the value of a finite number, or of a formula of constants.
  double parse_number(const strata::SymbolTable& symbols) const;
  /// Returns such a number that is a nonnegative integer.
  std::size_t parse_count(const strata::SymbolTable& symbols) const;
  std::vector<double> parse_numbers(const strata::SymbolTable& symbols) const;
  /// Returns a list of exactly two such numbers.
  std::array<double, 2> parse_pair(const strata::SymbolTable& symbols) const;

  /// Throws a ParameterError at this entry's path.
  [[noreturn]] void throw_error(strata::ErrorCode code, const std::string& message,
                                strata::ErrorFields fields = {}) const;
  /// Runs `action`, and rethrows any Error that has no location as a ParameterError at this path.
  void with_error_location(const std::function<void()>& action) const;

private:
  const strata::Setting* setting_;
  std::string path_;
};

} // namespace expression
