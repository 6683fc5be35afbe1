#include "conformance/checks.hpp"
#include "pipeline/document.hpp"

#include <strata/reporter.hpp>
#include <strata/similarity/comparison.hpp>
#include <strata/trainer.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace strata {
namespace {

void check_manual(const Plugin& plugin) {
  const std::string name = plugin.name();
  if (std::ranges::count(name, '.') != 1 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") != std::string::npos) {
    throw Error("A plugin's name is kind.name, in small letters, digits and '_'.");
  }
  std::set<std::string> keys{"use", "over", "only"};
  const auto check = [&](const auto& item) {
    if (!keys.insert(item.name).second || item.doc.empty()) {
      throw Error(fmt::format("The key `{}` {}.", item.name,
                              item.doc.empty() ? "has no description" : "is taken"));
    }
  };
  std::ranges::for_each(plugin.schema.inputs, check);
  std::ranges::for_each(plugin.schema.parameters, check);
  for (const Parameter& parameter : plugin.schema.parameters) {
    if (!parameter.default_value.empty()) {
      parameter.checked(parameter.default_value);
    }
  }
  Diagnostics faults;
  parse_document({"its example", plugin.entry->example})
      .check_keys({keys.begin(), keys.end()}, name, faults);
  faults.raise();
}

template <class Base> bool is(const Plugin& plugin) {
  return dynamic_cast<const Base*>(plugin.blank.get()) != nullptr;
}

using MakeChecks = std::vector<Check> (*)(const Subject&);

/// Null for a kind that promises no more than every plugin does.
MakeChecks maker_for(const Plugin& plugin) {
  if (is<Comparison>(plugin)) {
    return measure_checks;
  }
  if (plugin.is_script) {
    return script_checks;
  }
  if (is<Trainer>(plugin)) {
    return trainer_checks;
  }
  if (is<Reporter>(plugin)) {
    return reporter_checks;
  }
  if (plugin.entry->output == Kind::problem) {
    return problem_checks;
  }
  return plugin.entry->output == Kind::network ? network_checks : nullptr;
}

/// Throws Skipped if it needs what no example can give, and Error if it needs any other key.
void require_keys(const Subject& subject) {
  const Plugin& plugin = subject.plugin;
  const bool is_given_inputs =
      is<Comparison>(plugin) || is<Trainer>(plugin) || is<Reporter>(plugin);
  for (const InputSlot& slot : plugin.schema.inputs) {
    if (slot.is_required && !is_given_inputs) {
      throw Skipped{fmt::format("It needs `{}`, which only a pipeline can give.", slot.name)};
    }
  }
  for (const Parameter& parameter : plugin.schema.parameters) {
    if (!parameter.is_required ||
        std::ranges::contains(subject.parameters, parameter.name, &Setting::Member::key)) {
      continue;
    }
    if (parameter.type == Parameter::Type::file) {
      throw Skipped{fmt::format("It needs a file. Give one with --set {}=PATH.", parameter.name)};
    }

    if (maker_for(plugin) == script_checks) {
      throw Skipped{fmt::format("It needs `{0}`. Give that with --set {0}=VALUE.", parameter.name)};
    }
    throw Error(fmt::format("It needs `{0}`. Give that in its `example`, or with --set {0}=VALUE.",
                            parameter.name));
  }
}

} // namespace

void require_at_most(double found, double limit, const std::string& what) {
  if (!(found <= limit)) {
    throw Error(fmt::format("{} is {:.3g}, and may be at most {:.3g}.", what, found, limit));
  }
}

Subject subject_of(const Plugin& plugin, const std::vector<std::string>& overrides) {
  Node given = parse_document({"its example", plugin.entry->example});
  // The example's axes and files exist only in a pipeline.
  std::erase_if(given.children, [&](const Node& node) {
    const Parameter* parameter = plugin.parameter(node.key);
    return parameter == nullptr || parameter->type == Parameter::Type::file ||
           to_toml(node.setting()).find('$') != std::string::npos;
  });
  for (const std::string& assignment : overrides) {
    override_key(given, assignment);
  }
  Subject subject{plugin, std::get<Setting::Map>(given.setting().value)};
  check_parameters(plugin, subject.parameters);
  return subject;
}

std::vector<Check> checks_of(const Subject& subject) {
  const Plugin& plugin = subject.plugin;
  std::vector<Check> checks;
  const auto make_checks = maker_for(plugin);
  if (make_checks != nullptr) {
    try {
      require_keys(subject);
      checks = make_checks(subject);
    } catch (...) {
      checks = {{"the checks of its kind can be made",
                 [fault = std::current_exception()] { std::rethrow_exception(fault); }}};
    }
  }
  checks.insert(checks.begin(), {"its name, keys, defaults and example are sound",
                                 [&plugin] { check_manual(plugin); }});
  return checks;
}

} // namespace strata
