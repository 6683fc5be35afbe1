#include "sdk/expression/node.hpp"
#include "sdk/pde/guess.hpp"
#include "sdk/pde/quadrature.hpp"
#include "sdk/pde/region.hpp"
#include "sdk/pde/structure.hpp"

#include <strata/pde.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

/// The loss weight of an integral condition. It is large because an integral is often the only
/// condition that excludes the solution 0.
constexpr double integral_weight = 100;

template <std::size_t Size> std::array<Expr, Size> to_array(const std::vector<Expr>& formulas) {
  std::array<Expr, Size> array;
  std::ranges::copy(formulas, array.begin());
  return array;
}

} // namespace

Condition& Condition::require(const Equation& equation) {
  const Expr unmarked = remove_jumps(equation.residual);
  const std::span residual(&unmarked, 1);
  if (collect_nodes(residual, Operation::unknown).empty()) {
    throw Error(ErrorCode::type_mismatch, "The equation has no unknown in it.");
  }
  if (boundaries.empty() && !collect_nodes(residual, Operation::normal).empty()) {
    throw Error(ErrorCode::type_mismatch, "A normal derivative has a meaning only on a boundary.");
  }
  residuals.push_back(unmarked);
  marked_residuals.push_back(equation.residual);
  return *this;
}

Condition& Condition::where(const Expr& selector) {
  if (!collect_nodes({&selector, 1}, Operation::unknown).empty()) {
    throw Error(ErrorCode::type_mismatch,
                "Where a condition holds can depend on the coordinates only.");
  }
  this->selector = selector;
  return *this;
}

Condition& Condition::weight(double factor) {
  if (!(factor > 0)) {
    throw Error(ErrorCode::out_of_range, "A condition's weight must be positive.",
                {{"value", fmt::to_string(factor)}});
  }
  this->factor = factor;
  return *this;
}

std::vector<Expr> Equations::box(std::vector<Coordinate> coordinates) {
  domain = Domain(std::move(coordinates));
  std::vector<Expr> leaves;
  leaves.reserve(domain.get_dimension_count());
  for (std::size_t i = 0; i < domain.get_dimension_count(); ++i) {
    leaves.push_back(make_coordinate_leaf(i));
  }
  return leaves;
}

std::array<Expr, 2> Equations::box(const Coordinate& x, const Coordinate& y) {
  return to_array<2>(box(std::vector{x, y}));
}

std::array<Expr, 3> Equations::box(const Coordinate& x, const Coordinate& y, const Coordinate& z) {
  return to_array<3>(box(std::vector{x, y, z}));
}

std::array<Expr, 4> Equations::box(const Coordinate& x, const Coordinate& y, const Coordinate& z,
                                   const Coordinate& t) {
  return to_array<4>(box(std::vector{x, y, z, t}));
}

Expr Equations::unknown(const std::string& name) {
  if (std::ranges::contains(unknowns, name, &Unknown::name)) {
    throw Error(ErrorCode::duplicate_name, "Two unknowns are named '" + name + "'.",
                {{"name", name}});
  }
  if (solved_unknowns() < unknowns.size()) {
    throw Error(ErrorCode::conflicting_keys, "Name all unknowns before anything that is fitted.",
                {{"name", name}});
  }
  unknowns.push_back({name});
  return make_unknown_leaf(unknowns.size() - 1);
}

Expr Equations::normal_derivative(const Expr& formula) const {
  return strata::differentiate_along_normal(formula, domain.get_dimension_count());
}

void Equations::require_points(const Condition& condition) const {
  const Region region(domain, condition); // Throws if the region is empty.
}

void Equations::periodic(const Expr& coordinate) {
  if (coordinate->operation != Operation::coordinate) {
    throw Error(ErrorCode::type_mismatch, "Only a coordinate can be periodic.");
  }
  domain.set_periodic(coordinate->index);
}

Condition& Equations::on_all(std::vector<std::string> boundaries) {
  if (domain.find_faces(boundaries).empty()) {
    throw Error(ErrorCode::missing_value, "A condition needs the name of a boundary.");
  }
  return conditions.emplace_back(Condition{.boundaries = std::move(boundaries)})
      .weight(default_condition_weight);
}

Condition& Equations::at(std::vector<double> point) {
  if (point.size() != domain.get_dimension_count()) {
    throw Error(ErrorCode::shape_mismatch,
                fmt::format("A point has a number for each coordinate: {}.",
                            fmt::join(names_of(domain.get_coordinates()), ", ")),
                {{"value", std::to_string(point.size())},
                 {"expected", std::to_string(domain.get_dimension_count())}});
  }
  Position position{};
  std::ranges::copy(point, position.begin());
  if (!domain.contains(position)) {
    throw Error(ErrorCode::out_of_range,
                fmt::format("The point ({}) is not in the domain.", fmt::join(point, ", ")));
  }
  return conditions.emplace_back(Condition{.point = std::move(point)})
      .weight(default_condition_weight);
}

void Equations::exact(const Expr& unknown, const Expr& solution) {
  if (!collect_nodes({&solution, 1}, Operation::unknown).empty() ||
      !collect_nodes({&solution, 1}, Operation::normal).empty()) {
    throw Error(ErrorCode::type_mismatch,
                "An exact solution gives an unknown in terms of the coordinates alone.");
  }
  get_unknown(unknown).exact = solution;
}

