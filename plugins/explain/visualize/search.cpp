#include "search.hpp"

#include <strata/networks/adam.hpp>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/vf2_sub_graph_iso.hpp>

#include <algorithm>

namespace visualize {
namespace {

using namespace strata;

/// The logits are the edges', then the features'.
void round_to(const std::vector<float>& logits, const GraphTask& task,
              const std::vector<double>& values, Motif& motif) {
  const std::size_t edges = motif.edges.size();
  for (std::size_t i = 0; i < edges; ++i) {
    motif.weights[i] = logits[i] > 0 ? 1 : 0;
  }
  const std::size_t own = (values.size() - task.label_features) * motif.vertices;
  for (std::size_t i = 0; i < motif.features.size(); ++i) {
    motif.features[i] = i < own && logits[edges + i] > 0 ? values[i / motif.vertices] : 0;
  }
  if (task.label_features == 0) {
    return;
  }
  for (std::size_t vertex = 1; vertex < motif.vertices; ++vertex) {
    std::size_t best = own + vertex;
    for (std::size_t i = best; i < motif.features.size(); i += motif.vertices) {
      best = logits[edges + i] > logits[edges + best] ? i : best;
    }
    motif.features[best] = logits[edges + best] > 0 ? 1 : 0;
  }
}

Motif reachable_part(const Motif& motif) {
  const SparseGraph graph = undirected(motif.vertices, motif.edges);
  std::vector<Vertex> kept{0};
  const auto place = [&](Vertex vertex) {
    return static_cast<Vertex>(std::ranges::find(kept, vertex) - kept.begin());
  };
  Motif part;
  for (Vertex next = 0; next < kept.size(); ++next) {
    for (const Vertex other : neighbours(graph, kept[next])) {
      if (place(other) == kept.size()) {
        kept.push_back(other);
      }
      if (place(other) > next) {
        part.edges.emplace_back(next, place(other));
      }
    }
  }
  part.vertices = kept.size();
  part.weights.assign(part.edges.size(), 1);
  for (std::size_t first = 0; first < motif.features.size(); first += motif.vertices) {
    for (const Vertex vertex : kept) {
      part.features.push_back(motif.features[first + vertex]);
    }
  }
  return part;
}

} // namespace

Motif Search::optimise(const GraphTask& task, const std::vector<double>& feature_values,
                       MotifScorer& scorer, const Random& random) const {
  Motif motif{vertices};
  for (Vertex a = 0; a < vertices; ++a) {
    for (Vertex b = a + 1; b < vertices; ++b) {
      motif.edges.emplace_back(a, b);
    }
  }
  const std::size_t edges = motif.edges.size();
  motif.weights.resize(edges);
  motif.features.resize(feature_values.size() * vertices);
  std::vector<float> logits(edges + motif.features.size());
  for (std::size_t i = 0; i < logits.size(); ++i) {
    logits[i] = static_cast<float>(random.normal(i));
  }
  AdamMoments<float> moments(logits.size());
  std::vector<float> gradient(logits.size());
  MotifScorer::Gradient derivatives;
  Motif scored;
  Motif best;
  double best_score = -HUGE_VAL;
  for (std::size_t step = 0; step < steps; ++step) {
    round_to(logits, task, feature_values, motif);
    // Most steps round to the graph of the step before, whose gradient still holds.
    if (motif.weights != scored.weights || motif.features != scored.features) {
      scored = motif;
      const double score = scorer.score(motif, &derivatives);
      if (score > best_score) {
        best = motif;
        best_score = score;
      }
      // For a class the loss is the cross-entropy, −log confidence(score).
      const double factor = scorer.target.layer ? -1 : -confidence(-score);
      for (std::size_t i = 0; i < logits.size(); ++i) {
        const double slope = factor * (i < edges ? derivatives.edges[i]
                                                 : derivatives.features[i - edges] *
                                                       feature_values[(i - edges) / vertices]);
        gradient[i] = std::abs(slope) < 1e-15
                          ? 0
                          : static_cast<float>(slope); // Its square would be subnormal.
      }
    }
    moments.update(logits.data(), gradient.data(), learning_rate);
  }
  std::erase_if(best.edges, [&](const Edge& edge) {
    return best.weights[std::ranges::find(motif.edges, edge) - motif.edges.begin()] == 0;
  });
  return reachable_part(best);
}

std::vector<double> values_when_on(const GraphTask& task) {
  std::vector<double> means(task.feature_names.size(), 1);
  std::vector<double> counts(means.size());
  for (std::size_t i = 0; i < task.features->weights.size(); ++i) {
    const std::size_t feature = task.features->neighbours[i];
    means[feature] += (task.features->weights[i] - means[feature]) / ++counts[feature];
  }
  return means;
}

Motif shrink(Motif motif, MotifScorer& scorer, double floor) {
  while (!motif.edges.empty()) {
    std::vector<double> scores;
    for (double& weight : motif.weights) {
      weight = 0;
      scores.push_back(scorer.score(motif));
      weight = 1;
    }
    const auto best = std::ranges::max_element(scores);
    if (*best <= floor) {
      break;
    }
    motif.edges.erase(motif.edges.begin() + (best - scores.begin()));
    motif = reachable_part(motif);
  }
  return motif;
}

bool are_isomorphic(const Motif& a, const Motif& b) {
  if (a.vertices != b.vertices || a.edges.size() != b.edges.size()) {
    return false;
  }
  using Graph = boost::adjacency_list<boost::vecS, boost::vecS, boost::undirectedS>;
  const Graph first(a.edges.begin(), a.edges.end(), a.vertices);
  const Graph second(b.edges.begin(), b.edges.end(), b.vertices);
  const auto match = [&](std::size_t p, std::size_t q) {
    for (std::size_t row = 0; row < a.features.size(); row += a.vertices) {
      if (a.features[row + p] != b.features[row + q]) {
        return false;
      }
    }
    return (p == 0) == (q == 0);
  };
  return boost::vf2_graph_iso(
      first, second, [](const auto&... /*maps*/) { return false; }, get(boost::vertex_index, first),
      get(boost::vertex_index, second), boost::vertex_order_by_mult(first),
      boost::always_equivalent(), match);
}

} // namespace visualize
