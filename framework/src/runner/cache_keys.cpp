#include "runner/cache_keys.hpp"
#include "plugin/traced_stage.hpp"
#include "runner/files.hpp"

#include <algorithm>

namespace strata {
namespace {

/// Returning to one of this many recent states of a task's dependencies is a cache hit.
constexpr std::size_t max_trace_count = 8;

const TracedStage* get_traced_stage(const PlannedTask& task) {
  return dynamic_cast<const TracedStage*>(task.stage.get());
}

Digest append_suffix(const Digest& key, const std::string& suffix) {
  return suffix.empty() ? key : Digest::of(key.hex() + suffix);
}

/// The entry at `base_key` has a file for each trace, newest first, which is named by its suffix.
std::vector<File> load_traces(const Cache& cache, const Digest& base_key) {
  std::optional<Entry> entry = cache.load(base_key);
  return entry ? std::move(entry->content.files) : std::vector<File>();
}

} // namespace

CacheKeys::CacheKeys(const Plan& plan, const Cache& cache)
    : plan(plan), cache(cache), depends_on_trace_(plan.tasks.size()) {
  for (std::size_t task = 0; task < plan.tasks.size(); ++task) {
    if (depends_on_trace_[task] || get_traced_stage(plan.tasks[task]) != nullptr) {
      depends_on_trace_[task] = true;
      for (const std::size_t user : plan.graph.users(task)) {
        depends_on_trace_[user] = true;
      }
    }
  }
}

bool CacheKeys::resolve(std::size_t task) {
  if (find_suffix(task)) {
    return true;
  }
  if (!std::ranges::all_of(plan.graph.inputs(task),
                           [this](std::size_t input) { return resolve(input); })) {
    return false;
  }
  const std::optional<Suffix> suffix = get_traced_stage(plan.tasks[task]) != nullptr
                                           ? find_current_suffix(task)
                                           : std::optional(compute_base_key(task).hex());
  if (suffix) {
    set_suffix(task, *suffix);
  }
  return suffix.has_value();
}

bool CacheKeys::is_cached(std::size_t task) {
  return resolve(task) && cache.has(get_stored_key(task));
}

void CacheKeys::record_trace(std::size_t task) {
  const TracedStage* stage = get_traced_stage(plan.tasks[task]);
  if (stage == nullptr) {
    return;
  }
  const Digest base_key = compute_base_key(task);
  std::string trace = stage->get_trace();
  const Suffix suffix = Digest::of(base_key.hex() + trace).hex();
  Content content{.files = load_traces(cache, base_key)};
  std::erase_if(content.files, [&](const File& file) { return file.name == suffix; });
  content.files.insert(content.files.begin(), File{suffix, std::move(trace)});
  content.files.resize(std::min(content.files.size(), max_trace_count));
  cache.store(base_key, 0, content);
  publish_suffix(task, suffix);
  set_suffix(task, suffix);
}

Digest CacheKeys::get_key(std::size_t task) const {
  return append_suffix(plan.tasks[task].key, find_suffix(task).value_or(""));
}

Digest CacheKeys::get_work_key(std::size_t task) const {
  return append_suffix(plan.tasks[task].work_key, find_suffix(task).value_or(""));
}

Digest CacheKeys::get_stored_key(std::size_t task) const {
  return append_suffix(plan.tasks[task].stored_key(), find_suffix(task).value_or(""));
}

void CacheKeys::share_traces(std::filesystem::path directory) {
  shared_directory_ = std::move(directory);
  for (const auto& [task, suffix] : suffixes_) {
    if (get_traced_stage(plan.tasks[task]) != nullptr) {
      publish_suffix(task, suffix);
    }
  }
}

std::optional<CacheKeys::Suffix> CacheKeys::find_suffix(std::size_t task) const {
  if (!depends_on_trace_[task]) {
    return Suffix();
  }
  const std::lock_guard lock(mutex_);
  const auto it = suffixes_.find(task);
  return it == suffixes_.end() ? std::nullopt : std::optional(it->second);
}

void CacheKeys::set_suffix(std::size_t task, const Suffix& suffix) {
  const std::lock_guard lock(mutex_);
  // A resolved task is computed again if its entry is damaged, and may then have another trace.
  if (!suffixes_.insert_or_assign(task, suffix).second) {
    invalidate_users(task);
  }
}

void CacheKeys::invalidate_users(std::size_t task) {
  for (const std::size_t user : plan.graph.users(task)) {
    if (suffixes_.erase(user) > 0) {
      invalidate_users(user);
    }
  }
}

/// Hashes the planned key of `task` with the suffixes of its inputs, which must be resolved.
Digest CacheKeys::compute_base_key(std::size_t task) const {
  // The order of the inputs in the graph depends on the order of the pipeline's keys.
  std::set<Suffix> input_suffixes;
  for (const std::size_t input : plan.graph.inputs(task)) {
    input_suffixes.insert(find_suffix(input).value_or(""));
  }
  std::string text = "traces " + plan.tasks[task].stored_key().hex();
  for (const Suffix& suffix : input_suffixes) {
    text += suffix;
  }
  return Digest::of(text);
}

std::optional<CacheKeys::Suffix> CacheKeys::find_current_suffix(std::size_t task) {
  const Digest base_key = compute_base_key(task);
  if (!shared_directory_.empty()) {
    if (std::optional<Suffix> suffix = read_file(shared_directory_ / base_key.hex())) {
      return suffix;
    }
  }
  const PlannedTask& planned_task = plan.tasks[task];
  for (const auto& [suffix, trace] : load_traces(cache, base_key)) {
    std::unique_lock lock(mutex_);
    const bool is_outdated = outdated_suffixes_.contains(suffix);
    lock.unlock(); // Validation may wait for another task to finish.
    if (is_outdated || !cache.has(append_suffix(planned_task.stored_key(), suffix))) {
      continue;
    }
    if (get_traced_stage(planned_task)->is_trace_current(trace)) {
      publish_suffix(task, suffix);
      return suffix;
    }
    lock.lock();
    outdated_suffixes_.insert(suffix);
  }
  return std::nullopt;
}

void CacheKeys::publish_suffix(std::size_t task, const Suffix& suffix) const {
  if (!shared_directory_.empty()) {
    write_file(shared_directory_ / compute_base_key(task).hex(), suffix);
  }
}

} // namespace strata
