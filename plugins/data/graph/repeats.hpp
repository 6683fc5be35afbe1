#pragma once

#include <strata/graphs/graph.hpp>

namespace graphs {

/// For each vertex, the first one that has the same input: the same features, among neighbours with
/// the same features, up to three steps away. A copy in the training set would reveal the label of
/// a test vertex, so the split keeps them together.
std::vector<strata::Vertex> find_first_copies(const strata::GraphTask& task);

} // namespace graphs
