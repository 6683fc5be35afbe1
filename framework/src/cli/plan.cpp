#include "cli/pipeline_options.hpp"
#include "cli/summary.hpp"
#include "runner/cache_keys.hpp"
#include "runner/progress.hpp"
#include "runner/record.hpp"
#include "sdk/core/json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace strata::cli {
namespace {

struct StageWork {
  std::int64_t cached = 0, to_run = 0;
  double seconds = 0;
  std::map<std::string, std::size_t> reasons;
};

int plan(const Arguments& arguments) {
  const OpenPipeline opened(arguments);
  const Plan& plan = opened.plan;
  const Cache cache(arguments.text("cache"));
  CacheKeys keys(plan, cache);
  const Record previous(opened.out);
  std::vector<StageWork> stages(plan.instances.size());
  std::string listing;
  for (const std::size_t index : opened.selected) {
    const PlannedTask& task = plan.tasks[index];
    StageWork& work = stages[task.stage_index];
    if (keys.is_cached(index)) {
      ++work.cached;
      continue;
    }
    const std::string reason = previous.reason(keys, index);
    ++work.to_run;
    ++work.reasons[reason];
    work.seconds += task.value->estimate.seconds;
    listing += arguments.has("tasks") ? wrapped(plan.describe(index) + ": " + reason) : "";
  }

  Table table("plan", {"stage", "plugin", "cached", "to run", "about", "why"});
  Json json = Json::array();
  StageWork all;
  for (const std::size_t stage : plan.pipeline.order) {
    const StageWork& work = stages[stage];
    const std::string plugin = plan.pipeline.stages[stage].plugin_names();
    table.add({plan.name(stage), plugin, work.cached, work.to_run,
               work.to_run > 0 ? duration_text(work.seconds) : "",
               fmt::to_string(fmt::join(keys_of(work.reasons), "; "))});
    json.push_back({{"stage", plan.name(stage)},
                    {"plugin", plugin},
                    {"cached", work.cached},
                    {"to_run", work.to_run},
                    {"seconds", work.seconds},
                    {"reasons", work.reasons}});
    all = {all.cached + work.cached, all.to_run + work.to_run, all.seconds + work.seconds};
  }
  if (arguments.has("json")) {
    fmt::print("{}\n", json.dump(1));
  } else {
    fmt::print("{}{}\n{} tasks would run, in roughly {} of one core, and {} are cached.\n", listing,
               aligned(table, table.rows.size()), all.to_run, duration_text(all.seconds),
               all.cached);
  }
  return done;
}

} // namespace

Command plan_command() {
  return {"plan",
          "FILE [STAGE]...",
          "List what would run, and why.",
          1,
          any_number,
          {out_option, set_option, cache_option, {"tasks", "", "List each task too."}, json_option},
          plan};
}

} // namespace strata::cli
