#include "plugins.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace strata::python {
namespace {

/// A plugin's entry, with the text that it points to.
struct Entry {
  explicit Entry(nb::handle description, Kind output)
      : name(attribute<std::string>(description, "name")),
        summary(attribute<std::string>(description, "summary")),
        details(attribute<std::string>(description, "details")), entry{.name = name.c_str(),
                                                                       .summary = summary.c_str(),
                                                                       .details = details.c_str(),
                                                                       .example = "",
                                                                       .output = output} {}
  Entry(const Entry&) = delete;

  std::string name, summary, details;
  PluginEntry entry;
};

Plugin to_plugin(Host& host, nb::handle given) {
  const nb::handle description = host.keep(nb::borrow(given));
  const auto makes = attribute<std::string>(description, "makes");
  const auto entry = std::make_shared<Entry>(description, makes == "activations" ? Kind::activations
                                                                                 : Kind::findings);
  const StageMaker make = (makes == "pairs" ? measure_maker : stage_maker)(host, description);
  return {.entry = &entry->entry,
          .path = attribute<std::string>(description, "path"),
          .code = Digest::of(attribute<std::string>(description, "code")),
          .create = [entry, make] { return make(); },
          .is_script = true};
}

std::vector<Plugin> to_plugins(Host& host, nb::handle descriptions) {
  std::vector<Plugin> plugins;
  for (const nb::handle description : descriptions) {
    plugins.push_back(to_plugin(host, description));
  }
  return plugins;
}

} // namespace

Registry registry_with(Host& host, nb::handle descriptions) {
  Registry registry = Registry::standard();
  std::vector<Plugin> plugins;
  host.ask([&] { plugins = to_plugins(host, descriptions); });
  for (Plugin& plugin : plugins) {
    registry.add(std::move(plugin));
  }
  return registry;
}

std::vector<Plugin> load_script(const std::filesystem::path& script) {
  Host& host = Host::current();
  std::vector<Plugin> plugins;
  host.ask([&] {
    const nb::object load = nb::module_::import_("strata._scripts").attr("load");
    plugins = to_plugins(host, load(script.string()));
  });
  return plugins;
}

bool validate_trace(Host& host, nb::handle description, const Arguments& arguments,
                    const std::string& trace) {
  bool is_current = false;
  host.ask([&] {
    is_current = nb::cast<bool>(description.attr("is_trace_current")(trace, arguments.given()));
  });
  return is_current;
}

Arguments::Arguments(nb::handle description) {
  using Type = Parameter::Type;
  static const std::map<std::string, Type> types{{"bool", Type::boolean}, {"int", Type::integer},
                                                 {"float", Type::real},   {"str", Type::text},
                                                 {"file", Type::file},    {"any", Type::any}};
  for (const nb::handle each : nb::object(description.attr("parameters"))) {
    Parameter& parameter = parameters_.emplace_back(
        Parameter{.name = attribute<std::string>(each, "name"),
                  .doc = attribute<std::string>(each, "doc"),
                  .type = types.at(attribute<std::string>(each, "type")),
                  .is_list = attribute<bool>(each, "is_list"),
                  .is_required = attribute<bool>(each, "is_required"),
                  .choices = attribute<std::vector<std::string>>(each, "choices")});
    if (const Setting usual = to_setting(each.attr("default")); !usual.empty()) {
      try {
        parameter.default_value = parameter.checked(usual);
      } catch (const Error& error) {
        throw Error(error,
                    fmt::format("The default of `{}` in {} is not allowed. {}", parameter.name,
                                attribute<std::string>(description, "name"), error.what()));
      }
    }
  }
}

void Arguments::declare(Schema& schema) {
  for (const Parameter& parameter : parameters_) {
    if (std::ranges::contains(schema.parameters, parameter.name, &Parameter::name) ||
        std::ranges::contains(schema.inputs, parameter.name, &InputSlot::name)) {
      throw Error(ErrorCode::duplicate_name,
                  fmt::format("Every measure has a key `{}`. Give the parameter another name.",
                              parameter.name),
                  {{"name", parameter.name}});
    }
    Parameter& declared = schema.parameters.emplace_back(parameter);
    // As with a member of a plugin in C++, a value that was given is the default from then on.
    for (const auto& [name, value] : given_) {
      if (name == parameter.name) {
        declared.default_value = value;
      }
    }
    declared.store = [this, name = parameter.name](const Setting& value) {
      given_.push_back({name, value});
    };
  }
}

} // namespace strata::python
