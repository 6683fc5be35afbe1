// The output of `strata run --json` and `strata compare --json`, as types.
#pragma once

#include "support/errors.hpp"

#include <strata/core/value.hpp>

namespace strata {

/// Prints `kind` for BOOST_TEST.
std::ostream& boost_test_print_type(std::ostream& stream, CaveatKind kind);

} // namespace strata

namespace strata::test {

/// A caveat, with the task that it originates from.
struct ReportedCaveat {
  CaveatKind kind = CaveatKind::unsolved;
  std::string stage;
  std::map<std::string, std::string> labels;
  std::string cause, hint;
  bool is_control = false;
};

/// What a run concludes about one stage.
struct ReportedStage {
  /// Whether one of `caveats` is of this `kind`.
  bool has_caveat(CaveatKind kind) const;
  /// Returns the first caveat of this `kind`, which must exist.
  const ReportedCaveat& get_caveat(CaveatKind kind) const;

  std::string name;
  bool is_final = false; ///< Only reporters use the stage.
  Strings conclusions;   ///< The verdicts of the tasks that have no caveat.
  Strings doubts;        ///< The sentences that explain the caveats, other than the controls'.
  Strings controls;      ///< The sentences that name the controls.
  /// Those of the stage's own tasks and those that propagate from its inputs, once for each origin.
  std::vector<ReportedCaveat> caveats;
};

struct RunSummary {
  /// Returns the stage with this `name`, which must be in `stages`.
  const ReportedStage& get_stage(const std::string& name) const;
  /// Whether any stage has a caveat of this `kind`.
  bool has_caveat(CaveatKind kind) const;

  std::size_t computed_count = 0, cached_count = 0, skipped_count = 0;
  std::vector<ReportedStage> stages; ///< All that ran, final or not, except the reporters.
  Strings notes;                     ///< From planning, without the prefix "note: ".
  std::vector<ReportedError> failures;
  std::vector<ReportedError> diagnostics; ///< Errors of the command itself, not of a task.
  std::string standard_error;             ///< For the tests that pin a wording.
};

/// Parses `output`, which a command printed with --json. Absent members stay empty.
RunSummary parse_summary(const std::string& output);

} // namespace strata::test
