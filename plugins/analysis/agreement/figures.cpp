#include "figures.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace agreement {

namespace {

/// "SVCCA" for "SVCCA (ridge=1e-06, over inputs)", where room is short.
std::string brief(const std::string& method, const std::string& other) {
  const auto name = [](const std::string& text) { return text.substr(0, text.find(" (")); };
  return name(method) == name(other) || method.contains(" / ") ? method : name(method);
}

} // namespace

std::string method_of(const std::vector<Match>& matches, std::size_t side) {
  std::vector<std::string> names;
  for (const Match& both : matches) {
    if (!std::ranges::contains(names, both.sides.at(side)->method)) {
      names.push_back(both.sides.at(side)->method);
    }
  }
  return fmt::to_string(fmt::join(names, " / "));
}

Figure by_layer_figure(const std::vector<Match>& matches) {
  Figure figure{"specificity", "Specificity of each layer, by both methods",
                "Low is general and high is specific. Bands are 95% intervals, and dashed lines a "
                "method's limits."};
  const auto names = brief_names(matches);
  for (std::size_t side = 0; side < 2; ++side) {
    std::vector<std::pair<std::string, const LayerScores*>> lines;
    for (std::size_t i = 0; i < matches.size(); ++i) {
      const LayerScores* scores = matches[i].sides.at(side);
      if (std::ranges::none_of(lines, [&](const auto& line) { return line.second == scores; })) {
        lines.emplace_back(names[i], scores);
      }
    }
    figure.panels.emplace_back(panel_by_layer(lines, lines.front().second->judged)).title =
        brief(method_of(matches, side), method_of(matches, 1 - side));
  }
  return figure;
}

Figure against_figure(const std::vector<Match>& matches) {
  const auto axis = [&](std::size_t side) {
    return FigureAxis{"specificity by " +
                          brief(method_of(matches, side), method_of(matches, 1 - side)),
                      matches.front().sides.at(side)->is_logarithmic};
  };
  Panel panel{"", axis(0), axis(1)};
  Series path{"", Series::Style::guide};
  for (const Match& both : matches) {
    for (const Cell& layer : both.layers) {
      const std::string name = "layer " + to_text(layer);
      auto series = std::ranges::find(panel.series, name, &Series::name);
      if (series == panel.series.end()) {
        series = panel.series.insert(series, {name, Series::Style::points});
      }
      if (const auto x = both.sides[0]->score(layer).value) {
        add_point(*series, *x, both.sides[1]->score(layer));
        add_point(path, *x, {both.sides[1]->score(layer).value});
      }
    }
  }
  if (matches.size() == 1) { // A line leads through the layers, in their order.

    panel.series.insert(panel.series.begin(), path);
  }
  return {"against",
          "One method against the other",
          "Where the methods agree, the points rise from left to right. Bars are the intervals of "
          "the method on the vertical axis.",
          {panel}};
}

Figure costs_figure(const std::array<std::string, 2>& methods, const Costs& costs) {
  const Panel panel{
      "",
      {"method",
       false,
       {},
       {{1, brief(methods[0], methods[1])}, {3, brief(methods[1], methods[0])}}},
      {"processor time (s)"},
      {{"in all", Series::Style::bars, {0.68, 2.68}, {costs.total[0], costs.total[1]}},
       {"added", Series::Style::bars, {1.32, 3.32}, {costs.added[0], costs.added[1]}}}};
  return {"costs",
          "What each method cost",
          "The recorded time of every task that a method needs, training too, whether it ran now "
          "or came from the cache. The added cost leaves out the training of the networks that it "
          "studies.",
          {panel}};
}

} // namespace agreement
