// The one rule for caveats. A caveat follows what it is about: it holds for its task and for all
// that is made from that, however indirectly. There are two exceptions.
// - A value that supersedes an input, as a model does the one whose training it goes on with, is
//   judged afresh; and the transfer test measures its transfers. That ends the input's own caveat,
//   and no other: a donor's stays with its layers.
// - An input that expects a control ends the caveats of the controls behind it, and no fault's.
#include "runner/run.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace strata {
namespace {

/// A task, as one path from the value in question meets it.
struct Visit {
  std::size_t task;
  bool is_superseded = false;
  bool expects_control = false;
};

std::optional<Caveat> caveat_at(const Run& run, const Visit& visit) {
  const Outcome& outcome = run.outcomes[visit.task];
  if (outcome.state == Outcome::State::failed) {
    return Caveat{.cause = "missing, as it failed",
                  .hint = outcome.error->what(),
                  .kind = CaveatKind::task_failed};
  }
  const std::optional<Caveat>& caveat = run.plan.tasks[visit.task].value->content.caveat;
  if (!caveat || visit.is_superseded || (caveat->is_control && visit.expects_control)) {
    return std::nullopt;
  }
  return caveat;
}

} // namespace

std::vector<TaskCaveat> Run::caveats(const Value& value) const {
  std::map<std::size_t, Caveat> by_task;
  std::vector<Visit> open{{.task = task_of_.at(&value)}};
  std::set<std::tuple<std::size_t, bool, bool>> seen;
  while (!open.empty()) {
    const Visit visit = open.back();
    open.pop_back();
    if (!seen.emplace(visit.task, visit.is_superseded, visit.expects_control).second) {
      continue;
    }
    if (const auto caveat = caveat_at(*this, visit)) {
      by_task.emplace(visit.task, *caveat);
    }
    const PlannedTask& task = plan.tasks[visit.task];
    const bool is_made = !outcomes[visit.task].is_missing(); // Or it is being made.
    for (const std::size_t input : plan.graph.inputs(visit.task)) {
      const bool is_control_input = std::ranges::binary_search(task.control_inputs, input);
      open.push_back({.task = input,
                      .is_superseded = is_made && task.value->supersedes(*plan.tasks[input].value),
                      .expects_control = visit.expects_control || is_control_input});
    }
  }
  std::vector<TaskCaveat> found;
  for (const auto& [index, caveat] : by_task) {
    const PlannedTask& task = plan.tasks[index];
    found.push_back({plan.name(task.stage_index), plan.labels(task), caveat});
  }
  return found;
}

} // namespace strata
