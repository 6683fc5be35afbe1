#include <strata/core/words.hpp>
#include <strata/findings/transfer.hpp>
#include <strata/verification/scoring.hpp>

#include <fmt/format.h>

#include <ranges>
#include <set>

namespace {

using namespace strata;

constexpr const char* scratch = "scratch";
constexpr const char* pooled = "the pool";

/// One member, and one seed, solved in one way.
struct Trial {
  std::optional<double> seconds; ///< The least in which any of its runs reached the target.
  double longest = 0;            ///< Of its runs.
  std::uint64_t shared_task = 0; ///< The task that solved it together with others, if any.
};

struct Way {
  std::string name;
  std::map<std::string, Trial> trials;
  std::map<std::uint64_t, double> setup; ///< The seconds of the tasks behind it, by id.

  std::int64_t reached() const {
    return std::ranges::count_if(std::views::values(trials),
                                 [](const Trial& trial) { return trial.seconds.has_value(); });
  }
  bool always_arrives() const { return reached() == std::ssize(trials); }
  /// The mean time. Where a trial fell short its longest run stands in, which makes it a lower
  /// bound.
  Reading mean() const {
    std::vector<double> seconds;
    std::set<std::uint64_t> counted_tasks; // Each is one measurement, however many members it has.
    for (const Trial& trial : std::views::values(trials)) {
      if (trial.shared_task == 0 || counted_tasks.insert(trial.shared_task).second) {
        seconds.push_back(trial.seconds.value_or(trial.longest));
      }
    }
    return skewed_mean({seconds});
  }
  double setup_seconds() const {
    return std::ranges::fold_left(std::views::values(setup), 0.0, std::plus());
  }
};

std::string way_of(const Model& model) {
  if (!model.fixed_blocks.empty()) {
    return pooled;
  }
  if (model.graft) {
    return counted(model.graft->layers, model.graft->frozen ? "frozen layer" : "copied layer");
  }
  return model.predecessor ? "a whole donor" : scratch;
}

std::string trial_of(const Labelled<Model>& run) {
  const auto seed = std::ranges::find(run.labels, "seed", &Label::column);
  return fmt::format("{} {}", run.value->problem->identity(),
                     seed != run.labels.end() ? to_text(seed->value) : "");
}

/// The members after which a way has saved what its donors cost, beside training from scratch.
std::optional<double> break_even(const Way& way, const std::vector<Way>& ways) {
  const auto baseline = std::ranges::find(ways, scratch, &Way::name);
  if (baseline == ways.end() || !way.always_arrives() || !way.mean().interval ||
      !baseline->mean().interval || way.mean().interval->high >= baseline->mean().interval->low) {
    return std::nullopt;
  }
  return std::ceil(way.setup_seconds() / (*baseline->mean().value - *way.mean().value));
}

std::string advice(const std::vector<Way>& ways, double target) {
  std::vector<Way> arriving(std::from_range, std::views::filter(ways, &Way::always_arrives));
  if (arriving.empty()) {
    return fmt::format(
        "No way reached an error of {:g} in every trial. Train for longer, or raise `target`.",
        target);
  }
  // A way that is shown to beat scratch goes before one that is only faster on average.
  const Way& best = *std::ranges::min_element(arriving, {}, [&](const Way& way) {
    return std::pair(!break_even(way, ways), way.mean().value);
  });
  for (const Way& way : ways) {
    if (!way.mean().interval) {
      return fmt::format("Advice takes at least {} timings of each way, and {} has fewer. Members "
                         "that were solved in one task count as one, so give it more seeds.",
                         fewest_replicates, way.name);
    }
  }
  const auto [low, high] = *best.mean().interval;
  std::vector<std::string> rivals;
  for (const Way& way : arriving) {
    if (way.name != best.name && way.mean().interval->low <= high) {
      rivals.push_back(way.name);
    }
  }
  if (std::ranges::contains(rivals, scratch)) {
    const Interval anew = *std::ranges::find(ways, scratch, &Way::name)->mean().interval;
    return fmt::format("For an error of {:g}, no reuse is shown to save time: from scratch, a new "
                       "member takes {} to {} s.",
                       target, to_short_text(anew.low), to_short_text(anew.high));
  }
  std::string sentence =
      fmt::format("For an error of {:g}, start from {}: a new member takes {} to {} s", target,
                  best.name, to_short_text(low), to_short_text(high));
  sentence += rivals.empty() ? "" : ", which is not shown to beat " + listed(rivals, " or ");
  if (const auto members = break_even(best, ways)) {
    const bool is_bound = !std::ranges::find(ways, scratch, &Way::name)->always_arrives();
    sentence += fmt::format(", and the donors have paid for themselves after {} {}",
                            is_bound ? "at most" : "about",
                            counted(static_cast<std::size_t>(*members), "member"));
  }
  return sentence + ".";
}

std::string shortfalls(const std::vector<Way>& ways) {
  std::vector<std::string> counts;
  for (const Way& way : ways) {
    if (!way.always_arrives()) {
      counts.push_back(fmt::format("{} of {} from {}", std::ssize(way.trials) - way.reached(),
                                   way.trials.size(), way.name));
    }
  }
  return counts.empty() ? "" : fmt::format(" Some trials fell short: {}.", listed(counts));
}

Figure figure_of(const std::vector<Way>& ways, double target) {
  const std::vector<Cell> names(std::from_range, std::views::transform(ways, &Way::name));
  const Places places(names);
  Series arrived{"reached it", Series::Style::points};
  Series short_of_it{"takes longer still", Series::Style::points};
  for (const Way& way : ways) {
    add_point(way.always_arrives() ? arrived : short_of_it, places(way.name), way.mean());
  }
  Panel panel{"", places.axis("starting from"), {"seconds a member", true}, {arrived, short_of_it}};
  std::erase_if(panel.series, [](const Series& series) { return series.x.empty(); });
  return {"payoff",
          fmt::format("The time to an error of {:g} on a new member", target),
          "Means, with 95% intervals. Where some trials fell short, their whole time is counted.",
          {panel}};
}

/// A run that falls short is a measurement here, so its own caveat ends.
struct Payoffs : Findings {
  bool supersedes(const Value& /*input*/) const override { return true; }
};

struct Payoff : Stage<Payoffs> {
  static constexpr auto summary =
      "What to reuse: the time to a target error on a new member, each way.";
  static constexpr auto details =
      "It tells each model's way from its start: scratch, frozen or copied layers, a whole donor, "
      "or a pool. A trial is one member and one `seed`. Its time is the least recorded processor "
      "time up to a checkpoint that meets the `target`, so gather runs of several lengths too. "
      "`ways` "
      "has "
      "the `trials`, how many `reached` it, their mean `seconds` if all did, the `setup_seconds` "
      "of "
      "the donors, and the members after which those `break_even` against scratch. Members that "
      "were solved together share their task's time, so their interval takes three seeds.";
  static constexpr auto example =
      "of = [\"@scratch\", \"@tuned\", \"@reused\"]\nover = [\"new\"]\ntarget = 0.003";

