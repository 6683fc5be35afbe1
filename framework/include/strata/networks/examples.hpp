#pragma once

#include <strata/networks/problem.hpp>

namespace strata {

/// Inputs with their targets, example by example.
struct Examples {
  std::size_t count = 0;
  std::vector<float> inputs;
  std::vector<float> targets; ///< A class's index, or a value for each output.
};

/// A supervised task. `problem.input` and `problem.outputs` must be set before it is posed.
struct DataSet {
  bool has_classes = true; ///< If not, the targets are values, fitted by least squares.
  /// Each is called when its examples are first needed, and perhaps again later, from any thread.
  std::function<Examples()> train, test;
  /// The same examples with another model's preprocessing, whose features are all among the
  /// problem's. If it is null, such a model is refused.
  std::function<DataSet(const Preprocessing&)> with_preprocessing;
};

/// Adds the loss (cross-entropy or mean squared error), the test points, and the score (`accuracy`
/// or `error`). Each epoch takes the training examples in a new order.
void pose(const DataSet& data, Problem& problem);

/// Softmax cross-entropy on a batch whose data has a row for each class: each point's weight in the
/// row of its own class, and 0 in the others. It is a tile's share of the sum, as Term::loss is.
template <class T> double cross_entropy(const Outputs<T>& outputs, double factor);
/// The weighted share of a batch's points whose largest output is their own class.
double accuracy(const std::vector<double>& outputs, const Batch& batch);
/// Judges a classifier against always naming the commonest class.
Assessment assess_classes(const std::vector<double>& outputs, const Batch& batch);

} // namespace strata
