#include "search.hpp"

#include <strata/core/parallel.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace {

using namespace strata;

struct Visualize : GraphExplainer {
  static constexpr auto summary =
      "Small graphs that a model is sure are of a class, or that excite a neuron.";
  static constexpr auto details =
      "Each restart optimises edges and features, and then shrinks the graph. Isomorphic examples "
      "are merged. Without `class` or `layer` it takes the last class.";
  static constexpr auto example = "model = \"@trained\"\nclass = \"yes\"";
  static constexpr std::size_t most_drawn = 6;

  visualize::Search search;
  std::optional<std::size_t> layer;
  std::size_t neuron = 1;
  std::size_t restarts = 100;
  double keep = 0.9;
  std::size_t seed = 1;

  struct Example {
    Motif motif;
    double score = 0;
    bool is_kept = false;
    std::int64_t count = 1;
  };

  void declare(Schema& schema) override {
    GraphExplainer::declare(schema);
    schema.add("layer", layer, "In place of a class: a hidden layer.").at_least(1);
    schema.add("neuron", neuron, "A neuron of that layer, counting from 1.").at_least(1);
    schema.add("restarts", restarts, "Searches, each from a random graph.").within(1, 10000);
    schema.add("size", search.vertices, "The vertices that a search starts with.").within(2, 30);
    schema.add("steps", search.steps, "Adam's steps in a search.").within(1, 1e5);
    schema
        .add("learning_rate", search.learning_rate,
             "The size of a step of the search. Lower it if the graphs that it finds are not "
             "confident.")
        .positive()
        .at_most(100);
    schema
        .add("keep", keep, "Shrinking keeps this confidence, or this share of the neuron's value.")
        .within(0.01, 0.9999);
    schema.add("seed", seed, "Chooses the starting graphs.");
  }

  Target target() const {
    const auto chosen = chosen_class();
    if (!layer) {
      if (neuron != 1) {
        throw ParameterError("neuron", "Give the neuron's `layer` too.");
      }
      return {chosen.value_or(graph().classes.size() - 1)};
    }
    const Architecture& network = *model->architecture;
    if (chosen || *layer > network.depth()) {
      throw ParameterError(
          "layer", fmt::format("Give either a `class`, or a layer from 1 to {}.", network.depth()));
    }
    if (const std::size_t size = network.size(network.layer_node(*layer)); neuron > size) {
      throw ParameterError("neuron", fmt::format("Layer {} has neurons 1 to {}.", *layer, size));
    }
    return {neuron - 1, layer};
  }

  void outline(Findings& findings) const override {
    target();
    checkpoint();
    findings.content.tables = {
        {"summary", {"confident", "obeying", "distinct"}},
        {"examples",
         {"example", "count", "value", "confident", "obeys_rule", "edges", "vertices"}}};
    findings.methods = {
        "From each of {restarts} random graphs of {size} vertices, edges and features were "
        "optimised for {steps} steps to excite the model, and the graph was then shrunk."};
    findings.estimate.seconds = 0.005 * static_cast<double>(restarts);
  }

  Example one_restart(std::size_t index, const std::vector<double>& values) const {
    MotifScorer scorer(*model, checkpoint(), target());
    const Motif found = search.optimise(graph(), values, scorer, Random(seed).stream(index));
    const double score = scorer.score(found);
    const double floor = layer ? keep * score : std::log(keep / (1 - keep));
    Example made{score > floor ? visualize::shrink(found, scorer, floor) : found};
    made.score = scorer.score(made.motif);
    made.is_kept = made.score > floor;
    return made;
  }

  /// The confident ones first, and of those the commonest.
  static std::vector<Example> merged(const std::vector<Example>& all) {
    std::vector<Example> distinct;
    for (const Example& each : all) {
      const auto same = std::ranges::find_if(distinct, [&](const Example& other) {
        return visualize::are_isomorphic(each.motif, other.motif);
      });
      if (same == distinct.end()) {
        distinct.push_back(each);
      } else {
        ++same->count;
      }
    }
    std::ranges::stable_sort(distinct, std::greater(), [](const Example& each) {
      return std::tuple(each.is_kept, each.count, each.score);
    });
    return distinct;
  }

