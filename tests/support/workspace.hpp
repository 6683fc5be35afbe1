#pragma once

#include "sdk/core/process.hpp"
#include "support/run_summary.hpp"

#include <filesystem>
#include <map>

namespace strata::test {

/// The path of the Python that has NumPy and the tests' other packages.
extern const char* const python_program;

/// A temporary directory in which strata runs as a user's would, with its own cache and the fake
/// plugins.
class Workspace {
public:
  Workspace();
  Workspace(const Workspace&) = delete;
  ~Workspace();

  void write(const std::string& name, const std::string& text) const;
  std::string read(const std::string& name) const;
  bool has(const std::string& name) const { return exists(directory / name); }
  /// A column of a table under results/p, such as "trained/summary".
  std::vector<double> column(const std::string& table, const std::string& name) const;
  /// Like `column`, but returns the cells as text, as for `status` or `ended`.
  Strings read_text_column(const std::string& table, const std::string& name) const;
  /// Every file under a directory, by its relative path.
  std::map<std::string, std::string> files(const std::string& below) const;
  /// The tables and models among them, but for agreement's, which hold times.
  std::map<std::string, std::string> outcome(const std::string& below) const;

  Finished execute(Strings command) const;
  Finished strata(Strings arguments) const;
  /// Runs a bash script that must succeed, and returns what it printed. In it `$strata` is the
  /// program, and `await COMMAND...` waits up to a minute for a command to succeed.
  std::string shell(const std::string& script) const;

  /// Runs strata with `arguments` and --json, requires `exit_status`, and parses the output.
  RunSummary run_json_command(Strings arguments, int exit_status = 0) const;
  /// Checks that strata, with `arguments`, exits with 2 and a diagnostic that matches `expected`.
  void expect_command_error(const Strings& arguments, const ExpectedError& expected) const;

  /// Writes `pipeline` as p.toml, and runs it with `options`.
  Finished run(const std::string& pipeline, Strings options = {}) const;
  /// Like `run` with --json, but requires the exit status 0.
  RunSummary run_expecting_success(const std::string& pipeline, Strings options = {}) const;
  /// Like `run` with --json, but requires the exit status 1. The result has the `failures`.
  RunSummary run_expecting_failure(const std::string& pipeline, Strings options = {}) const;
  /// Like `run`, but requires the exit status 0. Returns standard error and then standard output,
  /// for tests of the terminal's text.
  std::string run_for_text(const std::string& pipeline, const Strings& options = {}) const;
  /// Writes `pipeline` as bad.toml. Checks that `check` and `run` both exit with 2 and a diagnostic
  /// that matches `expected`, and write no results. Returns all the diagnostics of `run`.
  std::vector<ReportedError> expect_validation_error(const std::string& pipeline,
                                                     const ExpectedError& expected) const;

  std::filesystem::path directory;
};

/// Whether `part` is in `text`, in which a wrapped line counts as one.
boost::test_tools::predicate_result contains(const std::string& text, const std::string& part);
/// Whether `part` is in one of `texts`, such as a stage's conclusions.
boost::test_tools::predicate_result contains(const Strings& texts, const std::string& part);
std::size_t occurrences(const std::string& text, const std::string& part);
/// Returns `text` with its first `from`, which must be there, replaced by `to`.
std::string replace_first(std::string text, const std::string& from, const std::string& to);

} // namespace strata::test
