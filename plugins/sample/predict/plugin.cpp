#include "vtk.hpp"

#include <strata/io/arrays.hpp>
#include <strata/pde.hpp>
#include <strata/pde/derived_quantity.hpp>
#include <strata/pde/prediction.hpp>
#include <strata/sampling/sampling.hpp>

#include <algorithm>
#include <cmath>

namespace {

using namespace strata;

struct Predict : Stage<Findings> {
  static constexpr auto summary = "A model's outputs at a set of points, as a table.";
  static constexpr auto details =
      "`predictions` has a column for each coordinate and each output, "
      "and for each of the `formulas`. "
      "A model of many members gives each one's rows in turn. A point outside the domain, or in a "
      "hole, gets empty cells, and a periodic coordinate wraps.";
  static constexpr auto example = "model = \"@trained\"\npoints = \"sensors.csv\"";

  Sampling sampling;

  Setting formulas;
  bool vtk = false;

  void declare(Schema& schema) override {
    sampling.declare(schema);
    schema.add("formulas", formulas,
               "Further columns, from the coordinates, the unknowns, their derivatives and the "
               "problem's constants: { flux = \"-k * u_x\" }.");
    schema.add("vtk", vtk,
               "Also write a .vtu file, for ParaView. It holds up to three coordinates.");
  }

  /// Parses `formulas`, and returns each with its name. Throws ParameterError at an invalid one.
  std::vector<std::pair<std::string, DerivedQuantity>> parse_formulas() const {
    std::vector<std::pair<std::string, DerivedQuantity>> quantities;
    if (formulas.empty()) {
      return quantities;
    }
    const auto* named = formulas.as<Setting::Map>();
    if (named == nullptr) {
      throw ParameterError("formulas", Error(ErrorCode::type_mismatch,
                                             "This must be a table: { flux = \"-k * u_x\" }."));
    }
    for (const auto& [name, formula] : *named) {
      const std::string key = "formulas." + name;
      try {
        SymbolTable().define(name, 0); // It must be a plain name.
        quantities.emplace_back(name, DerivedQuantity(*sampling.model, text_of(formula)));
      } catch (const FormulaError& error) {
        throw ParameterError(key, error, error.offset);
      } catch (const Error& error) {
        throw ParameterError(key, error);
      }
    }
    return quantities;
  }

  /// Throws Error if the units of the table `points` differ from those in the problem's own files.
  void require_problem_units() const {
    const Problem& problem = *sampling.model->problem;
    if (!sampling.get_file() || !problem.equations || !is_table_file(*sampling.get_file())) {
      return;
    }
    const std::vector<std::string> names = names_of(problem.coordinates);
    const CsvReader reader(*sampling.get_file(), names, sampling.get_file_format());
    Equations equations = *problem.equations;
    for (const std::string& name : names) {
      if (const auto column = reader.find_column(name)) {
        equations.record_unit(name, reader.get_unit(*column), *sampling.get_file());
      }
    }
  }

  void outline(Findings& findings) const override {
    sampling.get_checkpoint_index();
    at_key("points", [this] { require_problem_units(); });
    findings.methods = {"The solution was evaluated at " +
                        std::to_string(sampling.get_points()->batch.points) + " points."};
    auto columns = names_of(sampling.get_points()->coordinates);
    const Model& model = *sampling.model;
    std::vector<std::string> labels;
    std::vector<std::string> outputs = model.problem->outputs;
    if (!model.members.empty()) {
      labels = columns_of(model.members.front());
      outputs.resize(outputs.size() / model.members.size());
      for (std::string& name : outputs) {
        name = name.substr(0, name.rfind(member_output("", 0)));
      }
      const std::size_t row_count = model.members.size() * sampling.get_points()->batch.points;
      findings.estimate.bytes = static_cast<double>(
          row_count * (labels.size() + columns.size() + outputs.size()) * 2 * sizeof(Cell));
    }
    if (vtk && (columns.empty() || columns.size() > max_vtk_coordinates)) {
      throw ParameterError("vtk", Error(ErrorCode::shape_mismatch,
                                        "A VTK file has one to three coordinates. Use the table."));
    }
    columns.append_range(outputs);
    for (const auto& [name, quantity] : parse_formulas()) {
      if (std::ranges::contains(columns, name)) {
        throw ParameterError("formulas." + name,
                             Error(ErrorCode::duplicate_name,
                                   "A coordinate or an output has this name.", {{"name", name}}));
      }
      columns.push_back(name);
    }
    findings.content.tables.emplace_back("predictions", columns, labels);
  }

  void run(Findings& findings, Task& /*task*/) const override {
    const auto points = sampling.get_points();
    const Batch& batch = points->batch;
    const Model& model = *sampling.model;
    const PredictionPoints mapped(model, batch);
    std::vector<double> values = model.predict(mapped.batch, sampling.get_checkpoint_index());
    std::vector<std::string> names = model.problem->outputs;
    for (const auto& [name, quantity] : parse_formulas()) {
      values.append_range(quantity.evaluate(mapped.batch, sampling.get_checkpoint_index()));
      names.push_back(name);
    }
    mapped.mask_outside(values);
    if (const auto outside_count =
            std::count(mapped.is_outside.begin(), mapped.is_outside.end(), true);
        outside_count > 0) {
      findings.content.verdicts = {"The domain does not hold " + std::to_string(outside_count) +
                                   " of the points, so their cells are empty."};
    }
    if (vtk) {
      findings.content.files.push_back({".vtu", to_vtk(*points, names, values)});
    }
    const std::vector<Labels> members =
        model.members.empty() ? std::vector<Labels>(1) : model.members;
    const std::size_t outputs = names.size() / members.size();
    Table& table = findings.table("predictions");
    for (std::size_t member = 0; member < members.size(); ++member) {
      for (std::size_t point = 0; point < batch.points; ++point) {
        std::vector<Cell> cells = cells_of(members[member]);
        for (std::size_t axis = 0; axis < points->coordinates.size(); ++axis) {
          cells.emplace_back(batch.inputs[axis * batch.points + point]);
        }
        for (std::size_t output = 0; output < outputs; ++output) {
          const double value = values[(member * outputs + output) * batch.points + point];
          const bool is_undefined =
              mapped.is_outside[point] ||
              (output >= model.problem->outputs.size() && !std::isfinite(value));
          cells.push_back(is_undefined ? Cell() : Cell(value));
        }
        table.add(std::move(cells));
      }
    }
  }
};

} // namespace

STRATA_PLUGIN("sample.predict", Predict);
