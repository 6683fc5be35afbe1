#pragma once

#include "pipeline/plan.hpp"
#include "plugin/call.hpp"

namespace strata {

/// Fills a plan, stage by stage: checks parameters, hashes ids and keys, and makes outlines.
class Planner {
public:
  Planner(Plan& plan, const Registry& registry, Diagnostics& diagnostics)
      : plan_(plan), registry_(registry), diagnostics_(diagnostics) {}

  /// Its inputs must have been added. If it or they are faulty, it gets no instances.
  void add_stage(std::size_t index);

private:
  /// The texts whose hashes are a task's id and keys.
  struct Identity {
    std::string id, key, work_key;
  };

  void check_parameters_alone(const StageSpec& stage);
  void set_parameters(const StageSpec& stage, const Assignment& at, PlannedTask& task,
                      Identity& identity);
  Setting watch_files(Setting& paths, const std::filesystem::path& folder, bool is_default,
                      PlannedTask& task);
  Inputs inputs(const StageSpec& stage, const Expansion& expansion, const Combination& combination,
                Identity& identity);
  std::string report_context(std::size_t stage) const;
  void add_instance(std::size_t index, const Expansion& expansion, const Combination& combination);
  void check_outline(const StageSpec& stage, const Value& value);

  Plan& plan_;
  const Registry& registry_;
  Diagnostics& diagnostics_;
  std::map<Digest, std::size_t> task_of_key_;
  std::map<std::filesystem::path, std::size_t> file_of_path_;
  std::set<std::string> report_files_;
};

} // namespace strata
