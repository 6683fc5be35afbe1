#include <strata/networks/training.hpp>

#include <algorithm>

namespace strata {
namespace {

/// A model keeps its own scaling, so that it starts as the function that it was.
Adapters adapters_for(const Problem& problem, const Model* predecessor) {
  const bool keeps_own = predecessor != nullptr && !problem.adapters.hold_conditions &&
                         !predecessor->architecture->adapters.hold_conditions;
  return keeps_own ? predecessor->architecture->adapters : problem.adapters;
}

/// Trained layers need the features and the standardisation that they were trained on.
Input<Problem> match_trained_layers(const Model& model, const Input<Problem>& problem) {
  if (model.predecessor) {
    return match_problem(*model.predecessor, problem);
  }
  if (model.graft) {
    return match_features(*model.graft->donor, problem);
  }
  return model.fixed_blocks.empty() ? problem
                                    : match_features(*model.fixed_blocks.front().model, problem);
}

void fit(const Network& network, const Problem& problem, Model& model) {
  if (network.require_suited) {
    network.require_suited(problem);
  }
  if (model.predecessor) {
    model.predecessor->require_layers();
    require_fit(*model.predecessor, problem);
  }
  const auto follows_edges = [](const auto& step) { return step.op && step.op->follows_edges(); };
  if (!problem.graph && std::ranges::any_of(network.blueprint->steps(), follows_edges)) {
    throw Error(ErrorCode::type_mismatch,
                "The network follows a graph's edges, but the problem has no graph.");
  }
  model.set_architecture(
      std::make_shared<Architecture>(*network.blueprint, problem.input, problem.outputs.size(),
                                     adapters_for(problem, model.predecessor.get())));
  model.architecture->require_order(problem.order());
}

/// The source has the same blueprint, so its blocks correspond one to one.
void copy_block(const Input<Model>& source, std::size_t index, Block& block) {
  const std::vector<Block>& blocks = source->parameters.blocks;
  if (index >= blocks.size() ||
      (block.name == "fitted" && blocks[index].tensors != block.tensors)) {
    throw Error(ErrorCode::shape_mismatch,
                "The model's problem and this one do not `fit` the same things.");
  }
  if (blocks[index].tensors != block.tensors) {
    throw Error(ErrorCode::shape_mismatch,
                "The trained weights do not fit this problem, which gives the first layer another "
                "number of inputs. A periodic coordinate counts as two.");
  }
  block.origin = {source, index};
}

void trace_blocks(const Random& random, bool thaw, Model& model) {
  for (std::size_t index = 0; index < model.parameters.blocks.size(); ++index) {
    Block& block = model.parameters.blocks[index];
    const bool is_grafted = model.graft && block.layer <= model.graft->layers;
    const bool is_pooled = index < model.fixed_blocks.size();
    if (model.predecessor) {
      copy_block(model.predecessor, index, block);
      // A loaded model has no graft: only its blocks record what is frozen.
      block.is_free =
          block.is_free && (thaw || model.predecessor->parameters.blocks[index].is_free);
    } else if (is_pooled) {
      block.origin = model.fixed_blocks[index];
    } else if (is_grafted) {
      copy_block(model.graft->donor, index, block);
    } else {
      block.start = random.stream(block.first);
    }
    if (is_pooled || (is_grafted && model.graft->frozen)) {
      block.is_free = false;
    }
  }
}

} // namespace

void TrainingStart::outline(Model& model) const {
  if (problem->needs_pieces) {
    throw ParameterError("problem", Error(ErrorCode::type_mismatch, *problem->needs_pieces));
  }
  model.blueprint = network->blueprint;
  model.predecessor = std::dynamic_pointer_cast<const Model>(network);
  model.has_history = true;
  model.graft = network->graft;
  model.fixed_blocks = network->fixed_blocks;
  model.is_checked = !model.graft || model.graft->donor->is_checked;
  if (thaw && model.graft) {
    model.graft->frozen = false;
  }
  at_key("network", [&] {
    model.problem = match_trained_layers(model, problem);
    fit(*network, *model.problem, model);
    trace_blocks(random().stream("weights"), thaw, model);
  });
}

// Networks that shared their starting weights across problems, or with their donor, would pass for
// general. A data set's identity leaves out its names and units, which are to change no training.
Random TrainingStart::random() const {
  return Random(static_cast<std::uint64_t>(seed))
      .stream(problem->variants ? problem->identity() : problem->substance())
      .stream(network->substance());
}

} // namespace strata
