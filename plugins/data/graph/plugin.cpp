#include "classification.hpp"
#include "repeats.hpp"
#include "sources.hpp"

#include <strata/stage.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace {

using namespace strata;

struct DataGraph : Stage<Problem> {
  static constexpr auto summary =
      "A graph whose vertices are to be classified, from files or generated.";
  static constexpr auto details =
      "Edges have no direction and no weight. Loops and repeats are dropped. Without `edges` it "
      "generates a social graph, labelled by four age buckets.";
  static constexpr auto example = "edges = \"edges.csv\"\nlabels = \"labels.csv\"";

  std::optional<std::filesystem::path> edges, features, labels;
  std::size_t vertices = 5000;
  double degree = 7;
  std::optional<std::string> rule;
  std::optional<double> rockstars;
  std::optional<bool> hide_labels;
  bool normalize_features = false;
  double test_share = 0.2;
  std::size_t seed = 1;
  TableKeys table_keys;
  UnlabelledKey unlabelled;

  void declare(Schema& schema) override {
    schema.add("edges", edges, "A CSV, npy or npz file with each edge's two ends.");
    schema.add("features", features,
               "A CSV file with each vertex's name first, or an array with a row for "
               "each vertex.");
    schema.add("labels", labels,
               "A CSV file of vertex, label and perhaps `split`, or an array. No label is an empty "
               "field or "
               "NA, and in an array -1.");
    unlabelled.declare(schema);
    table_keys.declare(schema, {"edges", "features", "labels"});
    schema.add("vertices", vertices, "The number of vertices of a generated graph.")
        .within(20, 1e7);
    schema.add("degree", degree, "A generated graph's mean number of neighbours.").within(1, 100);
    schema
        .add("rule", rule,
             "Makes up the features and labels: is the nearest rockstar two steps away, or are at "
             "least three friends rockstars?")
        .one_of({"two_steps", "three_friends"});
    schema
        .add("rockstars", rockstars,
             "The share of the vertices that a `rule` makes rockstars. By default 0.02 or 0.25, by "
             "the rule.")
        .within(0, 1);
    schema.add("hide_labels", hide_labels,
               "The training vertices' labels are inputs, and each step hides half of them and "
               "predicts those. The default where there are no features.");
    schema.add("normalize_features", normalize_features,
               "Scale each vertex's features so that their absolute values add up to 1.");
    schema
        .add("test_share", test_share,
             "Without a `split` column, the share of labelled vertices to hold out.")
        .within(0.01, 0.99);
    schema.add("seed", seed, "Chooses the generated graph, the rockstars and the split.");
  }

  void require_consistency() const {
    if (!edges && (features || labels)) {
      throw ParameterError(features ? "features" : "labels", "This needs `edges` too.");
    }
    if (rule && (features || labels)) {
      throw ParameterError("rule",
                           "A rule makes its own features and labels, so give no files of them.");
    }
    if (edges && !rule && !labels) {
      throw ParameterError("edges", "Give `labels` too, or a `rule` that makes them.");
    }
    if (hide_labels == false && !features && !rule) {
      throw ParameterError("hide_labels",
                           "There are no `features`, so the network would have no inputs.");
    }
  }

  static std::shared_ptr<SparseGraph> normalised(const SparseGraph& given) {
    auto scaled = std::make_shared<SparseGraph>(given);
    for (std::size_t vertex = 0; vertex + 1 < given.starts.size(); ++vertex) {
      const auto row = std::span(scaled->weights)
                           .subspan(given.starts[vertex], neighbours(given, vertex).size());
      double sum = 0;
      for (const double value : row) {
        sum += std::abs(value);
      }
      for (double& value : row) {
        value /= sum;
      }
    }
    return scaled;
  }

