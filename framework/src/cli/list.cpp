#include "cli/pipeline_options.hpp"
#include "sdk/core/json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace strata::cli {
namespace {

int list(const Arguments& arguments) {
  const Registry registry = Registry::standard();
  if (arguments.has("names")) {
    const std::vector<std::string> names = registry.get_names();
    fmt::print("{}\n", arguments.has("json") ? Json(names).dump(1)
                                             : fmt::to_string(fmt::join(names, "\n")));
    return done;
  }
  const auto& plugins = registry.all();
  print_notes(registry.notes());
  Json json = Json::array();
  for (const auto& [name, plugin] : plugins) {
    if (arguments.has("json")) {
      json.push_back({{"name", name},
                      {"summary", plugin.entry->summary},
                      {"makes", name_of(plugin.entry->output)},
                      {"path", plugin.path.string()}});
    } else {
      fmt::print("{:<22} {}\n", name, plugin.entry->summary);
    }
  }
  fmt::print("{}", arguments.has("json") ? json.dump(1) + '\n' : "");
  return done;
}

} // namespace

Command list_command() {
  return {"list", "", "List the plugins.",
          0,      0,  {json_option, {"names", "", "Print only the names."}},
          list};
}

} // namespace strata::cli
