#include "runner/conclusions.hpp"

#include <algorithm>

namespace strata {

Conclusions conclusions_of(const Run& run, std::size_t stage) {
  std::vector<Labelled<Value>> items;
  for (const Instance& instance : run.plan.instances[stage]) {
    items.push_back({run.plan.labels(stage, instance), run.plan.tasks[instance.task].value});
  }
  return conclude(items, [&](const Value& value) { return run.caveats(value); });
}

std::vector<TaskCaveat> collect_caveats(const Run& run, std::size_t stage) {
  std::vector<TaskCaveat> caveats;
  std::set<std::pair<std::string, std::string>> origins;
  for (const Instance& instance : run.plan.instances[stage]) {
    for (TaskCaveat& caveat : run.caveats(*run.plan.tasks[instance.task].value)) {
      if (origins.emplace(caveat.stage, to_text(caveat.labels)).second) {
        caveats.push_back(std::move(caveat));
      }
    }
  }
  return caveats;
}

bool is_final(const Run& run, std::size_t stage) {
  const Pipeline& pipeline = run.plan.pipeline;
  return std::ranges::none_of(pipeline.graph.users(stage), [&](std::size_t user) {
    return !pipeline.stages[user].is_report && run.includes(user);
  });
}

} // namespace strata
