#pragma once

#include <string>

namespace strata::test {

/// The main job in little, with two waves of training.
inline const std::string small_study =
    R"(axes = { x = [0.0, 0.6], seed = [1, 2], donor = [0.0, 0.6] }
stage.problem = { use = 'pde.poisson', source_x = '$x' }
stage.network = { use = 'network.mlp', width = 8, depth = 2 }
stage.trained = { use = 'train.adam', problem = '@problem', network = '@network', seed = '$seed', steps = 300 }
stage.sampled = { use = 'sample.activations', model = '@trained', grid = 20 }
stage.svcca = { use = 'similarity.svcca', of = '@sampled', over = ['x', 'seed'], ridge = 1e-6 }
stage.generality = { use = 'analysis.generality', of = '@svcca', task = 'x' }
stage.graft = { use = 'network.graft', donor = '@trained[x=$donor]', layers = 1 }
stage.retrained = { use = 'train.adam', problem = '@problem[x=0.6]', network = '@graft', steps = 300 }
)";

} // namespace strata::test
