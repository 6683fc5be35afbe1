#include "pipeline/interpolation.hpp"

#include <functional>

namespace strata {
namespace {

Setting interpolate_text(const std::string& text,
                         const std::function<Setting(const std::string&)>& look_up) {
  if (const auto name = whole_axis(text); name && text[1] != '{') {
    return look_up(*name);
  }
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.compare(at, 2, "${") == 0) {
      const std::size_t end = text.find('}', at);
      if (end == std::string::npos) {
        throw Error(ErrorCode::syntax_error, "This '${' has no '}'. Write '$$' for a plain '$'.");
      }
      result += to_text(to_cell(look_up(text.substr(at + 2, end - at - 2))));
      at = end;
    } else {
      result += text[at];
      at += text.compare(at, 2, "$$") == 0 ? 1 : 0;
    }
  }
  return {result};
}

} // namespace

std::optional<std::string> whole_axis(std::string_view text) {
  if (!text.starts_with('$')) {
    return std::nullopt;
  }
  const bool has_braces = text.starts_with("${") && text.ends_with('}');
  const std::string_view name = has_braces ? text.substr(2, text.size() - 3) : text.substr(1);
  const std::size_t dot = name.find('.');
  const bool is_column = is_plain_name(name.substr(0, dot)) && is_plain_name(name.substr(dot + 1));
  return is_column ? std::optional<std::string>(name) : std::nullopt;
}

void find_axes(const std::string& text, Axes& axes, std::set<std::size_t>& used) {
  interpolate_text(text, [&](const std::string& name) {
    used.insert(axes.use_column(name).axis);
    return Setting{};
  });
}

void find_axes(const Node& node, Axes& axes, std::set<std::size_t>& used,
               Diagnostics& diagnostics) {
  for (const Node& child : node.children) {
    find_axes(child, axes, used, diagnostics);
  }
  try {
    find_axes(node.text() != nullptr ? *node.text() : "", axes, used);
  } catch (const Error& error) {
    diagnostics.add(node.location, error);
  }
}

Setting interpolate(const Setting& value, const Axes& axes, const Assignment& at) {
  if (const auto* text = value.as<std::string>()) {
    return interpolate_text(
        *text, [&](const std::string& name) { return axes.value(axes.column(name), at); });
  }
  Setting result = value;
  if (auto* list = std::get_if<Setting::List>(&result.value)) {
    for (Setting& item : *list) {
      item = interpolate(item, axes, at);
    }
  } else if (auto* map = std::get_if<Setting::Map>(&result.value)) {
    for (auto& [key, item] : *map) {
      item = interpolate(item, axes, at);
    }
  }
  return result;
}

} // namespace strata
