#include <strata/graphs/explainer.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace strata {
namespace {

/// The score of a target at point 0, in the guise of a loss.
class TargetTerm : public Term {
public:
  explicit TargetTerm(Target target) : target_(target) {}

  void draw(const Random& /*random*/, std::uint64_t /*step*/, std::size_t /*points*/,
            Batch& /*batch*/) const override {}
  double loss(const Outputs<float>& outputs) const override { return score(outputs); }
  double loss(const Outputs<double>& outputs) const override { return score(outputs); }

private:
  template <class T> double score(const Outputs<T>& outputs) const {
    const Tile<T>& values = outputs.values;
    const auto is_rival = [&](std::size_t row) { return !target_.layer && row != target_.index; };
    double largest = -HUGE_VAL;
    for (std::size_t row = 0; row < values.rows; ++row) {
      largest = is_rival(row) ? std::max<double>(largest, *values.at(row)) : largest;
    }
    const auto odds = [&](std::size_t row) {
      return is_rival(row) ? std::exp(*values.at(row) - largest) : 0;
    };
    double sum = 0;
    for (std::size_t row = 0; row < values.rows; ++row) {
      sum += odds(row);
    }
    for (std::size_t row = 0; row < outputs.adjoint.rows; ++row) {
      std::fill_n(outputs.adjoint.at(row), values.points, T{0});
      *outputs.adjoint.at(row) =
          static_cast<T>(is_rival(row) ? -odds(row) / sum : row == target_.index);
    }
    return *values.at(target_.index) - (target_.layer ? 0 : largest + std::log(sum));
  }

  Target target_;
};

/// The network as far as a hidden layer, whose weights are the first of the whole one's.
std::shared_ptr<const Architecture> cut_at(const Model& model, std::size_t layer) {
  const std::size_t last = model.architecture->layer_node(layer);
  Blueprint part;
  for (const auto& node : std::span(model.architecture->nodes()).subspan(1, last)) {
    part.apply(node.op, node.inputs);
  }
  return std::make_shared<Architecture>(part, model.problem->input, model.architecture->size(last));
}

} // namespace

MotifScorer::MotifScorer(const Model& model, std::size_t checkpoint, Target target)
    : target(target), network_(target.layer ? cut_at(model, *target.layer) : model.architecture),
      evaluator_(network_), weights_(model.weights(checkpoint)) {
  weights_.resize(network_->weights());
  batch_.graph = graph_;
}

void MotifScorer::load(const Motif& motif) {
  batch_.points = motif.vertices;
  batch_.inputs = motif.features;
  SparseGraph& graph = *graph_;
  graph.outside = motif.outside;
  graph.starts.assign(motif.vertices + 1, 0);
  for (const auto& [a, b] : motif.edges) {
    ++graph.starts[a];
    ++graph.starts[b];
  }
  // Each vertex's list is filled from its end, which leaves its start behind.
  std::partial_sum(graph.starts.begin(), graph.starts.end(), graph.starts.begin());
  graph.neighbours.resize(2 * motif.edges.size());
  graph.weights.resize(graph.neighbours.size());
  places_.resize(graph.neighbours.size());
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const auto [a, b] = motif.edges[i / 2];
    places_[i] = --graph.starts[i % 2 == 0 ? a : b];
    graph.neighbours[places_[i]] = i % 2 == 0 ? b : a;
    graph.weights[places_[i]] = motif.weights[i / 2];
  }
}

double MotifScorer::score(const Motif& motif, Gradient* gradient) {
  load(motif);
  const TargetTerm term(target);
  if (gradient == nullptr) {
    return evaluator_.loss(term, batch_, weights_);
  }
  std::vector<double> directed(places_.size());
  gradient->features.assign(motif.features.size(), 0);
  const double value =
      evaluator_.loss(term, batch_, weights_, {.inputs = gradient->features, .edges = directed});
  gradient->edges.assign(motif.edges.size(), 0);
  for (std::size_t i = 0; i < places_.size(); ++i) {
    gradient->edges[i / 2] += directed[places_[i]];
  }
  return value;
}

std::size_t MotifScorer::predicted_class(const Motif& motif) {
  load(motif);
  std::vector<double> logits(network_->size(network_->output_node()));
  evaluator_.activations(batch_, {0, 1}, weights_, network_->output_node(), logits);
  return std::ranges::max_element(logits) - logits.begin();
}

double confidence(double log_odds) {
  return 1 / (1 + std::exp(-log_odds));
}

} // namespace strata
