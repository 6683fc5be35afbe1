#include "equations_builder.hpp"

namespace expression {
namespace {

struct Expression : Pde {
  static constexpr auto summary = "Any PDE or system of PDEs, from formulas.";
  static constexpr auto details =
      "Formulas have + - * / ^, comparisons, pi, the usual functions and where(test, a, b). "
      "Derivatives are u_x, u_xx, u_xt and so on up to the fourth, u_n along the outward normal, "
      "or "
      "d(formula, x). Boundaries are \"edge\" (all of the outer one), \"x.min\", \"x.max\", "
      "\"wall\" (of `within`) and the holes' names. Any units serve: strata scales the problem.";
  static constexpr auto example = R"toml(domain = { x = [0, 1], t = [0, 1] }
constants = { k = 0.1 }
equations = ["u_t = k * u_xx"]
conditions = [
  { on = "t.min", hold = "u = sin(pi * x)" },
  { on = ["x.min", "x.max"], hold = "u = 0" },
])toml";

  Setting domain, within, remove, periodic, constants, equations, conditions, constrain, scale,
      exact;
  Setting fit, tables, noise, simulate, select;
  std::vector<std::filesystem::path> measurements;
  Setting unknowns{"u"};
  std::optional<std::filesystem::path> reference;
  TableKeys table_keys;

  void declare(Schema& schema) override {
    schema.add("domain", domain, "One to ten coordinates, in order: { x = [low, high], .. }.")
        .required();
    schema.add("within", within, "Cuts the box down to { centre, radius } or { vertices }.");
    schema.add("remove", remove,
               "Holes: a list of { name, centre, radius } or { name, vertices }.");
    schema.add("periodic", periodic, "Coordinates in which every unknown is periodic.");
    schema.add("unknowns", unknowns, "The unknowns' names.");
    schema.add("constants", constants, "Named numbers or formulas. Each may use those before it.");
    schema.add("equations", equations, "What holds inside the domain.").required();
    schema.add("conditions", conditions,
               "A list of { on, hold }, perhaps with `where` and `weight`. For a point, give `at = "
               "[x, y]` in place of `on`. An integral is { integral, equals }, over the domain or "
               "`on` a boundary.");
    schema.add("fit", fit,
               "Constants to find, with first guesses: { k = 0.1 }, or { k = { guess, low, high } "
               "}. With of = [\"x\"] it is a field of those coordinates.");
    schema.add(
        "measurements", measurements,
        "CSV or npz files with columns for the coordinates, and for unknowns or formulas "
        "such as `u_tt`. Empty cells are gaps. A sensor's column may be headed `u at x=0.2`.");
    schema.add("select", select,
               "Takes only the rows with these values, as in { subject = 3 }, from `measurements` "
               "and from those `tables` that have such a column.");
    schema.add("noise", noise,
               "The measurements' standard deviation by column. Without it, that is estimated.");
    schema.add("simulate", simulate,
               "{ points, seed }: measures `exact` at random points, and adds the `noise`.");
    schema
        .add("tables", tables,
             "Functions from CSV or npy files: { a = \"a.csv\" }, or { a = { file, of, column } }.")
        .files_by_name();
    schema.add("constrain", constrain, "Hard constraints by unknown: { u = \"x * (1 - x) * u\" }.");
    schema.add("scale", scale,
               "Sizes by unknown, in place of the guess: { u = [typical, spread] }.");
    schema.add("exact", exact, "The solution by unknown, for the `error` column.");
    schema.add("reference", reference,
               "Or a CSV of it, with columns for coordinates and unknowns.");
    table_keys.declare(schema, {"reference", "measurements", "tables"});
  }

  /// Neither a known solution nor the spelling changes what is trained.
  void outline(Problem& problem) const override {
    const Equations pde = stated();
    pose(pde, problem);
    problem.statement = pde.statement();
    problem.methods = {std::string("The equations were `{equations}`, on the domain {domain}") +
                       (conditions.empty() ? "." : ", with the conditions {conditions}.")};
    for (const auto& [setting, sentence] :
         {std::pair(&constants, "Their constants were {constants}."),
          std::pair(&fit, "What was fitted to measurements, with its first guess, was {fit}.")}) {
      if (!setting->empty()) {
        problem.methods.emplace_back(sentence);
      }
    }
    if (!fit.empty() && !measurements.empty()) {
      problem.methods.emplace_back("Its 95% intervals are those of linearised least squares, with "
                                   "the solver's own error added.");
    }
  }

  void define(Equations& pde) const override {
    EquationsBuilder builder(pde);
    const SymbolTable& symbols = builder.get_symbols();
    builder.define_variables({domain, "domain"}, {unknowns, "unknowns"});
    const bool has_late_symbols = !fit.empty() || !tables.empty();
    if (!has_late_symbols) {
      builder.define_constants({constants, "constants"});
    }
    const SymbolTable early_symbols = builder.make_early_symbols({constants, "constants"});
    builder.set_ranges({domain, "domain"}, early_symbols);
    for (const auto& [name, entry] : Entry(fit, "fit").get_members()) {
      builder.add_fitted_value(name, entry, early_symbols);
    }
    RowSelection selection;
    for (const auto& [column, entry] : Entry(select, "select").get_members()) {
      selection[column] = text_of(entry.get_scalar());
    }
    for (const auto& [name, entry] : Entry(tables, "tables").get_members()) {
      builder.add_table(name, entry,
                        {.format = table_keys.get_format("tables"), .selection = selection});
    }
    if (has_late_symbols) {
      builder.define_constants({constants, "constants"});
    }
    builder.set_geometry({within, "within"}, {remove, "remove"}, {periodic, "periodic"});
    builder.add_equations(pde.conditions.front(), {equations, "equations"});
    for (const Entry& condition : Entry(conditions, "conditions").get_items()) {
      builder.add_condition(condition);
    }
    builder.for_each_unknown({constrain, "constrain"}, [&](const Expr& unknown, const Entry& form) {
      pde.constrain(unknown, form.parse_formula(symbols));
    });
    builder.for_each_unknown({scale, "scale"}, [&](const Expr& unknown, const Entry& entry) {
      pde.scale(unknown, entry.parse_pair(symbols)[0], entry.parse_pair(symbols)[1]);
    });
    builder.for_each_unknown({exact, "exact"}, [&](const Expr& unknown, const Entry& solution) {
      pde.exact(unknown, solution.parse_formula(symbols));
    });
    for (const std::filesystem::path& file : measurements) {
      at_key("measurements",
             [&] { pde.measurements(file, table_keys.get_format("measurements"), selection); });
    }
    builder.set_noise({noise, "noise"});
    if (!simulate.empty()) {
      builder.simulate_measurements({simulate, "simulate"});
    }
    if (reference && !exact.empty()) {
      throw ParameterError("reference", Error(ErrorCode::conflicting_keys,
                                              "Give `exact` or `reference`, not both."));
    }
    if (reference) {
      const TableFormat format = table_keys.get_format("reference");
      at_key("reference", [&] { pde.reference(*reference, format); });
    }
  }
};

} // namespace
} // namespace expression

STRATA_PLUGIN("pde.expression", expression::Expression);
