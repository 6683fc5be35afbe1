#pragma once

#include <strata/graphs/graph.hpp>
#include <strata/networks/problem.hpp>

namespace graphs {

/// Gives the problem its loss, points and scores. With `hides_labels`, the training vertices'
/// labels join the features, and each step hides half of them and predicts those.
void pose(strata::GraphTask given, bool hides_labels, strata::Problem& problem);

} // namespace graphs
