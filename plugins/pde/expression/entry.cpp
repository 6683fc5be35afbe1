#include "entry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace expression {

using strata::ErrorCode;
using strata::Setting;

std::vector<Entry> Entry::get_items() const {
  const auto* list = setting_->as<Setting::List>();
  if (list == nullptr) {
    return *this ? std::vector{*this} : std::vector<Entry>();
  }
  std::vector<Entry> entries;
  for (const Setting& item : *list) {
    entries.emplace_back(item, fmt::format("{}[{}]", path_, entries.size()));
  }
  return entries;
}

std::vector<std::pair<std::string, Entry>> Entry::get_members() const {
  std::vector<std::pair<std::string, Entry>> entries;
  if (is_table()) {
    for (const auto& [key, item] : *setting_->as<Setting::Map>()) {
      entries.emplace_back(key, Entry(item, path_ + "." + key));
    }
  } else if (*this) {
    throw_error(ErrorCode::type_mismatch, "This must be a table: { name = value, ... }.");
  }
  return entries;
}

void Entry::require_keys(const std::vector<std::string>& required,
                         const std::vector<std::string>& optional) const {
  std::vector<std::string> valid_keys = required;
  valid_keys.append_range(optional);
  for (const auto& [key, member] : get_members()) {
    if (!std::ranges::contains(valid_keys, key)) {
      throw strata::ParameterError(
          member.path_, strata::make_unknown_name_error(
                            fmt::format("There is no key '{}' here.", key), key, valid_keys));
    }
  }
  for (const std::string& key : required) {
    if (!(*this)[key]) {
      throw_error(ErrorCode::missing_value, fmt::format("This needs the key '{}'.", key),
                  {{"name", key}});
    }
  }
}

Entry Entry::operator[](const std::string& key) const {
  static const Setting absent;
  for (const auto& [name, member] : get_members()) {
    if (name == key) {
      return member;
    }
  }
  return {absent, path_};
}

std::string Entry::get_text() const {
  const auto* text = setting_->as<std::string>();
  if (text == nullptr) {
    throw_error(ErrorCode::type_mismatch, "This must be text in quotes.");
  }
  return *text;
}

const Setting& Entry::get_scalar() const {
  if (setting_->as<std::string>() == nullptr && setting_->as<double>() == nullptr &&
      setting_->as<std::int64_t>() == nullptr) {
    throw_error(ErrorCode::type_mismatch, "This must be text in quotes, or a number.");
  }
  return *setting_;
}

std::vector<std::string> Entry::get_texts() const {
  std::vector<std::string> texts;
  for (const Entry& item : get_items()) {
    texts.push_back(item.get_text());
  }
  return texts;
}

strata::Expr Entry::parse_formula(const strata::SymbolTable& symbols) const {
  if (const auto* real = setting_->as<double>()) {
    return *real;
  }
  if (const auto* integer = setting_->as<std::int64_t>()) {
    return static_cast<double>(*integer);
  }
  strata::Expr parsed;
  with_error_location([&] { parsed = symbols.parse_formula(get_text()); });
  return parsed;
}

double Entry::parse_number(const strata::SymbolTable& symbols) const {
  const auto value = parse_formula(symbols).get_constant();
  if (!value || !std::isfinite(*value)) {
    throw_error(value ? ErrorCode::not_finite : ErrorCode::type_mismatch,
                "This must be a finite number, or a formula of constants.");
  }
  return *value;
}

std::size_t Entry::parse_count(const strata::SymbolTable& symbols) const {
  const double value = parse_number(symbols);
  if (value < 0 || value > 0x1p53 || value != std::round(value)) {
    throw_error(ErrorCode::out_of_range, "This must be a whole number of at least 0.");
  }
  return static_cast<std::size_t>(value);
}

std::vector<double> Entry::parse_numbers(const strata::SymbolTable& symbols) const {
  std::vector<double> values;
  for (const Entry& item : get_items()) {
    values.push_back(item.parse_number(symbols));
  }
  return values;
}

std::array<double, 2> Entry::parse_pair(const strata::SymbolTable& symbols) const {
  const auto values = parse_numbers(symbols);
  if (values.size() != 2) {
    throw_error(ErrorCode::shape_mismatch, "This must be a list of two numbers.");
  }
  return {values[0], values[1]};
}

void Entry::throw_error(ErrorCode code, const std::string& message,
                        strata::ErrorFields fields) const {
  throw strata::ParameterError(path_, strata::Error(code, message, std::move(fields)));
}

void Entry::with_error_location(const std::function<void()>& action) const {
  try {
    action();
  } catch (const strata::ParameterError&) {
    throw;
  } catch (const strata::FormulaError& error) {
    throw strata::ParameterError(path_, error, error.offset);
  } catch (const strata::Error& error) {
    throw strata::ParameterError(path_, error);
  }
}

} // namespace expression
