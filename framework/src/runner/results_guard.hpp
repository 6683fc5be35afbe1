#pragma once

#include "runner/record.hpp"

namespace strata {

/// Decides what a run may replace or remove in a results folder: only what the same pipeline wrote
/// there, if nobody has changed it and the run does not read it. Every refusal is an Error that
/// names the file and the way out.
class ResultsGuard {
public:
  /// Refuses a folder that holds another pipeline's results.
  ResultsGuard(const Run& run, const Author& author, std::filesystem::path folder,
               const Record& record);

  /// What a name in the folder holds, if it is not refused.
  enum class Holds {
    nothing,
    own,       ///< What this pipeline wrote.
    unverified ///< A file that strata wrote, which may be worth keeping.
  };
  /// With `allows_changes`, a file that was edited is `unverified` instead of being refused.
  Holds inspect(const std::string& name, bool allows_changes = false) const;

private:
  [[noreturn]] void refuse(const std::filesystem::path& name, const std::string& cause) const;
  void require_plain_folders(const std::filesystem::path& name) const;

  std::filesystem::path folder_;
  const Record& record_;
  Record::Owner owner_;
  std::set<std::string> listed_;
  /// Of this run, and of the pipeline's other stages. Both are relative to the folder.
  std::set<std::filesystem::path> inputs_, other_inputs_;
};

} // namespace strata
