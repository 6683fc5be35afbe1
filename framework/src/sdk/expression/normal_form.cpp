// Writes a formula as a sum of products of powers of atoms. An atom is a leaf, a function of such
// sums, or a sum that is not multiplied out.
#include "sdk/expression/normal_form.hpp"

#include "sdk/expression/node.hpp"

#include <strata/core/random.hpp>

#include <bit>
#include <cmath>
#include <unordered_map>

namespace strata {
namespace {

using Product = std::map<std::uint64_t, int>; ///< Each atom's exponent. It is empty for a constant.
using Sum = std::map<Product, double>;

/// A product of two sums is multiplied out only if that gives at most this many terms.
constexpr std::size_t max_term_count = 256;
constexpr int significant_bit_count = 40;

/// Returns a hash of `sum` divided by `divisor`.
std::uint64_t hash_sum(const Sum& sum, double divisor = 1) {
  Random hash(0);
  for (const auto& [product, coefficient] : sum) {
    hash = hash.stream(hash_rounded(coefficient / divisor)).stream(product.size());
    for (const auto& [atom, exponent] : product) {
      hash = hash.stream(atom).stream(static_cast<std::uint64_t>(exponent));
    }
  }
  return hash.bits(0);
}

/// Returns the sum whose only term is the atom with this `hash`.
Sum make_atom(std::uint64_t hash) {
  return {{Product{{hash, 1}}, 1}};
}

void add_term(Sum& sum, const Product& product, double coefficient) {
  sum[product] += coefficient;
  if (sum[product] == 0) {
    sum.erase(product);
  }
}

Sum multiply_sums(const Sum& a, const Sum& b) {
  if (std::min(a.size(), b.size()) > 1 && a.size() * b.size() > max_term_count) {
    return multiply_sums(make_atom(hash_sum(a)), make_atom(hash_sum(b)));
  }
  Sum result;
  for (const auto& [left, left_coefficient] : a) {
    for (const auto& [right, right_coefficient] : b) {
      Product product = left;
      for (const auto& [factor, exponent] : right) {
        product[factor] += exponent;
      }
      std::erase_if(product, [](const auto& power) { return power.second == 0; });
      add_term(result, product, left_coefficient * right_coefficient);
    }
  }
  return result;
}

/// Returns 1 / `sum`. Unless `sum` has exactly one term, it becomes an atom with the exponent −1.
Sum invert_sum(const Sum& sum) {
  if (sum.size() != 1) {
    return invert_sum(make_atom(hash_sum(sum)));
  }
  Product product = sum.begin()->first;
  for (auto& power : product) {
    power.second = -power.second;
  }
  return {{product, 1 / sum.begin()->second}};
}

/// Returns the normal form of `node`, given those of its `arguments`.
Sum normalize_node(const Expr& node, const std::vector<const Sum*>& arguments) {
  if (node->is_constant()) {
    return node->equals(0) ? Sum() : Sum{{Product(), node->value}};
  }
  if (node->flux) {
    const Derivative& derivative = node->channel.begin()->first;
    const Random jump_hash =
        Random(node->index).stream_of(std::vector(derivative.begin(), derivative.end()));
    return make_atom(jump_hash.bits(hash_formula(*node->flux)));
  }
  if (node->is_leaf()) {
    return make_atom(node->hash);
  }
  if (node->operation == Operation::multiply) {
    return multiply_sums(*arguments[0], *arguments[1]);
  }
  if (node->operation == Operation::divide) {
    return multiply_sums(*arguments[0], invert_sum(*arguments[1]));
  }
  if (node->operation == Operation::add) {
    Sum sum = *arguments[0];
    for (const auto& [product, coefficient] : *arguments[1]) {
      add_term(sum, product, coefficient);
    }
    return sum;
  }
  Random hash = Random(node->index).stream(static_cast<std::uint64_t>(node->operation));
  for (const Sum* argument : arguments) {
    hash = hash.stream(hash_sum(*argument));
  }
  return make_atom(hash.bits(0));
}

Sum compute_normal_form(const Expr& formula) {
  // Past this many factors in all, the formula is compared as it is written.
  constexpr std::size_t max_factor_count = 500'000;
  std::size_t factor_count = 0;
  std::unordered_map<std::uint64_t, Sum> sums;
  for (const Expr& node : collect_nodes({&formula, 1})) {
    std::vector<const Sum*> arguments;
    for (const Expr& argument : node->arguments) {
      arguments.push_back(&sums.at(argument->hash));
    }
    for (const auto& term :
         sums.emplace(node->hash, normalize_node(node, arguments)).first->second) {
      factor_count += term.first.size();
    }
    if (factor_count > max_factor_count) {
      return make_atom(formula->hash);
    }
  }
  return sums.at(formula->hash);
}

} // namespace

std::uint64_t hash_rounded(double number) {
  int exponent = 0;
  const double mantissa =
      std::round(std::ldexp(std::frexp(number, &exponent), significant_bit_count));
  return std::bit_cast<std::uint64_t>(std::ldexp(mantissa, exponent - significant_bit_count) + 0.0);
}

std::uint64_t hash_formula(const Expr& formula) {
  return hash_sum(compute_normal_form(formula));
}

std::uint64_t hash_equation(const Expr& residual) {
  const Sum sum = compute_normal_form(residual);
  return hash_sum(sum, sum.empty() ? 1 : sum.begin()->second);
}

} // namespace strata
