#pragma once

#include "pipeline/pipeline.hpp"

namespace strata {

/// `stages` has each stage's index by name.
StageSpec read_stage(const Node& node, const std::map<std::string, std::size_t>& stages,
                     const Registry& registry, Axes& axes, Diagnostics& diagnostics);

} // namespace strata
