#include "runner/slurm/ledger.hpp"
#include "runner/share.hpp"

#include <algorithm>

namespace strata::slurm {

using State = Outcome::State;

Ledger::Ledger(Run& run, Observer& observer)
    : run_(run), plan_(run.plan), observer_(observer), passages_(plan_.tasks.size()) {
  for (const std::size_t task : run.selected) {
    task_of_key_[plan_.tasks[task].key.hex()] = task;
    if (run.expected_seconds[task] == 0) {
      conclude(task, {State::cached});
    }
  }
}

std::optional<std::size_t> Ledger::find(const std::string& key) const {
  const auto found = task_of_key_.find(key);
  return found == task_of_key_.end() ? std::nullopt : std::optional(found->second);
}

void Ledger::conclude(std::size_t task, const Outcome& outcome) {
  if (run_.outcomes[task].state == State::waiting) {
    run_.outcomes[task] = outcome;
    observer_.finished(task);
  }
}

bool Ledger::is_busy() const {
  return std::ranges::any_of(passages_, [](const Passage& each) { return each.array.has_value(); });
}

std::vector<std::vector<std::size_t>> Ledger::unsubmitted() const {
  std::vector<std::vector<std::size_t>> stages;
  std::vector<bool> is_doomed(plan_.tasks.size());
  for (const std::size_t task : run_.selected) {
    const PlannedTask& planned = plan_.tasks[task];
    is_doomed[task] = run_.outcomes[task].is_missing() ||
                      std::ranges::any_of(plan_.graph.inputs(task),
                                          [&](std::size_t input) { return is_doomed[input]; });
    if (is_handed_out(planned) && run_.outcomes[task].state == State::waiting &&
        !passages_[task].array && !is_doomed[task]) {
      if (stages.empty() || plan_.tasks[stages.back()[0]].stage_index != planned.stage_index) {
        stages.emplace_back();
      }
      stages.back().push_back(task);
    }
  }
  return stages;
}

std::set<std::size_t> Ledger::arrays_before(const std::vector<std::size_t>& tasks) const {
  std::set<std::size_t> arrays;
  for (const std::size_t task : plan_.graph.upstream(tasks)) {
    if (passages_[task].array && !run_.outcomes[task].is_done()) {
      arrays.insert(*passages_[task].array);
    }
  }
  return arrays;
}

bool Ledger::has_inputs(std::size_t task) const {
  return std::ranges::all_of(plan_.graph.upstream(plan_.graph.inputs(task)), [&](std::size_t each) {
    return !run_.outcomes[each].is_missing() &&
           (run_.outcomes[each].is_done() || !is_handed_out(plan_.tasks[each]));
  });
}

// A training that gains ground with each job may outlast any number of time limits.
std::size_t Ledger::count_loss(std::size_t task) {
  Passage& passage = passages_[task];
  run_.keys.resolve(task);
  const auto snapshot = run_.cache.load(Cache::snapshot_key(run_.keys.get_key(task)));
  if (snapshot && snapshot->seconds > passage.saved_seconds) {
    passage.saved_seconds = snapshot->seconds;
    passage.losses = 0;
  }
  return ++passage.losses;
}

} // namespace strata::slurm
