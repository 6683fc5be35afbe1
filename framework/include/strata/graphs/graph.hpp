#pragma once

#include <strata/core/batch.hpp>
#include <strata/core/figure.hpp>

#include <functional>
#include <set>
#include <span>

namespace strata {

using Vertex = std::uint32_t;
using Edge = std::pair<Vertex, Vertex>;

/// Lists each edge once in each direction, with weight 1. Loops and repeats are dropped.
SparseGraph undirected(std::size_t vertices, const std::vector<Edge>& edges);

inline std::span<const Vertex> neighbours(const SparseGraph& graph, std::size_t vertex) {
  return std::span(graph.neighbours)
      .subspan(graph.starts[vertex], graph.starts[vertex + 1] - graph.starts[vertex]);
}

/// The classification of a graph's vertices, as explainers need to know it.
struct GraphTask {
  std::size_t vertices() const { return edges->starts.size() - 1; }
  std::string name(Vertex vertex) const {
    return names.empty() ? std::to_string(vertex) : names[vertex];
  }

  std::shared_ptr<const SparseGraph> edges, features; ///< As the network sees them in a test.
  std::vector<std::string> names;                     ///< Empty if the vertices are only numbered.
  std::vector<std::string> feature_names, classes;
  /// The last so many features are known labels. A vertex has at most one, and none when it is the
  /// one that is asked about.
  std::size_t label_features = 0;
  std::vector<int> labels; ///< Each vertex's class, or -1.
  std::vector<Vertex> train, test;
  /// If the labels follow a rule: a vertex's class in any graph, given each vertex's first feature.
  std::function<int(const SparseGraph&, std::span<const double>, Vertex)> rule;
};

/// A small graph that is asked about its vertex 0.
struct Motif {
  std::size_t vertices = 0;
  std::vector<Edge> edges;
  std::vector<double> weights;  ///< Of the edges.
  std::vector<double> features; ///< A row for each feature.
  /// If it is cut from a larger graph: the vertices there, and the weight of the edges left out.
  std::vector<Vertex> origins;
  std::vector<double> outside;
};

/// Edges to add to a graph or, where it has them, to remove. The lower vertex comes first.
using Edits = std::set<Edge>;

/// All that a network of `steps` steps sees from `centre`, in the edited graph.
Motif neighbourhood(const GraphTask& task, Vertex centre, std::size_t steps,
                    const Edits& edits = {});

/// The features of a motif's vertex in a few words: "rockstar", "plain", "12 features".
std::string kind_of(const Motif& motif, Vertex vertex, const GraphTask& task);

/// A panel for each motif, which must be connected. Vertices of one kind look alike in all panels.
std::vector<Panel> draw(const std::vector<Motif>& motifs, const GraphTask& task);

} // namespace strata
