#include "pipeline/axes.hpp"
#include "pipeline/interpolation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

using Values = std::vector<Setting>;

Values range_values(const Node& range, Diagnostics& diagnostics) {
  const std::size_t before = diagnostics.count();
  range.check_keys({"from", "to", "step"}, "A range", diagnostics);
  bool is_whole = true;
  const auto number = [&](const char* key, std::optional<double> otherwise) {
    const Node* node = range.find(key);
    const auto found = node != nullptr ? to_number(to_cell(node->setting())) : otherwise;
    is_whole = is_whole && (node == nullptr || node->scalar.as<std::int64_t>() != nullptr);
    if (diagnostics.count() == before && !(found && std::abs(*found) < 0x1p53)) {
      diagnostics.add(node != nullptr ? node->location : range.location,
                      node != nullptr ? ErrorCode::type_mismatch : ErrorCode::missing_value,
                      fmt::format("A range needs a number as `{}`.", key), {{"name", key}});
    }
    return found.value_or(0);
  };
  const double from = number("from", {});
  const double to = number("to", {});
  const double step = number("step", 1);
  if (diagnostics.count() > before) {
    return {};
  }
  const double steps = (to - from) / step;
  if (steps >= most_tasks && step != 0) {
    diagnostics.add(range.location, ErrorCode::limit_exceeded,
                    fmt::format("An axis has at most {} values.", most_tasks),
                    {{"limit", std::to_string(most_tasks)}});
    return {};
  }
  if (!(steps >= 0 && steps < most_tasks) || std::abs(steps - std::round(steps)) > 1e-6) {
    diagnostics.add(
        range.location, ErrorCode::out_of_range,
        fmt::format("A range includes both ends, but steps of {} from {} do not arrive at {}.",
                    step, from, to));
    return {};
  }
  Values values;
  for (long i = 0; i <= std::lround(steps); ++i) {
    const double value = from + static_cast<double>(i) * step;
    values.push_back(is_whole ? Setting{static_cast<std::int64_t>(value)}
                              : Setting{round_off(value, std::max(std::abs(from), std::abs(to)))});
  }
  return values;
}

/// With one real number among them, all of its numbers are real.
Values listed_values(const Node& list, Diagnostics& diagnostics) {
  if (list.type != Node::Type::list || list.children.empty()) {
    diagnostics.add(list.location,
                    list.type == Node::Type::list ? ErrorCode::missing_value
                                                  : ErrorCode::type_mismatch,
                    list.type == Node::Type::list
                        ? "This axis is empty. Give it at least one value."
                        : "An axis is a list, a range { from, to, step }, or a table of lists.");
    return {};
  }
  Values values = std::get<Setting::List>(list.setting().value);
  const bool is_real =
      std::ranges::any_of(values, [](const Setting& each) { return each.as<double>() != nullptr; });
  for (Setting& value : values) {
    const auto number = to_number(to_cell(value));
    if (number && !std::isfinite(*number)) {
      diagnostics.add(list.location, ErrorCode::not_finite,
                      "An axis cannot have inf or nan as a value.");
      return {};
    }
    value = is_real && number ? Setting{*number + 0.0} : value;
  }
  return values;
}

bool row_less(const Values& a, const Values& b) {
  return std::ranges::lexicographical_compare(a, b, cell_less, to_cell, to_cell);
}

bool is_range(const Node& node) {
  return node.is_table() && std::ranges::all_of(node.children, [](const Node& child) {
           return child.type == Node::Type::scalar;
         });
}

Axis read_axis(const Node& node, Diagnostics& diagnostics) {
  Axis axis{node.key, node.key_location};
  const bool is_tuple = node.is_table() && !is_range(node);
  for (const Node& part : is_tuple ? std::span(node.children) : std::span(&node, 1)) {
    if (!is_plain_name(node.key) || !is_plain_name(part.key)) {
      diagnostics.add(part.key_location, ErrorCode::syntax_error,
                      "An axis's name has letters, digits, '_' and '-', and starts with a letter.");
    }
    const bool is_first = axis.columns.empty();
    axis.columns.push_back(is_tuple ? node.key + "." + part.key : node.key);
    const Values values =
        is_range(part) ? range_values(part, diagnostics) : listed_values(part, diagnostics);
    if (!is_first && values.size() != axis.values.size()) {
      diagnostics.add(part.location, ErrorCode::shape_mismatch,
                      fmt::format("Values that move together need lists of one length. This "
                                  "has {}, and '{}' has {}.",
                                  values.size(), axis.columns[0], axis.values.size()),
                      {{"value", std::to_string(values.size())},
                       {"expected", std::to_string(axis.values.size())}});
    }
    axis.values.resize(is_first || values.size() == axis.values.size() ? values.size() : 0);
    for (std::size_t i = 0; i < axis.values.size(); ++i) {
      axis.values[i].push_back(values[i]);
    }
  }
  std::ranges::sort(axis.values, row_less);
  if (const auto twice = std::ranges::adjacent_find(axis.values); twice != axis.values.end()) {
    const std::string value = to_toml(is_tuple ? Setting{*twice} : twice->front());
    diagnostics.add(node.location, ErrorCode::duplicate_name,
                    fmt::format("The axis '{}' has {} twice.", node.key, value),
                    {{"name", node.key}, {"value", value}});
  }
  return axis;
}

