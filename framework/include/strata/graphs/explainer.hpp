#pragma once

#include <strata/graphs/graph.hpp>
#include <strata/networks/evaluator.hpp>
#include <strata/networks/model.hpp>

namespace strata {

/// What is explained: a class, or with `layer`, a hidden neuron. `index` counts from 0.
struct Target {
  std::size_t index = 0;
  std::optional<std::size_t> layer;
};

/// Runs a model on motifs. One scorer serves one thread.
class MotifScorer {
public:
  /// The score's derivatives, laid out as the motif's weights and features.
  struct Gradient {
    std::vector<double> edges, features;
  };

  MotifScorer(const Model& model, std::size_t checkpoint, Target target);

  /// At vertex 0: the class's log-odds against all others, or the neuron's value.
  double score(const Motif& motif, Gradient* gradient = nullptr);
  std::size_t predicted_class(const Motif& motif);

  Target target; ///< Its index may be changed.

private:
  void load(const Motif& motif);

  std::shared_ptr<const Architecture> network_;
  Evaluator<double> evaluator_;
  std::vector<double> weights_;
  Batch batch_;
  std::shared_ptr<SparseGraph> graph_ = std::make_shared<SparseGraph>();
  std::vector<std::size_t> places_; ///< Of each edge's two directions in the graph.
};

/// The probability that goes with a log-odds.
double confidence(double log_odds);

/// The base of a plugin that explains a model of a graph.
class GraphExplainer : public Stage<Findings> {
public:
  /// An override calls this too.
  void declare(Schema& schema) override;

protected:
  /// These throw ParameterError if the model, `at` or `class` does not fit.
  const GraphTask& graph() const;
  std::size_t checkpoint() const;
  std::optional<std::size_t> chosen_class() const;
  /// How many edges away the model sees.
  std::size_t reach() const;

  Input<Model> model;

private:
  double at_ = 1;
  Setting class_;
};

/// The base of a plugin that explains the predictions at real vertices, one at a time.
class VertexExplainer : public GraphExplainer {
public:
  void declare(Schema& schema) override;

protected:
  /// A change to the graph, with the first-order estimate of what it adds to the score.
  struct Change {
    Edits edges;
    double effect = 0;
    Vertex vertex = 0; ///< For the plugin's own use.
  };

  /// Throws ParameterError if one does not exist.
  std::vector<Vertex> vertices() const;
  /// A scorer of the class that the model gives the vertex.
  MotifScorer scorer_at(Vertex vertex) const;
  /// Tries the ten most promising changes on the graph itself, and adds to `edits` the one that
  /// lowers the score most. Its `effect` is then the new score. There must be at least one.
  Change apply_strongest(std::vector<Change> changes, Vertex vertex, MotifScorer& scorer,
                         Edits& edits) const;

private:
  std::vector<Setting> vertices_;
  std::size_t count_ = 20;
};

} // namespace strata
