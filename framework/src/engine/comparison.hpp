// Compares two sets of activations, for `strata compare` and for other front ends.
#pragma once

#include "engine/study.hpp"

namespace strata {

struct MeasureChoice {
  std::string name;  ///< "cka", in full "similarity.cka", or a Python file of one measure.
  Setting::Map keys; ///< Without any of the measure's own, it gets those of its example too.
};

/// Text in it is taken as it is: a `$` names no axis.
struct ComparisonOptions {
  std::string title;
  Setting::Map a, b; ///< Keys of `data.arrays`, such as `path` and `layout`. Paths are absolute.
  std::vector<MeasureChoice> measures; ///< With none, CKA.
  /// For each side that has no `mask` key: an absolute path, or the name of an array in its file.
  std::optional<std::string> mask;
  /// For each measure that has no such key.
  std::optional<std::string> positions;
  std::optional<std::size_t> resamples, permutations;
};

/// A comparison is a pipeline, which a template holds. Its stages `a` and `b` read the sides.
class ComparisonPipeline {
public:
  /// Throws Error at an unknown measure.
  explicit ComparisonPipeline(const ComparisonOptions& options,
                              Registry registry = Registry::standard());

  /// Call it once, since the study takes the registry. Throws Error with the faults' causes.
  Study study(bool with_report);
  /// After that study has run: each measure's table `pairs`, figure and verdict.
  std::vector<Labelled<Value>> findings(const Study& study) const;

  Registry registry;
  Node document;
  std::vector<std::string> names; ///< Of the stages that hold the findings, one for each measure.

private:
  std::vector<Node>& stages() { return document.children.front().children; }
  Node pattern(const char* name) const { return *document.find("stage")->find(name); }
  void set(const std::string& stage, const std::string& key, const Setting& value);
  void add_measure(const MeasureChoice& measure, const ComparisonOptions& options);
};

} // namespace strata
