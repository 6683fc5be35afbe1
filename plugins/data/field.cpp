#include <strata/io/arrays.hpp>
#include <strata/io/csv.hpp>
#include <strata/networks/field_task.hpp>
#include <strata/similarity/algebra.hpp>
#include <strata/similarity/distances.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

namespace {

using namespace strata;

std::vector<double> evenly(double first, double last, std::size_t count) {
  return arma::conv_to<std::vector<double>>::from(arma::linspace(first, last, count));
}

FieldDomain grid_domain(const Shape& shape) {
  FieldDomain domain{"row"};
  for (std::size_t row = 0; row < shape.height; ++row) {
    for (std::size_t column = 0; column < shape.width; ++column) {
      const std::size_t cell = row * shape.width + column;
      domain.positions.push_back(static_cast<double>(row));
      if (column > 0) {
        domain.neighbours.push_back({cell - 1, cell});
      }
      if (row > 0) {
        domain.neighbours.push_back({cell - shape.width, cell});
      }
    }
  }
  return domain;
}

/// Each point is next to its nearest others: two for each coordinate, as on a grid.
FieldDomain point_domain(const std::filesystem::path& file, const TableFormat& format,
                         std::size_t count) {
  const Layer points =
      open_arrays(file, format).get_single_array().make_layer({"points", "neurons"});
  if (points.points != count) {
    throw Error(
        fmt::format("There are {} points for the field's {} columns.", points.points, count));
  }
  const arma::mat at = to_matrix(points);
  FieldDomain domain{"first coordinate", arma::conv_to<std::vector<double>>::from(at.col(0))};
  const std::size_t kept = std::min<std::size_t>(2 * at.n_cols + 1, count);
  std::vector<std::pair<double, std::size_t>> others(count);
  for (std::size_t i = 0; i < count; ++i) {
    const arma::vec apart = distances_from(at, i);
    for (std::size_t k = 0; k < count; ++k) {
      others[k] = {apart[k], k};
    }
    std::partial_sort(others.begin(), others.begin() + static_cast<std::ptrdiff_t>(kept),
                      others.end());
    for (const auto& other : std::span(others).first(kept)) {
      domain.neighbours.push_back({i, other.second});
    }
  }
  return domain;
}

FieldDomain graph_domain(const std::filesystem::path& file, const TableFormat& format,
                         std::size_t count) {
  const auto column = [count](const std::string& name) {
    std::size_t number = 0;
    const auto [end, fault] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (fault != std::errc() || *end != '\0' || number >= count) {
      throw Error(ErrorCode::out_of_range,
                  fmt::format("'{}' is none of the field's columns, which go from 0 to {}.", name,
                              count - 1),
                  {{"value", name}, {"limit", std::to_string(count - 1)}});
    }
    return number;
  };
  FieldDomain domain{"vertex", evenly(0, static_cast<double>(count - 1), count)};
  read_edge_list(file, format, [&](const std::string& a, const std::string& b) {
    domain.neighbours.push_back({column(a), column(b)});
  });
  return domain;
}

/// The distinct values of a layer of one neuron, if they are whole numbers. Else nothing.
std::vector<double> whole_values(const Layer& layer) {
  if (layer.shape.features != 1) {
    return {};
  }
  const arma::vec values = arma::unique(to_matrix(arranged(layer, "points")));
  if (arma::any(values != arma::round(values))) {
    return {};
  }
  return {values.begin(), values.end()};
}

/// PyTorch's `ignore_index`.
constexpr double ignored_token_label = -100;

/// Those of the distinct `labels` that mean "no label".
std::vector<double> find_markers(std::vector<double> labels, bool has_tokens,
                                 const UnlabelledKey& unlabelled) {
  std::vector<double> markers;
  if (has_tokens) {
    markers.push_back(ignored_token_label);
    std::erase(labels, ignored_token_label);
  }
  std::vector<std::string> names;
  names.reserve(labels.size());
  for (const double label : labels) {
    names.push_back(fmt::format("{:.0f}", label));
  }
  const std::vector<bool> is_marker = unlabelled.find_rows(names);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (is_marker[i]) {
      markers.push_back(labels[i]);
    }
  }
  return markers;
}