  void split(GraphTask& task) const {
    const Random random = Random(seed).stream("split");
    // Without features from a file, vertices are alike by their structure, and none is a copy.
    const auto first_copies = features ? graphs::find_first_copies(task) : std::vector<Vertex>();
    for (Vertex vertex = 0; vertex < task.vertices(); ++vertex) {
      if (task.labels[vertex] >= 0) {
        const Vertex unit = features ? first_copies[vertex] : vertex;
        (random.uniform(unit) < test_share ? task.test : task.train).push_back(vertex);
      }
    }
  }

  GraphTask build() const {
    GraphTask task;
    if (edges) {
      at_key("edges",
             [&] { graphs::read_edges({*edges, table_keys.get_format("edges")}, features, task); });
    } else {
      graphs::generate(vertices, degree, Random(seed).stream("edges"), task);
    }
    task.features =
        std::make_shared<SparseGraph>(SparseGraph{std::vector<std::size_t>(task.vertices() + 1)});
    if (features) {
      at_key("features",
             [&] { graphs::read_features({*features, table_keys.get_format("features")}, task); });
    }
    if (labels) {
      at_key("labels", [&] {
        graphs::read_labels({*labels, table_keys.get_format("labels")}, unlabelled, task);
      });
    }
    if (rule) {
      graphs::apply_rule(*rule, rockstars, Random(seed).stream("rockstars"), task);
    }
    if (normalize_features) {
      task.features = normalised(*task.features);
    }
    if (task.train.empty()) {
      split(task);
    }
    return task;
  }

  void outline(Problem& problem) const override {
    constexpr std::size_t most_classes = 1000;
    require_consistency();
    GraphTask task = build();
    if (task.classes.size() < 2 ||
        task.classes.size() > std::min(task.train.size(), most_classes) || task.test.empty()) {
      throw ParameterError(
          labels ? "labels" : "test_share",
          fmt::format("There are {} classes, {} training vertices and {} test vertices. A task "
                      "needs 2 to 1,000 classes, as many training vertices, and a test vertex.",
                      task.classes.size(), task.train.size(), task.test.size()));
    }
    const bool hides_labels = hide_labels.value_or(task.feature_names.empty());
    // The same graph starts the same training, however its files spell it.
    problem.statement = Random(hides_labels ? 1 : 0)
                            .stream_of(task.edges->starts)
                            .stream_of(task.edges->neighbours)
                            .stream_of(task.features->starts)
                            .stream_of(task.features->neighbours)
                            .stream_of(task.features->weights)
                            .stream_of(task.labels)
                            .stream_of(task.train)
                            .bits(0);
    const std::size_t entries = task.edges->neighbours.size() + task.features->neighbours.size();
    problem.batch_bytes = static_cast<double>(entries * (sizeof(Vertex) + sizeof(double)));
    graphs::pose(std::move(task), hides_labels, problem);
    problem.preprocessing = {.features = problem.graph->feature_names,
                             .normalizes_rows = normalize_features};
    problem.content.tables.push_back(
        {"summary", {"source", "vertices", "edges", "classes", "train", "test"}});
  }

  static std::vector<std::string> label_names(const GraphTask& task) {
    std::vector<std::string> names;
    for (const int label : task.labels) {
      if (label >= 0) {
        names.push_back(task.classes[label]);
      }
    }
    return names;
  }

  void run(Problem& problem, Task& /*task*/) const override {
    const GraphTask& task = *problem.graph;
    const auto whole = [](std::size_t count) { return Cell(static_cast<std::int64_t>(count)); };
    problem.table("summary").add({edges ? "files" : "generated", whole(task.vertices()),
                                  whole(task.edges->neighbours.size() / 2),
                                  whole(task.classes.size()), whole(task.train.size()),
                                  whole(task.test.size())});
    if (!edges) {
      problem.content.verdicts = {"The graph is generated, so it says nothing about real people."};
    }
    if (const auto note = labels ? describe_singleton_classes(label_names(task)) : std::nullopt) {
      problem.content.verdicts.push_back(*note);
    }
  }
};

} // namespace

STRATA_PLUGIN("data.graph", DataGraph);
