#include "figures.hpp"
#include "subject.hpp"

#include <strata/core/words.hpp>
#include <strata/findings/scores.hpp>
#include <strata/io/npz.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace probe {
namespace {

using namespace strata;

constexpr std::size_t least_inputs = 20;
constexpr std::size_t least_groups = 5;

Cell cell(const std::optional<double>& value) {
  return value ? Cell(*value) : Cell();
}

NamedMatrix named(std::string name, const arma::mat& matrix) {
  return {std::move(name), matrix.n_rows, {matrix.begin(), matrix.end()}};
}

/// The share of the test inputs whose own class gets the highest value.
double accuracy(const arma::mat& activations, const Targets& targets, const Fit& fit) {
  const arma::mat tested = activations.rows(targets.inputs[test]);
  const arma::mat read = (tested.each_row() - fit.mean) * fit.weights;
  const arma::mat truth = targets.values[test].matrix();
  const arma::uvec hits = arma::index_max(read.each_row() + targets.mean, 1) ==
                          arma::index_max(truth.each_row() + targets.mean, 1);
  return static_cast<double>(arma::accu(hits)) / static_cast<double>(hits.size());
}

/// The share of the test inputs that are of the class which is commonest in training.
double chance_accuracy(const Targets& targets) {
  const arma::uword commonest =
      arma::index_max(arma::mean(targets.values[train].matrix()) + targets.mean);
  const arma::mat truth = targets.values[test].matrix();
  const arma::uvec hits = arma::index_max(truth.each_row() + targets.mean, 1) == commonest;
  return static_cast<double>(arma::accu(hits)) / static_cast<double>(hits.size());
}

struct FieldProbe : Stage<LayerScores> {
  static constexpr auto summary = "Which function a layer holds: a linear probe for a whole field.";
  static constexpr auto details =
      "It fits f(x, z) ≈ Φ(x)·Ψ(z) by ridge regression, with the inputs split 3 : 1 : 1 for "
      "fitting, choosing the penalty and testing. Repeats of an input stay on one side, and so do "
      "`groups`. `summary` has `r2`, pooled over z, and the controls: shuffled targets and, for "
      "strata's own networks, the untrained layer and the raw inputs. It also has the topology of "
      "the whitened Ψ, or for classes the `accuracy`, beside `accuracy_chance` from always "
      "guessing the commonest class. `spectrum` has each basis function's "
      "`share`, and `r2` from the first k. `scores` has 1 − R² as a specificity, for "
      "`analysis.agreement`.\n"
      "An npz holds for each layer `weights`, `mean`, `basis`, `embedding` and each input's "
      "`coefficients`. The field is (activations − mean) @ weights + field_mean.";
  static constexpr auto example = "of = \"@activations\"\nfield = \"@field\"";

  Input<Activations> of;
  Input<Field> field;
  std::optional<std::string> positions;
  bool centre = true;
  std::size_t penalties = 20;
  std::size_t functions = 32;
  std::optional<std::filesystem::path> groups;
  bool split_repeats = false;
  TableKeys table_keys;

  void declare(Schema& schema) override {
    schema.input("of", of, "The layers to probe.");
    schema.input("field", field,
                 "A `data.field` at the same inputs. With one column it is a scalar probe.");
    schema
        .add("positions", positions,
             "What tokens, or a convolution's positions, count as. By default they are points if "
             "the field has values for each token, and otherwise neurons. The tokens of a "
             "sequence stay on one side of the split.")
        .one_of(position_choices());
    schema.add("centre", centre, "Fit about the means, and not about 0.");
    schema
        .add("penalties", penalties,
             "How many ridge penalties to try, from 1e-12 to 10 times the largest variance.")
        .within(2, 1000);
    schema.add("functions", functions, "The most basis functions to list and to save.").at_least(1);
    schema.add("groups", groups,
               "A file of one column, with a number or a name for each input. Inputs that share "
               "one, such as crops of one image, stay on one side of the split.");
    schema.add("split_repeats", split_repeats,
               "Let repeats of an input fall on both sides, for a task with few possible inputs. "
               "R² then shows only that the layer tells them apart.");
    table_keys.declare(schema, {"groups"});
  }

  Groups given_groups() const {
    const std::size_t inputs = field->layers[0].points;
    if (!groups) {
      return separate(inputs);
    }
    Groups given;
    at_key("groups",
           [&] { given = read_groups(*groups, table_keys.get_format("groups"), inputs); });
    if (given.count < least_groups) {
      throw ParameterError(
          "groups",
          Error(ErrorCode::out_of_range,
                fmt::format("{} groups are too few to split. It takes at least {}.", given.count,
                            least_groups),
                {{"value", std::to_string(given.count)}, {"limit", std::to_string(least_groups)}}));
    }
    return given;
  }

