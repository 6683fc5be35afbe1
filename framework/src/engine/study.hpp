#pragma once

#include "pipeline/plan.hpp"

#include <atomic>

namespace strata {

/// A pipeline that is checked and planned, with its plugins. Running it fills its values, so it
/// serves one run.
class Study {
public:
  /// Reads a pipeline's file, with each of `overrides` as a `--set KEY=VALUE`. With no `stages`,
  /// all are meant. Faults in stages that those do not need are no obstacle. Throws BadPipeline or
  /// Error.
  explicit Study(const std::filesystem::path& file, const std::vector<std::string>& stages = {},
                 const std::vector<std::string>& overrides = {},
                 Registry registry = Registry::standard());
  /// The same for a pipeline that has no file. Its paths are relative to the folder in `name`,
  /// which also tells its results from others'. `document` already includes `overrides`.
  Study(const std::string& name, const Node& document, const std::vector<std::string>& stages,
        Registry registry, const std::vector<std::string>& overrides = {});
  Study(const Study&) = delete;

  /// For the engine, as a run begins. Throws Error the second time.
  void claim();
  /// "results/" and the file's name.
  std::filesystem::path usual_results_folder() const;

  const std::filesystem::path file; ///< Empty if there is none.
  const std::vector<std::string> stages, overrides;
  Registry registry;
  std::vector<std::string> notes; ///< What the user should know of it, as sentences.
  const Plan plan;
  const std::vector<std::size_t> selected; ///< The tasks of `stages`, and all that they need.

private:
  Plan make_plan(const std::filesystem::path& name, const Node& document);
  void gather_notes();

  std::atomic<bool> is_claimed_ = false;
};

} // namespace strata