/// What a base lacks is for the file that extends it to give.
SourceLocation locate_derived_axis_error(const Node& entry, const Node& document) {
  const std::string name = text_of(entry.setting());
  if (entry.location.source->depth == 0 || !name.starts_with('@')) {
    return entry.location;
  }
  const Node* stages = document.find("stage");
  const Node* stage = stages != nullptr ? stages->find(name.substr(1)) : nullptr;
  return stage != nullptr ? stage->key_location : SourceLocation{document.location.source};
}

[[noreturn]] void no_such_axis(const std::string& name, const std::vector<std::string>& names) {
  throw make_unknown_name_error(fmt::format("There is no axis '{}'.", name), name, names);
}

} // namespace

bool is_plain_name(std::string_view text) {
  constexpr std::string_view letters =
      "0123456789-_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return !text.empty() && text.size() <= 100 && letters.find(text[0]) >= letters.find('_') &&
         text.find_first_not_of(letters) == std::string_view::npos;
}

Cell to_cell(const Setting& setting) {
  return std::visit(
      [&]<class T>(const T& value) -> Cell {
        if constexpr (std::is_same_v<T, Setting::List> || std::is_same_v<T, Setting::Map>) {
          return to_toml(setting);
        } else {
          return value;
        }
      },
      setting.value);
}

bool same_value(const Setting& a, const Setting& b) {
  return !cell_less(to_cell(a), to_cell(b)) && !cell_less(to_cell(b), to_cell(a));
}

void require_few_tasks(double count) {
  if (count > most_tasks) {
    throw Error(ErrorCode::limit_exceeded,
                fmt::format("This makes {:.0f} tasks, and the limit is {}.", count, most_tasks),
                {{"limit", std::to_string(most_tasks)}});
  }
}

Axes::Axes(const Node& document, Diagnostics& diagnostics) {
  const Node* table = document.find("axes");
  if (table == nullptr) {
    return;
  }
  if (!table->is_table()) {
    diagnostics.add(table->location, ErrorCode::type_mismatch, "`axes` must be a table: [axes].");
    return;
  }
  std::vector<const Node*> derived;
  for (const Node& node : table->children) {
    if (node.text() != nullptr) {
      derived.insert(derived.begin(), &node);
    } else if (node.find("ends_of") != nullptr || node.find("inside_of") != nullptr) {
      derived.push_back(&node);
      axes_.push_back({.name = node.key, .location = node.key_location, .columns = {node.key}});
    } else {
      axes_.push_back(read_axis(node, diagnostics));
    }
  }
  is_used_.resize(axes_.size());
  for (const Node* entry : derived) {
    try {
      derive(*entry, document.find("stage"));
    } catch (const Error& error) {
      diagnostics.add(locate_derived_axis_error(*entry, document), error);
      are_unsettled_ = true;
      return;
    }
  }
}

std::string Axes::axis_of_stage(const Node& entry, const Node* stages) const {
  const std::string name = entry.text()->substr(1);
  const Node* stage = stages != nullptr ? stages->find(name) : nullptr;
  if (stage == nullptr) {
    throw Error(
        ErrorCode::missing_value,
        fmt::format("The pipeline needs a [stage.{}] that uses an axis, for '{}' to stand for.",
                    name, entry.key),
        {{"name", name}});
  }
  Axes trial = *this;
  std::set<std::size_t> used;
  Diagnostics diagnostics;
  find_axes(*stage, trial, used, diagnostics);
  if (used.empty()) {
    throw Error(
        ErrorCode::axis_mismatch,
        fmt::format(
            "The stage '{}' must use one of the [axes], as in k = \"$k\", for '{}' to stand for.",
            name, entry.key),
        {{"name", name}});
  }
  const std::string& first = axes_[*used.begin()].name;
  if (used.size() > 1) {
    throw Error(
        ErrorCode::axis_mismatch,
        fmt::format(
            "The stage '{}' uses {} axes. Say under [axes] which is meant, as in {} = \"{}\".",
            name, used.size(), entry.key, first),
        {{"name", name}, {"suggestion", first}});
  }
  return first;
}

