#pragma once

#include "runner/run.hpp"
#include "runner/stage_tables.hpp"

#include <strata/reporter.hpp>

namespace strata {

/// What a stage found. Its values keep their tables, verdicts and caveats; their weights, figures
/// and files are in the results folder.
struct StageSummary {
  std::string name;
  bool is_final = false;               ///< No stage of the run uses it, other than a reporter.
  std::vector<Labelled<Value>> values; ///< Of its tasks that are done.
  Conclusions conclusions;             ///< Only of a final stage, unless the summary is `detailed`.
  std::vector<TaskCaveat> caveats;     ///< Only in a `detailed` summary.

  StageTables tables() const { return StageTables(values); }
};

/// What a run did and found. It may outlive the run and its study.
struct Summary {
  struct Failure {
    std::string task; ///< "'trained' (kind.name) at x=0.6, seed=1"
    std::string stage, plugin;
    Labels labels;
    Error error;
  };

  std::string title;
  std::size_t computed = 0, cached = 0;
  std::size_t skipped = 0; ///< Tasks that needed one that failed.
  std::vector<Failure> failures;
  /// Those whose tasks were all in the run, in the file's order, and without the reporters.
  std::vector<StageSummary> stages;
  std::vector<std::string> reports; ///< Their main files, relative to the results folder.
};

/// A `detailed` summary has the conclusions and the caveats of every stage, which takes a traversal
/// of the task graph for each task.
enum class SummaryLevel { brief, detailed };

Summary summarize(const Run& run, SummaryLevel level);

} // namespace strata