  std::vector<Gathered<Model>> of;
  double target = 0.01;

  void declare(Schema& schema) override {
    schema.input("of", of, "Stages that solve the same new members, gathered over those.");
    schema.add("target", target, "The error to reach, as a share of the solution's spread.")
        .within(1e-8, 1);
  }

  void outline(Payoffs& made) const override {
    for (const Gathered<Model>& stage : of) {
      for (const auto& [labels, model] : stage.items) {
        if (model->members.empty() &&
            (!model->problem->equations || model->problem->terms.empty())) {
          throw ParameterError("of", "A payoff is measured on models that were trained on PDEs.");
        }
      }
    }
    made.methods = {
        "Each way to start was timed to its first checkpoint with an error under {target}."};
    made.content.tables.push_back({"ways",
                                   {"way", "trials", "reached", "seconds", "seconds_low",
                                    "seconds_high", "setup_seconds", "break_even"}});
    made.table("ways").display_names = {{"break_even", "members to break even"}};
  }

  bool meets_target(const VerificationResult& result) const {
    return result.error_estimate && *result.error_estimate <= target;
  }

  /// The share of its training after which it first meets the target.
  std::optional<double> share_to_target(const Model& model, Task& task) const {
    if (model.checkpoints <= 1) {
      return meets_target(model.content.verification_results.at(0)) ? std::optional(1.0)
                                                                    : std::nullopt;
    }
    const auto meets = [&](std::size_t checkpoint) {
      const auto predict = [&](const Batch& batch) { return model.predict(batch, checkpoint); };
      return assess_predictions(*model.problem, predict, {.error_limit = target, .draws = false},
                                task)
                 .status == Status::solved;
    };
    if (!meets(model.checkpoints)) {
      return std::nullopt;
    }
    std::size_t first = 1;
    while (!meets(first)) {
      ++first;
    }
    return static_cast<double>(first) / static_cast<double>(model.checkpoints);
  }

  void add_run(const Labelled<Model>& run, Way& way, Task& task) const {
    const Model& model = *run.value;
    std::map<std::uint64_t, double> costs = task.costs(model);
    const double own = costs.extract(model.id()).mapped();
    way.setup.merge(costs);
    const auto note = [&](const std::string& name, double seconds, std::optional<double> share) {
      Trial& trial = way.trials[name];
      trial.longest = std::max(trial.longest, seconds);
      trial.shared_task = model.members.empty() ? 0 : model.id();
      if (share) {
        trial.seconds = std::min(trial.seconds.value_or(HUGE_VAL), *share * seconds);
      }
    };
    if (model.members.empty()) {
      return note(trial_of(run), own, share_to_target(model, task));
    }
    for (const auto& [labels, result] :
         std::views::zip(model.members, model.content.verification_results)) {
      note(to_text(labels) + trial_of(run), own / static_cast<double>(model.members.size()),
           meets_target(result) ? std::optional(1.0) : std::nullopt);
    }
  }

  void run(Payoffs& made, Task& task) const override {
    std::vector<Way> ways;
    for (const Gathered<Model>& stage : of) {
      for (const Labelled<Model>& each : stage.items) {
        task.progress(0);
        const auto way = std::ranges::find(ways, way_of(*each.value), &Way::name);
        add_run(each, way != ways.end() ? *way : ways.emplace_back(way_of(*each.value)), task);
      }
    }
    for (const Way& way : ways) {
      std::vector<Cell> row{way.name, std::ssize(way.trials), way.reached()};
      (way.always_arrives() ? way.mean() : Reading()).append_to(row);
      const auto members = break_even(way, ways);
      row.insert(row.end(), {way.setup_seconds(),
                             members ? Cell(static_cast<std::int64_t>(*members)) : Cell()});
      made.table("ways").add(row);
    }
    made.content.verdicts = {advice(ways, target) + shortfalls(ways)};
    made.content.figures = {figure_of(ways, target)};
  }
};

} // namespace

STRATA_PLUGIN("analysis.payoff", Payoff);
