#include "sources.hpp"

#include <algorithm>
#include <cmath>

namespace graphs {
namespace {

using namespace strata;

int has_three_friends(const SparseGraph& graph, std::span<const double> rockstars, Vertex vertex) {
  return static_cast<int>(std::ranges::count_if(neighbours(graph, vertex), [&](Vertex other) {
                            return rockstars[other] != 0;
                          }) >= 3);
}

/// The nearest rockstar is exactly two steps away.
int is_two_steps_away(const SparseGraph& graph, std::span<const double> rockstars, Vertex vertex) {
  const auto is_rockstar = [&](Vertex other) { return rockstars[other] != 0; };
  const auto knows_one = [&](Vertex other) {
    return std::ranges::any_of(neighbours(graph, other), is_rockstar);
  };
  return static_cast<int>(!is_rockstar(vertex) && !knows_one(vertex) &&
                          std::ranges::any_of(neighbours(graph, vertex), knows_one));
}

} // namespace

// Vertices are in order of age. Each makes an exponentially distributed number of friends: four in
// five at a normal distance with a spread of 6% of all ages, and the rest anywhere.
void generate(std::size_t vertices, double degree, const Random& random, GraphTask& task) {
  const auto count = static_cast<double>(vertices);
  std::vector<Edge> edges;
  for (Vertex vertex = 0; vertex < vertices; ++vertex) {
    const Random own = random.stream(vertex);
    const auto friends =
        static_cast<std::size_t>(own.uniform(0) - degree / 2 * std::log(own.uniform(1)));
    for (std::size_t i = 0; i < friends; ++i) {
      const Random each = own.stream(i + 2);
      double place = each.uniform(0) < 0.8 ? std::abs(vertex + 0.06 * count * each.normal(2))
                                           : count * each.uniform(1);
      place = place < count ? place : 2 * count - place;
      edges.emplace_back(vertex, static_cast<Vertex>(std::clamp(place, 0.0, count - 1)));
    }
    task.labels.push_back(static_cast<int>(4 * std::size_t{vertex} / vertices));
  }
  task.edges = std::make_shared<SparseGraph>(undirected(vertices, edges));
  task.classes = {"youngest", "younger", "older", "oldest"};
}

void apply_rule(const std::string& rule, std::optional<double> share, const Random& random,
                GraphTask& task) {
  const bool counts = rule == "three_friends";
  task.rule = counts ? has_three_friends : is_two_steps_away;
  std::vector<double> rockstars(task.vertices());
  SparseGraph features{{0}};
  for (Vertex vertex = 0; vertex < task.vertices(); ++vertex) {
    if (random.uniform(vertex) < share.value_or(counts ? 0.25 : 0.02)) {
      rockstars[vertex] = 1;
      features.neighbours.push_back(0);
      features.weights.push_back(1);
    }
    features.starts.push_back(features.weights.size());
  }
  task.features = std::make_shared<SparseGraph>(std::move(features));
  task.feature_names = {"rockstar"};
  task.classes = {"no", "yes"};
  task.labels.resize(task.vertices());
  for (Vertex vertex = 0; vertex < task.vertices(); ++vertex) {
    task.labels[vertex] = task.rule(*task.edges, rockstars, vertex);
  }
}

} // namespace graphs
