#include <strata/model_io/saved_model.hpp>
#include <strata/pde.hpp>
#include <strata/verification/scoring.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace {

using namespace strata;

/// The prefixes of a PyTorch state's linear layers, in order. A file does not keep the order, so it
/// is taken from names that differ only in one number, such as "net.0", "net.2" and "net.10".
std::vector<std::string> numbered_layers(const ArrayFile& file) {
  std::vector<std::string> names;
  std::set<std::string> patterns;
  for (const StoredArray& array : file.get_all_arrays()) {
    const std::string& name = array.name;
    if (name.ends_with(".weight")) {
      std::string pattern = names.emplace_back(name.substr(0, name.rfind('.')));
      std::erase_if(pattern, [](char letter) { return letter >= '0' && letter <= '9'; });
      patterns.insert(pattern);
    }
  }
  if (patterns.size() != 1) {
    throw ParameterError("path",
                         Error(ErrorCode::ambiguous_format,
                               fmt::format("The order of the layers [{}] cannot be told from "
                                           "their names. List them, first to last, in `layers`.",
                                           fmt::join(names, ", "))));
  }
  return names;
}

struct LoadModel : Stage<Model> {
  static constexpr auto summary = "A model that strata saved, or a plain PyTorch MLP's weights.";
  static constexpr auto details =
      "A file of strata's holds its architecture, scaling, constraints, domain and frozen layers. "
      "A PyTorch state, saved "
      "as safetensors, holds none of that: give its `activation`, and a `problem` for the "
      "coordinates and their ranges. It gets the coordinates as they are, unscaled. A layer "
      "without a bias gets one of zeros.";
  static constexpr auto example = "path = \"results/study/trained/x=0.6,seed=1.safetensors\"";

  std::filesystem::path path;
  Input<Problem> problem;
  Input<Network> network;
  std::optional<std::string> activation;
  std::vector<std::string> layers;
  VerificationOptions standard;

  void declare(Schema& schema) override {
    schema.add("path", path, "A safetensors file.").required();
    schema
        .input("problem", problem,
               "What it was trained on, and is now judged by. Without it, grids fill the saved "
               "domain.")
        .optional();
    schema
        .input("network", network,
               "With `problem`: the architecture, if it has ops of a plugin's own, such as "
               "convolutions.")
        .optional();
    schema.add("activation", activation, "Of a PyTorch MLP's hidden layers.")
        .one_of(activation_names());
    schema.add("layers", layers,
               "A PyTorch MLP's linear layers in order, if they are not numbered.");
    standard.declare(schema);
  }

  SavedModel from_pytorch(const ArrayFile& file) const {
    if (!activation) {
      throw Error(ErrorCode::missing_value,
                  "strata did not write this file, so it does not say what the hidden layers' "
                  "`activation` is. Give it.");
    }
    SavedModel saved{.block_names = layers.empty() ? numbered_layers(file) : layers};
    const auto side = [&](const std::string& layer, std::size_t which) {
      const auto& sides = file.at(layer + ".weight").dimensions;
      if (sides.size() != 2) {
        throw Error(ErrorCode::unsupported_format,
                    fmt::format("'{}' is not a linear layer, so this is no plain MLP.", layer));
      }
      return sides[which];
    };
    auto node = Blueprint::input();
    for (const std::string& name :
         std::span(saved.block_names).first(saved.block_names.size() - 1)) {
      node = saved.blueprint.layer(
          saved.blueprint.dense(node, side(name, 0), activation_named(*activation)));
    }
    saved.blueprint.output(node);
    const std::array axes{"x", "y", "z", "t"};
    const std::size_t inputs = side(saved.block_names.front(), 1);
    for (std::size_t i = 0; i < inputs && inputs <= axes.size(); ++i) {
      saved.coordinates.push_back({axes.at(i), -1, 1});
    }
    for (std::size_t i = 0, count = side(saved.block_names.back(), 0); i < count; ++i) {
      saved.outputs.push_back(count == 1 ? "u" : fmt::format("u{}", i + 1));
    }
    return saved;
  }

  SavedModel describe(const ArrayFile& file) const {
    auto saved = read_saved_model(file, network ? network->blueprint.get() : nullptr);
    if (saved && (activation || !layers.empty())) {
      throw ParameterError(activation ? "activation" : "layers",
                           Error(ErrorCode::conflicting_keys, "The file already says this."));
    }
    return saved ? *saved : from_pytorch(file);
  }

  /// PyTorch saves no bias for a layer with `bias=False`.
  static bool is_absent_bias(const ArrayFile& file, const std::string& name) {
    return name.ends_with(".bias") && !file.metadata.contains("strata_format") &&
           !std::ranges::contains(file.arrays, name, &StoredArray::name);
  }

  /// The file's tensors in the order of the flat weights. Each must fit, and none may be left over.
  static std::vector<std::string> tensor_names(const ArrayFile& file, const SavedModel& saved,
                                               const Architecture& network) {
    std::vector<std::string> names;
    std::size_t op = 0;
    for (const auto& node : network.nodes()) {
      for (const Tensor& tensor : node.layout.tensors) {
        names.push_back(saved.block_names.at(op) + "." + tensor.name);
        if (is_absent_bias(file, names.back())) {
          continue;
        }
        if (const auto& found = file.at(names.back()).dimensions; found != tensor.dimensions) {
          throw Error(ErrorCode::shape_mismatch,
                      fmt::format("The tensor '{}' is {}, where the network needs {}.",
                                  names.back(), fmt::join(found, " × "),
                                  fmt::join(tensor.dimensions, " × ")));
        }
      }
      op += node.weights > 0 ? 1 : 0;
    }
    for (const StoredArray& array : file.get_all_arrays()) {
      const std::string& name = array.name;
      if (std::ranges::count(names, name) != 1) {
        throw Error(ErrorCode::shape_mismatch,
                    fmt::format("The tensor '{}' has no one place in the network.", name));
      }
    }
    return names;
  }

