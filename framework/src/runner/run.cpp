#include "runner/run.hpp"

#include "plugin/libraries.hpp"

#include <algorithm>

namespace strata {

Run::Run(CacheKeys& keys, std::vector<std::size_t> selected, const StopToken& stop)
    : plan(keys.plan), selected(std::move(selected)), cache(keys.cache), keys(keys), stop(stop),
      outcomes(plan.tasks.size()), expected_seconds(plan.tasks.size()) {
  constexpr double least_seconds = 1e-4;
  for (const std::size_t index : this->selected) {
    const PlannedTask& task = plan.tasks[index];
    outcomes[index].state = Outcome::State::waiting;
    task_of_[task.value.get()] = index;
    if (!keys.is_cached(index)) {
      expected_seconds[index] = std::max(task.value->estimate.seconds, least_seconds);
    }
  }
}

std::size_t Run::count(Outcome::State state) const {
  return std::ranges::count(outcomes, state, &Outcome::state);
}

bool Run::includes(std::size_t stage) const {
  if (plan.instances[stage].empty()) {
    return false; // It was not planned.
  }
  return std::ranges::all_of(plan.instances[stage], [this](const Instance& instance) {
    return std::ranges::binary_search(selected, instance.task);
  });
}

std::vector<Labelled<Value>> Run::values(std::size_t stage) const {
  std::vector<Labelled<Value>> items;
  for (const Instance& instance : plan.instances[stage]) {
    if (outcomes[instance.task].is_done()) {
      items.push_back({plan.labels(stage, instance), plan.tasks[instance.task].value});
    }
  }
  return items;
}

std::map<std::uint64_t, double> Run::costs(const Value& value) const {
  std::map<std::uint64_t, double> seconds;
  for (const std::size_t task : plan.graph.upstream({task_of_.at(&value)})) {
    seconds[plan.tasks[task].value->id()] = outcomes[task].seconds;
  }
  return seconds;
}

Content Run::shared(const Value& value, const std::string& name,
                    const std::function<Content()>& make) const {
  const std::size_t task = task_of_.at(&value);
  const Digest code = compute_code_digest(make.target_type());
  const Digest key = Digest::of("shared " + keys.get_work_key(task).hex() + code.hex() + name);
  std::unique_lock finding(mutex_);
  std::mutex& maker = makers_[key.hex()];
  finding.unlock();
  const std::lock_guard making(maker);
  if (auto entry = cache.load(key)) {
    return std::move(entry->content);
  }
  Content content = make();
  plan.require_unchanged_files(task);
  cache.store(key, 0, content);
  return content;
}

} // namespace strata
