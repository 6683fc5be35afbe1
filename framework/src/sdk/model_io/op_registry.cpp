#include "sdk/model_io/op_registry.hpp"

#include "sdk/expression/formula_op.hpp"
#include "sdk/expression/node.hpp"
#include "sdk/model_io/model_format.hpp"
#include "sdk/pde/fitted_series.hpp"
#include "sdk/solvers/random_feature/piecewise_op.hpp"

#include <strata/expression/symbol_table.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace strata::model_io {
namespace {

using OpPointer = std::shared_ptr<const Op>;
using random_feature::SineFeatures;

/// Parses the formulas `texts`, in which "v0", "v1", ... stand for the first `variable_count`
/// results of `make_leaf`.
std::vector<Expr> parse_formulas(const ParsedJson& texts, std::size_t variable_count,
                                 Expr (*make_leaf)(std::size_t)) {
  SymbolTable symbols;
  for (std::size_t index = 0; index < variable_count; ++index) {
    symbols.define(fmt::format("v{}", index), make_leaf(index));
  }
  std::vector<Expr> formulas;
  for (const std::string text : texts) {
    formulas.push_back(symbols.parse_formula(text));
  }
  return formulas;
}

OpPointer read_dense_op(const SavedNode& node) {
  const ParsedJson& description = node.description;
  return dense_op({node.is_output ? 0 : description.at("size").get<std::size_t>(),
                   activation_named(description.at("activation")), description.at("trainable")});
}

OpPointer read_formula_op(const SavedNode& node) {
  const std::size_t variable_count = node.model.outputs.size() + node.model.coordinates.size();
  return make_formula_op(
      parse_formulas(node.description.at("formulas"), variable_count,
                     [](std::size_t index) { return make_unknown_leaf(index); }));
}

random_feature::Subdomain read_subdomain(const ParsedJson& description,
                                         std::size_t dimension_count) {
  random_feature::Subdomain subdomain{.box = {.dimension_count = dimension_count},
                                      .region_mask = description.at("sides")};
  for (std::size_t axis = 0; axis < dimension_count; ++axis) {
    subdomain.box.low[axis] = description.at("low").at(axis);
    subdomain.box.high[axis] = description.at("high").at(axis);
    if (!(subdomain.box.high[axis] > subdomain.box.low[axis])) {
      throw make_corrupt_model_error("a piece is empty.");
    }
  }
  return subdomain;
}

OpPointer read_piecewise_op(const SavedNode& node) {
  constexpr std::size_t max_frequency_count = 32;
  constexpr std::size_t max_feature_count = 100'000;
  const ParsedJson& description = node.description;
  const std::vector<Coordinate>& coordinates = node.model.coordinates;
  const std::size_t dimension_count = coordinates.size();
  const std::vector<double> frequencies = description.at("frequencies");
  if (dimension_count == 0 || dimension_count > max_coordinates ||
      description.at("pieces").empty() || frequencies.empty() ||
      frequencies.size() > max_frequency_count ||
      SineFeatures::count_features(dimension_count, frequencies.size() - 1) > max_feature_count) {
    throw make_corrupt_model_error("its pieces have impossible sizes.");
  }
  std::vector<std::optional<Interval>> periods(dimension_count);
  for (std::size_t axis = 0; axis < dimension_count; ++axis) {
    if (description.at("periodic").at(axis)) {
      periods[axis] = {coordinates[axis].low, coordinates[axis].high};
    }
  }
  const std::vector<Expr> region_predicates =
      parse_formulas(description.at("borders"), dimension_count, make_coordinate_leaf);
  if (region_predicates.size() > random_feature::max_region_predicate_count) {
    throw make_corrupt_model_error("it has too many borders.");
  }
  std::vector<random_feature::Subdomain> subdomains;
  for (const ParsedJson& subdomain : description.at("pieces")) {
    subdomains.push_back(read_subdomain(subdomain, dimension_count));
  }
  return random_feature::make_piecewise_op(
      {std::make_shared<SineFeatures>(dimension_count, frequencies), region_predicates, subdomains},
      periods);
}

OpPointer read_series_op(const SavedNode& node) {
  constexpr std::size_t max_degree = 64;
  constexpr std::size_t max_term_count = 10'000;
  const Domain domain = deserialize_domain(node.description, node.model.coordinates);
  const auto is_coordinate = [&](std::size_t axis) { return axis < domain.get_dimension_count(); };
  std::vector<FittedSeries::Basis> bases;
  for (const ParsedJson& expansion : node.description.at("sums")) {
    const auto& [axes, degree] = bases.emplace_back(expansion.at("axes"), expansion.at("degree"));
    if (axes.size() > domain.get_dimension_count() || !std::ranges::all_of(axes, is_coordinate) ||
        degree > max_degree || SineFeatures::count_features(axes.size(), degree) > max_term_count ||
        bases.size() >= node.model.outputs.size()) {
      throw make_corrupt_model_error("what it fits has impossible sizes.");
    }
  }
  return make_series_op(FittedSeries(domain, bases));
}

/// The reader of each `type` that the SDK's ops give in `Op::description`.
const std::map<std::string, OpPointer (*)(const SavedNode&)> op_readers{
    {"add", [](const SavedNode& node) { return add_op(node.description.at("weights")); }},
    {"concatenate", [](const SavedNode& /*node*/) { return concatenate_op(); }},
    {"dense", read_dense_op},
    {"formula", read_formula_op},
    {"multiply", [](const SavedNode& /*node*/) { return multiply_op(); }},
    {"pieces", read_piecewise_op},
    {"series", read_series_op}};

} // namespace

std::shared_ptr<const Op> read_op(const SavedNode& node) {
  const std::string type = node.description.at("type");
  const auto it = op_readers.find(type);
  if (it == op_readers.end()) {
    throw Error(ErrorCode::unsupported_format,
                fmt::format("The model has an op '{}' of its own plugin's, which cannot be rebuilt "
                            "from a file. Give the `network` and the `problem` too.",
                            type),
                {{"name", type}});
  }
  return it->second(node);
}

} // namespace strata::model_io
