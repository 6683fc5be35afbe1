// Python functions as plugins. Each is described by an object of strata/_plugins.py.
#pragma once

#include "convert.hpp"
#include "host.hpp"
#include "plugin/registry.hpp"
#include "plugin/traced_stage.hpp"

namespace strata::python {

/// For a job's thread: the standard plugins, and those of a list of descriptions.
Registry registry_with(Host& host, nb::handle descriptions);
/// The registry's `ScriptLoader`.
std::vector<Plugin> load_script(const std::filesystem::path& script);

/// The values that a task gives to a function's parameters.
class Arguments {
public:
  /// Needs the GIL.
  explicit Arguments(nb::handle description);
  /// Throws Error if the schema already has one of their names.
  void declare(Schema& schema);
  /// Needs the GIL. It leaves out those that keep their defaults.
  nb::object given() const { return to_python(Setting{given_}); }

private:
  std::vector<Parameter> parameters_;
  Setting::Map given_;
};

/// Implements `TracedStage::is_trace_current` for a task. Call it without the GIL.
bool validate_trace(Host& host, nb::handle description, const Arguments& arguments,
                    const std::string& trace);

using StageMaker = std::function<std::unique_ptr<AnyStage>()>;

/// Both need the GIL, and what they return does not.
StageMaker measure_maker(Host& host, nb::handle description);
StageMaker stage_maker(Host& host, nb::handle description);

} // namespace strata::python
