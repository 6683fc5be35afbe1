#include "losses.hpp"

#include <strata/findings/transfer.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

namespace agreement {
using namespace strata;
namespace {

bool holds(CsvReader& reader, std::size_t column, const Cell& value) {
  const auto number = to_number(value);
  return number ? std::abs(reader.parse_number(column) - *number) <= 1e-6 * std::abs(*number)
                : reader.get_text(column) == to_text(value);
}

bool is_about(CsvReader& reader, const Labels& labels) {
  return std::ranges::all_of(labels, [&](const Label& label) {
    const auto column = reader.find_column(label.column);
    return !column || holds(reader, *column, label.value);
  });
}

void add_loss(CsvReader& reader, const std::string& name, Strata& losses) {
  const std::size_t column = reader.find_column(name).value();
  if (is_missing(reader.get_text(column))) {
    return;
  }
  if (reader.parse_number(column) <= 0) {
    reader.throw_error(
        ErrorCode::out_of_range,
        fmt::format("`{}` is {}, and a loss must be positive.", name, reader.get_text(column)),
        {{"column", name}, {"value", reader.get_text(column)}});
  }
  losses.resize(1);
  losses.front().push_back(reader.parse_number(column));
}

/// Its seed, or else its losses, and which of them it has.
std::string replicate_of(const CsvReader& reader) {
  const auto seed = reader.find_column("seed");
  std::string name = seed ? reader.get_text(*seed) : "";
  for (const char* column : {"selffer_loss", "transfer_loss"}) {
    const std::string& loss = reader.get_text(reader.find_column(column).value());
    name += "," + (is_missing(loss) ? "" : (seed ? column : loss));
  }
  return name;
}

/// Without a column for an axis that tells them apart, one set of losses would count many times.
void require_axes(const CsvReader& reader, const std::filesystem::path& path,
                  const Gathered<LayerScores>& others) {
  std::set<std::vector<Cell>> seen;
  for (const auto& item : others.items) {
    Labels labels = item.labels;
    std::erase_if(labels, [&](const Label& label) { return !reader.find_column(label.column); });
    if (!seen.insert(cells_of(labels)).second) {
      throw Error(ErrorCode::missing_column,
                  fmt::format("{} needs a column for each axis in `over`: {}.", path.string(),
                              fmt::join(columns_of(item.labels), ", ")),
                  {{"file", path.string()}});
    }
  }
}

} // namespace

Gathered<LayerScores> read_losses(const std::filesystem::path& path, const TableFormat& format,
                                  const Gathered<LayerScores>& others) {
  CsvReader reader(path, {"layer", "selffer_loss", "transfer_loss"}, format);
  require_axes(reader, path, others);
  const std::size_t layer_column = reader.find_column("layer").value();
  std::vector<std::map<std::size_t, GraftResults>> results(others.items.size());
  std::set<std::tuple<std::size_t, Cell, std::string>> seen;
  while (reader.read_row()) {
    for (std::size_t i = 0; i < others.items.size(); ++i) {
      if (!is_about(reader, others.items[i].labels)) {
        continue;
      }
      const std::vector<Cell>& layers = others.items[i].value->layers;
      const auto layer = std::ranges::find_if(
          layers, [&](const Cell& each) { return holds(reader, layer_column, each); });
      if (layer == layers.end()) {
        reader.throw_error(ErrorCode::unknown_name,
                           fmt::format("There is no layer '{}'. The stage scores {}.",
                                       reader.get_text(layer_column), name_layers(layers)),
                           {{"name", reader.get_text(layer_column)}});
      }
      if (!seen.emplace(i, *layer, replicate_of(reader)).second) {
        reader.throw_error(
            ErrorCode::duplicate_name,
            fmt::format("This repeats a row of layer {}. The intervals need one row for "
                        "each layer and seed, so "
                        "take the mean over any donors.",
                        to_text(*layer)),
            {{"name", to_text(*layer)}});
      }
      GraftResults& grafts = results[i][layer - layers.begin()];
      add_loss(reader, "selffer_loss", grafts.selffer_losses);
      add_loss(reader, "transfer_loss", grafts.transfer_losses);
    }
  }
  Gathered<LayerScores> found;
  for (std::size_t i = 0; i < others.items.size(); ++i) {
    const auto scores = std::make_shared<LayerScores>();
    outline_transfer(transfer_limits, *scores);
    scores->is_checked = false;
    std::vector<GraftResults> by_layer;
    for (const auto& [place, grafts] : results[i]) {
      const Cell& layer = scores->layers.emplace_back(others.items[i].value->layers[place]);
      if (grafts.selffer_losses.empty() || grafts.transfer_losses.empty()) {
        throw Error(
            ErrorCode::missing_value,
            fmt::format("{} needs both a `selffer_loss` and a `transfer_loss` for layer {}.",
                        path.string(), to_text(layer)),
            {{"file", path.string()}, {"name", to_text(layer)}});
      }
      by_layer.push_back(grafts);
    }
    if (!by_layer.empty()) {
      score_transfer(by_layer, true, *scores);
      found.items.push_back({others.items[i].labels, scores});
    }
  }
  return found;
}

} // namespace agreement
