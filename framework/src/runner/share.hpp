// How several processes, with one cache, divide a plan among them.
#pragma once

#include "pipeline/plan.hpp"
#include "runner/cache_keys.hpp"

namespace strata {

/// Whether a task is given to one process, which computes it for all. Each makes the views that it
/// needs, and the one that writes the results makes the reports.
bool is_handed_out(const PlannedTask& task);

/// The selected tasks that fall to shard `index` of `count`, from 0. It depends on the plan alone,
/// so shards agree on it whenever they start and whatever stages they are asked for.
std::vector<std::size_t> shard_of(const Plan& plan, const std::vector<std::size_t>& selected,
                                  std::size_t index, std::size_t count);

/// Removes from `own`, and returns, the tasks that wait for no other process.
std::vector<std::size_t> take_runnable(std::vector<std::size_t>& own, CacheKeys& keys);

} // namespace strata
