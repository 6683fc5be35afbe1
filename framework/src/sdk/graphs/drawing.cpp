#include <strata/core/error.hpp>
#include <strata/graphs/graph.hpp>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/circle_layout.hpp>
#include <boost/graph/kamada_kawai_spring_layout.hpp>
#include <boost/graph/topology.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

namespace strata {
namespace {

using Plane = boost::square_topology<>;

/// Kamada and Kawai's layout, within about the unit circle.
std::vector<Plane::point_type> layout(const Motif& motif) {
  using Graph = boost::adjacency_list<boost::vecS, boost::vecS, boost::undirectedS>;
  const Graph graph(motif.edges.begin(), motif.edges.end(), motif.vertices);
  std::vector<Plane::point_type> places(motif.vertices);
  const auto map =
      boost::make_iterator_property_map(places.begin(), get(boost::vertex_index, graph));
  boost::circle_graph_layout(graph, map, 1.0);
  if (motif.vertices > 2) {
    // The library's own test of convergence can go on for ever.
    const auto is_done = [left = 2000](double slope, auto /*vertex*/, const Graph& /*graph*/,
                                       bool /*global*/) mutable {
      return --left < 0 || !(slope > 1e-4);
    };
    auto relaxed = places;
    const bool has_worked = boost::kamada_kawai_spring_layout(
        graph, boost::make_iterator_property_map(relaxed.begin(), get(boost::vertex_index, graph)),
        boost::make_static_property_map<Graph::edge_descriptor>(1.0), Plane(),
        boost::side_length(2.0), is_done);
    if (has_worked &&
        std::ranges::all_of(relaxed, [](auto& at) { return std::isfinite(at[0] + at[1]); })) {
      return relaxed;
    }
  }
  return places;
}

FigureAxis axis_around(const std::vector<Plane::point_type>& places, std::size_t dimension) {
  const auto [low, high] = std::ranges::minmax(places, {}, [&](auto& at) { return at[dimension]; });
  const double middle = (low[dimension] + high[dimension]) / 2;
  const double reach = std::max(1.2, 0.6 * (high[dimension] - low[dimension]));
  return {"", false, Interval{middle - reach, middle + reach}};
}

} // namespace

std::string kind_of(const Motif& motif, Vertex vertex, const GraphTask& task) {
  std::vector<std::string> names;
  for (std::size_t feature = 0; feature < task.feature_names.size(); ++feature) {
    if (motif.features[feature * motif.vertices + vertex] != 0) {
      names.push_back(task.feature_names[feature]);
    }
  }
  if (names.size() > 2) {
    return fmt::format("{} features", names.size());
  }
  return names.empty() ? "plain" : fmt::to_string(fmt::join(names, ", "));
}

std::vector<Panel> draw(const std::vector<Motif>& motifs, const GraphTask& task) {
  const auto name = [&](const Motif& motif, Vertex vertex) {
    return (vertex == 0 ? "target: " : "") + kind_of(motif, vertex, task);
  };
  // With few features every kind has its place, and so one colour in all figures.
  constexpr std::size_t few = 4;
  std::map<std::string, Series> kinds;
  if (task.feature_names.size() <= few) {
    std::vector<std::string> features = task.feature_names;
    features.emplace_back("plain");
    for (const std::string& feature : features) {
      for (const std::string& kind : {feature, "target: " + feature}) {
        kinds[kind] = {kind, Series::Style::points};
      }
    }
  }
  std::set<std::string> seen;
  for (const Motif& motif : motifs) {
    for (Vertex vertex = 0; vertex < motif.vertices; ++vertex) {
      seen.insert(name(motif, vertex));
      kinds[name(motif, vertex)] = {name(motif, vertex), Series::Style::points};
    }
  }
  // A legend names at most ten.
  constexpr std::size_t most_kinds = 2 * (few + 1);
  for (const std::string& kind : keys_of(kinds)) {
    if (kinds.size() > most_kinds && !seen.contains(kind)) {
      kinds.erase(kind);
    }
  }
  std::vector<Panel> panels;
  for (const Motif& motif : motifs) {
    const auto places = layout(motif);
    const auto add = [&](Series& series, Vertex vertex) {
      series.x.push_back(places[vertex][0]);
      series.y.push_back(places[vertex][1]);
    };
    Panel panel{
        "", axis_around(places, 0), axis_around(places, 1), {{"edges", Series::Style::links}}};
    for (const auto& [a, b] : motif.edges) {
      add(panel.series[0], a);
      add(panel.series[0], b);
    }
    auto own = kinds;
    for (Vertex vertex = 0; vertex < motif.vertices; ++vertex) {
      add(own[name(motif, vertex)], vertex);
    }
    for (const auto& [kind, series] : own) {
      panel.series.push_back(series);
    }
    panels.push_back(std::move(panel));
  }
  return panels;
}

} // namespace strata
