#include "cli/command.hpp"
#include "plugin/registry.hpp"
#include "runner/files.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace strata::cli {
namespace {

namespace fs = std::filesystem;

/// The kinds of project, each with the prefix of its plugin's name.
const std::map<std::string, std::string> kinds{{"pde", "pde"},
                                               {"metric", "similarity"},
                                               {"network", "network"},
                                               {"reporter", "report"},
                                               {"pipeline", ""}};

const std::map<std::string, std::string> python_kinds{{"metric", "similarity"},
                                                      {"stage", "python"}};

void write_from(const fs::path& pattern, const fs::path& path,
                const std::map<std::string, std::string>& words) {
  auto text = read_file(install_prefix() / "share/strata/templates" / pattern);
  if (!text) {
    throw Error(ErrorCode::unreadable_file,
                fmt::format("The template {} is missing from this installation.", pattern.string()),
                {{"file", pattern.string()}});
  }
  for (const auto& [word, meaning] : words) {
    boost::replace_all(*text, "%" + word + "%", meaning);
  }
  write_file(path, *text);
}

int create(const Arguments& arguments) {
  const std::string& kind = arguments.words[0];
  const bool is_python = arguments.has("python");
  if (is_python ? !python_kinds.contains(kind) : kind == "stage") {
    throw Error(ErrorCode::conflicting_keys, is_python
                                                 ? "A plugin in Python is a metric or a stage."
                                                 : "A stage starts only in Python. Add --python.");
  }
  if (!is_python && !kinds.contains(kind)) {
    const Error error =
        make_unknown_name_error(fmt::format("There is no kind '{}'.", kind), kind, keys_of(kinds));
    throw Error(error,
                fmt::format("{} The kinds are {}.", error.what(), fmt::join(keys_of(kinds), ", ")));
  }
  fs::path path = arguments.words[1];
  if (kind == "pipeline" && path.extension() != ".toml") {
    path += ".toml";
  }
  if (fs::exists(fs::symlink_status(path))) {
    throw Error(ErrorCode::duplicate_name,
                fmt::format("{} is already there, and will not be overwritten.", path.string()),
                {{"file", path.string()}});
  }
  if (kind == "pipeline") {
    write_from("pipeline.toml", path, {});
    fmt::print("Wrote {0}. Run it with:\n\n  strata run {0}\n", path.string());
    return done;
  }
  const std::string name = path.filename();
  if (name.empty() || name[0] < 'a' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw Error(
        ErrorCode::syntax_error,
        fmt::format("'{}' cannot be a plugin's name. Use small letters, digits and '_'.", name),
        {{"name", name}});
  }
  const std::string plugin = (is_python ? python_kinds : kinds).at(kind) + "." + name;
  if (std::ranges::contains(Registry::standard().get_names(), plugin)) {
    throw Error(ErrorCode::duplicate_name,
                fmt::format("There already is a plugin '{}'. Choose another name.", plugin),
                {{"name", plugin}});
  }
  const std::map<std::string, std::string> words{{"NAME", name},
                                                 {"PLUGIN", plugin},
                                                 {"PREFIX", install_prefix()},
                                                 {"SOURCE", is_python ? name + ".py" : "build"}};
  write_from(kind + "/pipeline.toml", path / "pipeline.toml", words);
  if (is_python) {
    write_from(kind + "/plugin.py.in", path / (name + ".py"), words);
    fmt::print("Wrote the plugin {1}. Test and use it with:\n\n  cd {0}\n"
               "  strata test {2}.py\n  strata run pipeline.toml\n",
               path.string(), plugin, name);
    return done;
  }
  write_from("CMakeLists.txt.in", path / "CMakeLists.txt", words);
  write_from(kind + "/plugin.cpp.in", path / (name + ".cpp"), words);
  fmt::print("Wrote the plugin {1}. Build, test and use it with:\n\n  cd {0}\n"
             "  cmake -B build && cmake --build build && ctest --test-dir build\n  strata run "
             "pipeline.toml\n",
             path.string(), plugin);
  return done;
}

} // namespace

Command new_command() {
  return {"new",
          "KIND NAME",
          "Start a pde, metric, network, reporter or pipeline that works.",
          2,
          2,
          {{"python", "",
            "Write it in Python: a metric, or a stage that makes activations or tables."}},
          create};
}

} // namespace strata::cli
