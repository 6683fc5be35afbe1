#include <strata/graphs/graph.hpp>

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace strata {
namespace {

std::vector<Vertex> edited_neighbours(const SparseGraph& graph, Vertex vertex, const Edits& edits) {
  const auto given = neighbours(graph, vertex);
  std::vector<Vertex> found(given.begin(), given.end());
  for (const auto& [a, b] : edits) {
    const Vertex other = a == vertex ? b : a;
    if ((a == vertex || b == vertex) && std::erase(found, other) == 0) {
      found.push_back(other);
    }
  }
  return found;
}

} // namespace

SparseGraph undirected(std::size_t vertices, const std::vector<Edge>& edges) {
  std::vector<std::size_t> ends(vertices + 1);
  for (const auto& [a, b] : edges) {
    ++ends[a + 1];
    ++ends[b + 1];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Vertex> listed(ends.back());
  for (const auto& [a, b] : edges) {
    listed[ends[a]++] = b;
    listed[ends[b]++] = a;
  }
  SparseGraph graph{{0}};
  graph.neighbours.reserve(listed.size());
  for (std::size_t vertex = 0, first = 0; vertex < vertices; first = ends[vertex++]) {
    const auto own = std::span(listed).subspan(first, ends[vertex] - first);
    std::ranges::sort(own);
    std::unique_copy(own.begin(), std::remove(own.begin(), own.end(), vertex),
                     std::back_inserter(graph.neighbours));
    graph.starts.push_back(graph.neighbours.size());
  }
  graph.weights.assign(graph.neighbours.size(), 1);
  return graph;
}

Motif neighbourhood(const GraphTask& task, Vertex centre, std::size_t steps, const Edits& edits) {
  Motif motif{.origins = {centre}};
  std::unordered_map<Vertex, Vertex> places{{centre, 0}};
  Vertex next = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    for (const std::size_t end = motif.origins.size(); next < end; ++next) {
      for (const Vertex other : edited_neighbours(*task.edges, motif.origins[next], edits)) {
        const auto [place, is_new] = places.emplace(other, motif.origins.size());
        if (is_new) {
          motif.origins.push_back(other);
        }
        if (place->second > next) {
          motif.edges.emplace_back(next, place->second);
        }
      }
    }
  }
  motif.vertices = motif.origins.size();
  motif.weights.assign(motif.edges.size(), 1);
  const std::size_t own_features = task.feature_names.size() - task.label_features;
  motif.features.resize(task.feature_names.size() * motif.vertices);
  for (std::size_t i = 0; i < motif.vertices; ++i) {
    const Vertex vertex = motif.origins[i];
    motif.outside.push_back(
        static_cast<double>(edited_neighbours(*task.edges, vertex, edits).size()));
    for (std::size_t k = task.features->starts[vertex]; k < task.features->starts[vertex + 1];
         ++k) {
      const std::size_t feature = task.features->neighbours[k];
      motif.features[feature * motif.vertices + i] =
          i > 0 || feature < own_features ? task.features->weights[k] : 0;
    }
  }
  for (const auto& [a, b] : motif.edges) {
    --motif.outside[a];
    --motif.outside[b];
  }
  return motif;
}

} // namespace strata
