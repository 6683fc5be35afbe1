#include "pool_verifier.hpp"

#include <strata/core/words.hpp>
#include <strata/networks/scoring.hpp>

#include <fmt/format.h>

#include <ranges>

namespace least_squares {
namespace {

/// Above this the factorisation takes many minutes, and tens of gigabytes.
constexpr std::size_t max_coefficient_count = 16'000;

/// Returns a hash of the domain of `problem`, with its holes and walls.
std::optional<std::uint64_t> hash_domain(const Problem& problem) {
  Equations domain_only;
  domain_only.domain = problem.equations->domain;
  return domain_only.statement();
}

struct TrainLeastSquares : Stage<Model> {
  static constexpr auto summary = "Solves PDEs on a pool's fixed features, by least squares.";
  static constexpr auto details =
      "A linear problem takes one factorisation, which all share that differ only in their forcing "
      "and boundary values. Any other takes Newton's steps from the nearest donor. "
      "`error_estimate` comes from a second solve on more features and other points, and "
      "`residual` is "
      "what that leaves of a constant's. The two can err alike, so the result is also checked as "
      "any "
      "trained network is. It sets its own weights on the conditions.\n\n"
      "With `over`, one task solves all those members, and makes one model of them. `summary` "
      "then has a row for each, and `sample.predict` gives each one's values. Of those that share "
      "a "
      "`factorisation`, the first, the last and the worst are checked, and any with a `residual` "
      "over "
      "0.001 or with a narrow source. If that refutes an estimate, all are.";
  static constexpr auto example = "problem = \"@unseen\"\nnetwork = \"@pool\"\nover = [\"new\"]";

  Gathered<Problem> gathered;
  Input<Pool> pool;
  std::int64_t seed = 1;
  std::optional<std::size_t> interior_points, boundary_points;
  std::size_t scored_member_count = 8;
  VerificationOptions verification_options;

  void declare(Schema& schema) override {
    schema.input("problem", gathered, "The PDE to solve, or many, gathered `over` their axes.");
    schema.input("network", pool, "The features.");
    schema.add("seed", seed, "Chooses the points.");
    schema
        .add("interior_points", interior_points,
             "Points inside the domain. By default six for each feature, and at least 3,072.")
        .within(1, 1e7);
    schema
        .add("boundary_points", boundary_points,
             "Points for each boundary condition. By default a share of those.")
        .within(1, 1e7);
    schema
        .add("scored", scored_member_count,
             "With `over`: how many members, besides those that are checked, get the `error` of a "
             "known "
             "solution.")
        .only_scores();
    verification_options.declare(schema);
  }

  bool scores_apart() const override { return true; }

  /// Returns whether the stage has no `over`, and so makes an ordinary model of one problem.
  bool is_single_problem() const { return gathered.items.front().labels.empty(); }
  std::vector<Input<Problem>> collect_problems() const {
    return {std::from_range, std::views::transform(gathered.items, &Labelled<Problem>::value)};
  }
  LastLayerSolver make_solver() const {
    return {*pool,
            {.interior_points = interior_points,
             .boundary_points = boundary_points,
             .seed = static_cast<std::uint64_t>(seed)}};
  }

  /// Throws ParameterError unless `problem` can be solved on the pool, together with the first one.
  void require_solvable(const Problem& problem) const {
    const Problem& first = *gathered.items.front().value;
    if (!problem.equations || problem.terms.empty()) {
      throw ParameterError("problem", Error(ErrorCode::type_mismatch,
                                            "`train.least_squares` solves equations. For a data "
                                            "set, give the pool to `train.adam`."));
    }
    if (problem.equations->is_inverse() && !is_single_problem()) {
      throw ParameterError("over", Error(ErrorCode::conflicting_keys,
                                         "Problems with `fit`, measurements or integrals share no "
                                         "factorisation. Solve them without `over`."));
    }
    if (problem.needs_pieces) {
      throw ParameterError("problem", Error(ErrorCode::type_mismatch, *problem.needs_pieces));
    }
    if (problem.outputs != first.outputs) {
      throw ParameterError(
          "over", Error(ErrorCode::shape_mismatch,
                        "The problems that are solved together must have the same unknowns."));
    }
    if (hash_domain(problem) != hash_domain(first)) {
      throw ParameterError(
          "over", Error(ErrorCode::shape_mismatch,
                        "The problems that are solved together must have the same holes and "
                        "walls. Take the axis that moves them out of `over`."));
    }
    at_key("network", [&] { pool->require_suited(problem); });
    if (const std::size_t count = pool->features() * problem.outputs.size();
        count > max_coefficient_count) {
      const std::string message = fmt::format(
          "The pool is too large: {} features for {} make {} coefficients, and the limit is {}. "
          "Pool fewer models or layers.",
          pool->features(), counted(problem.outputs.size(), "unknown"), count,
          max_coefficient_count);
      throw ParameterError("network", Error(ErrorCode::limit_exceeded, message,
                                            {{"value", std::to_string(count)},
                                             {"limit", std::to_string(max_coefficient_count)}}));
    }
  }

