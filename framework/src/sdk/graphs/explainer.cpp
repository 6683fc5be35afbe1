#include <strata/core/error.hpp>
#include <strata/graphs/explainer.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace strata {
namespace {

constexpr std::size_t changes_tried = 10;

} // namespace

void GraphExplainer::declare(Schema& schema) {
  schema.input("model", model, "A network that was trained on a graph.");
  schema.add("at", at_, "The checkpoint, as a share of the training.").within(0, 1);
  schema.add("class", class_, "A class, as the labels name it.");
}

const GraphTask& GraphExplainer::graph() const {
  if (!model->problem->graph || reach() == 0) {
    throw ParameterError(
        "model",
        Error(ErrorCode::type_mismatch,
              "This takes a network that follows edges, with the graph that it was trained on."));
  }
  return *model->problem->graph;
}

std::size_t GraphExplainer::checkpoint() const {
  return model->checkpoint_at(at_);
}

std::optional<std::size_t> GraphExplainer::chosen_class() const {
  const auto& classes = graph().classes;
  if (class_.empty()) {
    return std::nullopt;
  }
  const auto found = std::ranges::find(classes, text_of(class_));
  if (found == classes.end()) {
    throw ParameterError("class", Error(ErrorCode::unknown_name,
                                        fmt::format("There is no class '{}'. The classes are {}.",
                                                    text_of(class_), fmt::join(classes, ", "))));
  }
  return found - classes.begin();
}

std::size_t GraphExplainer::reach() const {
  return std::ranges::count_if(model->architecture->nodes(), [](const auto& node) {
    return node.op && node.op->follows_edges();
  });
}

void VertexExplainer::declare(Schema& schema) {
  GraphExplainer::declare(schema);
  schema.add("vertices", vertices_, "The names of the vertices to explain.");
  schema
      .add("count", count_,
           "Without `vertices`: how many test vertices to take at random, of `class` if that is "
           "given.")
      .within(1, 100000);
}

std::vector<Vertex> VertexExplainer::vertices() const {
  const GraphTask& task = graph();
  const auto wanted = chosen_class();
  checkpoint();
  std::vector<Vertex> chosen;
  for (const Setting& setting : vertices_) {
    const std::string name = text_of(setting);
    Vertex vertex = 0;
    while (vertex < task.vertices() && task.name(vertex) != name) {
      ++vertex;
    }
    if (vertex == task.vertices()) {
      throw ParameterError("vertices",
                           Error(ErrorCode::unknown_name,
                                 fmt::format("There is no vertex '{}'. They run from '{}' to '{}'.",
                                             name, task.name(0), task.name(vertex - 1))));
    }
    chosen.push_back(vertex);
  }
  if (!vertices_.empty()) {
    return chosen;
  }
  for (std::size_t i = 0; i < task.test.size(); ++i) {
    if (chosen.size() == count_) {
      break;
    }
    const Vertex vertex = task.test[Random(0).permuted(i, task.test.size())];
    if (!wanted || std::cmp_equal(task.labels[vertex], *wanted)) {
      chosen.push_back(vertex);
    }
  }
  if (chosen.empty()) {
    throw ParameterError("class", "No test vertex has this class.");
  }
  return chosen;
}

MotifScorer VertexExplainer::scorer_at(Vertex vertex) const {
  MotifScorer scorer(*model, checkpoint(), {});
  scorer.target.index = scorer.predicted_class(neighbourhood(graph(), vertex, reach()));
  return scorer;
}

VertexExplainer::Change VertexExplainer::apply_strongest(std::vector<Change> changes, Vertex vertex,
                                                         MotifScorer& scorer, Edits& edits) const {
  std::ranges::stable_sort(changes, {}, &Change::effect);
  changes.resize(std::min(changes.size(), changes_tried));
  for (Change& change : changes) {
    Edits tried = edits;
    tried.insert(change.edges.begin(), change.edges.end());
    change.effect = scorer.score(neighbourhood(graph(), vertex, reach(), tried));
  }
  Change best = std::ranges::min(changes, {}, &Change::effect);
  edits.insert(best.edges.begin(), best.edges.end());
  return best;
}

} // namespace strata
