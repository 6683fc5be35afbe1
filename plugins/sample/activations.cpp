#include <strata/core/activations.hpp>
#include <strata/io/npz.hpp>
#include <strata/networks/evaluator.hpp>
#include <strata/sampling/sampling.hpp>

#include <fmt/format.h>

#include <algorithm>

#include <mutex>

namespace {

using namespace strata;

/// A graft's first layer, and that of a model that was trained further, go back to another model.
std::optional<std::uint64_t> start_of(const Model& model) {
  if (model.parameters.blocks.empty()) {
    return std::nullopt;
  }
  const Block& first = model.parameters.blocks.front();
  if (first.origin) {
    return start_of(*first.origin->model);
  }
  return first.start ? std::optional(first.start->bits(0)) : std::nullopt;
}

struct SampleActivations : Stage<Activations> {
  static constexpr auto summary = "A model's layers at a set of points, in float64.";
  static constexpr auto details =
      "Unless `save` is set nothing is stored: a layer is computed when it is read.";
  static constexpr auto example = "model = \"@trained\"\ngrid = 100";

  Sampling sampling;
  std::vector<Setting> layers;
  std::vector<std::size_t> neurons;
  bool shuffle = false;
  bool save = false;

  void declare(Schema& schema) override {
    sampling.declare(schema);
    schema.add("layers", layers,
               "Hidden layers' numbers, \"output\" or \"labels\". All hidden ones by default.");
    schema.add("neurons", neurons, "The neurons to keep of each layer, counting from 1.")
        .at_least(1);
    schema.add("shuffle", shuffle, "Permute the points, differently in each task: a control.");
    schema.add("save", save, "Write the layers, and `points`, as an npz file with the results.");
  }

  /// In place of a node: a data set's labels, with a neuron for each class.
  static constexpr std::size_t labels_node = ~std::size_t{0};

  std::vector<std::pair<Cell, std::size_t>> chosen_nodes(const Architecture& network,
                                                         bool has_labels) const {
    std::vector<std::pair<Cell, std::size_t>> known;
    for (std::size_t layer = 1; layer <= network.depth(); ++layer) {
      known.emplace_back(static_cast<std::int64_t>(layer), network.layer_node(layer));
    }
    if (layers.empty() && !known.empty()) {
      return known;
    }
    known.emplace_back("output", network.output_node());
    if (has_labels) {
      known.emplace_back("labels", labels_node);
    }
    decltype(known) chosen;
    for (const Setting& wanted : layers) {
      const std::string name = text_of(wanted);
      const auto is_named = [&](const auto& layer) { return to_text(layer.first) == name; };
      const auto found = std::ranges::find_if(known, is_named);
      if (found == known.end() || std::ranges::any_of(chosen, is_named)) {
        throw ParameterError("layers",
                             fmt::format("The layer '{}' is {}. The model has layers 1 "
                                         "to {}, \"output\" and, on a data set, \"labels\".",
                                         name, found == known.end() ? "unknown" : "listed twice",
                                         network.depth()));
      }
      chosen.push_back(*found);
    }
    return chosen.empty() ? known : chosen;
  }

  void outline(Activations& made) const override {
    made.model = sampling.model;
    const auto points = sampling.get_points();
    made.points = sampling.get_reference_points();
    const Model& model = *made.model;
    made.is_checked = model.is_checked;
    made.start = start_of(model);
    made.methods = {shuffle ? "As a control, each network's points were shuffled."
                            : fmt::format("Activations were recorded at {} points.",
                                          made.points->batch.points)};
    const auto is_output = [](const Setting& layer) { return text_of(layer) == "output"; };
    if (layers.empty() || !std::ranges::all_of(layers, is_output)) {
      at_key("model", [&] { model.require_layers(); });
    }
    const Architecture& network = *model.architecture;
    const Batch& batch = points->batch;
    const std::size_t checkpoint = sampling.get_checkpoint_index();
    for (const auto& [name, node] : chosen_nodes(network, !batch.data.empty())) {
      const Shape shape = network.nodes()[std::min(node, network.output_node())].layout.output;
      if (!neurons.empty() && std::ranges::max(neurons) > shape.features) {
        throw ParameterError(
            "neurons", fmt::format("Layer {} has neurons 1 to {}.", to_text(name), shape.features));
      }
      const Layer blank{.name = name, .shape = shape, .points = batch.points};
      if (node == labels_node) {
        made.layers.push_back(finished(labels(blank, points), made));
        continue;
      }
      const auto trained = [model = made.model, checkpoint] { return model->weights(checkpoint); };
      made.layers.push_back(finished(computed(blank, node, points, trained, made), made));
      if (model.knows_untrained_weights()) {
        const auto untrained = [model = made.model] { return model->untrained_weights(); };
        made.untrained.push_back(finished(computed(blank, node, points, untrained, made), made));
      }
    }
    const Layer inputs{
        .name = "inputs", .shape = network.nodes()[0].layout.output, .points = batch.points};
    made.inputs =
        computed(inputs, 0, points, [model = made.model] { return model->weights(); }, made);
  }