/// Leaves out the tokens whose label is one of the `markers`.
Layer without_ignored(const Layer& labels, const std::vector<double>& markers) {
  const arma::mat values = to_matrix(labels);
  auto mask = std::make_shared<Mask>();
  for (std::size_t point = 0; point < labels.points; ++point) {
    for (std::uint32_t token = 0; token < labels.positions(); ++token) {
      if (!std::ranges::contains(markers, values(point, token))) {
        mask->kept.push_back(token);
      }
    }
    mask->starts.push_back(mask->kept.size());
  }
  if (mask->kept.empty()) {
    throw ParameterError("path", fmt::format("Every token has the label {}, which leaves it out.",
                                             fmt::join(markers, " or ")));
  }
  return masked(labels, mask);
}

void spread_over_classes(Field& field, const UnlabelledKey& unlabelled) {
  constexpr std::size_t most_classes = 10000;
  Layer& layer = field.layers[0];
  std::vector<double> classes = whole_values(layer);
  std::vector<double> markers;
  at_key("path", [&] { markers = find_markers(classes, layer.has_tokens, unlabelled); });
  if (layer.has_tokens) {
    layer = without_ignored(layer, markers);
  } else if (!markers.empty()) {
    throw ParameterError(
        "path", Error(ErrorCode::missing_value,
                      fmt::format("Inputs with the label {} have no class, and a field needs one "
                                  "for each. Remove them here and from the activations.",
                                  markers[0]),
                      {{"value", fmt::to_string(markers[0])}}));
  }
  std::erase_if(classes, [&](double label) { return std::ranges::contains(markers, label); });
  if (classes.size() < 2 || classes.size() > most_classes) {
    throw ParameterError("path",
                         Error(ErrorCode::out_of_range,
                               "Classes are whole numbers, with 2 to 10,000 values: one for each "
                               "input, or for each of its tokens."));
  }
  field.domain = {"class", classes, {}, true};
  layer.shape.features = classes.size();
  layer.read = [classes, read = layer.read,
                tokens = layer.positions()](std::size_t first, std::size_t count, double* values) {
    std::vector<double> labels(count * tokens);
    read(first, count, labels.data());
    for (const double each : classes) {
      values = std::transform(labels.begin(), labels.end(), values,
                              [each](double label) { return label == each ? 1 : 0; });
    }
  };
}

struct DataField : Stage<Field> {
  static constexpr auto summary = "A function over a domain for each input, for `probe.field`.";
  static constexpr auto details =
      "Give one of `path`, `task` and `of`. A file is inputs × the domain's points, or for a grid "
      "inputs × height × width. For each token it is inputs × tokens × the domain's points, or "
      "inputs × tokens of classes, where -100 leaves a token out. With `of`, the domain is the one "
      "axis in `over`, and each of its values gives one column: the output of that network.";
  static constexpr auto example = "path = \"posterior.npy\"\ndomain = \"circle\"";

  std::optional<std::filesystem::path> path, points, edges;
  std::optional<std::string> domain;
  Input<FieldTask> task;
  Gathered<Activations> of;
  TableKeys table_keys;
  UnlabelledKey unlabelled;

  void declare(Schema& schema) override {
    schema.add("path", path, "A file of one array, or a table: a row for each input.");
    schema
        .add("domain", domain,
             "What the file's columns lie on: by default, an interval. Or \"classes\", for one "
             "class number for each input or token.")
        .one_of({"interval", "circle", "grid", "points", "graph", "classes"});
    schema.add("points", points,
               "Of a point set: a file with a row of coordinates for each column.");
    schema.add("edges", edges, "Of a graph: a CSV of pairs of columns, counting from 0.");
    unlabelled.declare(schema);
    table_keys.declare(schema, {"path", "points", "edges"});
    schema.input("task", task, "A `data.field_task`, which supplies its own field.").optional();
    schema.input("of", of, "Activations of one neuron each, gathered over one axis of numbers.")
        .optional();
  }

