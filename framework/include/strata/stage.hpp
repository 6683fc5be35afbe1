#pragma once

#include <strata/core/error.hpp>
#include <strata/core/schema.hpp>
#include <strata/core/task.hpp>

namespace strata {

/// All that the runner knows of a plugin. It makes one for each task, fills the members that
/// `declare` binds, and calls `make_outline` while planning and `fill` if the task is not cached.
class AnyStage {
public:
  static constexpr const char* details = ""; ///< More of the manual than the `summary` line.
  static constexpr const char* example = ""; ///< Lines of TOML that follow `use = ".."`.

  virtual ~AnyStage() = default;
  virtual void declare(Schema& /*schema*/) {}
  virtual std::shared_ptr<Value> make_outline(std::uint64_t id) const = 0;
  virtual void fill(Value& value, Task& task) const = 0;

  /// If so, `run` sees only the substance of its inputs, and `score` follows it and sees the rest,
  /// such as a problem's known solution. The cache keeps the two apart, so that when only the rest
  /// changes, only `score` runs again. Trainers do this. Only `score` may call the library
  /// `verification`, whose code is not in the key of `run`.
  virtual bool scores_apart() const { return false; }
  virtual void add_scores(Value& value, Task& task) const = 0;

protected:
  static void set_id(Value& value, std::uint64_t id) { value.id_ = id; }
};

/// A stage that makes a value of type `Made`.
template <class Made> class Stage : public AnyStage {
public:
  using Output = Made;

  /// Describes the value without its numbers, from the parameters and the inputs' outlines. It must
  /// be quick. What it throws is a fault in the pipeline, reported before any work starts.
  virtual void outline(Made& made) const = 0;
  /// Fills `made.content`, and nothing else of it, since only that comes back from the cache.
  virtual void run(Made& /*made*/, Task& /*task*/) const {}

  /// With `scores_apart`: adds to the content that `run` made, but leaves its checkpoints.
  virtual void score(Made& /*made*/, Task& /*task*/) const {}

  std::shared_ptr<Value> make_outline(std::uint64_t id) const final {
    auto made = std::make_shared<Made>();
    set_id(*made, id);
    outline(*made);
    return made;
  }
  void fill(Value& value, Task& task) const final { run(static_cast<Made&>(value), task); }
  void add_scores(Value& value, Task& task) const final { score(static_cast<Made&>(value), task); }
};

/// Changes whenever a plugin that was built against earlier headers must be built again.
inline constexpr std::uint32_t sdk_version = 3;

struct PluginEntry {
  const char* name;
  const char* summary;
  const char* details;
  const char* example;
  Kind output;
  std::unique_ptr<AnyStage> (*create)();
};

template <class Plugin> constexpr PluginEntry plugin_entry(const char* name) {
  return {name,
          Plugin::summary,
          Plugin::details,
          Plugin::example,
          *Plugin::Output::static_kind,
          []() -> std::unique_ptr<AnyStage> { return std::make_unique<Plugin>(); }};
}

} // namespace strata

/// Makes a shared library the plugin `name`. The runner checks the version, which has C linkage,
/// before it touches any C++ object.
#define STRATA_PLUGIN(name, Plugin)                                                                \
  extern "C" [[gnu::visibility("default")]] std::uint32_t strata_sdk_version() {                   \
    return strata::sdk_version;                                                                    \
  }                                                                                                \
  extern "C" [[gnu::visibility("default")]] const strata::PluginEntry* strata_plugin() {           \
    static constexpr auto entry = strata::plugin_entry<Plugin>(name);                              \
    return &entry;                                                                                 \
  }                                                                                                \
  static_assert(true)
