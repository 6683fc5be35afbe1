// Hashes of a PDE: of its exact statement, and of its mathematical content.
#include "sdk/expression/node.hpp"
#include "sdk/expression/normal_form.hpp"

#include <strata/pde.hpp>

#include <algorithm>
#include <bit>
#include <set>

namespace strata {
namespace {

using NumberHash = std::uint64_t (*)(double);

std::uint64_t hash_bit_pattern(double number) {
  return std::bit_cast<std::uint64_t>(number);
}

/// Returns a hash of the ranges, periodicity and solids of `domain`, with `hash_number` for each
/// number.
Random hash_domain(const Domain& domain, NumberHash hash_number) {
  std::vector<std::uint64_t> keys{domain.get_dimension_count()};
  for (std::size_t axis = 0; axis < domain.get_dimension_count(); ++axis) {
    const Coordinate& range = domain.get_coordinates()[axis];
    keys.insert(keys.end(), {hash_number(range.low), hash_number(range.high),
                             static_cast<std::uint64_t>(domain.is_periodic(axis))});
  }
  for (const auto& [solid, is_hole] : domain.get_parts()) {
    keys.insert(keys.end(), {static_cast<std::uint64_t>(is_hole), solid.centre.size(),
                             solid.vertices.size(), hash_number(solid.radius)});
    std::ranges::transform(solid.centre, std::back_inserter(keys), hash_number);
    for (const auto& [x, y] : solid.vertices) {
      keys.insert(keys.end(), {hash_number(x), hash_number(y)});
    }
  }
  return Random(0).stream_of(keys);
}

/// Returns a hash for each location at which `condition` holds: each of its faces, its point, or
/// the interior. Measurements and integrals have a single hash.
std::vector<std::uint64_t> hash_locations(const Condition& condition, const Domain& domain,
                                          NumberHash hash_number) {
  if (const auto& measured = condition.measured) {
    return {Random(0).stream_of(measured->inputs).stream_of(measured->data).bits(0)};
  }
  std::vector<std::uint64_t> locations;
  for (const Domain::Face& face : domain.find_faces(condition.boundaries)) {
    locations.push_back(face.index);
  }
  if (locations.empty()) {
    Random point(0);
    for (const double coordinate : condition.point) {
      point = point.stream(hash_number(coordinate));
    }
    locations.push_back(point.bits(0));
  }
  if (condition.is_integral) {
    return {Random(0).stream("integral").stream_of(locations).bits(0)};
  }
  return locations;
}

/// Returns `hash` extended by what the form of a fitted `unknown` omits: that it is fitted, and the
/// coordinates on which it depends.
Random hash_fitted_unknown(Random hash, const Equations::Unknown& unknown) {
  for (const Expr& axis : unknown.guess.value_or(Guess()).of) {
    hash = hash.stream(axis->hash);
  }
  return unknown.guess ? hash.stream("fitted") : hash;
}

/// Returns whether a condition of `equations` calls a `given` C++ function, which cannot be hashed.
bool has_given_function(const Equations& equations) {
  std::vector<Expr> formulas;
  for (const Condition& condition : equations.conditions) {
    formulas.insert(formulas.end(), condition.residuals.begin(), condition.residuals.end());
    formulas.push_back(condition.selector.value_or(1));
  }
  return !collect_nodes(formulas, Operation::given).empty();
}

} // namespace

std::optional<std::uint64_t> Equations::statement() const {
  if (has_given_function(*this)) {
    return std::nullopt;
  }
  Random hash = hash_domain(domain, hash_bit_pattern).stream(unknowns.size());
  for (const Unknown& unknown : unknowns) {
    const Scale scale = unknown.scale.value_or(Scale{.typical = 0, .spread = 0});
    hash = hash.stream(unknown.form.value_or(0)->hash)
               .stream_of(std::vector{scale.typical, scale.spread});
    hash = hash_fitted_unknown(hash, unknown);
  }
  for (const auto& [formula, deviation] : noises) {
    hash = hash.stream(formula->hash).stream(hash_bit_pattern(deviation));
  }
  for (const Condition& condition : conditions) {
    hash = hash.stream_of(hash_locations(condition, domain, hash_bit_pattern))
               .stream(condition.selector.value_or(1)->hash)
               .stream(hash_bit_pattern(condition.factor))
               .stream(condition.residuals.size());
    for (const Expr& residual : condition.marked_residuals) {
      hash = hash.stream(residual->hash);
    }
  }
  return hash.bits(0);
}

std::optional<std::uint64_t> Equations::mathematics() const {
  if (has_given_function(*this)) {
    return std::nullopt;
  }
  // A set makes the hash independent of the order of the equations and of their grouping.
  std::set<std::uint64_t> equation_hashes;
  for (const Condition& condition : conditions) {
    const Random selector(hash_formula(condition.selector.value_or(1)));
    for (const Expr& residual : condition.marked_residuals) {
      const Random equation = selector.stream(hash_equation(residual));
      for (const std::uint64_t location : hash_locations(condition, domain, hash_rounded)) {
        equation_hashes.insert(equation.bits(location));
      }
    }
  }
  Random hash = hash_domain(domain, hash_rounded)
                    .stream_of(std::vector(equation_hashes.begin(), equation_hashes.end()));
  for (const Unknown& unknown : unknowns) {
    hash = hash_fitted_unknown(
        unknown.guess ? hash : hash.stream(hash_formula(unknown.form.value_or(0))), unknown);
  }
  return hash.bits(0);
}

} // namespace strata
