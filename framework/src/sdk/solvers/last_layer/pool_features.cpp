#include "sdk/solvers/last_layer/pool_features.hpp"

#include "sdk/expression/formula_op.hpp"
#include "sdk/expression/node.hpp"
#include "sdk/pde/fitted_series.hpp"

#include <strata/core/assert.hpp>
#include <strata/networks/evaluator.hpp>

#include <ranges>

namespace strata::last_layer {
namespace {

constexpr std::size_t random_feature_count = 192;

/// Returns the last layer that every donor of `pool` has and that `pool` omits, or an empty list.
std::vector<std::size_t> find_additional_layer(const Pool& pool) {
  std::size_t layer = std::ranges::min(std::views::transform(
      pool.donors, [](const auto& donor) { return donor->architecture->depth(); }));
  while (std::ranges::contains(pool.layers, layer)) {
    --layer;
  }
  return layer > 0 ? std::vector{layer} : std::vector<std::size_t>();
}

/// Returns the weights and biases of a tanh layer with `input_count` inputs. Its units' weights are
/// normal, with the standard deviations 1, 2 and 4 in turn, and each unit is zero at a random point
/// of [−1, 1]ⁿ.
std::vector<double> make_random_layer_weights(std::size_t input_count) {
  constexpr std::array slopes{1.0, 2.0, 4.0};
  const Random random = Random(0).stream("further features");
  const std::size_t first_bias = random_feature_count * input_count;
  std::vector<double> weights(first_bias + random_feature_count);
  for (std::size_t unit = 0; unit < random_feature_count; ++unit) {
    for (std::size_t i = unit * input_count; i < (unit + 1) * input_count; ++i) {
      weights[i] = slopes.at(unit % slopes.size()) * random.stream("slope").normal(i);
      weights[first_bias + unit] -= weights[i] * (2 * random.uniform(i) - 1);
    }
  }
  return weights;
}

} // namespace

PoolFeatures::PoolFeatures(const Pool& pool, const Equations& equations, FeatureSet feature_set)
    : unknown_count(equations.solved_unknowns()) {
  const bool is_enlarged = feature_set == FeatureSet::enlarged;
  const Model& first_donor = *pool.donors.front();
  Assembly assembly;
  auto nodes = pool.copy_into(assembly, is_enlarged ? find_additional_layer(pool)
                                                    : std::vector<std::size_t>());
  if (is_enlarged) {
    const std::size_t input_count = first_donor.architecture->size(pool.encoder() ? 1 : 0);
    nodes.push_back(assembly.apply(dense_op({random_feature_count, Activation::tanh}),
                                   {Blueprint::input()}, make_random_layer_weights(input_count)));
  }
  Blueprint& blueprint = assembly.blueprint;
  blueprint.output(blueprint.layer(blueprint.apply(concatenate_op(), nodes)));
  Adapters adapters{.encoder = pool.encoder(), .fitted = make_series_op(equations)};
  if (adapters.fitted) {
    std::vector<Expr> outputs;
    while (outputs.size() < equations.unknowns.size()) {
      outputs.push_back(make_unknown_leaf(outputs.size()));
    }
    adapters.decoder = make_formula_op(outputs);
  }
  network = std::make_shared<Architecture>(blueprint, first_donor.problem->input,
                                           equations.unknowns.size(), adapters);
  fixed_weights_ = assembly.weights();
  fitted_coefficient_count = network->weights() - fixed_weights_.size() - get_coefficient_count();
}

std::size_t PoolFeatures::count_enlarged_features(const Pool& pool) {
  std::size_t count = pool.features() + random_feature_count;
  for (const std::size_t layer : find_additional_layer(pool)) {
    for (const Input<Model>& donor : pool.donors) {
      count += donor->architecture->size(donor->architecture->layer_node(layer));
    }
  }
  return count;
}

std::vector<double> PoolFeatures::assemble_weights(const arma::vec& coefficients) const {
  STRATA_ASSERT(coefficients.size() == get_coefficient_count());
  std::vector<double> weights = fixed_weights_;
  weights.append_range(coefficients);
  return weights;
}

arma::vec PoolFeatures::make_constant_coefficients(const Equations& equations) const {
  arma::vec coefficients(get_coefficient_count());
  for (std::size_t unknown = 0; unknown < unknown_count; ++unknown) {
    coefficients[get_feature_count() * unknown_count + unknown] =
        get_constant_output(equations.unknowns[unknown]);
  }
  return coefficients;
}

arma::vec PoolFeatures::pad_coefficients(const arma::vec& prefix_coefficients) const {
  const std::size_t prefix_size =
      (prefix_coefficients.size() - fitted_coefficient_count) / unknown_count - 1;
  STRATA_ASSERT(prefix_size <= get_feature_count());
  arma::mat matrix(prefix_coefficients.memptr(), prefix_size, unknown_count);
  matrix.resize(get_feature_count(), unknown_count);
  return arma::join_cols(matrix.as_col(),
                         prefix_coefficients.tail(unknown_count + fitted_coefficient_count));
}

arma::mat PoolFeatures::evaluate_features(const Batch& points) const {
  arma::mat values(points.points, get_feature_count());
  Evaluator<double>(network).activations(points, {0, points.points},
                                         assemble_weights(arma::vec(get_coefficient_count())),
                                         network->layer_node(1), {values.memptr(), values.size()});
  return values;
}

} // namespace strata::last_layer
