#pragma once

#include "entry.hpp"

#include <strata/pde.hpp>

#include <ranges>

namespace expression {

using namespace strata;

/// Translates the plugin's parameters into the calls of `Equations` that a compiled plugin makes.
class EquationsBuilder {
public:
  explicit EquationsBuilder(Equations& pde) : pde_(pde) {}

  /// Defines the names of the coordinates and the unknowns, on a placeholder box. They come first,
  /// since constants may use the coordinates, and the coordinates' ranges may use constants.
  void define_variables(const Entry& domain, const Entry& unknowns) {
    std::vector<Coordinate> box;
    for (const auto& [name, range] : domain.get_members()) {
      box.push_back({name});
    }
    domain.with_error_location([&] {
      const std::vector<Expr> axes = pde_.box(box);
      for (std::size_t i = 0; i < axes.size(); ++i) {
        symbols_.define_coordinate(box[i].name, axes[i]);
      }
    });
    for (const Entry& unknown : unknowns.get_items()) {
      unknown.with_error_location(
          [&] { symbols_.define(unknown.get_text(), pde_.unknown(unknown.get_text())); });
    }
  }

  /// Defines `constants`. Each may use those before it, the fitted values and the tables.
  void define_constants(const Entry& constants) {
    for (const auto& [name, entry] : constants.get_members()) {
      entry.with_error_location([&] { define_named_formula(name, entry.parse_formula(symbols_)); });
    }
  }

  /// Returns the current symbols and those `constants` that need neither fitted values nor tables,
  /// for use in ranges and initial guesses.
  SymbolTable make_early_symbols(const Entry& constants) const {
    SymbolTable early_symbols = symbols_;
    for (const auto& [name, entry] : constants.get_members()) {
      try {
        early_symbols.define(name, entry.parse_formula(early_symbols));
      } catch (const Error&) {
        continue; // If the constant is invalid, `define_constants` reports it.
      }
    }
    return early_symbols;
  }

  /// Replaces the placeholder box by the ranges in `domain`.
  void set_ranges(const Entry& domain, const SymbolTable& early_symbols) {
    std::vector<Coordinate> box = pde_.domain.get_coordinates();
    for (Coordinate& axis : box) {
      const auto [low, high] = domain[axis.name].parse_pair(early_symbols);
      axis = {axis.name, low, high};
      domain[axis.name].with_error_location([&] { pde_.box(box); });
    }
  }

  /// Adds the fitted value `name`. `entry` is its initial guess, or a table with that and bounds.
  void add_fitted_value(const std::string& name, const Entry& entry,
                        const SymbolTable& early_symbols) {
    Guess guess;
    if (entry.is_table()) {
      entry.require_keys({"guess"}, {"low", "high", "of"});
    }
    guess.value = (entry.is_table() ? entry["guess"] : entry).parse_number(early_symbols);
    if (entry.is_table()) {
      guess.low =
          entry["low"] ? std::optional(entry["low"].parse_number(early_symbols)) : std::nullopt;
      guess.high =
          entry["high"] ? std::optional(entry["high"].parse_number(early_symbols)) : std::nullopt;
      for (const Entry& axis : entry["of"].get_items()) {
        guess.of.push_back(axis.parse_formula(early_symbols));
      }
    }
    entry.with_error_location([&] { symbols_.define(name, pde_.fit(name, guess)); });
  }

  /// Adds the tabulated function `name`. `entry` is a file's path, or a table with that and
  /// columns.
  void add_table(const std::string& name, const Entry& entry, TableLayout layout) {
    if (entry.is_table()) {
      entry.require_keys({"file"}, {"of", "column"});
      layout.of = entry["of"].get_texts();
      layout.column = entry["column"] ? std::optional(entry["column"].get_text()) : std::nullopt;
    }
    const std::string file = (entry.is_table() ? entry["file"] : entry).get_text();
    entry.with_error_location([&] { define_named_formula(name, pde_.table(name, file, layout)); });
  }

  void add_integral(const Entry& entry) {
    entry.require_keys({"integral", "equals"}, {"on", "where", "weight"});
    const Entry where = entry["where"];
    entry.with_error_location([&] {
      Condition& condition =
          pde_.integral(entry["integral"].parse_formula(symbols_),
                        entry["equals"].parse_formula(symbols_), entry["on"].get_texts(),
                        where ? std::optional(where.parse_formula(symbols_)) : std::nullopt);
      if (const Entry weight = entry["weight"]) {
        condition.weight(weight.parse_number(symbols_));
      }
    });
  }

  void simulate_measurements(const Entry& entry) {
    entry.require_keys({"points"}, {"seed"});
    const std::size_t seed = entry["seed"] ? entry["seed"].parse_count(symbols_) : 1;
    entry.with_error_location(
        [&] { pde_.simulate_measurements(entry["points"].parse_count(symbols_), seed); });
  }

