#pragma once

#include <strata/networks/op.hpp>

#include <functional>

namespace strata {

enum class Activation { linear, tanh, sin, sigmoid, silu, gelu, softplus, relu };

/// In the order of the enumeration.
const std::vector<std::string>& activation_names();
/// Throws, with the nearest name, if there is no such activation.
Activation activation_named(const std::string& name);

/// Glorot's starting weights, for a matrix whose numbers of rows and columns add up to `sides`.
void glorot_uniform(const Random& random, std::size_t sides, std::span<double> weights);

/// σ(W·x + b), with W stored outputs × inputs.
struct Dense {
  std::size_t units = 0; ///< With 0, as many as the problem has outputs.
  Activation activation = Activation::linear;
  bool trainable = true; ///< If not, W and b keep their starting values.
  /// Fills W and b. By default W is Glorot-uniform and b is 0.
  std::function<void(const Random&, std::span<double> matrix, std::span<double> bias)> initialise;
};

std::shared_ptr<const Op> dense_op(Dense dense);
/// Σ weights[i] · inputs[i].
std::shared_ptr<const Op> add_op(std::vector<double> weights = {1, 1});
/// The product of two inputs, neuron by neuron.
std::shared_ptr<const Op> multiply_op();
/// All neurons of any number of inputs, one after another.
std::shared_ptr<const Op> concatenate_op();

} // namespace strata
