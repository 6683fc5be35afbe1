#pragma once

#include "regression.hpp"
#include "topology.hpp"

namespace probe {

/// True and recovered fields for a few test inputs.
strata::Figure recovered_figure(const std::string& layer, const strata::Field& field,
                                const strata::Layer& values, const arma::mat& activations,
                                const Targets& targets, const Fit& fit);
/// The embedding, its persistence diagram, the basis functions and their spectrum.
strata::Figure geometry_figure(const std::string& layer, const strata::Field& field, const Fit& fit,
                               const Topology& topology);

} // namespace probe
