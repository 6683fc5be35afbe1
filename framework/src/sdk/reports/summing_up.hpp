#pragma once

#include <strata/reports/document.hpp>

#include <set>

namespace strata {

/// What some tasks' verdicts come to.
struct Answer {
  std::vector<std::string> sentences; ///< At most three.
  std::vector<std::string> further;   ///< The rest of the verdicts.
};

/// `sound` are those of a stage's `tasks` that are in no doubt.
Answer answer_of(const std::vector<Labelled<Value>>& sound, std::size_t tasks);
/// Their verdicts after their labels, or only once if all have the same.
std::vector<std::string> findings_of(const std::vector<Labelled<Value>>& sound, std::size_t tasks,
                                     const Conclusions& conclusions);

/// `in_doubt` names the stages whose faults reach what is shown.
Verification verification_of(const std::vector<StageUse>& stages,
                             const std::set<std::string>& in_doubt);

/// Fills `methods`, `citations` and `parameters`.
void add_methods(const std::vector<StageUse>& stages, Document& document);

/// A stage's `title`, or else its name in words.
std::string title_of(const std::string& name, const std::string& title);

} // namespace strata
