#include "sources.hpp"

#include <strata/core/error.hpp>
#include <strata/io/arrays.hpp>
#include <strata/io/csv.hpp>

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>

namespace graphs {
namespace {

using namespace strata;
using Path = std::filesystem::path;

StoredArray only_array(const Path& path, std::size_t dimensions) {
  const ArrayFile file = open_arrays(path);
  if (file.get_all_arrays().size() != 1 || file.arrays[0].dimensions.size() != dimensions) {
    throw Error(
        fmt::format("{} must hold one dense array, of {} dimensions. Save it with numpy.save.",
                    path.string(), dimensions));
  }
  return file.arrays[0];
}

std::vector<double> whole_numbers(const Path& path, const StoredArray& array) {
  auto values = array.read_finite_values();
  constexpr double largest = 1e15; // Doubles are exact up to here.
  const auto wrong = std::ranges::find_if(
      values, [](double value) { return value != std::floor(value) || std::abs(value) > largest; });
  if (wrong != values.end()) {
    throw Error(fmt::format("{}: entry {} is {}, and not a whole number.", path.string(),
                            wrong - values.begin(), *wrong));
  }
  return values;
}

/// Shorter names first, which puts numbers in order.
constexpr auto comes_before = [](const std::string& a, const std::string& b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
};

std::optional<Vertex> find_vertex(const GraphTask& task, const std::string& name) {
  const auto found = std::ranges::lower_bound(task.names, name, comes_before);
  return found != task.names.end() && *found == name
             ? std::optional<Vertex>(found - task.names.begin())
             : std::nullopt;
}

/// The vertex that a file's row is about. Each may have one row.
Vertex row_vertex(const CsvReader& reader, const std::string& field, const GraphTask& task,
                  std::vector<bool>& seen) {
  const std::string name = normalize_name(field);
  const auto vertex = find_vertex(task, name);
  if (!vertex) {
    reader.throw_error(
        ErrorCode::unknown_name,
        fmt::format(
            "the graph has no vertex '{}'. If it has no edges, join it to itself in the file "
            "of edges. If this is the wrong column, name the right one `vertex`. If the line is "
            "the "
            "header, give `header = true` for this file.",
            name),
        {{"name", name}});
  }
  if (seen[*vertex]) {
    reader.throw_error(ErrorCode::duplicate_name,
                       fmt::format("the vertex '{}' has a second row.", name), {{"name", name}});
  }
  seen[*vertex] = true;
  return *vertex;
}

/// The vertex that an array's row is about, which is named by the row's number.
Vertex row_vertex(const Path& path, std::size_t row, std::size_t rows, const GraphTask& task) {
  const auto vertex = find_vertex(task, std::to_string(row));
  if (!vertex || rows != task.vertices()) {
    throw Error(fmt::format(
        "{} has rows for the vertices 0 to {}, but the graph has {} vertices, from '{}' to '{}'.",
        path.string(), rows - 1, task.vertices(), task.names.front(), task.names.back()));
  }
  return *vertex;
}

/// The last column of the index that stands before `columns`, which are the others. A frame that
/// pandas or R indexed by vertex has its vertices there.
std::optional<std::size_t> leading_index(const std::vector<std::size_t>& columns) {
  return columns.front() > 0 ? std::optional(columns.front() - 1) : std::nullopt;
}

/// Numbers the vertices in the order in which their names first come.
struct EdgeList {
  static constexpr Vertex unseen = ~Vertex{0};

  std::vector<std::string> names;
  std::vector<Edge> edges;
  std::unordered_map<std::string, Vertex> by_name;
  std::vector<Vertex> by_value; ///< Names that are small numbers, which a table finds far sooner.

  Vertex& entry(const std::string& name) {
    constexpr std::size_t most_digits = 7;
    std::size_t value = 0;
    const char* end = name.data() + name.size();
    const bool is_plain =
        !name.empty() && name.size() <= most_digits && (name[0] != '0' || name.size() == 1);
    if (!is_plain || std::from_chars(name.data(), end, value).ptr != end) {
      return by_name.try_emplace(name, unseen).first->second;
    }
    if (value >= by_value.size()) {
      by_value.resize(value + 1, unseen);
    }
    return by_value[value];
  }

