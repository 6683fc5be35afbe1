#include <strata/trainer.hpp>
#include <strata/verification/scoring.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace strata {
namespace {

constexpr double max_point_count = 1e7;

} // namespace

void Trainer::declare(Schema& schema) {
  schema.input("problem", problem, "What to train on.");
  schema.input("network", network, "The network to train, or a model to go on training.");
  schema.add("seed", seed, "Chooses the starting weights and the points.");
  schema.add("steps", steps, "Steps to take. With 0 the model is an untrained control.")
      .at_most(1e12);
  schema.add("interior_points", sizes.interior, "Points inside the domain, in each step.")
      .within(1, max_point_count);
  schema.add("boundary_points", sizes.boundary, "Points for each boundary condition, in each step.")
      .within(1, max_point_count);
  schema.add("batch_size", sizes.examples, "A data set's examples in each step.")
      .within(1, max_point_count);
  schema.add("checkpoints", checkpoints, "Evenly spaced states to keep, besides the start.")
      .within(1, 10000);
  schema.add("thaw", thaw_, "Train the layers that a graft froze too, from here on.");
  verification_options_.declare(schema);
}

TrainingStart Trainer::get_start() const {
  return {.problem = problem, .network = network, .seed = seed, .thaw = thaw_};
}

void Trainer::outline(Model& model) const {
  get_start().outline(model);
  model.checkpoints = steps == 0 ? 0 : checkpoints;
  if (steps > 0 && verification_options_.verify) {
    require_verifiable(model);
  }
  describe_training(model);
  const std::vector<std::string> termination_columns{"steps_taken", "ended"};
  add_score_tables(*problem, model,
                   may_stop_early() ? termination_columns : std::vector<std::string>());
  model.estimate.seconds = 0.01 + static_cast<double>(steps) * gradient_flops(model) / 1e11;
  model.estimate.bytes =
      8.0 * static_cast<double>(model.architecture->weights() * (checkpoints + 6));
  if (!model.architecture->mixes_points()) {
    return;
  }
  // Such a network's workspace spans all the points, and is in doubles when the model is scored:
  // each node's values and scratch, and two adjoints of the widest.
  for (const auto& term : problem->terms) {
    std::size_t row_count = 0;
    std::size_t max_node_size = 0;
    for (const auto& node : std::span(model.architecture->nodes()).subspan(1)) {
      row_count += node.layout.output.size() +
                   node.op->scratch_rows(node.shapes, node.layout.output, term->channels);
      max_node_size = std::max(max_node_size, node.layout.output.size());
    }
    const std::size_t column_count = sizes.of(*term) * term->channels.size();
    model.estimate.bytes +=
        static_cast<double>(sizeof(double) * (row_count + 2 * max_node_size) * column_count);
  }
  model.estimate.bytes += problem->batch_bytes;
}

void Trainer::describe_training(Model& model) const {
  if (steps == 0) {
    model.methods = {"As a control, networks were left untrained."};
    return;
  }
  const Method description = method();
  model.methods = {fmt::format(
      "Networks were trained by {}, for {{steps}} steps, from seed {{seed}}.", description.words)};
  if (!description.citation.empty()) {
    model.citations.push_back(description.citation);
  }
  if (!problem->equations) {
    if (!problem->graph) {
      model.methods.emplace_back("A step took {batch_size} examples.");
    }
    return;
  }
  model.methods.emplace_back(
      "The loss was the mean squared residual of the equations at {interior_points} points, and of "
      "each condition at {boundary_points} (Raissi et al. 2019).");
  if (verification_options_.verify) {
    model.methods.emplace_back(
        "A network counted as solved if its distance from a known or an independent solution was "
        "under {error_limit} of that solution's spread.");
  }
  model.citations.emplace_back(
      "Raissi, M., Perdikaris, P. and Karniadakis, G. E. (2019). Physics-informed neural networks. "
      "Journal of Computational Physics 378, 686–707.");
}

double Trainer::gradient_flops(const Model& model) const {
  // A weight takes one multiply-add forwards and two backwards. A neuron costs as much as 12
  // weights.
  const auto& nodes = model.architecture->nodes();
  std::size_t flops = 0;
  for (const Block& block : model.parameters.blocks) {
    const Shape& output = nodes[block.node].layout.output;
    flops += (block.is_free ? 6 : 2) * block.size * output.height * output.width;
  }
  for (const auto& node : nodes) {
    flops += 72 * node.layout.output.size();
  }
  double total = 0;
  for (const auto& term : problem->terms) {
    total += static_cast<double>(sizes.of(*term) * term->channels.size() * flops);
  }
  return total;
}

void Trainer::run(Model& model, Task& task) const {
  Training training(model, task, steps, get_start());
  if (steps > 0) {
    train(training);
  }
  training.finish();
}

void Trainer::score(Model& model, Task& task) const {
  const auto is_untrained = [](const Model& predecessor) {
    return predecessor.content.caveat && predecessor.content.caveat->kind == CaveatKind::untrained;
  };
  if (steps == 0 && (!model.predecessor || is_untrained(*model.predecessor))) {
    score_model(model, *model.problem,
                {.error_limit = verification_options_.error_limit, .verify = false}, task, model);
    model.content.caveat = Caveat{
        .cause = "untrained, with `steps = 0`", .is_control = true, .kind = CaveatKind::untrained};
    return;
  }
  const Assessment assessment =
      score_model(model, *model.problem, verification_options_, task, model);
  model.content.caveat = make_caveat(model, assessment, steps < default_steps_);
}

} // namespace strata
