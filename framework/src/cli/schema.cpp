#include "cli/command.hpp"
#include "pipeline/slurm_settings.hpp"
#include "plugin/registry.hpp"
#include "sdk/core/json.hpp"

#include <fmt/format.h>

#include <utility>

namespace strata::cli {
namespace {

Json one_or_list(const Json& item) {
  return {{"anyOf", {item, {{"type", "array"}, {"items", item}}}}};
}

Json parameter_schema(const Parameter& parameter) {
  constexpr std::array types{"boolean", "integer", "number", "string", "string"};
  Json json = Json::object();
  if (parameter.type != Parameter::Type::any && !parameter.is_by_name) {
    Json plain{{"type", types.at(std::to_underlying(parameter.type))}};
    if (parameter.minimum) {
      plain[parameter.excludes_minimum ? "exclusiveMinimum" : "minimum"] = *parameter.minimum;
    }
    if (parameter.maximum) {
      plain["maximum"] = *parameter.maximum;
    }
    if (!parameter.choices.empty()) {
      plain["enum"] = parameter.choices;
    }
    json = {{"anyOf", {plain, {{"$ref", "#/definitions/from_axis"}}}}};
    json = parameter.is_list ? one_or_list(json) : json;
  }
  json["description"] = parameter.doc;
  if (!parameter.default_value.empty()) {
    json["default"] = to_json(parameter.default_value.value);
  }
  return json;
}

Json plugin_schema(const Plugin& plugin) {
  Json keys{{"use", {{"description", plugin.entry->summary}}},
            {"over", true},
            {"only", true},
            {"title", true},
            {"note", true}};
  for (const InputSlot& slot : plugin.schema.inputs) {
    (keys[slot.name] = one_or_list({{"type", "string"}, {"pattern", "^@"}}))["description"] =
        slot.doc;
  }
  for (const Parameter& parameter : plugin.schema.parameters) {
    keys[parameter.name] = parameter_schema(parameter);
  }
  // No key is required, since a stage may inherit it.
  return {{"if", {{"properties", {{"use", {{"const", plugin.name()}}}}}, {"required", {"use"}}}},
          {"then", {{"properties", keys}, {"additionalProperties", false}}}};
}

int schema(const Arguments& arguments) {
  Registry registry = Registry::standard();
  for (const std::string& path : arguments.words) {
    registry.load(path);
  }
  Json json = Json::parse(R"({
    "$schema": "http://json-schema.org/draft-07/schema#",
    "title": "A strata pipeline", "type": "object", "additionalProperties": false,
    "anyOf": [{"required": ["stage"]}, {"required": ["extends"]}],
    "properties": {
      "extends": {"type": "string", "description": "A shipped pipeline's name, or a file, to start from."},
      "title": {"type": "string", "description": "The heading of reports."},
      "plugins": {"$ref": "#/definitions/names", "description": "Libraries, or folders of them, to load."},
      "axes": {"type": "object", "description": "Named sweeps.", "additionalProperties": {"anyOf": [
        {"$ref": "#/definitions/values"}, {"type": "string"}, {"type": "object", "required": ["ends_of"]},
        {"type": "object", "required": ["inside_of"]},
        {"type": "object", "required": ["file"]},
        {"type": "object", "minProperties": 1, "additionalProperties": {"$ref": "#/definitions/values"}}]}},
      "stage": {"type": "object", "additionalProperties": {"anyOf": [{"$ref": "#/definitions/stage"}, {"const": false}]}}},
    "definitions": {
      "from_axis": {"type": "string", "pattern": "\\$"},
      "names": {"type": ["string", "array"], "items": {"type": "string"}},
      "values": {"anyOf": [
        {"type": "array", "minItems": 1},
        {"type": "object", "required": ["from", "to"], "additionalProperties": false, "properties": {
          "from": {"type": "number"}, "to": {"type": "number"}, "step": {"type": "number"}}}]},
      "stage": {"type": "object", "properties": {
        "like": {"type": "string", "description": "A stage whose keys this one starts from."},
        "use": {"description": "The stage's plugin.", "anyOf": [{"$ref": "#/definitions/from_axis"}]},
        "over": {"$ref": "#/definitions/names", "description": "Axes to gather the inputs along."},
        "title": {"description": "The stage's heading in reports."},
        "note": {"description": "A few lines under that heading."},
        "only": {"type": "object", "description": "The values of axes to keep."}}}}})");
  Json& slurm = json["properties"]["slurm"] = {{"type", "object"}, {"additionalProperties", false}};
  SlurmSettings defaults;
  for (const Parameter& parameter : defaults.schema().parameters) {
    slurm["properties"][parameter.name] = parameter_schema(parameter);
  }
  Json& stage = json["definitions"]["stage"];
  stage["properties"]["use"]["anyOf"].push_back({{"enum", keys_of(registry.all())}});
  for (const auto& [name, plugin] : registry.all()) {
    stage["allOf"].push_back(plugin_schema(plugin));
  }
  fmt::print("{}\n", json.dump(1));
  return done;
}

} // namespace

Command schema_command() {
  return {
      "schema", "[PATH]...", "Print a JSON Schema of pipelines for editors, with any more plugins.",
      0,        any_number,  {},
      schema};
}

} // namespace strata::cli