  /// The inputs that must stay on one side of the split.
  Groups all_groups() const {
    if (split_repeats) {
      return given_groups();
    }
    const Groups same = group_repeated_inputs(std::vector{of.get()});
    Groups all = joined(given_groups(), same);
    if (same.count < least_inputs || all.count < least_groups) {
      throw Error(ErrorCode::out_of_range,
                  fmt::format("Only {} of the {} inputs differ, in {} groups, which is too few to "
                              "hold some out. If "
                              "the layers are not constant and the task has no other inputs, give "
                              "`split_repeats = true`.",
                              same.count, same.of_input.size(), all.count),
                  {{"value", std::to_string(same.count)}, {"limit", std::to_string(least_inputs)}});
    }
    return all;
  }

  void outline(LayerScores& made) const override {
    at_key("field", [&] { require_same_points(*of, *field); });
    const Layer& values = field->layers[0];
    if (values.points < least_inputs) {
      throw ParameterError(
          "of", Error(ErrorCode::out_of_range,
                      fmt::format("{} inputs are too few to split. It takes at least {}.",
                                  values.points, least_inputs),
                      {{"value", std::to_string(values.points)},
                       {"limit", std::to_string(least_inputs)}}));
    }
    given_groups();
    const Subject subject(*of, *field, positions);
    made.method = fmt::format("field probe (over {})", subject.points);
    made.subjects = {of};
    made.methods = {"From each layer, the field was predicted by ridge regression, whose penalty "
                    "was chosen on other inputs than those that R² was measured on.",
                    "The controls were shuffled targets and, where they were known, the untrained "
                    "network and the raw inputs."};
    made.content.tables = {
        {"summary",
         {"layer", "r2", "r2_shuffled", "r2_untrained", "r2_inputs", "neighbours_kept",
          "components", "loops", "penalty", "accuracy", "accuracy_chance", "depth", "method"}},
        {"spectrum", {"layer", "k", "share", "r2"}},
        {"persistence", {"layer", "dimension", "birth", "death"}}};
    made.table("summary").display_names = {{"r2", "R²"},
                                           {"r2_inputs", "R² of the raw inputs"},
                                           {"r2_shuffled", "R² when shuffled"},
                                           {"r2_untrained", "R² when untrained"},
                                           {"accuracy_chance", "accuracy by chance"}};
    made.table("spectrum").display_names = {{"r2", "R²"}};
    made.add_table("scores", {"specificity"});
    for (const Layer& whole : of->layers) {
      const Layer layer = subject.view(whole);
      made.layers.push_back(layer.name);
      const auto size =
          static_cast<double>(layer.points * (layer.neurons() + subject.values.neurons()));
      made.estimate.seconds += 0.1 + size * static_cast<double>(layer.neurons()) / 1e10;
      made.estimate.bytes = std::max(made.estimate.bytes, 24 * size);
    }
  }

  /// R² of a control, if there is one.
  std::optional<double> control(const Layer* layer, const Subject& subject,
                                const Targets& targets) const {
    if (layer == nullptr) {
      return std::nullopt;
    }
    return fit(to_matrix(subject.view(*layer)), targets, penalties, false).r2;
  }

