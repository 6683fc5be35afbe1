#include "pipeline/axis_file.hpp"

#include "pipeline/axes.hpp"
#include "pipeline/extends.hpp"
#include "sdk/io/fields.hpp"

#include <strata/core/schema.hpp>
#include <strata/io/csv.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

/// A column of whole numbers may stand for a seed or a width.
void make_whole(Node& column) {
  const auto is_whole = [](const Node& item) {
    const double number = *item.scalar.as<double>();
    return number == std::round(number) && std::abs(number) < 0x1p53;
  };
  if (std::ranges::all_of(column.children, is_whole)) {
    for (Node& item : column.children) {
      item.scalar = {static_cast<std::int64_t>(*item.scalar.as<double>())};
    }
  }
}

/// Beside `file`, the axis may have the keys that any stage that reads a table has.
TableFormat format_of(const Node& axis) {
  Schema schema;
  TableKeys keys;
  keys.declare(schema, {"file"});
  for (const Node& entry : axis.children) {
    const auto key = std::ranges::find(schema.parameters, entry.key, &Parameter::name);
    if (key != schema.parameters.end()) {
      key->store(entry.setting());
    } else if (entry.key != "file") {
      throw Error(ErrorCode::unknown_name,
                  fmt::format("An axis from a `file` has no key '{}'.", entry.key),
                  {{"name", entry.key}});
    }
  }
  return keys.get_format("file");
}

std::vector<Node> columns_in(const std::filesystem::path& path, const TableFormat& format,
                             const SourceLocation& location) {
  CsvReader reader(path, {}, format);
  if (!reader.has_header) {
    throw Error(ErrorCode::missing_column,
                fmt::format("{} needs a header that names its columns.", path.string()),
                {{"file", path.string()}});
  }
  const std::vector<std::size_t> column_indices = reader.get_data_columns();
  std::vector<Node> columns;
  for (const std::size_t index : column_indices) {
    const std::string& title = reader.header[index];
    const std::string name(csv::strip_unit(title));
    if (!is_plain_name(name) || std::ranges::contains(columns, name, &Node::key)) {
      throw Error(is_plain_name(name) ? ErrorCode::duplicate_name : ErrorCode::syntax_error,
                  fmt::format("The column '{}' of {} needs a name of its own, of letters, digits, "
                              "'_' and '-'. `index` can leave it out.",
                              title, path.string()),
                  {{"file", path.string()}, {"column", title}});
    }
    columns.push_back(
        {.type = Node::Type::list, .key = name, .location = location, .key_location = location});
  }
  for (double rows = 1; reader.read_row(); ++rows) {
    require_few_tasks(rows);
    for (std::size_t i = 0; i < column_indices.size(); ++i) {
      columns[i].children.push_back({.type = Node::Type::scalar,
                                     .scalar = {reader.parse_number(column_indices[i])},
                                     .location = location});
    }
  }
  std::ranges::for_each(columns, make_whole);
  return columns;
}

} // namespace

void read_axis_files(Node& document, const std::filesystem::path& pipeline,
                     Diagnostics& diagnostics) {
  const auto axes = std::ranges::find(document.children, "axes", &Node::key);
  if (axes == document.children.end()) {
    return;
  }
  for (Node& axis : axes->children) {
    const Node* file = axis.find("file");
    if (file == nullptr || file->text() == nullptr) {
      continue;
    }
    try {
      axis.children = columns_in(folder_of(file->location, pipeline) / *file->text(),
                                 format_of(axis), file->location);
    } catch (const Error& error) {
      diagnostics.add(file->location, error);
      diagnostics.raise(); // Every stage that uses the axis would only repeat it.
    }
  }
}

} // namespace strata
