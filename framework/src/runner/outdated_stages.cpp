#include "runner/outdated_stages.hpp"

#include <algorithm>

namespace strata {
namespace {

class StageClassifier {
public:
  StageClassifier(const Run& run, const Author& author, const Record& record)
      : run_(run), pipeline_(run.plan.pipeline), author_(author), record_(record),
        states_(pipeline_.stages.size()) {}

  MismatchedStages classify_stages() {
    for (const std::size_t stage : pipeline_.order) {
      classify_planned_stage(stage);
    }
    for (const auto& [name, files] : record_.files()) {
      const auto it = std::ranges::find(pipeline_.stages, name, &StageSpec::name);
      const auto stage = static_cast<std::size_t>(it - pipeline_.stages.begin());
      if (it == pipeline_.stages.end()) {
        const bool is_outdated = has_any_change() || has_same_overrides(name);
        (is_outdated ? result_.outdated : result_.overridden).insert(name);
      } else if (run_.plan.instances[stage].empty() && may_rest_on_change(stage)) {
        result_.outdated.insert(name);
      }
    }
    return result_;
  }

private:
  struct StageState {
    bool is_changed = false;         ///< The run replaces or removes its results.
    bool has_other_settings = false; ///< It or an upstream stage was recorded with other settings.
    bool has_other_failures = false; ///< In the run, other tasks of it or upstream are missing.
  };

  bool has_any_change() const { return std::ranges::any_of(states_, &StageState::is_changed); }

  bool has_same_overrides(const std::string& name) const {
    return record_.get_overrides(name) == author_.overrides;
  }

  bool has_input_with(std::size_t stage, bool StageState::* flag) const {
    return std::ranges::any_of(pipeline_.graph.inputs(stage),
                               [&](std::size_t input) { return states_[input].*flag; });
  }

  /// For a stage that was not planned. The inputs of an invalid stage may be unknown.
  bool may_rest_on_change(std::size_t stage) const {
    return std::ranges::any_of(pipeline_.graph.upstream({stage}), [this](std::size_t source) {
      return states_[source].is_changed || (!pipeline_.stages[source].is_sound && has_any_change());
    });
  }

  void classify_planned_stage(std::size_t stage) {
    const std::string& name = run_.plan.name(stage);
    const bool is_in_run = run_.includes(stage);
    StageState& state = states_[stage];
    state.has_other_failures = has_input_with(stage, &StageState::has_other_failures);
    state.has_other_settings = has_input_with(stage, &StageState::has_other_settings);
    if (!is_in_run && !record_.files().contains(name)) {
      state.is_changed = has_input_with(stage, &StageState::is_changed);
      return;
    }
    bool is_partly_in_run = false;
    bool depends_on_trace = false;
    for (const Instance& instance : run_.plan.instances[stage]) {
      run_.keys.resolve(instance.task);
      is_partly_in_run |= std::ranges::binary_search(run_.selected, instance.task);
      depends_on_trace |= run_.keys.depends_on_trace(instance.task);
    }
    const Record::Differences differences = record_.compare_stage(run_, stage);
    state.has_other_settings |= differences.in_keys && differences.in_settings;
    if (is_in_run) {
      state.is_changed = differences.in_keys;
      state.has_other_failures |= !differences.in_keys && differences.in_failures;
      return;
    }
    // A report lists the missing tasks, which are not in its key.
    const bool lists_other_failures = pipeline_.stages[stage].is_report && state.has_other_failures;
    if (!lists_other_failures && !differences.in_keys) {
      return;
    }
    if (lists_other_failures || is_partly_in_run ||
        has_input_with(stage, &StageState::is_changed)) {
      state.is_changed = true;
    } else if (state.has_other_settings && !has_same_overrides(name)) {
      result_.overridden.insert(name);
    } else {
      // Rebuilding strata changes every key, and does not by itself invalidate a result.
      state.is_changed = state.has_other_settings || differences.in_recipes || depends_on_trace;
    }
    if (state.is_changed) {
      result_.outdated.insert(name);
    }
  }

  const Run& run_;
  const Pipeline& pipeline_;
  const Author& author_;
  const Record& record_;
  std::vector<StageState> states_; ///< By stage.
  MismatchedStages result_;
};

} // namespace

MismatchedStages find_mismatched_stages(const Run& run, const Author& author,
                                        const Record& record) {
  return StageClassifier(run, author, record).classify_stages();
}

} // namespace strata
