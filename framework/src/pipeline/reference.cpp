#include "pipeline/reference.hpp"
#include "pipeline/interpolation.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace strata {
namespace {

std::string trimmed(const std::string& text) {
  return boost::trim_copy(text, std::locale::classic());
}

/// Splits at the commas that are not within quotes.
std::vector<std::string> split_pins(const std::string& text) {
  std::vector<std::string> parts(1);
  char quote = 0;
  for (const char letter : text) {
    if (letter == ',' && quote == 0) {
      parts.emplace_back();
      continue;
    }
    if ((letter == '\'' || letter == '"') && (quote == 0 || quote == letter)) {
      quote = quote == 0 ? letter : '\0';
    }
    parts.back() += letter;
  }
  return parts;
}

Setting literal(const std::string& text) {
  if (text.size() > 1 && (text[0] == '\'' || text[0] == '"') && text.back() == text[0]) {
    return {text.substr(1, text.size() - 2)};
  }
  double number = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (fault == std::errc() && end == text.data() + text.size() && std::isfinite(number)) {
    return {number};
  }
  return text == "true" || text == "false" ? Setting{text == "true"} : Setting{text};
}

Reference::Pin parse_pin(const std::string& text, Axes& axes) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) {
    throw Error(ErrorCode::syntax_error,
                fmt::format("'{}' is no pin. Write axis=value or axis=$other.", trimmed(text)),
                {{"value", trimmed(text)}});
  }
  const std::string name = trimmed(text.substr(0, equals));
  const std::string value = trimmed(text.substr(equals + 1));
  const auto other = whole_axis(value);
  Reference::Pin pin{.other = other ? std::optional(axes.use_column(*other)) : std::nullopt};
  pin = {name, axes.leading_column(name), literal(value), pin.other};
  const auto& rows = axes.all()[pin.column.axis].values;
  const auto has_word = [&](const auto& row) { return row[pin.column.column] == pin.value; };
  if ((value == "first" || value == "last") && !rows.empty() &&
      std::ranges::none_of(rows, has_word)) {
    pin.value = (value == "first" ? rows.front() : rows.back())[pin.column.column];
  }
  if (!other) {
    axes.require_value(pin.column, pin.value);
  }
  return pin;
}

} // namespace

Reference parse_reference(const std::string& text, Axes& axes,
                          const std::map<std::string, std::size_t>& stages) {
  const std::size_t bracket = text.find('[');
  if (!text.starts_with('@') || (bracket != std::string::npos && !text.ends_with(']'))) {
    throw Error(ErrorCode::syntax_error,
                text.starts_with('@')
                    ? "This '[' has no ']' at the end."
                    : fmt::format("An input names a stage with '@', as in \"@{}\".", text),
                {{"value", text}});
  }
  Reference reference;
  const std::string pattern = trimmed(text.substr(1, bracket - 1));
  std::set<std::size_t> naming;
  find_axes(pattern, axes, naming);
  if (bracket != std::string::npos) {
    for (const std::string& pin : split_pins(text.substr(bracket + 1, text.size() - bracket - 2))) {
      reference.pins.push_back(parse_pin(pin, axes));
    }
  }
  for (const Assignment& at : axes.product(naming)) {
    const std::string name = to_text(to_cell(interpolate({pattern}, axes, at)));
    if (!stages.contains(name)) {
      throw make_unknown_name_error(fmt::format("There is no stage '{}'.", name), name,
                                    keys_of(stages));
    }
    reference.targets.push_back({at, stages.at(name)});
  }
  return reference;
}

} // namespace strata
