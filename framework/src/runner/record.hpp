#pragma once

#include "runner/run.hpp"

namespace strata {

/// What writes to a results folder.
struct Author {
  /// The pipeline's file. It is empty for a pipeline that has none, such as that of `compare`.
  std::filesystem::path file;
  const Plan& plan;
  std::vector<std::string> overrides; ///< Each `--set KEY=VALUE`.
};

/// The file run.json of a results folder: whose results they are, how each stage's came about, and
/// which files strata wrote for it.
class Record {
public:
  using Files = std::map<std::string, std::set<std::string>>; ///< By stage.
  using Checksums = std::map<std::string, std::string>;       ///< By file.

  /// Whose results the folder holds.
  enum class Owner {
    same,    ///< The author's, or nobody's yet.
    similar, ///< Those of the same command with other inputs, such as another `compare`.
    other
  };
  /// What a listed file holds now.
  enum class Bytes { as_written, changed, unknown };

  /// How a stage's recorded tasks differ from those of a run's plan.
  struct Differences {
    bool in_settings = true; ///< The plugins, the axis values or the parameters.
    bool in_recipes = true;
    bool in_keys = true;     ///< The cache keys or the axis values.
    bool in_failures = true; ///< Which tasks are missing.
  };

  static constexpr const char* file_name = "run.json";

  /// Empty if there is no such file. Throws Error if strata did not write it.
  explicit Record(const std::filesystem::path& folder);
  ~Record();

  Owner owner(const Author& author) const;
  /// The pipeline that wrote it, for messages.
  std::string pipeline() const;
  const Files& files() const;
  /// Reads the file, if the record has its checksum. Format 1 has none.
  Bytes check(const std::string& name) const;
  /// The caller first resolves the keys of the tasks of `stage`.
  Differences compare_stage(const Run& run, std::size_t stage) const;
  /// The overrides of the run that wrote `stage`.
  std::vector<std::string> get_overrides(const std::string& stage) const;
  /// Whether `cache` has the entries of all the recorded tasks of `stage`.
  bool is_stage_cached(const std::string& stage, const Cache& cache) const;

  /// Lists files that are about to arrive beside the present ones, so that a crash while they move
  /// leaves none that passes for the user's.
  void announce(const Author& author, const Files& arriving, const Checksums& checksums);
  /// Takes the announced files as arrived, and lists just `files`. Describes the run's `stages`,
  /// and forgets the others that have no files.
  void update(const Run& run, const Author& author, const std::vector<std::size_t>& stages,
              Files files);
  void save() const;

  /// Why a task that is not in the cache must run, as far as the previous run tells.
  std::string reason(const CacheKeys& keys, std::size_t index) const;

private:
  struct Data;
  std::unique_ptr<Data> data_;
};

/// Whether a relative path stays within its folder.
bool stays_inside(const std::filesystem::path& path);
/// The files of all stages.
std::set<std::string> names_in(const Record::Files& files);

} // namespace strata
