// Finds the vertices that repeat another, by Weisfeiler-Leman colour refinement on hashes.
#include "repeats.hpp"

#include <strata/core/random.hpp>

#include <bit>
#include <unordered_map>

namespace graphs {
namespace {

using namespace strata;

std::vector<std::uint64_t> hash_features(const GraphTask& task) {
  const SparseGraph& features = *task.features;
  std::vector<std::uint64_t> hashes(task.vertices());
  for (std::size_t vertex = 0; vertex < hashes.size(); ++vertex) {
    for (std::size_t i = features.starts[vertex]; i < features.starts[vertex + 1]; ++i) {
      hashes[vertex] += Random(0)
                            .stream(features.neighbours[i])
                            .bits(std::bit_cast<std::uint64_t>(features.weights[i]));
    }
  }
  return hashes;
}

/// A sum makes each hash independent of the order of the neighbours.
std::vector<std::uint64_t> hash_neighbourhoods(const SparseGraph& edges,
                                               const std::vector<std::uint64_t>& hashes) {
  std::vector<std::uint64_t> result(hashes.size());
  for (std::size_t vertex = 0; vertex < hashes.size(); ++vertex) {
    result[vertex] = Random(hashes[vertex]).bits(0);
    for (const Vertex neighbour : neighbours(edges, vertex)) {
      result[vertex] += Random(hashes[neighbour]).bits(1);
    }
  }
  return result;
}

} // namespace

std::vector<Vertex> find_first_copies(const GraphTask& task) {
  constexpr int step_count = 3;
  constexpr std::size_t min_group_count = 10;
  std::vector<std::uint64_t> hashes = hash_features(task);
  for (int step = 0; step < step_count; ++step) {
    hashes = hash_neighbourhoods(*task.edges, hashes);
  }
  std::unordered_map<std::uint64_t, Vertex> first_by_hash;
  std::vector<Vertex> first_copies(hashes.size());
  std::vector<std::size_t> copy_counts(hashes.size());
  for (Vertex vertex = 0; vertex < hashes.size(); ++vertex) {
    first_copies[vertex] = first_by_hash.try_emplace(hashes[vertex], vertex).first->second;
    ++copy_counts[first_copies[vertex]];
  }
  // An input that a tenth of the graph shares is a common value, as in a regular graph with
  // categorical features. Held out as one unit, it would leave the split lopsided or empty.
  for (Vertex vertex = 0; vertex < hashes.size(); ++vertex) {
    if (min_group_count * copy_counts[first_copies[vertex]] > hashes.size()) {
      first_copies[vertex] = vertex;
    }
  }
  return first_copies;
}

} // namespace graphs