  Vertex number(const std::string& name) {
    Vertex& found = entry(name);
    if (found == unseen) {
      found = names.size();
      names.push_back(name);
    }
    return found;
  }
  void add(const std::string& a, const std::string& b) { edges.emplace_back(number(a), number(b)); }

  void read_array(const Path& path) {
    const StoredArray array = only_array(path, 2);
    const bool is_by_row = array.dimensions[1] == 2;
    if (!is_by_row && array.dimensions[0] != 2) {
      throw Error(path.string() + " must have two columns or two rows, for the edges' two ends.");
    }
    const auto values = whole_numbers(path, array);
    const auto name = [&](std::size_t i) {
      return std::to_string(static_cast<std::int64_t>(values[i]));
    };
    const std::size_t count = values.size() / 2;
    edges.reserve(count);
    for (std::size_t i = 0; i < count; ++i) {
      if (is_by_row) {
        add(name(2 * i), name(2 * i + 1));
      } else {
        add(name(i), name(count + i));
      }
    }
  }
};

void set_classes(const std::vector<std::string>& labels, GraphTask& task) {
  std::set<std::string, decltype(comes_before)> classes(labels.begin(), labels.end());
  classes.erase("");
  task.classes.assign(classes.begin(), classes.end());
  require_distinct_classes(task.classes);
  task.labels.clear();
  for (const std::string& label : labels) {
    const auto found = std::ranges::lower_bound(task.classes, label, comes_before);
    task.labels.push_back(label.empty() ? -1 : static_cast<int>(found - task.classes.begin()));
  }
}

/// Returns false if `field` names no part of the split.
bool add_to_split(const std::string& field, Vertex vertex, GraphTask& task) {
  static const std::set<std::string> unused{"none", "val", "valid", "validation"};
  const std::string part = boost::to_lower_copy(field, std::locale::classic());
  if (part == "train") {
    task.train.push_back(vertex);
  } else if (part == "test") {
    task.test.push_back(vertex);
  } else if (!is_missing(field) && !unused.contains(part)) {
    return false;
  }
  return true;
}

struct LabelColumns {
  std::size_t vertex = 0, label = 0;
  std::optional<std::size_t> split;
};

LabelColumns label_columns(const CsvReader& reader) {
  const auto split = reader.find_column("split");
  auto vertex = reader.find_column("vertex");
  auto label = reader.find_column("label");
  std::vector<std::size_t> unnamed = reader.get_data_columns();
  const auto index = leading_index(unnamed);
  std::erase_if(unnamed, [&](std::size_t column) {
    return column == split || column == vertex || column == label;
  });
  if (!label && !unnamed.empty() && unnamed.size() <= (vertex ? 1 : 2)) {
    label = unnamed.back();
    unnamed.pop_back();
  }
  if (label && !vertex) {
    const auto before_label = std::ranges::lower_bound(unnamed, *label) - unnamed.begin();
    if (unnamed.empty()) {
      vertex = index;
    } else if (before_label == 1 || (unnamed.size() == 1 && !index)) {
      vertex = unnamed.front();
    }
  }
  if (!vertex || !label) {
    reader.throw_error(
        ErrorCode::missing_column,
        "the columns must be a vertex, its label, and perhaps `split`. Among others, name "
        "them `vertex` and `label`, or leave the others out with `index`.",
        {{"name", label ? "vertex" : "label"}});
  }
  return {.vertex = *vertex, .label = *label, .split = split};
}

/// Whether a first line that could be the header is a vertex's row. `seen` has the other rows'
/// vertices.
bool is_label_row(const CsvReader& reader, const std::string& name, const std::string& label,
                  const std::vector<bool>& seen, const GraphTask& task) {
  const auto vertex = find_vertex(task, normalize_name(name));
  if (name != "0" || label != "1") {
    return vertex.has_value();
  }
  // So pandas names two columns. It is a row only if no other vertex lacks one.
  if (!vertex || seen[*vertex]) {
    return false;
  }
  if (std::count(seen.begin(), seen.end(), false) > 1) {
    reader.throw_ambiguous_line_error();
  }
  return true;
}

/// Empties the labels that mean "no label".
void clear_markers(const Path& path, const UnlabelledKey& unlabelled,
                   std::vector<std::string>& labels) {
  std::vector<bool> is_unlabelled;
  try {
    is_unlabelled = unlabelled.find_rows(labels);
  } catch (const ParameterError&) {
    throw;
  } catch (const Error& error) {
    ErrorFields fields = error.fields;
    fields["file"] = path.string();
    throw Error(error.code, fmt::format("{}: {}", path.string(), error.what()), fields);
  }
  for (std::size_t vertex = 0; vertex < labels.size(); ++vertex) {
    if (is_unlabelled[vertex]) {
      labels[vertex].clear();
    }
  }
}

std::vector<std::string> table_labels(const TableFile& file, const UnlabelledKey& unlabelled,
                                      GraphTask& task) {
  CsvReader reader(file.path, {}, file.format);
  const LabelColumns columns = label_columns(reader);
  const auto unclear = reader.take_ambiguous_line();
  std::vector<std::string> labels(task.vertices());
  std::vector<bool> seen(task.vertices());
  while (reader.read_row()) {
    const Vertex vertex = row_vertex(reader, reader.get_text(columns.vertex), task, seen);
    labels[vertex] = reader.get_text(columns.label);
    if (reader.is_row_truncated() && labels[vertex].empty()) {
      reader.throw_error(ErrorCode::missing_value,
                         "the line stops before its label. Complete it, or remove it.",
                         {{"column", reader.header[columns.label]}});
    }
    if (columns.split && !add_to_split(reader.get_text(*columns.split), vertex, task) &&
        !unlabelled.find_rows({labels[vertex]})[0]) {
      reader.throw_error(
          ErrorCode::out_of_range,
          fmt::format("the split '{}' is not train, test, validation, none or empty.",
                      reader.get_text(*columns.split)),
          {{"column", reader.header[*columns.split]}, {"value", reader.get_text(*columns.split)}});
    }
  }
  if (unclear) {
    const std::string& name = unclear->at(columns.vertex);
    const std::string& label = unclear->at(columns.label);
    if (is_label_row(reader, name, label, seen, task)) {
      labels[row_vertex(reader, name, task, seen)] = label;
    }
  }
  clear_markers(file.path, unlabelled, labels);
  for (std::vector<Vertex>* part : {&task.train, &task.test}) {
    std::erase_if(*part, [&](Vertex vertex) { return labels[vertex].empty(); });
  }
  if (columns.split && (task.train.empty() || task.test.empty())) {
    reader.throw_error(ErrorCode::missing_value,
                       "the column `split` needs both train and test vertices.",
                       {{"column", reader.header[*columns.split]}});
  }
  std::ranges::sort(task.train);
  std::ranges::sort(task.test);
  return labels;
}

/// Both give a row for each vertex, and set the features' names.
std::vector<double> array_features(const Path& path, GraphTask& task) {
  const StoredArray array = only_array(path, 2);
  row_vertex(path, 0, array.dimensions[0], task);
  for (std::size_t i = 1; i <= array.dimensions[1]; ++i) {
    task.feature_names.push_back(fmt::format("feature {}", i));
  }
  return array.read_finite_values();
}

/// Whether the first feature's values are the vertices' names, in some order.
bool lists_vertices(const std::vector<double>& values, std::size_t width, const GraphTask& task) {
  std::vector<bool> seen(task.vertices());
  for (std::size_t row = 0; row < task.vertices(); ++row) {
    const auto vertex = find_vertex(task, fmt::to_string(values[row * width]));
    if (!vertex || seen[*vertex]) {
      return false;
    }
    seen[*vertex] = true;
  }
  return true;
}

std::vector<double> table_features(const TableFile& file, GraphTask& task) {
  CsvReader reader(file.path, {}, file.format);
  std::vector<std::size_t> columns = reader.get_data_columns();
  const auto named = reader.find_column("vertex");
  const std::string& first = reader.header[columns.front()];
  const bool is_first = file.format.index.has_value() || !file.format.index_names.empty() ||
                        is_id_column_name(first) || first == "node" || first == "name";
  const auto index = named || is_first ? std::nullopt : leading_index(columns);
  const std::size_t vertices = named.value_or(index.value_or(columns.front()));
  std::erase(columns, vertices);
  if (columns.empty()) {
    reader.throw_error(ErrorCode::missing_column,
                       "there is no column of features beside the vertices' names.");
  }
  for (const std::size_t column : columns) {
    task.feature_names.push_back(reader.header[column]);
  }
  std::vector<double> values(task.vertices() * columns.size());
  std::vector<bool> seen(task.vertices());
  while (reader.read_row()) {
    const std::size_t vertex = row_vertex(reader, reader.get_text(vertices), task, seen);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      values[vertex * columns.size() + i] = reader.parse_number(columns[i]);
    }
  }
  if (const auto missing = std::find(seen.begin(), seen.end(), false); missing != seen.end()) {
    reader.throw_error(
        ErrorCode::missing_value,
        fmt::format("the vertex '{}' has no row in the column '{}'. Give every vertex one.",
                    task.names[missing - seen.begin()], reader.header[vertices]),
        {{"name", task.names[missing - seen.begin()]}});
  }
  if (index && lists_vertices(values, columns.size(), task)) {
    reader.throw_error(
        ErrorCode::ambiguous_format,
        fmt::format("the vertices could be the index or the column '{}'. Give `index = true` "
                    "if the index only numbers the rows, or `index = false` if it names them.",
                    first),
        {{"column", first}, {"key", "index"}});
  }
  reader.require_no_index_column(columns, values);
  return values;
}

} // namespace

