#include "sdk/pde/table_coverage.hpp"

#include "sdk/expression/program.hpp"
#include "sdk/expression/spline.hpp"
#include "sdk/pde/structure.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace strata {
namespace {

constexpr std::size_t coverage_sample_count = 1024;

/// Returns the distinct tables in `formulas`, with a derivative of a table replaced by the table.
/// It omits a table whose arguments contain a derivative of an unknown.
std::vector<Expr> collect_tables(std::span<const Expr> formulas) {
  const auto is_derivative = [](const Expr& leaf) { return order(get_derivative(leaf)) > 0; };
  std::vector<Expr> tables;
  for (const Expr& table : collect_nodes(formulas, Operation::table)) {
    if (std::ranges::none_of(collect_unknowns(table), is_derivative)) {
      tables.push_back(make_table_node(table->spline, {}, table->arguments));
    }
  }
  return collect_nodes(tables, Operation::table);
}

/// Returns the arguments of `table` at `points`, whose inputs after the coordinates of `domain` are
/// the values of the unknowns.
std::vector<Spline::Point> evaluate_arguments(const Expr& table, const Domain& domain,
                                              const Batch& points) {
  std::vector<Spline::Point> arguments(points.points);
  for (std::size_t axis = 0; axis < table->arguments.size(); ++axis) {
    const auto values =
        evaluate(replace_unknowns_by_coordinates(table->arguments[axis], domain), points);
    for (std::size_t point = 0; point < points.points; ++point) {
      arguments[point].at(axis) = values[point];
    }
  }
  return arguments;
}

/// Returns a clause that describes the first of `points` at which `table` has no data, if any.
std::optional<std::string> describe_first_gap(const Expr& table, const Domain& domain,
                                              const Batch& points) {
  const Spline& spline = *table->spline;
  const std::vector<Spline::Point> arguments = evaluate_arguments(table, domain, points);
  const auto gap =
      std::ranges::find_if_not(arguments, [&](auto& argument) { return spline.covers(argument); });
  if (gap == arguments.end()) {
    return std::nullopt;
  }
  std::vector<std::string> ranges;
  bool is_within = true;
  for (const auto& [axis, argument] : std::views::zip(spline.axes, *gap)) {
    ranges.push_back(fmt::format("{:.6g} to {:.6g}", axis.nodes.front(), axis.nodes.back()));
    is_within = is_within && axis.nodes.front() <= argument && argument <= axis.nodes.back();
  }
  return fmt::format("the table '{}' has no values near ({:.6g}), which are needed at {}. {}",
                     spline.name, fmt::join(std::span(*gap).first(spline.axes.size()), ", "),
                     describe(domain.get_coordinates(), points, gap - arguments.begin()),
                     is_within ? "Its scattered points leave a gap there"
                               : fmt::format("It goes from {}", fmt::join(ranges, ", and ")));
}

} // namespace

void require_table_coverage(const Region& region) {
  for (const Expr& table : collect_tables(region.get_condition().residuals)) {
    Batch points;
    region.sample_points(Random(0), 0, coverage_sample_count, points);
    const auto gap = collect_unknowns(table).empty()
                         ? describe_first_gap(table, region.get_domain(), points)
                         : std::nullopt;
    if (gap) {
      throw Error(ErrorCode::out_of_range,
                  fmt::format("In the term '{}', {}.", region.get_name(), *gap),
                  {{"name", table->spline->name}});
    }
  }
}

std::vector<bool> compute_coverage_mask(const Expr& formula, const Domain& domain,
                                        const Batch& points) {
  std::vector<bool> is_covered(points.points, true);
  for (const Expr& table : collect_tables({&formula, 1})) {
    const std::vector<Spline::Point> arguments = evaluate_arguments(table, domain, points);
    for (std::size_t point = 0; point < arguments.size(); ++point) {
      is_covered[point] = is_covered[point] && table->spline->covers(arguments[point]);
    }
  }
  return is_covered;
}

std::optional<ProblemDiagnostic> diagnose_table_coverage(const Equations& equations,
                                                         const Predictor& predict) {
  for (const Condition& condition : equations.conditions) {
    for (const Expr& table : collect_tables(condition.residuals)) {
      if (collect_unknowns(table).empty()) {
        continue;
      }
      Batch points;
      Region(equations.domain, condition)
          .sample_points(Random(0), 0, coverage_sample_count, points);
      points.inputs.append_range(predict(points));
      if (const auto gap = describe_first_gap(table, equations.domain, points)) {
        return ProblemDiagnostic{.cause = *gap,
                                 .hint = "Extend the table over the solution's values."};
      }
    }
  }
  return std::nullopt;
}

} // namespace strata
