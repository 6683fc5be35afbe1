#include "engine/summary.hpp"
#include "runner/conclusions.hpp"

namespace strata {
namespace {

StageSummary summarize_stage(const Run& run, std::size_t stage, SummaryLevel level) {
  StageSummary summary{
      .name = run.plan.name(stage), .is_final = is_final(run, stage), .values = run.values(stage)};
  if (level == SummaryLevel::detailed) {
    summary.caveats = collect_caveats(run, stage);
  }
  if (summary.is_final || level == SummaryLevel::detailed) {
    summary.conclusions = conclusions_of(run, stage);
  }
  return summary;
}

} // namespace

Summary summarize(const Run& run, SummaryLevel level) {
  using State = Outcome::State;
  const Plan& plan = run.plan;
  Summary summary{.title = plan.pipeline.title,
                  .computed = run.count(State::computed),
                  .cached = run.count(State::cached),
                  .skipped = run.count(State::skipped)};
  for (const std::size_t task : run.selected) {
    const Outcome& outcome = run.outcomes[task];
    const PlannedTask& planned = plan.tasks[task];
    const auto* report = dynamic_cast<const Report*>(planned.value.get());
    if (outcome.state == State::failed) {
      summary.failures.push_back({.task = plan.describe(task),
                                  .stage = plan.name(planned.stage_index),
                                  .plugin = planned.plugin->name(),
                                  .labels = plan.labels(planned),
                                  .error = outcome.error.value()});
    } else if (report != nullptr && outcome.is_done()) {
      summary.reports.push_back(report->main_file);
    }
  }
  // A run that was cut short has tasks with no outcome, of which nothing can be concluded.
  if (run.count(State::waiting) > 0) {
    return summary;
  }
  for (std::size_t stage = 0; stage < plan.pipeline.stages.size(); ++stage) {
    if (run.includes(stage) && !plan.pipeline.stages[stage].is_report) {
      summary.stages.push_back(summarize_stage(run, stage, level));
    }
  }
  return summary;
}

} // namespace strata
