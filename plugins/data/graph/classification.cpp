#include "classification.hpp"

#include <strata/core/error.hpp>
#include <strata/networks/examples.hpp>

#include <algorithm>
#include <numeric>

namespace graphs {
namespace {

using namespace strata;

/// A row for each class, with 1 where one of these vertices has it.
void mark_labels(const GraphTask& task, const std::vector<Vertex>& vertices,
                 std::vector<double>& rows) {
  rows.assign(task.classes.size() * task.vertices(), 0);
  for (const Vertex vertex : vertices) {
    rows[task.labels[vertex] * task.vertices() + vertex] = 1;
  }
}

/// `shown` is in rising order.
std::shared_ptr<SparseGraph> with_labels(const SparseGraph& own, const GraphTask& task,
                                         const std::vector<Vertex>& shown) {
  auto features = std::make_shared<SparseGraph>(SparseGraph{{0}});
  auto next = shown.begin();
  for (Vertex vertex = 0; vertex < task.vertices(); ++vertex) {
    for (std::size_t i = own.starts[vertex]; i < own.starts[vertex + 1]; ++i) {
      features->neighbours.push_back(own.neighbours[i]);
      features->weights.push_back(own.weights[i]);
    }
    if (next != shown.end() && *next == vertex) {
      features->neighbours.push_back(task.feature_names.size() - task.label_features +
                                     task.labels[*next++]);
      features->weights.push_back(1);
    }
    features->starts.push_back(features->weights.size());
  }
  return features;
}

class VertexTerm : public Term {
public:
  VertexTerm(std::shared_ptr<const GraphTask> task, std::shared_ptr<const SparseGraph> own_features)
      : task_(std::move(task)), own_features_(std::move(own_features)) {
    name = "vertices";
    fixed_points = task_->vertices();
  }

  void draw(const Random& random, std::uint64_t step, std::size_t /*points*/,
            Batch& batch) const override {
    const Random now = random.stream(step);
    std::vector<Vertex> asked;
    std::vector<Vertex> shown;
    for (const Vertex vertex : task_->train) {
      (task_->label_features > 0 && now.uniform(vertex) < 0.5 ? shown : asked).push_back(vertex);
    }
    fill(asked, batch);
    batch.noise = now.stream("dropout").bits(0);
    if (task_->label_features > 0) {
      batch.sparse_inputs = with_labels(*own_features_, *task_, shown);
    }
  }

  std::shared_ptr<const Batch> fresh(const Random& /*random*/) const override {
    auto batch = std::make_shared<Batch>();
    fill(task_->test, *batch);
    return batch;
  }

  double loss(const Outputs<float>& outputs) const override { return cross_entropy(outputs, 1); }
  double loss(const Outputs<double>& outputs) const override { return cross_entropy(outputs, 1); }

private:
  /// The asked vertices' weights add up to 1.
  void fill(const std::vector<Vertex>& asked, Batch& batch) const {
    batch.points = task_->vertices();
    batch.graph = task_->edges;
    batch.sparse_inputs = task_->features;
    mark_labels(*task_, asked, batch.data);
    for (const Vertex vertex : asked) {
      batch.data[task_->labels[vertex] * batch.points + vertex] /=
          static_cast<double>(asked.size());
    }
  }

  std::shared_ptr<const GraphTask> task_;
  std::shared_ptr<const SparseGraph> own_features_;
};

/// The chance that a test vertex of the second class outscores one of the first, with ties as half.
Cell area_under_curve(const GraphTask& task, const std::vector<double>& outputs) {
  std::array<std::vector<double>, 2> margins;
  for (const Vertex vertex : task.test) {
    margins.at(task.labels[vertex]).push_back(outputs[task.vertices() + vertex] - outputs[vertex]);
  }
  std::ranges::sort(margins[0]);
  double wins = 0;
  for (const double margin : margins[1]) {
    const auto [below, above] = std::equal_range(margins[0].begin(), margins[0].end(), margin);
    wins +=
        static_cast<double>(below - margins[0].begin()) + static_cast<double>(above - below) / 2;
  }
  const auto pairs = static_cast<double>(margins[0].size() * margins[1].size());
  return pairs > 0 ? Cell(wins / pairs) : Cell();
}

/// The accuracy of a vote among the known labels one step away, and then two steps away as well,
/// where each neighbour passes on the shares of its own vote. A class's frequency breaks ties.
void add_majorities(const GraphTask& task, const Batch& test, std::vector<Cell>& scores) {
  const std::size_t count = task.vertices();
  std::vector<double> sent;
  mark_labels(task, task.train, sent);
  std::vector<double> votes(sent.size());
  for (std::size_t first = 0; first < sent.size(); first += count) {
    std::fill_n(&votes[first], count, 1e-15 * std::reduce(&sent[first], &sent[first] + count));
  }
  for (int step = 0; step < 2; ++step) {
    for (std::size_t i = 0; i < sent.size(); ++i) {
      for (const Vertex other : neighbours(*task.edges, i % count)) {
        votes[i] += sent[i - i % count + other];
      }
    }
    scores.emplace_back(accuracy(votes, test));
    for (std::size_t i = 0; i < sent.size(); ++i) {
      sent[i] =
          votes[i] / std::max(1.0, static_cast<double>(neighbours(*task.edges, i % count).size()));
    }
  }
}

} // namespace

void pose(GraphTask given, bool hides_labels, Problem& problem) {
  const auto task = std::make_shared<GraphTask>(std::move(given));
  const auto own_features = task->features;
  for (const std::string& name : task->classes) {
    problem.outputs.push_back("class_" + name);
    if (hides_labels) {
      task->feature_names.push_back("label " + name);
      ++task->label_features;
    }
  }
  if (hides_labels) {
    task->features = with_labels(*own_features, *task, task->train);
  }
  const auto term = std::make_shared<VertexTerm>(task, own_features);
  problem.graph = task;
  problem.input = {task->feature_names.size()};
  problem.terms = {term};
  problem.sample = [task, term](std::optional<std::size_t> side, std::optional<std::size_t> first) {
    if (side || first) {
      throw Error("A graph is sampled at all of its vertices, so it takes no `grid` or `first`.");
    }
    auto points = std::make_shared<Points>(Points{{}, *term->fresh(Random(0))});
    std::vector<Vertex> labelled(task->vertices());
    std::ranges::iota(labelled, 0);
    std::erase_if(labelled, [&](Vertex vertex) { return task->labels[vertex] < 0; });
    mark_labels(*task, labelled, points->batch.data);
    return points;
  };
  const bool is_binary = task->classes.size() == 2;
  problem.score_names = {"accuracy"};
  if (is_binary) {
    problem.score_names.emplace_back("auc");
    problem.score_display_names["auc"] = "area under the ROC curve";
  }
  if (hides_labels) {
    problem.score_names.insert(problem.score_names.end(),
                               {"neighbour_majority", "two_step_majority"});
  }
  problem.assess = [=](const Predictor& predict, const VerificationOptions& /*standard*/,
                       Task& /*runner*/) {
    const auto test = term->fresh(Random(0));
    const auto outputs = predict(*test);
    Assessment assessment = assess_classes(outputs, *test);
    if (is_binary) {
      assessment.scores.push_back(area_under_curve(*task, outputs));
    }
    if (hides_labels) {
      add_majorities(*task, *test, assessment.scores);
    }
    return assessment;
  };
}

} // namespace graphs