/// An axis that is "other" or "@stage" is a second name. One with `ends_of` has another's first and
/// last values, and one with `inside_of` those between.
void Axes::derive(const Node& entry, const Node* stages) {
  if (const std::string* text = entry.text()) {
    const std::size_t axis =
        index_of(text->starts_with('@') ? axis_of_stage(entry, stages) : *text);
    meanings_[entry.key] = axes_[axis].name;
    return;
  }
  const std::string key = entry.find("ends_of") != nullptr ? "ends_of" : "inside_of";
  if (entry.children.size() > 1) {
    throw Error(ErrorCode::conflicting_keys,
                fmt::format("An axis with `{}` has no other keys.", key));
  }
  const Axis& source = axes_[index_of(text_of(entry.find(key)->setting()))];
  std::vector<Values> chosen;
  for (std::size_t row = 0; row < source.values.size(); ++row) {
    const bool is_end = row == 0 || row + 1 == source.values.size();
    const Values value{source.values[row].front()};
    if (is_end == (key == "ends_of") && (chosen.empty() || chosen.back() != value)) {
      chosen.push_back(value);
    }
  }
  if (chosen.empty() && !source.values.empty()) {
    throw Error(
        ErrorCode::axis_mismatch,
        fmt::format("The axis '{}' needs at least three values, so that some lie between its ends.",
                    source.name),
        {{"name", source.name}});
  }
  axes_[index_of(entry.key)].values = chosen;
}

std::size_t Axes::index_of(const std::string& name) const {
  std::vector<std::string> names(axes_.size());
  std::ranges::transform(axes_, names.begin(), &Axis::name);
  const std::string& meant = meanings_.contains(name) ? meanings_.at(name) : name;
  const std::size_t axis = std::ranges::find(names, meant) - names.begin();
  if (axis == names.size()) {
    no_such_axis(name, names);
  }
  return axis;
}

bool Axes::is_used(const std::string& name) const {
  return is_used_[index_of(name)];
}

std::size_t Axes::use_axis(const std::string& name) {
  const std::size_t axis = index_of(name);
  is_used_[axis] = true;
  return axis;
}

AxisColumn Axes::column(const std::string& name) const {
  const std::string& meant = meanings_.contains(name) ? meanings_.at(name) : name;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    const auto& columns = axes_[axis].columns;
    if (const auto found = std::ranges::find(columns, meant); found != columns.end()) {
      return {axis, static_cast<std::size_t>(found - columns.begin())};
    }
  }
  std::vector<std::string> names;
  for (const Axis& axis : axes_) {
    names.insert(names.end(), axis.columns.begin(), axis.columns.end());
  }
  no_such_axis(name, names);
}

AxisColumn Axes::leading_column(const std::string& name) const {
  const bool is_axis = meanings_.contains(name) || std::ranges::contains(axes_, name, &Axis::name);
  return is_axis ? AxisColumn{index_of(name), 0} : column(name);
}

AxisColumn Axes::use_column(const std::string& name) {
  const AxisColumn found = column(name);
  is_used_[found.axis] = true;
  return found;
}

void Axes::report_unused(Diagnostics& diagnostics) const {
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (!is_used_[axis] && axes_[axis].location.source->depth == 0) {
      diagnostics.add(axes_[axis].location, ErrorCode::axis_mismatch,
                      fmt::format("No stage uses the axis '{}'. Use it as \"${}\", or remove it.",
                                  axes_[axis].name, axes_[axis].columns.front()),
                      {{"name", axes_[axis].name}});
    }
  }
}

void Axes::require_value(AxisColumn column, const Setting& wanted) const {
  constexpr std::size_t most_listed = 12;
  const Axis& axis = axes_[column.axis];
  std::vector<std::string> texts;
  for (const Values& row : axis.values) {
    if (same_value(row[column.column], wanted)) {
      return;
    }
    if (texts.size() <= most_listed) {
      texts.push_back(texts.size() < most_listed ? to_text(to_cell(row[column.column])) : "...");
    }
  }
  if (!texts.empty()) {
    throw Error(ErrorCode::axis_mismatch,
                fmt::format("The axis '{}' has no value {}. It has {}.",
                            axis.columns[column.column], to_text(to_cell(wanted)),
                            fmt::join(texts, ", ")),
                {{"name", axis.columns[column.column]}, {"value", to_text(to_cell(wanted))}});
  }
}

std::vector<Assignment> Axes::product(const std::set<std::size_t>& chosen) const {
  double count = 1;
  for (const std::size_t axis : chosen) {
    count *= static_cast<double>(axes_[axis].values.size());
  }
  require_few_tasks(count);
  std::vector<Assignment> rows(static_cast<std::size_t>(count), none());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    std::size_t rest = row;
    for (const std::size_t axis : chosen) {
      rows[row][axis] = static_cast<std::int32_t>(rest % axes_[axis].values.size());
      rest /= axes_[axis].values.size();
    }
  }
  return rows;
}

Labels Axes::labels(const std::vector<std::size_t>& chosen, const Assignment& at) const {
  Labels labels;
  for (const std::size_t axis : chosen) {
    for (std::size_t column = 0; column < axes_[axis].columns.size(); ++column) {
      labels.push_back({axes_[axis].name, axes_[axis].columns[column],
                        at[axis] == absent ? Cell() : to_cell(value({axis, column}, at))});
    }
  }
  return labels;
}

} // namespace strata
