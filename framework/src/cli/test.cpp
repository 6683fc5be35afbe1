#include "cli/command.hpp"
#include "conformance/checks.hpp"

#include <fmt/format.h>

namespace strata::cli {
namespace {

int test(const Arguments& arguments) {
  Registry registry = Registry::standard();
  registry.ensure_built(arguments.words);
  std::vector<const Plugin*> plugins;
  for (const std::string& word :
       arguments.words.empty() ? keys_of(registry.all()) : arguments.words) {
    const bool is_path =
        word.ends_with(".so") || word.ends_with(".py") || std::filesystem::is_directory(word);
    std::ranges::copy(is_path ? registry.load(word) : std::vector{&registry.get(word)},
                      std::back_inserter(plugins));
  }
  if (plugins.empty()) {
    throw Error(ErrorCode::invalid_plugin, "There is no plugin library there. Has it been built?");
  }
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::size_t skipped = 0;
  for (const Plugin* plugin : plugins) {
    fmt::print("{}\n", plugin->name());
    for (const Check& check : checks_of(subject_of(*plugin, arguments.all("set")))) {
      try {
        check.test();
        fmt::print("  ok      {}\n", check.claim);
        ++passed;
      } catch (const Skipped& skip) {
        fmt::print("  skipped {}\n          {}\n", check.claim, skip.reason);
        ++skipped;
      } catch (...) {
        fmt::print("  FAILED  {}\n          {}\n", check.claim, capture_current_error().what());
        ++failed;
      }
    }
  }
  fmt::print("{} checks hold, and {} do not.{}\n", passed, failed,
             skipped > 0 ? fmt::format(" {} could not be made.", skipped) : "");
  return failed > 0 ? task_failed : done;
}

} // namespace

Command test_command() {
  return {"test",
          "[PLUGIN]...",
          "Check plugins, by name or path, against what their kinds check.",
          0,
          any_number,
          {{"set", "KEY=VALUE", "A parameter to test at, besides those of the plugin's example."}},
          test};
}

} // namespace strata::cli
