#include "runner/slurm/batches.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace strata::slurm {

// Longest first, each into the emptiest job; or into a new one, if it would overfill that.
std::vector<std::vector<std::size_t>> batches(const std::vector<double>& seconds, double length,
                                              std::size_t most) {
  std::vector<std::size_t> order(seconds.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t task) { return -seconds[task]; });
  std::vector<std::vector<std::size_t>> jobs;
  std::set<std::pair<double, std::size_t>> loads;
  for (const std::size_t task : order) {
    std::pair<double, std::size_t> job{0, jobs.size()};
    if (!jobs.empty() && (jobs.size() == most || loads.begin()->first + seconds[task] <= length)) {
      job = loads.extract(loads.begin()).value();
    } else {
      jobs.emplace_back();
    }
    jobs[job.second].push_back(task);
    loads.emplace(job.first + seconds[task], job.second);
  }
  return jobs;
}

} // namespace strata::slurm
