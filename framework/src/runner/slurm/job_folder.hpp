#pragma once

#include "pipeline/diagnostics.hpp"

#include <filesystem>

namespace strata::slurm {

/// All that a job needs to make the same plan, even if the pipeline's file has changed since.
struct Orders {
  std::filesystem::path working_folder, cache;
  Source pipeline;
  std::vector<std::string> overrides, stages;
  std::size_t cores = 1;
  double memory = 0; ///< With 0, a job goes by what it finds.
};

/// One line of a job's journal.
struct Event {
  enum class Type { running, done, failed, end };

  Type type;
  std::string key; ///< The task's.
  double share = 0;
  std::optional<Error> error; ///< Set if and only if the type is `failed`.
};

/// The files through which a run and its jobs talk. Arrays count from 0 as they are submitted.
class JobFolder {
public:
  using Keys = std::vector<std::string>;

  explicit JobFolder(std::filesystem::path path) : path_(std::move(path)) {}
  const std::filesystem::path& path() const { return path_; }
  /// The directory for `CacheKeys::share_traces`.
  std::filesystem::path get_trace_directory() const { return path_ / "traces"; }

  /// These throw Error.
  void write_orders(const Orders& orders) const;
  Orders read_orders() const;
  void write_array(std::size_t array, const std::vector<Keys>& jobs) const;
  Keys read_job(std::size_t array, std::size_t job) const;

  /// An event that cannot be written is dropped, and its task then passes for lost.
  void append(std::size_t array, std::size_t job, const Event& event) const;
  /// The whole events from `offset` on, which moves past them.
  std::vector<Event> read_events(std::size_t array, std::size_t job, std::size_t& offset) const;

  /// What the job prints.
  std::filesystem::path log(std::size_t array, std::size_t job) const;

private:
  std::filesystem::path journal(std::size_t array, std::size_t job) const;

  std::filesystem::path path_;
};

} // namespace strata::slurm
