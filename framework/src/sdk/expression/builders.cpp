// Constructs the nodes of formulas, with constant folding and algebraic simplification.
#include "sdk/expression/node.hpp"
#include "sdk/expression/spline.hpp"

#include <strata/core/error.hpp>
#include <strata/core/random.hpp>
#include <strata/core/words.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <unordered_set>

namespace strata {
namespace {

/// Sets the structural hash of `node`, and returns it as a shared immutable node.
std::shared_ptr<const Expr::Node> finalize_node(Expr::Node node) {
  Random hash = Random(node.index).stream(static_cast<std::uint64_t>(node.operation));
  hash = hash.stream(std::bit_cast<std::uint64_t>(node.value));
  for (const auto& [derivative, weight] : node.channel) {
    hash = hash.stream_of(std::vector(derivative.begin(), derivative.end()))
               .stream(std::bit_cast<std::uint64_t>(weight));
  }
  for (const Expr& argument : node.arguments) {
    hash = hash.stream(argument->hash);
  }
  if (node.flux) {
    hash = hash.stream((*node.flux)->hash);
  }
  node.hash = hash.bits(0);
  return std::make_shared<const Expr::Node>(std::move(node));
}

/// Returns `base` to a nonnegative `exponent` as a product, by repeated squaring.
Expr expand_integer_power(const Expr& base, int exponent) {
  if (exponent == 0) {
    return 1;
  }
  const Expr half = expand_integer_power(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

/// Returns `a * b` with its constant factor first and outermost, where differentiation and folding
/// expect it. Returns nothing if the product is already in that form.
std::optional<Expr> simplify_product(const Expr& a, const Expr& b) {
  const auto has_constant_factor = [](const Expr& factor) {
    return factor->operation == Operation::multiply && factor->arguments[0]->is_constant();
  };
  if (b->is_constant() || (has_constant_factor(b) && !a->is_constant())) {
    return b->is_constant() ? b * a : b->arguments[0] * (a * b->arguments[1]);
  }
  if (a->equals(0) || a->equals(1)) {
    return a->equals(0) ? a : b;
  }
  if (has_constant_factor(a)) {
    return a->arguments[0] * (a->arguments[1] * b);
  }
  if (has_constant_factor(b)) {
    return (a * b->arguments[0]) * b->arguments[1];
  }
  return std::nullopt;
}

/// Returns a simpler formula that equals `operation` applied to `arguments`, if a rule applies.
std::optional<Expr> simplify_operation(Operation operation, const std::vector<Expr>& arguments) {
  const Expr& a = arguments.front();
  const Expr& b = arguments[std::min<std::size_t>(1, arguments.size() - 1)];
  const Expr& c = arguments.back();
  if (std::ranges::all_of(arguments,
                          [](const Expr& argument) { return argument->is_constant(); })) {
    return evaluate_operation(operation, a->value, b->value, c->value);
  }
  if (operation == Operation::multiply) {
    return simplify_product(a, b);
  }
  if (operation == Operation::add && (a->equals(0) || b->equals(0))) {
    return a->equals(0) ? b : a;
  }
  if (operation == Operation::divide && (a->equals(0) || b->is_constant())) {
    return a->equals(0) ? a : (1 / b->value) * a;
  }
  if (operation == Operation::where && (a->is_constant() || b->hash == c->hash)) {
    return a->equals(0) ? c : b;
  }
  if (operation == Operation::power && b->is_constant() && std::abs(b->value) <= 16 &&
      b->value == std::round(b->value)) {
    const Expr power = expand_integer_power(a, static_cast<int>(std::abs(b->value)));
    return b->value < 0 ? 1 / power : power;
  }
  return std::nullopt;
}

/// Appends the nodes of `formula` whose hashes are not in `visited` to `nodes`, in post-order.
void append_post_order(const Expr& formula, std::unordered_set<std::uint64_t>& visited,
                       std::vector<Expr>& nodes) {
  if (visited.insert(formula->hash).second) {
    for (const Expr& argument : formula->arguments) {
      append_post_order(argument, visited, nodes);
    }
    nodes.push_back(formula);
  }
}

} // namespace

Expr::Expr(double constant) : node_(finalize_node({.value = constant})) {}

std::optional<double> Expr::get_constant() const {
  return node_->is_constant() ? std::optional(node_->value) : std::nullopt;
}

Expr make_coordinate_leaf(std::size_t index) {
  return Expr(finalize_node({.operation = Operation::coordinate, .index = index}));
}

Expr make_unknown_leaf(std::size_t index, Channel channel) {
  return Expr(finalize_node(
      {.operation = Operation::unknown, .index = index, .channel = std::move(channel)}));
}

Expr make_fitted_leaf(std::size_t index, std::bitset<max_coordinates> constant_along,
                      const Derivative& derivative) {
  return Expr(finalize_node({.operation = Operation::unknown,
                             .index = index,
                             .channel = {{derivative, 1}},
                             .constant_along = constant_along}));
}

Expr make_normal_leaf(std::size_t index) {
  return Expr(finalize_node({.operation = Operation::normal, .index = index}));
}

Expr make_jump_leaf(const Expr& flux, std::size_t coordinate, const Derivative& derivative) {
  return Expr(finalize_node({.operation = Operation::jump,
                             .index = coordinate,
                             .channel = {{derivative, 1}},
                             .flux = flux}));
}

Expr make_given_leaf(PointFunction function) {
  static std::atomic<std::size_t> next_serial_number;
  return Expr(finalize_node({.operation = Operation::given,
                             .index = next_serial_number++,
                             .function = std::move(function)}));
}

Expr make_operation(Operation operation, std::vector<Expr> arguments) {
  if (auto simplified = simplify_operation(operation, arguments)) {
    return *simplified;
  }
  return Expr(finalize_node({operation, std::move(arguments)}));
}

Expr make_table_node(std::shared_ptr<const Spline> spline, const Derivative& derivative,
                     std::vector<Expr> arguments) {
  const Random hash =
      Random(spline->hash).stream_of(std::vector(derivative.begin(), derivative.end()));
  return Expr(finalize_node({.operation = Operation::table,
                             .arguments = std::move(arguments),
                             .index = hash.bits(0),
                             .channel = {{derivative, 1}},
                             .spline = std::move(spline)}));
}

Expr replace_arguments(const Expr& node, std::vector<Expr> arguments) {
  return node->spline
             ? make_table_node(node->spline, node->channel.begin()->first, std::move(arguments))
             : make_operation(node->operation, std::move(arguments));
}

Expr table_at(const Expr& table, std::vector<Expr> arguments) {
  if (!table->spline) {
    throw Error(ErrorCode::type_mismatch, "Only a table takes arguments. A product needs its '*'.");
  }
  if (arguments.size() != table->arguments.size()) {
    throw Error(
        ErrorCode::type_mismatch,
        "This table takes " + counted(table->arguments.size(), "argument") + ".",
        {{"name", table->spline->name}, {"expected", std::to_string(table->arguments.size())}});
  }
  return replace_arguments(table, std::move(arguments));
}

double evaluate_operation(Operation operation, double a, double b, double c) {
  // clang-format off
  switch (operation) {
  case Operation::add: return a + b;
  case Operation::multiply: return a * b;
  case Operation::divide: return a / b;
  case Operation::less: return a < b ? 1 : 0;
  case Operation::where: return a != 0 ? b : c;
  case Operation::power: return std::pow(a, b);
  case Operation::atan2: return std::atan2(a, b);
  case Operation::abs: return std::abs(a);
  case Operation::sqrt: return std::sqrt(a);
  case Operation::exp: return std::exp(a);
  case Operation::log: return std::log(a);
  case Operation::sin: return std::sin(a);
  case Operation::cos: return std::cos(a);
  case Operation::asin: return std::asin(a);
  case Operation::acos: return std::acos(a);
  case Operation::atan: return std::atan(a);
  case Operation::sinh: return std::sinh(a);
  case Operation::cosh: return std::cosh(a);
  case Operation::tanh: return std::tanh(a);
  case Operation::erf: return std::erf(a);
  default: return a;
  }
  // clang-format on
}

std::vector<Expr> collect_nodes(std::span<const Expr> formulas) {
  std::unordered_set<std::uint64_t> visited;
  std::vector<Expr> nodes;
  for (const Expr& formula : formulas) {
    append_post_order(formula, visited, nodes);
  }
  return nodes;
}

std::vector<Expr> collect_nodes(std::span<const Expr> formulas, Operation operation) {
  std::vector<Expr> nodes = collect_nodes(formulas);
  std::erase_if(nodes, [operation](const Expr& node) { return node->operation != operation; });
  return nodes;
}

// clang-format off
Equation operator==(const Expr& left, const Expr& right) { return {left - right}; }
Expr operator+(const Expr& a, const Expr& b) { return make_operation(Operation::add, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return a + -b; }
Expr operator*(const Expr& a, const Expr& b) { return make_operation(Operation::multiply, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return make_operation(Operation::divide, {a, b}); }
Expr operator-(const Expr& a) { return -1 * a; }
Expr operator<(const Expr& a, const Expr& b) { return make_operation(Operation::less, {a, b}); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator<=(const Expr& a, const Expr& b) { return 1 - (b < a); }
Expr operator>=(const Expr& a, const Expr& b) { return 1 - (a < b); }
Expr min(const Expr& a, const Expr& b) { return where(b < a, b, a); }
Expr max(const Expr& a, const Expr& b) { return where(a < b, b, a); }
Expr atan2(const Expr& y, const Expr& x) { return make_operation(Operation::atan2, {y, x}); }
Expr abs(const Expr& a) { return make_operation(Operation::abs, {a}); }
Expr sqrt(const Expr& a) { return make_operation(Operation::sqrt, {a}); }
Expr exp(const Expr& a) { return make_operation(Operation::exp, {a}); }
Expr log(const Expr& a) { return make_operation(Operation::log, {a}); }
Expr sin(const Expr& a) { return make_operation(Operation::sin, {a}); }
Expr cos(const Expr& a) { return make_operation(Operation::cos, {a}); }
Expr tan(const Expr& a) { return sin(a) / cos(a); }
Expr asin(const Expr& a) { return make_operation(Operation::asin, {a}); }
Expr acos(const Expr& a) { return make_operation(Operation::acos, {a}); }
Expr atan(const Expr& a) { return make_operation(Operation::atan, {a}); }
Expr sinh(const Expr& a) { return make_operation(Operation::sinh, {a}); }
Expr cosh(const Expr& a) { return make_operation(Operation::cosh, {a}); }
Expr tanh(const Expr& a) { return make_operation(Operation::tanh, {a}); }
Expr erf(const Expr& a) { return make_operation(Operation::erf, {a}); }
// clang-format on

Expr equal(const Expr& a, const Expr& b) {
  constexpr double relative_tolerance = 4e-7;
  constexpr double absolute_tolerance = 1e-14;
  return abs(a - b) <= relative_tolerance * abs(b) + absolute_tolerance;
}

Expr pow(const Expr& base, const Expr& exponent) {
  return make_operation(Operation::power, {base, exponent});
}

Expr where(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return make_operation(Operation::where, {condition, then, otherwise});
}

} // namespace strata
