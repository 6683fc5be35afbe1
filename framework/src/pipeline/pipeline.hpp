#pragma once

#include "pipeline/dag.hpp"
#include "pipeline/reference.hpp"
#include "pipeline/slurm_settings.hpp"
#include "plugin/registry.hpp"

namespace strata {

/// One entry of `only`: the values to keep, or the bounds to keep within.
struct Filter {
  AxisColumn column;
  SourceLocation location;
  Setting::List values;
  Setting from, to;
  std::set<std::size_t> axes; ///< All that it reads.
};

/// A `[stage.NAME]` table, checked as far as that goes without its inputs' tasks.
struct StageSpec {
  std::string name;
  const Node* node = nullptr;
  std::set<const Plugin*> plugins; ///< One, unless `use` has an axis.
  Setting::Map parameters;         ///< Before their axes are filled in.
  std::vector<Reference> references;
  std::set<std::size_t> own_axes; ///< Those in `use` and in the parameters.
  std::vector<std::size_t> over;
  std::vector<Filter> filters;
  bool is_report = false;
  bool is_sound = true;    ///< No fault was found in it.
  std::string title, note; ///< For reports. Both may be empty.

  /// Where a key, or a path below it such as "conditions[1].hold", was written.
  SourceLocation locate(const std::string& path, std::optional<std::size_t> offset = {}) const;
  /// Returns `error` as a diagnostic of this stage. It is located at the key of `error`, or at the
  /// stage's name if the pipeline does not set that key.
  Diagnostic make_diagnostic(const ParameterError& error) const;
  const Plugin& plugin(const Registry& registry, const Axes& axes, const Assignment& at) const;
  /// The stage's `use`, with the axis values of `assignment` substituted.
  std::string get_plugin_name(const Axes& axes, const Assignment& assignment) const;
  /// "kind.one, kind.other"
  std::string plugin_names() const;
};

/// A pipeline file's stages and axes. Faults go to `diagnostics`, and reading goes on after them.
class Pipeline {
public:
  /// If any stages are `wanted`, those that they do not need are left out of `order`, and their
  /// faults do not count.
  Pipeline(std::filesystem::path path, Node parsed, Registry& registry, Diagnostics& diagnostics,
           const std::vector<std::string>& wanted);

  std::filesystem::path file;
  std::unique_ptr<const Node> document;
  std::string title;
  Axes axes;
  SlurmSettings slurm;
  std::vector<StageSpec> stages;
  Dag graph;
  std::vector<std::size_t> order; ///< Each stage after its inputs.

private:
  void link(std::vector<Diagnostics>& diagnostics_by_stage);
  void keep_only(const std::vector<std::string>& wanted);
};

} // namespace strata