  void from_file(Field& field) const {
    at_key("path", [&] {
      const StoredArray array =
          open_arrays(*path, table_keys.get_format("path")).get_single_array();
      std::vector<std::string> roles{"points", "height", "width"};
      if (domain == "classes" && array.dimensions.size() == 2 && array.dimensions[1] > 1) {
        roles = {"points", "tokens"};
      } else if (domain != "grid" && array.dimensions.size() == 3) {
        roles = {"points", "tokens", "neurons"};
      } else if (domain != "grid") {
        roles.resize(std::min<std::size_t>(2, array.dimensions.size()));
      }
      field.layers = {array.make_layer(roles)};
      field.estimate.bytes = static_cast<double>(array.get_resident_bytes());
    });
    Shape& shape = field.layers[0].shape;
    const bool has_tokens = field.layers[0].has_tokens;
    const std::size_t count = has_tokens ? shape.features : shape.size();
    if ((domain == "points") != points.has_value() || (domain == "graph") != edges.has_value()) {
      throw ParameterError(
          "domain",
          "A point set needs `points` and a graph `edges`, and no other domain takes those.");
    }
    if (domain == "classes") {
      return spread_over_classes(field, unlabelled);
    }
    if (!domain && !whole_values(field.layers[0]).empty()) {
      throw ParameterError(
          "path", Error(ErrorCode::ambiguous_format,
                        "This is one column of whole numbers. Give `domain = \"classes\"` if "
                        "they name classes, or \"interval\" if they are amounts.",
                        {{"key", "domain"}}));
    }
    if (domain == "grid") {
      field.domain = grid_domain(shape);
      return;
    }
    if (!has_tokens) {
      shape = {count};
    }
    if (points) {
      at_key("points",
             [&] { field.domain = point_domain(*points, table_keys.get_format("points"), count); });
    } else if (edges) {
      at_key("edges",
             [&] { field.domain = graph_domain(*edges, table_keys.get_format("edges"), count); });
    } else {
      const double last =
          domain == "circle" ? 2 * arma::datum::pi * (1 - 1 / static_cast<double>(count)) : 1;
      field.domain = chain_domain(evenly(0, last, count), domain == "circle");
    }
  }

  void from_networks(Field& field) const {
    std::vector<double> positions;
    std::vector<Layer> columns;
    for (const auto& [labels, network] : of.items) {
      if (labels.size() != 1 || !to_number(labels[0].value) || network->layers.size() != 1 ||
          network->layers[0].neurons() != 1) {
        throw ParameterError("of", "Gather one axis of numbers, and sample one neuron of each "
                                   "network, as by layers = [\"output\"].");
      }
      at_key("of", [&, other = network] { require_same_points(*of.items[0].value, *other); });
      positions.push_back(*to_number(labels[0].value));
      columns.push_back(network->layers[0]);
    }
    field.points = of.items[0].value->points;
    field.domain = chain_domain(positions, domain == "circle");
    field.domain.name = of.items[0].labels[0].column;
    field.layers = {{{}, {columns.size()}, columns[0].points}};
    field.layers[0].read = [columns](std::size_t first, std::size_t count, double* values) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        columns[i].read(first, count, values + i * count);
      }
    };
  }

  void outline(Field& field) const override {
    field.methods = {"The field was a function over a domain for each input."};
    if ((path ? 1 : 0) + (task ? 1 : 0) + (of.items.empty() ? 0 : 1) != 1) {
      throw Error("Give exactly one of `path`, `task` and `of`.");
    }
    if (path) {
      from_file(field);
    } else if (task) {
      field.layers = {task->field};
      field.domain = task->domain;
    } else {
      from_networks(field);
    }
    field.layers[0].name = "field";
  }
};

} // namespace

STRATA_PLUGIN("data.field", DataField);