  /// Intersects the domain with the solids `within`, removes `holes`, and sets the `periodic` axes.
  void set_geometry(const Entry& within, const Entry& holes, const Entry& periodic) {
    for (const Entry& boundary : within.get_items()) {
      boundary.with_error_location([&] { pde_.domain.keep(parse_solid(boundary, {})); });
    }
    for (const Entry& hole : holes.get_items()) {
      hole.with_error_location([&] {
        pde_.domain.remove(parse_solid(hole, {"name"}),
                           hole["name"] ? hole["name"].get_text() : "hole");
      });
    }
    (holes ? holes : within).with_error_location([&] {
      pde_.require_points(pde_.conditions.front());
    });
    for (const Entry& axis : periodic.get_items()) {
      axis.with_error_location([&] { pde_.periodic(symbols_.lookup(axis.get_text())); });
    }
  }

  /// Adds each of `equations`, of which there must be at least one, to `condition`.
  void add_equations(Condition& condition, const Entry& equations) const {
    if (equations.get_items().empty()) {
      equations.throw_error(ErrorCode::missing_value, "This needs at least one equation.");
    }
    for (const Entry& equation : equations.get_items()) {
      equation.with_error_location(
          [&] { condition.require(symbols_.parse_equation(equation.get_text())); });
    }
  }

  void add_condition(const Entry& entry) {
    if (entry["integral"] || entry["equals"]) {
      return add_integral(entry);
    }
    if (const Entry at = entry["at"]) {
      entry.require_keys({"at", "hold"}, {"weight"});
      at.with_error_location([&] { pde_.at(at.parse_numbers(symbols_)); });
    } else {
      entry.require_keys({"on", "hold"}, {"where", "weight", "at"});
      entry["on"].with_error_location([&] { pde_.on_all(entry["on"].get_texts()); });
    }
    Condition& condition = pde_.conditions.back();
    add_equations(condition, entry["hold"]);
    if (const Entry weight = entry["weight"]) {
      weight.with_error_location([&] { condition.weight(weight.parse_number(symbols_)); });
    }
    const Entry where = entry["where"];
    (where ? where : entry["on"]).with_error_location([&] {
      pde_.require_points(where ? condition.where(where.parse_formula(symbols_)) : condition);
    });
  }

  /// Calls `visit` with the unknown and the value of each member of `table`. If there is only one
  /// unknown, `table` may be its value.
  void for_each_unknown(const Entry& table,
                        const std::function<void(const Expr&, const Entry&)>& visit) const {
    auto members = table && !table.is_table() && pde_.solved_unknowns() == 1
                       ? decltype(table.get_members()){{pde_.unknowns[0].name, table}}
                       : table.get_members();
    for (const auto& member : members) {
      member.second.with_error_location(
          [&] { visit(symbols_.lookup(member.first), member.second); });
    }
  }

  /// Sets the standard deviations in `noise`. A bare number applies to the only measured quantity.
  void set_noise(const Entry& noise) {
    const auto measured = std::views::filter(pde_.conditions,
                                             [](const Condition& condition) {
                                               return condition.measured != nullptr;
                                             }) |
                          std::views::transform(&Condition::measured_formula) |
                          std::ranges::to<std::vector>();
    const auto set_deviation = [this](const Expr& formula, const Entry& deviation) {
      deviation.with_error_location([&] { pde_.noise(formula, deviation.parse_number(symbols_)); });
    };
    if (noise.is_table()) {
      for (const auto& member : noise.get_members()) {
        member.second.with_error_location(
            [&] { set_deviation(symbols_.parse_formula(member.first), member.second); });
      }
    } else if (noise && measured.size() == 1) {
      set_deviation(measured.front(), noise);
    } else {
      for_each_unknown(noise, set_deviation);
    }
  }

  const SymbolTable& get_symbols() const { return symbols_; }

private:
  /// Makes `name` available to the formulas of this problem and of `sample.predict`.
  void define_named_formula(const std::string& name, const Expr& value) {
    symbols_.define(name, value);
    pde_.named.emplace_back(name, value);
  }

  /// Returns the ball or the polygon in `entry`, which may also have the keys `optional`.
  Solid parse_solid(const Entry& entry, const std::vector<std::string>& optional) const {
    if (!entry["vertices"]) {
      entry.require_keys({"centre", "radius"}, optional);
      return ball(entry["centre"].parse_numbers(symbols_), entry["radius"].parse_number(symbols_));
    }
    entry.require_keys({"vertices"}, optional);
    std::vector<std::array<double, 2>> vertices;
    for (const Entry& vertex : entry["vertices"].get_items()) {
      vertices.push_back(vertex.parse_pair(symbols_));
    }
    return polygon(vertices);
  }

  Equations& pde_;
  SymbolTable symbols_;
};

} // namespace expression
