// Differentiates and rewrites formulas.
#include "sdk/expression/node.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace strata {
namespace {

/// Returns the nodes of `formula`, and throws Error if there are more than `max_node_count`. Each
/// derivative multiplies a formula's size, so a short text can request an exponentially large
/// graph.
std::vector<Expr> collect_limited_nodes(const Expr& formula) {
  constexpr std::size_t max_node_count = 30'000;
  std::vector<Expr> nodes = collect_nodes({&formula, 1});
  if (nodes.size() > max_node_count) {
    throw Error(ErrorCode::limit_exceeded,
                "With its derivatives written out, the formula has over 30,000 operations.",
                {{"limit", std::to_string(max_node_count)}});
  }
  return nodes;
}

/// Transforms `formula` bottom-up, and returns the result for its root. A leaf becomes
/// `map_leaf(leaf)`, and any other node `map_operation(node, transformed_arguments)`.
template <class OperationMapper>
Expr map_nodes(const Expr& formula, const LeafMapper& map_leaf,
               const OperationMapper& map_operation) {
  std::unordered_map<std::uint64_t, Expr> results;
  for (const Expr& node : collect_limited_nodes(formula)) {
    std::vector<Expr> arguments;
    for (const Expr& argument : node->arguments) {
      arguments.push_back(results.at(argument->hash));
    }
    results.emplace(node->hash, node->is_leaf() ? map_leaf(node) : map_operation(node, arguments));
  }
  return results.at(formula->hash);
}

/// Returns the derivative of the node `f`, given the `derivatives` of its arguments.
Expr apply_chain_rule(const Expr& f, const std::vector<Expr>& derivatives) {
  if (std::ranges::all_of(derivatives,
                          [](const Expr& derivative) { return derivative->equals(0); })) {
    return 0;
  }
  if (f->spline) {
    Expr sum = 0;
    for (std::size_t i = 0; i < derivatives.size(); ++i) {
      sum = sum + make_table_node(f->spline, along(i, f->channel.begin()->first), f->arguments) *
                      derivatives[i];
    }
    return sum;
  }
  const Expr& a = f->arguments.front();
  const Expr& b = f->arguments.back();
  const Expr& da = derivatives.front();
  const Expr& db = derivatives.back();
  // Where max(u, 0) is constant, so is its root, although a root's derivative is infinite at 0.
  const bool is_root =
      f->operation == Operation::sqrt ||
      (f->operation == Operation::power && b->is_constant() && b->value > 0 && b->value < 1);
  if (is_root && da->operation == Operation::where) {
    const double exponent = f->operation == Operation::sqrt ? 0.5 : b->value;
    return where(a > 0, exponent * f / a * da, 0);
  }
  // clang-format off
  switch (f->operation) {
  case Operation::add: return da + db;
  case Operation::multiply: return da * b + a * db;
  case Operation::divide: return (da - f * db) / b;
  case Operation::where: return where(a, derivatives[1], db);
  case Operation::power: return b * pow(a, b - 1) * da + (db->equals(0) ? db : f * log(a) * db);
  case Operation::atan2: return (b * da - a * db) / (a * a + b * b);
  case Operation::abs: return where(a < 0, -da, da);
  case Operation::sqrt: return 0.5 * da / f;
  case Operation::exp: return f * da;
  case Operation::log: return da / a;
  case Operation::sin: return cos(a) * da;
  case Operation::cos: return -sin(a) * da;
  case Operation::asin: return da / sqrt(1 - a * a);
  case Operation::acos: return -da / sqrt(1 - a * a);
  case Operation::atan: return da / (1 + a * a);
  case Operation::sinh: return cosh(a) * da;
  case Operation::cosh: return sinh(a) * da;
  case Operation::tanh: return (1 - f * f) * da;
  case Operation::erf: return 2 * std::numbers::inv_sqrtpi * exp(-a * a) * da;
  default: return 0;
  }
  // clang-format on
}

/// Returns the derivative of `leaf` along `coordinate`. Throws Error if it cannot be represented.
Expr differentiate_leaf(const Expr& leaf, std::size_t coordinate) {
  if (leaf->operation == Operation::unknown) {
    if (leaf->constant_along[coordinate]) {
      return 0;
    }
    const Derivative derivative = along(coordinate, leaf->channel.begin()->first);
    if (order(derivative) > max_order) {
      throw Error(ErrorCode::limit_exceeded,
                  fmt::format("Derivatives go up to order {}. For more, name a derivative as "
                              "another unknown.",
                              max_order),
                  {{"limit", std::to_string(max_order)}});
    }
    return make_fitted_leaf(leaf->index, leaf->constant_along, derivative);
  }
  if (leaf->operation == Operation::jump) {
    return make_jump_leaf(leaf->flux.value_or(0), leaf->index,
                          along(coordinate, leaf->channel.begin()->first));
  }
  if (leaf->operation == Operation::given || leaf->operation == Operation::normal) {
    throw Error(ErrorCode::type_mismatch,
                "Neither a given function nor a normal derivative can be differentiated.");
  }
  return leaf->operation == Operation::coordinate && leaf->index == coordinate ? 1 : 0;
}

/// Returns the constant factor of `formula`, and the hash of the remaining factor, or 0 for none.
std::pair<double, std::uint64_t> split_constant_factor(const Expr& formula) {
  if (formula->is_constant()) {
    return {formula->value, 0};
  }
  if (formula->operation == Operation::multiply && formula->arguments[0]->is_constant()) {
    return {formula->arguments[0]->value, formula->arguments[1]->hash};
  }
  return {1, formula->hash};
}

/// If the gradient of `formula` in `leaves` has a constant direction, returns that direction as a
/// weighted sum of derivatives, in which the first has the weight 1.
std::optional<Channel> find_gradient_direction(const Expr& formula,
                                               const std::map<Derivative, Expr>& leaves) {
  const auto [first_factor, common_hash] =
      split_constant_factor(differentiate_by_leaf(formula, leaves.begin()->second));
  Channel sum;
  for (const auto& [derivative, leaf] : leaves) {
    const auto [factor, remainder_hash] =
        split_constant_factor(differentiate_by_leaf(formula, leaf));
    if (remainder_hash != common_hash || factor == 0) {
      return std::nullopt;
    }
    sum[derivative] = factor / first_factor;
  }
  return sum;
}

} // namespace