  /// Gives `model` a member for each gathered problem, and a `summary` with a row for each.
  void outline_members(Model& model) const {
    const auto& [labels, first] = gathered.items.front();
    // This problem serves only to sample the model. It has the outputs of all members.
    const auto sampling_problem = std::make_shared<Problem>();
    sampling_problem->input = first->input;
    sampling_problem->coordinates = first->coordinates;
    sampling_problem->sample = first->sample;
    sampling_problem->equations = first->equations; // For the domain, which all members share.
    for (const auto& item : gathered.items) {
      for (const std::string& unknown : first->outputs) {
        sampling_problem->outputs.push_back(member_output(unknown, model.members.size()));
      }
      model.members.push_back(item.labels);
    }
    model.problem = sampling_problem;
    Table table("summary",
                {"error", "status", "error_estimate", "residual", "steps_taken", "factorisation"},
                columns_of(labels));
    table.display_names = {{"error_estimate", error_estimate_display_name}};
    model.content.tables.push_back(std::move(table));
  }

  void outline(Model& model) const override {
    for (const auto& item : gathered.items) {
      require_solvable(*item.value);
    }
    at_key("network", [&] { make_solver().outline_model(collect_problems(), model); });
    model.problem = gathered.items.front().value;
    model.methods = {"New problems were solved for one linear layer on those fixed features, by "
                     "least squares on the residuals."};
    if (verification_options.verify) {
      require_verifiable(model);
    }
    if (is_single_problem()) {
      add_score_tables(*model.problem, model, {"residual", "steps_taken"});
    } else {
      outline_members(model);
    }
  }

  void run(Model& model, Task& task) const override {
    const std::vector<LastLayerSolver::Solution> solutions =
        make_solver().solve(collect_problems(), task);
    const std::size_t unknown_count = gathered.items.front().value->outputs.size();
    Assembly donors;
    pool->copy_into(donors, {});
    std::vector<double> weights = donors.weights();
    std::vector<double> biases;
    Table& table = model.table("summary");
    for (const auto& [item, solution] : std::views::zip(gathered.items, solutions)) {
      const std::span coefficients(solution.coefficients);
      weights.append_range(coefficients.first(coefficients.size() - unknown_count));
      biases.append_range(coefficients.last(unknown_count));
      std::vector<Cell> row = cells_of(item.labels);
      row.resize(table.columns.size());
      row[table.index("error_estimate")] = solution.error_estimate;
      row[table.index("residual")] = solution.relative_residual;
      row[table.index("steps_taken")] = static_cast<std::int64_t>(solution.iteration_count);
      if (const auto column = table.find("factorisation")) {
        row[*column] = static_cast<std::int64_t>(solution.factorization_index + 1);
      }
      table.add(std::move(row));
    }
    weights.append_range(biases);
    model.content.checkpoints = {std::move(weights)};
  }

  void score(Model& model, Task& task) const override {
    const PoolVerifier verifier{collect_problems(), *pool, make_solver(), verification_options,
                                scored_member_count};
    if (is_single_problem()) {
      verifier.score_single_problem(model, task);
    } else {
      verifier.score_members(model, task);
    }
  }
};

} // namespace
} // namespace least_squares

STRATA_PLUGIN("train.least_squares", least_squares::TrainLeastSquares);