void Equations::constrain(const Expr& unknown, const Expr& form) {
  const Expr unmarked = remove_jumps(form);
  if (!collect_nodes({&unmarked, 1}, Operation::table).empty() || get_unknown(unknown).guess) {
    throw Error(ErrorCode::conflicting_keys,
                "A hard constraint can neither hold a table nor bind what is fitted. State this as "
                "a condition.");
  }
  bool uses_output = false;
  for (const Expr& node : collect_nodes({&unmarked, 1})) {
    const bool is_output = node->hash == unknown->hash;
    uses_output = uses_output || is_output;
    if (node->is_leaf() && !is_output && !node->is_constant() &&
        node->operation != Operation::coordinate) {
      throw Error(ErrorCode::type_mismatch,
                  "A constrained output is a formula of the coordinates and of its own unknown, "
                  "without derivatives.");
    }
  }
  if (!uses_output) {
    throw Error(ErrorCode::type_mismatch,
                "A constrained output must use its unknown, which stands for the network's part.");
  }
  get_unknown(unknown).form = unmarked;
}

void Equations::scale(const Expr& unknown, double typical, double spread) {
  if (!(spread > 0)) {
    throw Error(ErrorCode::out_of_range, "An unknown's spread must be positive.",
                {{"value", fmt::to_string(spread)}});
  }
  if (get_unknown(unknown).guess) {
    throw Error(ErrorCode::conflicting_keys, "What is fitted takes its size from its first guess.");
  }
  get_unknown(unknown).scale = Scale{typical, spread};
}

Equations::Unknown& Equations::get_unknown(const Expr& unknown) {
  if (!is_plain_unknown(unknown)) {
    throw Error(ErrorCode::type_mismatch, "This must be an unknown itself.");
  }
  return unknowns.at(unknown->index);
}

std::size_t Equations::solved_unknowns() const {
  return std::ranges::partition_point(unknowns,
                                      [](const Unknown& unknown) { return !unknown.guess; }) -
         unknowns.begin();
}

bool Equations::is_inverse() const {
  return solved_unknowns() < unknowns.size() ||
         !std::ranges::all_of(conditions, &Condition::is_pointwise);
}

Expr Equations::fit(const std::string& name, const Guess& guess) {
  if (std::ranges::contains(unknowns, name, &Unknown::name)) {
    throw Error(ErrorCode::duplicate_name,
                "'" + name + "' is an unknown already. Name it there or here, not in both.",
                {{"name", name}});
  }
  if (!(guess.low.value_or(-HUGE_VAL) < guess.value &&
        guess.value < guess.high.value_or(HUGE_VAL))) {
    throw Error(ErrorCode::out_of_range,
                "The first guess must lie between the bounds, and on neither.",
                {{"name", name}, {"value", fmt::to_string(guess.value)}});
  }
  auto constant_along = std::bitset<max_coordinates>().set();
  for (const Expr& axis : guess.of) {
    if (axis->operation != Operation::coordinate || !constant_along[axis->index]) {
      throw Error(ErrorCode::type_mismatch,
                  "A fitted field depends on coordinates, each named once.");
    }
    constant_along[axis->index] = false;
  }
  Expr leaf = make_fitted_leaf(unknowns.size(), constant_along);
  unknowns.push_back({.name = name,
                      .form = apply_bounds_transform(guess, leaf),
                      .scale = Scale{guess.value, get_magnitude(guess)},
                      .guess = guess});
  return leaf;
}

Condition& Equations::integral(const Expr& integrand, const Expr& value,
                               std::vector<std::string> boundaries,
                               const std::optional<Expr>& selector) {
  for (const Expr& node : collect_nodes({&value, 1})) {
    const bool is_fitted_constant =
        node->operation == Operation::unknown && unknowns[node->index].is_constant();
    if (node->is_leaf() && !node->is_constant() && !is_fitted_constant) {
      throw Error(ErrorCode::type_mismatch,
                  "An integral equals a number, or a formula of constants.");
    }
  }
  Condition condition{.boundaries = std::move(boundaries), .is_integral = true};
  if (selector) {
    condition.where(*selector);
  }
  const double measure =
      Quadrature(Region(domain, condition), Quadrature::Resolution::finer).measure;
  condition.require(integrand == value / measure).weight(integral_weight);
  return conditions.emplace_back(condition);
}

void Equations::record_unit(const std::string& name, const std::string& unit,
                            const std::filesystem::path& file) {
  if (unit.empty()) {
    return;
  }
  const std::string file_name = file.filename().string();
  const RecordedUnit& recorded = units_.try_emplace(name, unit, file_name).first->second;
  if (recorded.unit != unit) {
    throw Error(
        ErrorCode::unit_mismatch,
        fmt::format("{} has the unit '{}' in {}, and '{}' in {}. strata converts no units, "
                    "so give both in the problem's unit, and spell it alike.",
                    name, recorded.unit, recorded.file_name, unit, file_name),
        {{"name", name}, {"value", unit}, {"expected", recorded.unit}, {"file", file.string()}});
  }
}

} // namespace strata
