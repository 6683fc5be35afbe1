#include "sdk/pde/gain_graph.hpp"

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/howard_cycle_ratio.hpp>
#include <boost/property_map/function_property_map.hpp>
#include <boost/range/iterator_range_core.hpp>

#include <algorithm>
#include <cmath>
#include <queue>

namespace strata {
namespace {

using GainGraph =
    boost::compressed_sparse_row_graph<boost::bidirectionalS, boost::no_property, Gain>;

GainGraph make_gain_graph(std::size_t unknown_count, const std::vector<Gain>& gains) {
  std::vector<std::pair<std::size_t, std::size_t>> edges;
  edges.reserve(gains.size());
  for (const Gain& gain : gains) {
    edges.emplace_back(gain.source, gain.target);
  }
  return {boost::edges_are_unsorted_multi_pass, edges.begin(), edges.end(), gains.begin(),
          unknown_count};
}

/// Tightens Boost's default tolerance, which accepts a cycle mean 0.005 below the maximum.
struct CycleMeanTraits : boost::mcr_float<> {
  static double epsilon() { return -1e-12; }
};

} // namespace

double compute_loop_gain(std::size_t unknown_count, const std::vector<Gain>& gains) {
  if (gains.empty()) {
    return 1;
  }
  // A loop of gain 1 on each unknown sets the lower bound, and gives every vertex a cycle.
  std::vector<Gain> with_loops = gains;
  for (std::size_t unknown = 0; unknown < unknown_count; ++unknown) {
    with_loops.push_back({unknown, unknown, 1});
  }
  const GainGraph graph = make_gain_graph(unknown_count, with_loops);
  using Edge = GainGraph::edge_descriptor;
  const auto log_factors = boost::make_function_property_map<Edge>(
      [&](const Edge& edge) { return std::log(graph[edge].factor); });
  const auto lengths = boost::make_function_property_map<Edge>([](const Edge&) { return 1.0; });
  return std::exp(boost::maximum_cycle_ratio(graph, get(boost::vertex_index, graph), log_factors,
                                             lengths, nullptr, CycleMeanTraits()));
}

void propagate_scales(const std::vector<Gain>& gains, double loop_gain,
                      std::vector<double>& scales) {
  constexpr double relative_tolerance = 1e-10;
  const GainGraph graph = make_gain_graph(scales.size(), gains);
  std::vector<std::size_t> update_counts(scales.size());
  std::priority_queue<std::pair<double, std::size_t>> pending;
  for (std::size_t unknown = 0; unknown < scales.size(); ++unknown) {
    pending.emplace(scales[unknown], unknown);
  }
  while (!pending.empty()) {
    const auto [scale, source] = pending.top();
    pending.pop();
    // The count bounds the work if rounding leaves a cycle's gain over 1.
    if (scale < scales[source] || ++update_counts[source] > scales.size() + gains.size()) {
      continue;
    }
    for (const auto& edge : boost::make_iterator_range(out_edges(source, graph))) {
      const Gain& gain = graph[edge];
      if (const double propagated_scale = scale * gain.factor / loop_gain;
          propagated_scale > (1 + relative_tolerance) * scales[gain.target]) {
        scales[gain.target] = propagated_scale;
        pending.emplace(propagated_scale, gain.target);
      }
    }
  }
}

} // namespace strata