Expr substitute(const Expr& formula, const LeafMapper& replacement) {
  return map_nodes(formula, replacement, replace_arguments);
}

Expr differentiate_by_leaf(const Expr& formula, const Expr& leaf) {
  return map_nodes(
      formula, [&](const Expr& other) { return Expr(other->hash == leaf->hash ? 1 : 0); },
      apply_chain_rule);
}

Expr differentiate_smooth(const Expr& formula, std::size_t coordinate) {
  return map_nodes(
      formula, [&](const Expr& leaf) { return differentiate_leaf(leaf, coordinate); },
      apply_chain_rule);
}

Expr differentiate_smooth(const Expr& formula, const Derivative& derivative) {
  Expr result = formula;
  for (std::size_t axis = 0; axis < max_coordinates; ++axis) {
    for (int count = 0; count < derivative[axis]; ++count) {
      result = differentiate_smooth(result, axis);
    }
  }
  return result;
}

Expr remove_jumps(const Expr& formula) {
  if (collect_nodes({&formula, 1}, Operation::jump).empty()) {
    return formula;
  }
  return substitute(formula,
                    [](const Expr& leaf) { return leaf->operation == Operation::jump ? 0 : leaf; });
}

Expr d(const Expr& formula, const Expr& coordinate) {
  if (coordinate->operation != Operation::coordinate) {
    throw Error(ErrorCode::type_mismatch, "A derivative must be taken along a coordinate.");
  }
  Expr smooth = differentiate_smooth(formula, coordinate->index);
  collect_limited_nodes(smooth); // So that the error has this derivative's location.
  // Rewrite abs as a branch, since a formula such as x / abs(x) is discontinuous too.
  const Expr branching = map_nodes(
      formula, [](const Expr& leaf) { return leaf; },
      [](const Expr& node, const std::vector<Expr>& arguments) {
        const Expr& a = arguments.front();
        return node->operation == Operation::abs ? where(a < 0, -a, a)
                                                 : replace_arguments(node, arguments);
      });
  if (collect_nodes({&branching, 1}, Operation::less).empty()) {
    return smooth;
  }
  return smooth + make_jump_leaf(remove_jumps(branching), coordinate->index);
}

Expr differentiate_along_normal(const Expr& formula, std::size_t coordinate_count) {
  Expr sum = 0;
  for (std::size_t i = 0; i < coordinate_count; ++i) {
    sum = sum + make_normal_leaf(i) * differentiate_smooth(formula, i);
  }
  return sum;
}

// The formula depends only on the sum, so its first derivative can represent all of it, and the
// others can be 0.
Expr rewrite_in_channel(const Expr& formula, std::size_t unknown, const Channel& sum) {
  return substitute(formula, [&](const Expr& leaf) {
    if (leaf->operation != Operation::unknown || leaf->index != unknown ||
        !sum.contains(leaf->channel.begin()->first)) {
      return leaf;
    }
    const bool is_representative = leaf->channel.begin()->first == sum.begin()->first;
    return is_representative ? make_unknown_leaf(unknown, sum) / sum.begin()->second : Expr(0);
  });
}

Expr fold_second_derivatives(const Expr& formula) {
  std::map<std::size_t, std::map<Derivative, Expr>> second_derivatives;
  for (const Expr& leaf : collect_nodes({&formula, 1}, Operation::unknown)) {
    if (order(leaf->channel.begin()->first) == 2) {
      second_derivatives[leaf->index].emplace(leaf->channel.begin()->first, leaf);
    }
  }
  // A branch on a second derivative depends on it without having a gradient in it.
  for (const Expr& comparison : collect_nodes({&formula, 1}, Operation::less)) {
    for (const Expr& leaf : collect_nodes({&comparison, 1}, Operation::unknown)) {
      if (order(leaf->channel.begin()->first) == 2) {
        second_derivatives.erase(leaf->index);
      }
    }
  }
  Expr folded = formula;
  for (const auto& [unknown, leaves] : second_derivatives) {
    if (const auto sum = find_gradient_direction(folded, leaves)) {
      folded = rewrite_in_channel(folded, unknown, *sum);
    }
  }
  return folded;
}

} // namespace strata
