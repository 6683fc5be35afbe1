#pragma once

#include "pipeline/plan.hpp"

namespace strata {

/// The stages and tasks that a task is made from, as a report tells of them.
std::vector<StageUse> stages_behind(const Plan& plan, std::size_t task);

/// What a report may tell of a stage, and no key of its tasks covers: its name and title, its axes'
/// values, and the names of its files.
std::string told_of(const Plan& plan, std::size_t stage);

/// For a task whose plugin does not state its methods: its summary and its parameters.
std::vector<std::string> plain_methods(const PlannedTask& task, const StageSpec& stage);

/// Text that tells any two sets of labels apart.
std::string fingerprint(const Labels& labels);

} // namespace strata
