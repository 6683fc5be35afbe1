#pragma once

#include "support/plugin.hpp"
#include "support/workspace.hpp"

#include <strata/reporter.hpp>

#include <cmath>

namespace strata::test {

inline HeatMap wave(std::size_t side) {
  HeatMap map{"u", side, side, {-1, 1}, {-1, 1}};
  for (std::size_t i = 0; i < side * side; ++i) {
    map.values.push_back(std::sin(static_cast<float>(i) / 7));
  }
  return map;
}

/// A value that has `text` wherever a value can have text.
inline std::shared_ptr<Findings> findings(const std::string& text, std::size_t side = 5) {
  auto made = std::make_shared<Findings>();
  Table table("scores", {"name", "score", "score_low", "score_high", "unused"});
  table.add({text, 0.12345, 0.1, 0.2, {}});
  made->content.tables = {table};
  made->content.verdicts = {"Verdict: " + text};
  const Panel lines{text,
                    {text, false, {}, {{1, text}}},
                    {text, true},
                    {{text, Series::Style::line, {1, 2}, {1, 10}, {0, 5}, {2, 20}}}};
  Panel map{text, {"x"}, {"y"}, {}, wave(side)};
  map.map->label = text;
  made->content.figures = {{"both", text, text, {lines, map}},
                           {"loss", "Loss", "", {lines}, 0, true}};
  return made;
}

inline Gathered<Value> sweep(std::int64_t tasks, std::size_t side = 5) {
  Gathered<Value> stage{"trained"};
  for (std::int64_t i = 0; i < tasks; ++i) {
    stage.items.push_back({{label("x", i / 4), label("seed", i % 4)}, findings("plain", side)});
  }
  return stage;
}

inline std::vector<File> report(const std::string& plugin, const Gathered<Value>& stage) {
  return Call(plugin).inputs("show", {stage}).run()->content.files;
}

/// A stage of one task with these figures.
inline Gathered<Value> showing(std::vector<Figure> figures) {
  const auto made = std::make_shared<Findings>();
  made->content.figures = std::move(figures);
  return {"shown", {{{}, made}}};
}

/// All pairs of so many layers, which are named as a transformer's are.
inline Figure layer_map(std::size_t layers, const std::string& suffix = ".mlp") {
  const Interval ends{1, static_cast<double>(layers)};
  Panel panel{"", {"layer of b"}, {"layer of a"}, {}, wave(layers)};
  panel.map->x = panel.map->y = ends;
  for (std::size_t i = 0; i < layers; ++i) {
    panel.x.ticks.push_back(
        {static_cast<double>(i + 1), "model.layers." + std::to_string(i) + suffix});
  }
  panel.y.ticks = panel.x.ticks;
  return {"map" + std::to_string(layers), "All layers", "", {panel}};
}

} // namespace strata::test
