#include "engine/comparison.hpp"
#include "conformance/checks.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace strata {
namespace {

/// The value with each `$` doubled, so that a pipeline reads it back as it is.
Setting literal(Setting value) {
  if (auto* text = std::get_if<std::string>(&value.value)) {
    boost::replace_all(*text, "$", "$$");
  } else if (auto* list = std::get_if<Setting::List>(&value.value)) {
    std::ranges::transform(*list, list->begin(), literal);
  }
  return value;
}

const Plugin* only_measure(std::vector<const Plugin*> plugins, const std::string& kind) {
  std::erase_if(plugins, [&](const Plugin* plugin) { return !plugin->name().starts_with(kind); });
  if (plugins.size() != 1) {
    throw Error(
        plugins.empty() ? ErrorCode::missing_value : ErrorCode::ambiguous_format,
        fmt::format("The file has {} measures. Put its path in STRATA_PLUGIN_PATH, and give "
                    "one by its name.",
                    plugins.size()));
  }
  return plugins.front();
}

/// Whether `Comparison::declare` gives the key to every measure.
bool is_common_measure_key(const Setting::Member& member) {
  constexpr std::array<std::string_view, 6> keys{"layers",       "positions", "resamples",
                                                 "permutations", "chance",    "untrained"};
  return std::ranges::contains(keys, member.key);
}

} // namespace

ComparisonPipeline::ComparisonPipeline(const ComparisonOptions& options, Registry registry)
    : registry(std::move(registry)),
      document(
          parse_document(read_source(install_prefix() / "share/strata/templates/compare.toml"))) {
  for (const auto& [stage, keys] : {std::pair("a", &options.a), std::pair("b", &options.b)}) {
    if (options.mask) {
      set(stage, "mask", literal({*options.mask}));
    }
    for (const auto& [key, value] : *keys) {
      set(stage, key, literal(value));
    }
  }
  for (const MeasureChoice& measure : options.measures) {
    add_measure(measure, options);
  }
  if (options.measures.empty()) {
    add_measure({*pattern("measured").find("use")->text()}, options);
  }
  Setting::List shown;
  for (const std::string& name : names) {
    shown.push_back({"@" + name});
  }
  set("report", "show", {shown});
  override_key(document, "title=" + to_toml({options.title}));
  std::erase_if(stages(),
                [](const Node& stage) { return stage.key == "measured" || stage.key == "levels"; });
}

void ComparisonPipeline::set(const std::string& stage, const std::string& key,
                             const Setting& value) {
  override_key(document, fmt::format("stage.{}.{}={}", stage, key, to_toml(value)));
}

void ComparisonPipeline::add_measure(const MeasureChoice& measure,
                                     const ComparisonOptions& options) {
  const std::string usual = *pattern("measured").find("use")->text();
  const std::string kind = usual.substr(0, usual.find('.') + 1);
  const Plugin& plugin =
      measure.name.ends_with(".py")
          ? *only_measure(registry.load(measure.name), kind)
          : registry.get(measure.name.contains('.') ? measure.name : kind + measure.name);
  std::string name = plugin.name().substr(plugin.name().find('.') + 1);
  while (document.find("stage")->find(name) != nullptr) {
    name += '_';
  }
  names.push_back(name);
  const std::string stage = name + "_measured";
  stages().emplace_back(pattern("levels")).key = name;
  stages().emplace_back(pattern("measured")).key = stage;
  set(name, "of", {"@" + stage});
  set(stage, "use", {plugin.name()});
  if (options.positions) {
    set(stage, "positions", literal({*options.positions}));
  }
  for (const auto& [key, count] : {std::pair("resamples", options.resamples),
                                   std::pair("permutations", options.permutations)}) {
    if (count) {
      set(stage, key, {static_cast<std::int64_t>(*count)});
    }
  }
  Setting::Map keys;
  if (std::ranges::all_of(measure.keys, is_common_measure_key)) {
    keys = subject_of(plugin, {}).parameters;
  }
  keys.append_range(measure.keys);
  for (const auto& [key, value] : keys) {
    set(stage, key, literal(value));
  }
}

// The user wrote no pipeline, so an error's location in it would mean nothing.
Study ComparisonPipeline::study(bool with_report) {
  try {
    return {"compare", document, with_report ? std::vector<std::string>() : names,
            std::move(registry)};
  } catch (const BadPipeline& error) {
    throw error.strip_locations();
  }
}

std::vector<Labelled<Value>> ComparisonPipeline::findings(const Study& study) const {
  const Plan& plan = study.plan;
  std::vector<Labelled<Value>> items;
  for (const std::size_t task : study.selected) {
    if (std::ranges::contains(names, plan.name(plan.tasks[task].stage_index))) {
      items.push_back({{}, plan.tasks[task].value});
    }
  }
  return items;
}

} // namespace strata
