#include "sdk/reports/summing_up.hpp"

#include <strata/core/words.hpp>
#include <strata/reports/wording.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace strata {
namespace {

/// "0.31% to 12%", or where they reach very low, "2.1e-07 to 0.0031".
std::string range_text(const std::vector<double>& shares) {
  const auto [low, high] = std::ranges::minmax(shares);
  const auto text = [is_tiny = low > 0 && low < 1e-5](double share) {
    if (is_tiny) {
      return fmt::format("{:.2g}", share);
    }
    return share < 0.1 ? fmt::format("{:.2g}%", 100 * share) : fmt::format("{:.0f}%", 100 * share);
  };
  return text(low) + (text(low) == text(high) ? "" : " to " + text(high));
}

/// Counts verification results. A model that solves many problems at once has one for each.
struct StatusCounts {
  std::size_t solved = 0, unsolved = 0, unverified = 0;
  std::vector<double> errors, accuracies;

  std::size_t all() const { return solved + unsolved + unverified; }

  void add(const Value& model) {
    unverified += model.content.verification_results.empty() ? 1 : 0;
    for (const VerificationResult& result : model.content.verification_results) {
      solved += result.status == Status::solved ? 1 : 0;
      unsolved += result.status == Status::unsolved ? 1 : 0;
      unverified += result.status == Status::unverified ? 1 : 0;
      if (result.error_estimate) {
        errors.push_back(*result.error_estimate);
      }
      if (result.accuracy) {
        accuracies.push_back(*result.accuracy);
      }
    }
  }

  /// ", with estimated errors of 0.2% to 0.4%"
  std::string scores() const {
    std::vector<std::string> parts;
    if (!errors.empty()) {
      parts.push_back(fmt::format("{} of {} of the solution's spread",
                                  errors.size() > 1 ? "estimated errors" : "an estimated error",
                                  range_text(errors)));
    }
    if (!accuracies.empty()) {
      parts.push_back(fmt::format("{} of {}",
                                  accuracies.size() > 1 ? "test accuracies" : "a test accuracy",
                                  range_text(accuracies)));
    }
    return parts.empty() ? "" : ", with " + listed(parts);
  }

  /// "58 solved and 2 unsolved"
  std::string counts() const {
    std::vector<std::string> parts;
    for (const auto& [count, word] : {std::pair(solved, "solved"), std::pair(unsolved, "unsolved"),
                                      std::pair(unverified, "unverified")}) {
      if (count > 0) {
        parts.push_back(fmt::format("{} {}", count, word));
      }
    }
    return listed(parts);
  }
};

/// A stage's models, less those that an earlier stage has too.
struct StageModels {
  StageModels(const StageUse& stage, std::set<const Value*>& seen) {
    for (const StageUse::Instance& task : stage.tasks) {
      const Value& value = *task.value;
      if (value.kind() != Kind::model || !seen.insert(&value).second) {
        continue;
      }
      models.push_back(&value);
      status_counts.add(value);
      const std::optional<Caveat>& caveat = value.content.caveat;
      has_caveats |= caveat.has_value();
      are_controls &= caveat && caveat->is_control;
    }
  }

  std::vector<const Value*> models;
  StatusCounts status_counts;
  bool has_caveats = false;
  bool are_controls = true;
};

std::string summary_of(const StatusCounts& status_counts, bool is_in_doubt, bool are_all) {
  const std::size_t all = status_counts.all();
  if (status_counts.solved < all) {
    return fmt::format("{}: of {}, {}{}.", is_in_doubt ? "Not verified" : "Not checked",
                       counted(all, "network"), status_counts.counts(), status_counts.scores());
  }
  return fmt::format(
      "{}: {}{} {}{}.", status_counts.errors.empty() ? "Checked only against guessing" : "Verified",
      all == 1 ? "the network" : fmt::format("all {} networks", all),
      are_all ? "" : " that the findings rely on",
      status_counts.errors.empty() ? "beat the commonest class" : "solved the problem",
      status_counts.scores());
}

bool has_several_seeds(const StageUse& stage) {
  const auto seed_of = [](const StageUse::Instance& task) {
    const auto found = std::ranges::find(task.parameters, "seed", &Setting::Member::key);
    return found != task.parameters.end() ? found->value : Setting();
  };
  return std::ranges::any_of(stage.tasks, [&](const StageUse::Instance& task) {
    return seed_of(task) != seed_of(stage.tasks.front());
  });
}

bool has_activations(const StageUse& stage) {
  return stage.tasks.front().value->kind() == Kind::activations;
}

} // namespace

std::string title_of(const std::string& name, const std::string& title) {
  return title.empty() ? as_heading(name) : title;
}

Verification verification_of(const std::vector<StageUse>& stages,
                             const std::set<std::string>& in_doubt) {
  Verification found;
  StatusCounts relied_on;
  std::set<const Value*> seen;
  bool are_all = true;
  bool is_repeated = false;
  for (const StageUse& stage : stages) {
    const StageModels own(stage, seen);
    if (own.models.empty()) {
      continue;
    }
    // Where no fault gets through, a later stage measures the failures, as the transfer test does.
    const bool may_fail = own.has_caveats && !in_doubt.contains(stage.name);
    are_all &= !may_fail;
    is_repeated |= has_several_seeds(stage);
    if (!may_fail) {
      std::ranges::for_each(own.models, [&](const Value* model) { relied_on.add(*model); });
    }
    const std::string title = title_of(stage.name, stage.title);
    found.details.push_back(
        own.are_controls
            ? fmt::format("{}: {}, not meant to solve anything.", title,
                          counted(own.models.size(), "control"))
            : fmt::format("{}: {}{}.{}", title, own.status_counts.counts(),
                          own.status_counts.scores(),
                          may_fail ? " These may fail, and the findings allow for that." : ""));
  }
  if (relied_on.all() > 0) {
    found.summary = summary_of(relied_on, !in_doubt.empty(), are_all);
    if (!is_repeated) {
      found.summary += " There is one seed, so nothing shows how much another would differ.";
    }
    found.is_sound =
        in_doubt.empty() && relied_on.solved == relied_on.all() && !relied_on.errors.empty();
    if (found.details.size() == 1) {
      found.details.clear();
    }
  } else if (!found.details.empty()) {
    found.summary = "The findings rest on no network that had to solve its problem.";
  } else if (std::ranges::any_of(stages, has_activations)) {
    found.summary = "Not checked: the networks were trained elsewhere, and only their activations "
                    "were read.";
  }
  return found;
}

} // namespace strata