  Layer finished(const Layer& whole, const Activations& made) const {
    const Layer layer = neurons.empty() ? whole : restricted(whole);
    return shuffle ? shuffled(layer, Random(made.id())) : layer;
  }

  static Layer labels(Layer layer, const std::shared_ptr<const Points>& points) {
    layer.read = [points, classes = layer.neurons()](std::size_t first, std::size_t count,
                                                     double* values) {
      const Batch& batch = points->batch;
      for (std::size_t row = 0; row < classes; ++row) {
        values = std::copy_n(&batch.data[row * batch.points + first], count, values);
      }
    };
    return layer;
  }

  static Layer computed(Layer layer, std::size_t node, const std::shared_ptr<const Points>& points,
                        const std::function<std::vector<double>()>& weights, Activations& made) {
    layer.read = [model = made.model, points, node, weights,
                  neurons = layer.neurons()](std::size_t first, std::size_t count, double* values) {
      Evaluator<double>(model->trained_architecture())
          .activations(points->batch, {first, count}, weights(), node, {values, neurons * count});
    };
    return made.model->architecture->mixes_points() ? computed_once(layer, made) : layer;
  }

  /// A network that mixes points goes through all of them, however few are read.
  static Layer computed_once(const Layer& source, Activations& made) {
    const auto memo = made.memo<std::vector<double>>([source] {
      std::vector<double> all(source.neurons() * source.points);
      source.read(0, source.points, all.data());
      return all;
    });
    Layer layer = source;
    layer.read = [source, memo](std::size_t first, std::size_t count, double* values) {
      const auto all = memo->get();
      for (std::size_t row = 0; row < source.neurons(); ++row) {
        values = std::copy_n(&(*all)[row * source.points + first], count, values);
      }
    };
    return layer;
  }

  /// A convolution keeps the chosen features at all of their positions.
  Layer restricted(const Layer& whole) const {
    Layer part = whole;
    part.shape.features = neurons.size();
    part.read = [whole, neurons = neurons](std::size_t first, std::size_t count, double* values) {
      std::vector<double> all(whole.neurons() * count);
      whole.read(first, count, all.data());
      const std::size_t each = all.size() / whole.shape.features;
      for (const std::size_t neuron : neurons) {
        values = std::copy_n(&all[(neuron - 1) * each], each, values);
      }
    };
    return part;
  }

  std::vector<NamedMatrix> arrays(const Activations& made) const {
    const auto points = sampling.get_points();
    const Batch& batch = points->batch;
    std::vector<NamedMatrix> all;
    if (!batch.inputs.empty()) {
      all.push_back({"points", batch.points, batch.inputs});
    }

    for (const Layer& layer : made.layers) {
      const std::string name = (to_number(layer.name) ? "layer" : "") + to_text(layer.name);
      all.push_back({name, layer.points, std::vector<double>(layer.points * layer.neurons())});
      layer.read(0, layer.points, all.back().values.data());
    }
    return all;
  }

  void run(Activations& made, Task& /*task*/) const override {
    if (save) {
      made.content.files.push_back({".npz", to_npz(arrays(made))});
    }
    if (shuffle) {
      made.content.caveat = Caveat{
          .cause = "its points are shuffled", .is_control = true, .kind = CaveatKind::shuffled};
    } else if (sampling.get_checkpoint_index() < made.model->checkpoints) {
      made.content.caveat = Caveat{.cause = "sampled before the end of training",
                                   .is_control = true,
                                   .kind = CaveatKind::partly_trained};
    }
  }
};

} // namespace

STRATA_PLUGIN("sample.activations", SampleActivations);
