#include "runner/share.hpp"

#include <algorithm>

namespace strata {

bool is_handed_out(const PlannedTask& task) {
  return !task.is_view() && task.value->kind() != Kind::report;
}

std::vector<std::size_t> shard_of(const Plan& plan, const std::vector<std::size_t>& selected,
                                  std::size_t index, std::size_t count) {
  std::vector<std::size_t> queue = plan.select({});
  std::erase_if(queue, [&](std::size_t task) { return !is_handed_out(plan.tasks[task]); });
  // Shards take turns from each stage's longest task down, which evens out every wave of them.
  std::ranges::stable_sort(queue, {}, [&](std::size_t task) {
    return std::pair(plan.tasks[task].stage_index, -plan.tasks[task].value->estimate.seconds);
  });
  std::vector<std::size_t> share;
  for (std::size_t place = index; place < queue.size(); place += count) {
    if (std::ranges::binary_search(selected, queue[place])) {
      share.push_back(queue[place]);
    }
  }
  return share;
}

std::vector<std::size_t> take_runnable(std::vector<std::size_t>& own, CacheKeys& keys) {
  const Plan& plan = keys.plan;
  std::ranges::sort(own);
  std::vector<bool> waits(plan.tasks.size());
  for (const std::size_t task : plan.graph.upstream(own)) {
    waits[task] = std::ranges::any_of(plan.graph.inputs(task),
                                      [&](std::size_t input) { return waits[input]; }) ||
                  (is_handed_out(plan.tasks[task]) && !std::ranges::binary_search(own, task) &&
                   !keys.is_cached(task));
  }
  const auto first =
      std::stable_partition(own.begin(), own.end(), [&](std::size_t task) { return waits[task]; });
  std::vector<std::size_t> runnable(first, own.end());
  own.erase(first, own.end());
  return runnable;
}

} // namespace strata