  void probe_layer(const Layer& layer, const Subject& subject, const Targets& targets,
                   std::optional<double> by_inputs, LayerScores& made,
                   std::vector<NamedMatrix>& saved) const {
    const auto& known = *field;
    const arma::mat activations = to_matrix(subject.view(layer));
    const Fit found = fit(activations, targets, penalties, true);
    const Topology shape = topology(found.embedding, known.domain);
    const bool has_shape = !known.domain.neighbours.empty();
    made.table("summary").add(
        {layer.name, found.r2, found.r2_shuffled,
         cell(control(of->find_untrained(layer.name), subject, targets)), cell(by_inputs),
         cell(shape.neighbours_kept), has_shape ? Cell(shape.count(0)) : Cell(),
         has_shape ? Cell(shape.count(1)) : Cell(), found.penalty,
         known.domain.is_classes ? Cell(accuracy(activations, targets, found)) : Cell(),
         known.domain.is_classes ? Cell(chance_accuracy(targets)) : Cell(),
         of->model || to_number(layer.name) ? Cell() : Cell(&layer - of->layers.data() + 1),
         made.method});
    made.table("scores").add({layer.name, 1 - found.r2, Cell(), Cell()});
    const std::size_t count = std::min<std::size_t>(functions, found.shares.size());
    for (std::size_t k = 0; k < count; ++k) {
      made.table("spectrum")
          .add(
              {layer.name, static_cast<std::int64_t>(k + 1), found.shares[k], found.partial_r2[k]});
    }
    for (const Bar& bar : shape.bars) {
      made.table("persistence")
          .add({layer.name, std::int64_t{bar.dimension}, bar.birth, bar.death});
    }
    const std::string name = to_text(layer.name);
    const arma::mat basis = found.basis.head_cols(count);
    const arma::mat readers = found.weights * basis;
    saved.insert(saved.end(),
                 {named(name + "_weights", found.weights), named(name + "_mean", found.mean),
                  named(name + "_basis", basis),
                  named(name + "_embedding", found.embedding.head_cols(count)),
                  named(name + "_coefficients",
                        arma::mat(activations * readers).each_row() - found.mean * readers)});
    made.content.figures.push_back(
        recovered_figure(name, known, subject.values, activations, targets, found));
    if (has_shape) {
      made.content.figures.push_back(geometry_figure(name, known, found, shape));
    }
  }

  static void conclude(LayerScores& made, const std::string& points) {
    const Table& summary = made.table("summary");
    const Places layers(made.layers);
    Panel panel{"", layers.axis("layer"), {"R² on held-out " + points}};
    const auto& best =
        *std::ranges::max_element(summary.rows, {}, [](auto& row) { return to_number(row[1]); });
    std::vector<std::string> controls;
    for (const auto& [column, name] :
         {std::pair("r2", "probe"), std::pair("r2_untrained", "untrained"),
          std::pair("r2_inputs", "raw inputs"), std::pair("r2_shuffled", "shuffled")}) {
      if (const auto value = read(summary, best, column).value) {
        controls.push_back(fmt::format("{} {:.3f}", name, *value));
        Series& line = panel.series.emplace_back(Series{name});
        for (const auto& row : summary.rows) {
          add_point(line, layers(row[0]), read(summary, row, column));
        }
      }
    }
    made.content.figures.insert(made.content.figures.begin(),
                                {"r2",
                                 "How much of the field each layer holds",
                                 "R² is the share of the field's variance that a linear probe "
                                 "recovers. The other lines are controls.",
                                 {panel}});
    std::string verdict = fmt::format("On this split the highest R² is layer {}'s: {}.",
                                      to_text(best[0]), fmt::join(controls, ", "));
    if (to_number(best[1]) <= 0) {
      verdict += " So no layer is shown to hold any of the field.";
    }
    if (const auto loops = read(summary, best, "loops").value) {
      const double pieces = read(summary, best, "components").value.value();
      verdict += fmt::format(" Its embedding has {} and {}.",
                             counted(static_cast<std::size_t>(pieces), "component"),
                             counted(static_cast<std::size_t>(*loops), "loop"));
    }
    if (const auto share = read(summary, best, "accuracy").value) {
      verdict += fmt::format(" It gives the class of {:.1f}% of the held-out {}, where always "
                             "guessing the commonest class gives {:.1f}%.",
                             100 * *share, points,
                             100 * read(summary, best, "accuracy_chance").value.value());
    }
    made.content.verdicts = {verdict};
  }

  void run(LayerScores& made, Task& task) const override {
    const Subject subject(*of, *field, positions);
    const Groups together = subject.spread(all_groups());
    if (together.count < least_groups) {
      throw Error(fmt::format("Only {} sequences or groups have a labelled token. It takes {}.",
                              together.count, least_groups));
    }
    std::string place = "the field";
    try {
      const Targets targets(subject.values, together, centre);
      std::vector<NamedMatrix> saved{named("field_mean", targets.mean)};
      const auto by_inputs =
          control(of->inputs && !subject.values.token ? &*of->inputs : nullptr, subject, targets);
      for (const Layer& layer : of->layers) {
        task.progress(static_cast<double>(&layer - of->layers.data()) /
                      static_cast<double>(of->layers.size()));
        place = "layer " + to_text(layer.name);
        probe_layer(layer, subject, targets, by_inputs, made, saved);
      }
      made.content.files.push_back({".npz", to_npz(std::move(saved))});
    } catch (const Error& error) {
      throw Error(error, fmt::format("In {}: {}", place, error.what()));
    }
    conclude(made, subject.points);
  }
};

} // namespace
} // namespace probe

STRATA_PLUGIN("probe.field", probe::FieldProbe);
