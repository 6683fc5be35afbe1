#include "pipeline/dag.hpp"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/depth_first_search.hpp>
#include <boost/graph/strong_components.hpp>

#include <map>
#include <set>

namespace strata {

/// Edges go from a vertex to its inputs.
struct Dag::Graph {
  explicit Graph(std::size_t vertices) : edges(vertices) {}
  boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS> edges;
};

Dag::Dag(std::size_t vertices) : graph_(std::make_unique<Graph>(vertices)) {}
Dag::Dag(Dag&&) noexcept = default;
Dag& Dag::operator=(Dag&&) noexcept = default;
Dag::~Dag() = default;

void Dag::depend(std::size_t vertex, const std::vector<std::size_t>& inputs) {
  while (num_vertices(graph_->edges) <= vertex) {
    add_vertex(graph_->edges);
  }
  for (const std::size_t input : std::set(inputs.begin(), inputs.end())) {
    add_edge(vertex, input, graph_->edges);
  }
}

std::vector<std::size_t> Dag::inputs(std::size_t vertex) const {
  const auto [first, last] = adjacent_vertices(vertex, graph_->edges);
  return {first, last};
}

std::vector<std::size_t> Dag::users(std::size_t vertex) const {
  const auto [first, last] = inv_adjacent_vertices(vertex, graph_->edges);
  return {first, last};
}

// Tarjan's algorithm numbers a component only after all that it reaches.
std::vector<std::vector<std::size_t>> Dag::components() const {
  std::vector<std::size_t> numbers(num_vertices(graph_->edges));
  std::vector<std::vector<std::size_t>> groups(
      boost::strong_components(graph_->edges, numbers.data()));
  for (std::size_t vertex = 0; vertex < numbers.size(); ++vertex) {
    groups[numbers[vertex]].push_back(vertex);
  }
  return groups;
}

std::vector<std::size_t> Dag::upstream(const std::vector<std::size_t>& from,
                                       const std::function<bool(std::size_t)>& stops) const {
  // Colours only for what is reached, so that a search costs by its result and not by the graph.
  std::map<std::size_t, boost::default_color_type> colours;
  for (const std::size_t vertex : from) {
    if (!colours.contains(vertex)) {
      boost::depth_first_visit(
          graph_->edges, vertex, boost::default_dfs_visitor(),
          boost::make_assoc_property_map(colours),
          [&](std::size_t at, const auto& /*graph*/) { return stops && stops(at); });
    }
  }
  std::vector<std::size_t> reached;
  reached.reserve(colours.size());
  for (const auto& each : colours) {
    reached.push_back(each.first);
  }
  return reached;
}

} // namespace strata
