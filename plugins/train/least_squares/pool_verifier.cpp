#include "pool_verifier.hpp"

#include <strata/core/words.hpp>
#include <strata/pde/narrow_features.hpp>
#include <strata/verification/scoring.hpp>

#include <fmt/format.h>

#include <ranges>
#include <set>

namespace least_squares {
namespace {

/// If the solver's relative residual exceeds this, its estimate is no evidence of a small error.
constexpr double max_relative_residual = 1e-3;
/// A numerical reference does not resolve errors under this fraction of `error_limit`.
constexpr double reference_resolution = 0.02;
/// An estimate over this many times `error_limit` is unsolved without verification.
constexpr double gross_error_factor = 4;
constexpr const char* enlarge_pool_hint =
    "The pool does not reach this problem. Add donors that are nearer to it, or more `layers`, or "
    "use `train.auto`.";

/// Returns the number in `column` of the row `member` of `summary`, or infinity for an empty cell.
double get_summary_number(const Table& summary, std::size_t member, const char* column) {
  return to_number(summary.rows[member][summary.index(column)]).value_or(HUGE_VAL);
}

/// Returns a function from a member to its error estimate in `summary`.
auto make_estimate_getter(const Table& summary) {
  return [&summary](std::size_t member) {
    return get_summary_number(summary, member, "error_estimate");
  };
}

} // namespace

VerificationOptions PoolVerifier::select_options(const Table& summary, std::size_t member,
                                                 bool needs_reference) const {
  const double estimate = get_summary_number(summary, member, "error_estimate");
  const bool is_estimate_valid =
      get_summary_number(summary, member, "residual") <= max_relative_residual;
  VerificationOptions member_options = options;
  if (estimate > gross_error_factor * options.error_limit) {
    member_options.verify = false;
    member_options.own_estimate = estimate;
  } else if (options.verify && is_estimate_valid) {
    member_options.verify = needs_reference;
    member_options.own_estimate = estimate;
  }
  return member_options;
}

Caveat PoolVerifier::make_pool_caveat(const Assessment& assessment, const std::string& scope,
                                      const Task& task) const {
  const std::string cause = assessment.cause.empty()
                                ? fmt::format("its error is about {:.2g}, and the limit {:g}",
                                              assessment.error.value_or(1), options.error_limit)
                                : assessment.cause;
  // The features of a control are expected to fail.
  const bool is_control = std::ranges::any_of(
      task.caveats(pool), [](const TaskCaveat& inherited) { return inherited.caveat.is_control; });
  return {.cause = fmt::format("{}{}: {}", to_string(assessment.status), scope, cause),
          .hint = assessment.hint.empty() ? enlarge_pool_hint : assessment.hint,
          .is_control = is_control,
          .kind = to_caveat_kind(assessment.status)};
}

Assessment PoolVerifier::assess_extracted_member(const Model& model, std::size_t member,
                                                 const VerificationOptions& member_options,
                                                 Task& task) const {
  const Input<Problem>& problem = problems[member];
  Model extracted;
  solver.outline_model({&problem, 1}, extracted);
  // The weights are the fixed ones, each member's matrix, and then each member's biases.
  const std::span all_weights(std::get<std::vector<double>>(model.content.checkpoints.back()));
  const std::size_t unknown_count = problem->outputs.size();
  const std::size_t matrix_size = unknown_count * pool.features();
  const std::size_t fixed_count = model.parameters.blocks.back().first;
  std::vector<double> weights(std::from_range, all_weights.first(fixed_count));
  weights.append_range(all_weights.subspan(fixed_count + member * matrix_size, matrix_size));
  weights.append_range(all_weights.last(model.problem->outputs.size())
                           .subspan(member * unknown_count, unknown_count));
  extracted.content.checkpoints = {std::move(weights)};
  return assess_predictions(
      *problem, [&](const Batch& batch) { return extracted.predict(batch); }, member_options, task);
}

Assessment PoolVerifier::assess_member(const Model& model, std::size_t member, bool needs_reference,
                                       Task& task) const {
  task.progress(1);
  // Both of the solver's solutions would miss a narrow feature, and so agree.
  needs_reference = needs_reference || has_narrow_features(*problems[member]->equations);
  VerificationOptions member_options =
      select_options(model.table("summary"), member, needs_reference);
  member_options.draws = false;
  // The scored members are evenly spaced.
  const bool is_scored = member * scored_member_count % problems.size() < scored_member_count;
  if (needs_reference || is_scored || !member_options.own_estimate) {
    return assess_extracted_member(model, member, member_options, task);
  }
  return {.scores = {Cell()},
          .status = member_options.own_estimate <= options.error_limit ? Status::solved
                                                                       : Status::unsolved,
          .error = member_options.own_estimate};
}

void PoolVerifier::assess_group(const Model& model, const std::vector<std::size_t>& group,
                                std::vector<Assessment>& assessments, Task& task) const {
  const auto get_estimate = make_estimate_getter(model.table("summary"));
  std::vector<std::size_t> within_limit = group;
  std::erase_if(within_limit,
                [&](std::size_t member) { return get_estimate(member) > options.error_limit; });
  std::set<std::size_t> samples;
  if (!within_limit.empty()) {
    samples = {within_limit.front(), within_limit.back(),
               std::ranges::max(within_limit, {}, get_estimate)};
  }
  bool is_refuted = false;
  for (const std::size_t member : samples) {
    assessments[member] = assess_member(model, member, true, task);
    const double max_error =
        std::max(2 * get_estimate(member), reference_resolution * options.error_limit);
    is_refuted = is_refuted || assessments[member].error.value_or(HUGE_VAL) > max_error;
  }
  for (const std::size_t member : group) {
    if (!samples.contains(member)) {
      assessments[member] = assess_member(model, member, is_refuted, task);
    }
  }
}

void PoolVerifier::score_members(Model& model, Task& task) const {
  Table& summary = model.table("summary");
  const auto members = std::views::iota(0UZ, problems.size());
  std::map<double, std::vector<std::size_t>> groups;
  for (const std::size_t member : members) {
    groups[get_summary_number(summary, member, "factorisation")].push_back(member);
  }
  std::vector<Assessment> assessments(members.size());
  for (const std::vector<std::size_t>& group : std::views::values(groups)) {
    assess_group(model, group, assessments, task);
  }
  std::vector<VerificationResult> results;
  std::vector<std::size_t> failed_members;
  for (const std::size_t member : members) {
    const Assessment& assessment = assessments[member];
    results.push_back({.status = assessment.status, .error_estimate = assessment.error});
    std::vector<Cell>& row = summary.rows[member];
    row[summary.index("error")] = assessment.scores.front();
    row[summary.index("status")] = to_string(assessment.status);
    row[summary.index("error_estimate")] = assessment.error ? Cell(*assessment.error) : Cell();
    if (assessment.status != Status::solved) {
      failed_members.push_back(member);
    }
  }
  model.content.verification_results = std::move(results);

  const auto get_estimate = make_estimate_getter(summary);
  const std::size_t worst_member = std::ranges::max(members, {}, get_estimate);
  for (Figure& figure :
       assess_extracted_member(model, worst_member, {.verify = false}, task).figures) {
    figure.title += " of the worst member, " + to_text(model.members[worst_member]);
    model.content.figures.push_back(std::move(figure));
  }
  const std::string member_count_text = counted(members.size(), "member");
  if (failed_members.empty()) {
    model.content.verdicts = {fmt::format("Solved: the largest error among {} is about {:.2g}.",
                                          member_count_text, get_estimate(worst_member))};
    return;
  }
  const std::size_t first_failed = failed_members.front();
  model.content.caveat =
      make_pool_caveat(assessments[first_failed],
                       fmt::format(" for {} of its {}, first for {}", failed_members.size(),
                                   member_count_text, to_text(model.members[first_failed])),
                       task);
}

void PoolVerifier::score_single_problem(Model& model, Task& task) const {
  const Assessment assessment = score_model(
      model, *model.problem, select_options(model.table("summary"), 0, true), task, model);
  if (assessment.status == Status::solved) {
    model.content.verdicts.insert(
        model.content.verdicts.begin(),
        fmt::format("Solved: the error is about {:.2g}.", *assessment.error));
  } else {
    model.content.caveat = make_pool_caveat(assessment, "", task);
  }
}

} // namespace least_squares
