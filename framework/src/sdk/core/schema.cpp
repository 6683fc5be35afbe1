#include <strata/core/error.hpp>
#include <strata/core/schema.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace strata {
namespace {

using Type = Parameter::Type;

/// 1 may stand for 1.0, and 2e4 for 20000.
Setting converted(const Setting& given, Type type) {
  const auto* whole = given.as<std::int64_t>();
  const auto* real = given.as<double>();
  if (type == Type::real && (whole != nullptr || (real != nullptr && std::isfinite(*real)))) {
    return {whole != nullptr ? static_cast<double>(*whole) : *real + 0.0};
  }
  if (type == Type::integer && real != nullptr && *real == std::round(*real) &&
      std::abs(*real) < 0x1p53) {
    return {static_cast<std::int64_t>(*real)};
  }
  const bool is_text = type == Type::text || type == Type::file;
  const bool fits = type == Type::any || (type == Type::integer && whole != nullptr) ||
                    (type == Type::boolean && given.as<bool>() != nullptr) ||
                    (is_text && given.as<std::string>() != nullptr);
  return fits ? given : Setting{};
}

bool is_allowed(const Parameter& parameter, const Setting& value) {
  if (const auto* text = value.as<std::string>()) {
    return parameter.choices.empty() || std::ranges::contains(parameter.choices, *text);
  }
  const Setting as_real = converted(value, Type::real);
  const auto* number = as_real.as<double>();
  if (number == nullptr) {
    return !value.empty();
  }
  return *number >= parameter.minimum.value_or(*number) &&
         *number <= parameter.maximum.value_or(*number) &&
         !(parameter.excludes_minimum && *number == parameter.minimum);
}

/// Returns the error for a `given` value that `parameter` does not allow.
Error make_value_error(const Parameter& parameter, const Setting& given) {
  ErrorCode code = ErrorCode::out_of_range;
  if (converted(given, parameter.type).empty()) {
    // A real parameter rejects a double only if it is NaN or infinite.
    const bool is_not_finite = parameter.type == Type::real && given.as<double>() != nullptr;
    code = is_not_finite ? ErrorCode::not_finite : ErrorCode::type_mismatch;
  }
  Error error(
      fmt::format("`{}` must be {}, not {}.", parameter.name, parameter.allowed(), to_toml(given)));
  if (const auto* text = given.as<std::string>()) {
    error = make_unknown_name_error(error.what(), *text, parameter.choices);
  }
  error.code = code;
  error.fields["name"] = parameter.name;
  error.fields["value"] = text_of(given);
  error.fields["expected"] = parameter.allowed();
  return error;
}

Setting checked_one(const Parameter& parameter, const Setting& given) {
  Setting value = converted(given, parameter.type);
  if (!is_allowed(parameter, value)) {
    throw make_value_error(parameter, given);
  }
  return value;
}

void require_named_files(const Parameter& parameter, const Setting& given) {
  const auto has_path = [](const Setting::Member& entry) {
    const auto is_path = [](const Setting::Member& key) {
      return key.key == "file" && key.value.as<std::string>() != nullptr;
    };
    const auto* keys = entry.value.as<Setting::Map>();
    return keys != nullptr ? std::ranges::any_of(*keys, is_path)
                           : entry.value.as<std::string>() != nullptr;
  };
  const auto* files = given.as<Setting::Map>();
  if (files == nullptr || !std::ranges::all_of(*files, has_path)) {
    throw Error(
        ErrorCode::type_mismatch,
        fmt::format(R"(`{}` must be {}, such as {{ a = "a.csv", b = {{ file = "b.npy" }} }}.)",
                    parameter.name, parameter.allowed()),
        {{"name", parameter.name}, {"expected", parameter.allowed()}});
  }
}

} // namespace

Parameter& Parameter::required() {
  is_required = true;
  default_value = {};
  return *this;
}

Parameter& Parameter::only_scores() {
  is_in_id = false;
  return *this;
}

Parameter& Parameter::files_by_name() {
  type = Type::file;
  is_by_name = true;
  return *this;
}

Parameter& Parameter::positive() {
  at_least(0).excludes_minimum = true;
  return *this;
}

Parameter& Parameter::at_least(double least) {
  minimum = least;
  excludes_minimum = false;
  return *this;
}

Parameter& Parameter::at_most(double most) {
  maximum = most;
  return *this;
}

Parameter& Parameter::within(double least, double most) {
  return at_least(least).at_most(most);
}

Parameter& Parameter::one_of(std::vector<std::string> names) {
  choices = std::move(names);
  return *this;
}

std::string Parameter::allowed() const {
  if (is_by_name && type == Type::file) {
    return "a table of files' paths by name";
  }
  constexpr std::array nouns{"true or false", "a whole number", "a number",
                             "text",          "a file's path",  "a value"};
  std::string text = choices.empty() ? nouns.at(std::to_underlying(type))
                                     : fmt::format("one of \"{}\"", fmt::join(choices, "\", \""));
  if (minimum && maximum && !excludes_minimum) {
    text += fmt::format(" from {} to {}", *minimum, *maximum);
  } else {
    text +=
        minimum ? fmt::format(" {} {}", excludes_minimum ? "over" : "of at least", *minimum) : "";
    text += maximum ? fmt::format("{} at most {}", minimum ? " and" : " of", *maximum) : "";
  }
  return is_list ? text + ", or a list of them" : text;
}

Setting Parameter::checked(const Setting& given) const {
  if (is_by_name && type == Type::file) {
    require_named_files(*this, given);
    return given;
  }
  if (!is_list) {
    return checked_one(*this, given);
  }
  const auto* list = given.as<Setting::List>();
  Setting::List items = list != nullptr ? *list : Setting::List{given};
  for (Setting& item : items) {
    item = checked_one(*this, item);
  }
  return {items};
}

InputSlot& InputSlot::optional() {
  is_required = false;
  return *this;
}

InputSlot& InputSlot::control() {
  expects_control = true;
  return *this;
}

bool InputSlot::accepts(Kind given) const {
  return !kind || *kind == given || (*kind == Kind::network && given == Kind::model);
}

Parameter& Schema::append_parameter(std::string&& name, std::string&& doc,
                                    Setting&& default_value) {
  return parameters.emplace_back(Parameter{
      .name = std::move(name), .doc = std::move(doc), .default_value = std::move(default_value)});
}

InputSlot& Schema::append_input(std::string&& name, std::string&& doc) {
  return inputs.emplace_back(InputSlot{.name = std::move(name), .doc = std::move(doc)});
}

} // namespace strata
