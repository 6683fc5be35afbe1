#pragma once

#include <strata/solvers/last_layer/solver.hpp>

namespace least_squares {

using namespace strata;

/// Verifies the solutions on a pool, starting from the solver's estimates in the model's `summary`.
/// A member is one of `problems`, and its index is also that of its row in `summary`.
struct PoolVerifier {
  std::vector<Input<Problem>> problems;
  const Pool& pool;
  LastLayerSolver solver;
  VerificationOptions options;
  /// How many members, besides the verified ones, get the `error` from a known solution.
  std::size_t scored_member_count;

  /// Scores a `model` of one problem, and gives it a conclusion or a caveat.
  void score_single_problem(Model& model, Task& task) const;
  /// Scores each member of `model`, draws the worst, and gives `model` a conclusion or a caveat.
  void score_members(Model& model, Task& task) const;

private:
  /// Returns the options for `member`, from its row of `summary`. Without `needs_reference`, they
  /// accept the solver's estimate unless its residual is large.
  VerificationOptions select_options(const Table& summary, std::size_t member,
                                     bool needs_reference) const;
  /// Extracts `member` from `model` as a model of its own, and assesses that with `member_options`.
  Assessment assess_extracted_member(const Model& model, std::size_t member,
                                     const VerificationOptions& member_options, Task& task) const;
  /// Returns the assessment of `member`. Without `needs_reference`, it may rest on the solver's
  /// estimate alone.
  Assessment assess_member(const Model& model, std::size_t member, bool needs_reference,
                           Task& task) const;
  /// Sets the `assessments` of a `group` of members that share a factorisation, and so any error
  /// that its operator amplifies or hides. It verifies the first, the last and the worst against a
  /// reference solution, and all of them if that refutes an estimate.
  void assess_group(const Model& model, const std::vector<std::size_t>& group,
                    std::vector<Assessment>& assessments, Task& task) const;
  /// Returns the caveat for an `assessment` that is not solved. `scope` follows the status in its
  /// cause, as in " for 2 of its 5 members".
  Caveat make_pool_caveat(const Assessment& assessment, const std::string& scope,
                          const Task& task) const;
};

} // namespace least_squares