  Cell obeys(const Motif& motif) const {
    if (!graph().rule || layer) {
      return {};
    }
    return std::cmp_equal(graph().rule(undirected(motif.vertices, motif.edges), motif.features, 0),
                          target().index);
  }

  double value_of(const Example& each) const { return layer ? each.score : confidence(each.score); }

  void write_tables(const std::vector<Example>& examples, Findings& findings) const {
    std::int64_t confident = 0;
    std::int64_t obeying = 0;
    std::int64_t number = 0;
    for (const Example& each : examples) {
      std::vector<std::string> edges;
      std::vector<std::string> kinds;
      edges.reserve(each.motif.edges.size());
      kinds.reserve(each.motif.vertices);
      for (const auto& [a, b] : each.motif.edges) {
        edges.push_back(fmt::format("{}~{}", a, b));
      }
      for (Vertex vertex = 0; vertex < each.motif.vertices; ++vertex) {
        kinds.push_back(kind_of(each.motif, vertex, graph()));
      }
      const Cell verdict = obeys(each.motif);
      findings.table("examples")
          .add({++number, each.count, value_of(each), each.is_kept, verdict,
                fmt::to_string(fmt::join(edges, " ")), fmt::to_string(fmt::join(kinds, "; "))});
      confident += each.is_kept ? each.count : 0;
      obeying += each.is_kept && verdict == Cell(true) ? each.count : 0;
    }
    const auto share = [&](std::int64_t count) {
      return static_cast<double>(count) / static_cast<double>(restarts);
    };
    const bool has_rule = graph().rule && !layer;
    findings.table("summary").add(
        {share(confident), has_rule ? Cell(share(obeying)) : Cell(), number});
    if (has_rule) {
      const char* finding = obeying == confident
                                ? "No breach of the rule was found"
                                : (2 * obeying > confident ? "The model mostly keeps to the rule"
                                                           : "The model breaks the rule");
      findings.content.verdicts = {fmt::format(
          "{}: of {} restarts, {} end as a graph that the model is confident of, and {} of those "
          "obey the rule.",
          confident > 0 ? finding : "Nothing can be told", restarts, confident, obeying)};
    }
  }

  Figure figure(std::span<const Example> examples) const {
    std::vector<Motif> motifs(std::from_range, std::views::transform(examples, &Example::motif));
    const std::string what = layer ? fmt::format("neuron {} of layer {}", neuron, *layer)
                                   : fmt::format("the class '{}'", graph().classes[target().index]);
    Figure made{"examples", "Examples of " + what,
                "The graphs that the search found most often, each with how often, and with the "
                "model's value for its target vertex.",
                draw(motifs, graph()), 3};
    for (std::size_t i = 0; i < examples.size(); ++i) {
      made.panels[i].title = fmt::format(
          "{}×, {} {:.2f}{}", examples[i].count, layer ? "value" : "confidence",
          value_of(examples[i]), obeys(motifs[i]) == Cell(false) ? ", breaks the rule" : "");
    }
    return made;
  }

  void run(Findings& findings, Task& task) const override {
    const auto values = visualize::values_when_on(graph());
    std::vector<Example> all(restarts);
    constexpr std::size_t together = 20;
    for (std::size_t first = 0; first < restarts; first += together) {
      task.progress(static_cast<double>(first) / static_cast<double>(restarts));
      parallel_for(std::min(together, restarts - first),
                   [&](std::size_t i) { all[first + i] = one_restart(first + i, values); });
    }
    const auto examples = merged(all);
    write_tables(examples, findings);
    findings.content.figures = {
        figure(std::span(examples).first(std::min(most_drawn, examples.size())))};
  }
};

} // namespace

STRATA_PLUGIN("explain.visualize", Visualize);
