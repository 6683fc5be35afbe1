#include <strata/networks/evaluator.hpp>
#include <strata/networks/model.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace strata {

namespace {

void draw_block(const Architecture& network, const Block& block, std::span<double> weights) {
  if (!block.start) {
    throw Error(fmt::format("The starting weights of '{}' are not known.", block.name));
  }
  const Architecture::Node& node = network.nodes()[block.node];
  node.op->initialise(node.layout, *block.start, weights);
}

/// The earliest block that this one goes back to, and its model.
std::pair<const Model*, const Block*> ancestor_of(const Model& model, const Block& block) {
  if (!block.origin) {
    return {&model, &block};
  }
  const Model& source = *block.origin->model;
  return ancestor_of(source, source.parameters.blocks[block.origin->block]);
}

} // namespace

std::size_t Problem::order() const {
  std::size_t highest = 0;
  for (const auto& term : terms) {
    highest = std::max(highest, term->channels.order());
  }
  return highest;
}

void Model::set_architecture(std::shared_ptr<const Architecture> built) {
  architecture = std::move(built);
  parameters = Parameters(*architecture);
}

std::shared_ptr<const Architecture> Model::trained_architecture() const {
  return is_in_pieces() ? assemble(content.pieces) : architecture;
}

void Model::require_layers() const {
  if (is_in_pieces()) {
    throw Error(
        ErrorCode::type_mismatch,
        "This model is in pieces, each for a part of the domain, so it has no layers to compare, "
        "copy or train further. Give `train.auto` a `network`, which it keeps in one piece.");
  }
}

std::size_t Model::checkpoint_at(double share) const {
  if (!has_history && share != 1) {
    throw ParameterError(
        "at",
        Error(ErrorCode::out_of_range,
              "This model has only its last weights, as a loaded one does. Leave `at` out. For an "
              "untrained control, give its network to a trainer with `steps = 0`."));
  }
  const double position = share * static_cast<double>(checkpoints);
  if (std::abs(position - std::round(position)) > 1e-3) {
    throw ParameterError(
        "at",
        Error(ErrorCode::out_of_range,
              fmt::format("The model has no checkpoint at {} of its training, only at multiples "
                          "of 1/{}. Choose one of those, or change the trainer's `checkpoints`.",
                          share, checkpoints)));
  }
  return static_cast<std::size_t>(std::round(position));
}

std::vector<double> Model::weights(std::size_t checkpoint) const {
  return std::visit([](const auto& kept) { return std::vector<double>(kept.begin(), kept.end()); },
                    content.checkpoints.at(checkpoint));
}

std::vector<double> Model::starting_weights() const {
  std::vector<double> all(architecture->weights());
  std::map<const Model*, std::vector<double>> sources;
  for (const Block& block : parameters.blocks) {
    if (!block.origin) {
      draw_block(*architecture, block, std::span(all).subspan(block.first, block.size));
      continue;
    }
    const Model& source = *block.origin->model;
    if (!sources.contains(&source)) {
      sources[&source] = source.weights();
    }
    const std::size_t first = source.parameters.blocks[block.origin->block].first;
    std::copy_n(&sources[&source][first], block.size, &all[block.first]);
  }
  return all;
}

bool Model::knows_untrained_weights() const {
  return !is_in_pieces() && std::ranges::all_of(parameters.blocks, [this](const Block& block) {
    return ancestor_of(*this, block).second->start.has_value();
  });
}

std::vector<double> Model::untrained_weights() const {
  std::vector<double> all(architecture->weights());
  for (const Block& block : parameters.blocks) {
    const auto [model, first_drawn] = ancestor_of(*this, block);
    draw_block(*model->architecture, *first_drawn, std::span(all).subspan(block.first, block.size));
  }
  return all;
}

std::vector<double> Model::predict(const Batch& batch, std::size_t checkpoint) const {
  const auto network = trained_architecture();
  const std::size_t node = network->output_node();
  std::vector<double> values(network->size(node) * batch.points);
  Evaluator<double>(network).activations(batch, {0, batch.points}, weights(checkpoint), node,
                                         values);
  return values;
}

bool Model::is_transfer() const {
  if (!graft) {
    return false;
  }
  // A file of format 1 names its problem by the id.
  const std::uint64_t donors = graft->donor->problem->identity();
  return donors != problem->identity() && donors != problem->id();
}

void require_fit(const Model& model, const Problem& problem) {
  const Problem& own = *model.problem;
  if (!model.members.empty()) {
    throw Error(ErrorCode::type_mismatch,
                "The model has many members, so it can only predict. For a model of one problem, "
                "solve that without `over`.");
  }
  if (own.input != problem.input || own.outputs.size() != problem.outputs.size()) {
    throw Error(
        ErrorCode::shape_mismatch,
        fmt::format("The model has {} inputs and {} outputs, but the problem has {} and {}.",
                    own.input.size(), own.outputs.size(), problem.input.size(),
                    problem.outputs.size()));
  }
  const auto axes = names_of(own.coordinates);
  const auto wanted = names_of(problem.coordinates);
  const auto is_reordered = [](const auto& a, const auto& b) {
    return a != b && std::ranges::is_permutation(a, b);
  };
  if (is_reordered(axes, wanted) || is_reordered(own.outputs, problem.outputs)) {
    throw Error(
        ErrorCode::shape_mismatch,
        fmt::format("The model maps ({}) to ({}), but the problem has the order ({}) to ({}).",
                    fmt::join(axes, ", "), fmt::join(own.outputs, ", "), fmt::join(wanted, ", "),
                    fmt::join(problem.outputs, ", ")));
  }
  model.architecture->require_order(problem.order());
}

bool Model::has_donors_caveat() const {
  return content.caveat && content.caveat->kind == CaveatKind::inherited;
}

bool Model::supersedes(const Value& input) const {
  return &input == predecessor.get() && !predecessor->has_donors_caveat();
}

} // namespace strata