void read_edges(const TableFile& file, const std::optional<Path>& features, GraphTask& task) {
  const Path& path = file.path;
  EdgeList list;
  if (is_table_file(path)) {
    read_edge_list(path, file.format,
                   [&](const std::string& a, const std::string& b) { list.add(a, b); });
  } else {
    list.read_array(path);
  }
  if (features && !is_table_file(*features)) {
    const std::size_t rows = only_array(*features, 2).dimensions[0];
    for (std::size_t row = 0; row < rows; ++row) {
      list.number(std::to_string(row));
    }
  }
  if (list.names.empty()) {
    throw Error(path.string() + " has no edges.");
  }
  // Numbered by name, the graph does not depend on the order of the file's lines.
  task.names = list.names;
  std::ranges::sort(task.names, comes_before);
  std::vector<Vertex> places(task.names.size());
  for (Vertex vertex = 0; vertex < places.size(); ++vertex) {
    places[list.number(task.names[vertex])] = vertex;
  }
  for (auto& [a, b] : list.edges) {
    a = places[a];
    b = places[b];
  }
  task.edges = std::make_shared<SparseGraph>(undirected(places.size(), list.edges));
}

void read_features(const TableFile& file, GraphTask& task) {
  const std::vector<double> values =
      is_table_file(file.path) ? table_features(file, task) : array_features(file.path, task);
  SparseGraph features{{0}};
  const std::size_t entries = values.size() - std::ranges::count(values, 0.0);
  features.neighbours.reserve(entries);
  features.weights.reserve(entries);
  const std::size_t width = task.feature_names.size();
  for (std::size_t vertex = 0; vertex < task.vertices(); ++vertex) {
    for (Vertex i = 0; i < width; ++i) {
      if (values[vertex * width + i] != 0) {
        features.neighbours.push_back(i);
        features.weights.push_back(values[vertex * width + i]);
      }
    }
    features.starts.push_back(features.weights.size());
  }
  task.features = std::make_shared<SparseGraph>(std::move(features));
}

void read_labels(const TableFile& file, const UnlabelledKey& unlabelled, GraphTask& task) {
  const Path& path = file.path;
  if (is_table_file(path)) {
    set_classes(table_labels(file, unlabelled, task), task);
    return;
  }
  const auto values = whole_numbers(path, only_array(path, 1));
  std::vector<std::string> labels(task.vertices());
  // In an array -1 is the marker, except as one of the pair -1 and 1, or among other negative
  // labels.
  const bool is_sign_pair =
      std::ranges::all_of(values, [](double value) { return std::abs(value) == 1; });
  const bool is_minus_one_marker =
      !unlabelled.is_set() && !is_sign_pair &&
      std::ranges::none_of(values, [](double value) { return value < -1; });
  for (std::size_t row = 0; row < values.size(); ++row) {
    const auto label = static_cast<std::int64_t>(values[row]);
    labels[row_vertex(path, row, values.size(), task)] =
        is_minus_one_marker && label == -1 ? "" : std::to_string(label);
  }
  clear_markers(path, unlabelled, labels);
  set_classes(labels, task);
}

} // namespace graphs