  /// The inputs and classes that a data set's model was trained on, without any examples.
  Input<Problem> make_saved_problem(const SavedModel& saved) const {
    const auto saved_problem = std::make_shared<Problem>();
    saved_problem->input = saved.input ? *saved.input : problem->input;
    saved_problem->preprocessing = saved.preprocessing;
    // A PyTorch state's outputs have no names of their own.
    saved_problem->outputs = activation ? problem->outputs : saved.outputs;
    saved_problem->mathematics = saved.problem_identity;
    saved_problem->sample = [](auto /*side*/, auto /*first*/) -> std::shared_ptr<const Points> {
      throw Error(ErrorCode::missing_value,
                  "The loaded model has no test examples. Give `data.model` its `problem`, or give "
                  "a table of features as `points`.");
    };
    return saved_problem;
  }

  void build_for_data_set(const SavedModel& saved, Model& model) const {
    if (!problem && !saved.input) {
      throw Error(ErrorCode::missing_value,
                  "The model was trained on a data set. Give that as its `problem`.");
    }
    model.problem = make_saved_problem(saved);
    model.set_architecture(std::make_shared<Architecture>(saved.blueprint, model.problem->input,
                                                          model.problem->outputs.size()));
    if (!problem) {
      return;
    }
    const Input<Problem> matched = match_problem(model, problem);
    require_fit(model, *matched);
    model.problem = matched;
    const bool is_own_problem =
        saved.problem_identity == problem->identity() || saved.problem_identity == problem->id();
    if (!saved.input && !activation && !is_own_problem &&
        !problem->preprocessing.features.empty()) {
      model.notes.emplace_back(
          "The file's format holds no standardisation, so the model gets that of `problem`, whose "
          "training rows differ from its own. Give the table that it was trained on, and score it "
          "on others with `analysis.evaluate`.");
    }
  }

  void build_for_domain(const SavedModel& saved, Model& model) const {
    Equations box;
    box.domain = saved.domain ? *saved.domain : Domain(saved.coordinates);
    model.has_domain = saved.domain || problem;
    for (const std::string& name : saved.outputs) {
      box.unknown(name);
    }
    const auto place = std::make_shared<Problem>();
    pose(box, *place);
    place->mathematics = saved.problem_identity;
    model.members = saved.members;
    model.problem = place;
    model.set_architecture(std::make_shared<Architecture>(saved.blueprint, place->input,
                                                          saved.outputs.size(), saved.adapters));
    if (saved.is_piecewise) {
      model.assemble = [whole = model.architecture](const auto& /*pieces*/) { return whole; };
    }
    if (problem) {
      if (activation) {
        std::ranges::fill(place->coordinates, Coordinate{}); // The names were only stand-ins.
      }
      require_fit(model, *problem);
      model.problem = problem;
    }
  }

  void build(Model& model) const {
    const ArrayFile file = open_arrays(path);
    const SavedModel saved = describe(file);
    model.blueprint = std::make_shared<Blueprint>(saved.blueprint);
    model.is_checked = problem || saved.has_status;
    if (saved.coordinates.empty()) {
      build_for_data_set(saved, model);
    } else {
      build_for_domain(saved, model);
    }
    tensor_names(file, saved, *model.architecture);
    for (Block& block : model.parameters.blocks) {
      block.is_free = block.is_free && !std::ranges::contains(saved.frozen_block_names, block.name);
    }
  }

  /// A known solution of its `problem` changes nothing in it.
  bool scores_apart() const override { return true; }

  void outline(Model& model) const override {
    at_key("path", [&] { build(model); });
    if (problem) {
      add_score_tables(*problem, model);
    }
  }

  void run(Model& model, Task& /*task*/) const override {
    const ArrayFile file = open_arrays(path);
    const SavedModel saved = describe(file);
    std::vector<double> weights;
    for (const std::string& name : tensor_names(file, saved, *model.architecture)) {
      if (is_absent_bias(file, name)) {
        const StoredArray& matrix = file.at(name.substr(0, name.rfind('.')) + ".weight");
        weights.insert(weights.end(), matrix.dimensions[0], 0);
        continue;
      }
      std::ranges::copy(file.at(name).read_finite_values(), std::back_inserter(weights));
    }
    model.content.checkpoints.emplace_back(std::move(weights));
    model.content.caveat = saved.caveat;
    if (saved.caveat) {
      model.content.caveat->hint =
          "Load another, or train it further if the fault is not its donor's.";
    }
  }

  void score(Model& model, Task& task) const override {
    if (!problem) {
      return;
    }
    const Assessment assessment = score_model(model, *model.problem, standard, task, model);
    if (!model.has_donors_caveat()) {
      model.content.caveat = make_caveat(model, assessment, false);
    }
  }
};

} // namespace

STRATA_PLUGIN("data.model", LoadModel);
