#pragma once

#include "runner/files.hpp"
#include "runner/outdated_stages.hpp"
#include "runner/results_guard.hpp"

#include <mutex>

namespace strata {

/// "x=0.6,seed=1", with anything that could upset a file system or a shell as %XX.
std::string file_name(const Labels& labels);

/// What became of a folder's earlier results. Names are relative to the folder.
struct EarlierResults {
  std::vector<std::string> removed;     ///< Stale: the pipeline no longer makes them.
  std::vector<std::string> kept;        ///< Not made again, by a run with failures.
  std::vector<std::string> moved_aside; ///< Into `aside`, under the same names.
  std::filesystem::path aside;          ///< It has the earlier record too. Empty if none was made.
  MismatchedStages stages; ///< The files of the outdated ones are removed or moved aside.

  /// Lines for the user. Empty if there is nothing to tell.
  std::string described() const;
};

/// A results folder. New files wait in a hidden folder within it until the run has ended.
class Results {
public:
  using CommitCallback = std::function<void(const EarlierResults&)>;
  /// The FileLock in a results directory that a run holds while it modifies the directory.
  static constexpr const char* lock_name = ".strata-lock";

  /// Throws Error if the run is bound to replace or remove a file that it may not.
  Results(const Run& run, Author author, std::filesystem::path folder);
  Results(const Results&) = delete;
  ~Results();

  /// Takes a task's files. Any thread may call it.
  void deliver(std::size_t task);
  /// Writes the tables, and puts everything in place of the previous run's results. After failures
  /// it deletes none of those. Calls `on_committed`, if set, before another run can modify the
  /// directory. Throws Error.
  EarlierResults commit(const CommitCallback& on_committed);

private:
  std::set<std::string> foreseen_files() const;
  Record::Files other_stages_files(const Record& record) const;
  void open_waiting_folder();
  std::filesystem::path waiting_place(const std::string& name) const;
  void put(std::size_t stage, const std::string& name,
           const std::function<void(const Append&)>& write);
  void put_tables(std::size_t stage);
  bool includes_all_stages() const { return stages_.size() == run_.plan.instances.size(); }
  void classify_outdated_files(const Record& record, const ResultsGuard& guard,
                               EarlierResults& earlier) const;
  EarlierResults sort_out(const Record& record) const;
  void move_aside(EarlierResults& earlier) const;

  const Run& run_;
  Author author_;
  std::filesystem::path folder_, waiting_;
  std::optional<FileLock> waiting_lock_;
  std::vector<std::size_t> stages_;
  std::multimap<std::size_t, std::pair<std::size_t, const Instance*>> instances_; ///< By task.
  std::mutex mutex_;
  Record::Files files_;
  Record::Checksums checksums_;
};

} // namespace strata
