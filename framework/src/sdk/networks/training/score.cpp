#include <strata/networks/evaluator.hpp>
#include <strata/networks/scoring.hpp>

#include <fmt/format.h>

namespace strata {

void VerificationOptions::declare_limit(Schema& schema) {
  schema
      .add("error_limit", error_limit,
           "A PDE's network is solved if its error is under this share of the solution's spread.")
      .within(1e-8, 1)
      .only_scores();
}

void VerificationOptions::declare(Schema& schema) {
  declare_limit(schema);
  schema
      .add("verify", verify,
           "Where no solution is known, make one to hold the network against. Without that it is "
           "unverified, and gives no verdict.")
      .only_scores();
}

void add_score_tables(const Problem& problem, Value& scored,
                      const std::vector<std::string>& further_columns) {
  std::vector<std::string> columns{"loss"};
  columns.insert(columns.end(), problem.score_names.begin(), problem.score_names.end());
  columns.insert(columns.end(), {"status", "error_estimate"});
  columns.insert(columns.end(), further_columns.begin(), further_columns.end());
  Table& summary = scored.content.tables.emplace_back("summary", columns);
  summary.display_names = problem.score_display_names;
  summary.display_names["error_estimate"] = error_estimate_display_name;
  if (problem.has_constants) {
    scored.content.tables.push_back({"constants", {"name", "value", "value_low", "value_high"}});
  }
  scored.content.tables.push_back({"terms", {"term", "loss"}});
}

void set_summary(Value& value, const std::string& column, const Cell& cell) {
  Table& summary = value.table("summary");
  if (const auto index = summary.find(column)) {
    summary.rows.resize(1, std::vector<Cell>(summary.columns.size()));
    summary.rows.front()[*index] = cell;
    summary.require_fit(summary.rows.front());
  }
}

Cell summary_cell(const Value& value, const std::string& column) {
  for (const Table& table : value.content.tables) {
    const auto index = table.find(column);
    if (table.name == "summary" && index && !table.rows.empty()) {
      return table.rows.front()[*index];
    }
  }
  return {};
}

void require_verifiable(Model& model) {
  const std::optional<ProblemDiagnostic> diagnostic =
      model.problem->find_diagnostic ? model.problem->find_diagnostic() : std::nullopt;
  if (diagnostic && diagnostic->is_proven) {
    throw ParameterError("problem",
                         Error(ErrorCode::ill_posed_problem,
                               fmt::format("The problem leaves its solution free: {}. {}",
                                           diagnostic->cause, diagnostic->hint)));
  }
  if (diagnostic) {
    model.notes.push_back(fmt::format("The networks will be unverified, since {}. {}",
                                      diagnostic->cause, diagnostic->hint));
  }
}

std::shared_ptr<const Batch> get_fresh_points(const Problem& problem, std::size_t term) {
  return problem.terms[term]->fresh(
      Random(problem.substance()).stream("fresh points").stream(term));
}

double fresh_loss(const Model& model, const Problem& problem, std::size_t term) {
  return Evaluator<double>(model.trained_architecture())
      .loss(*problem.terms[term], *get_fresh_points(problem, term), model.weights());
}

} // namespace strata
