#include "cli/json_output.hpp"

#include "sdk/core/json.hpp"

#include <fmt/format.h>

namespace strata::cli {
namespace {

/// Returns the text of `json`, in which invalid UTF-8 is replaced. With an `indent` of -1 it is one
/// line.
std::string dump_json(const Json& json, int indent = 1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json serialize_labels(const Labels& labels) {
  Json json = Json::object();
  for (const Label& label : labels) {
    json[label.column] = to_json(label.value);
  }
  return json;
}

Json serialize_diagnostics(const std::vector<Diagnostic>& diagnostics) {
  Json json = Json::array();
  for (const Diagnostic& diagnostic : diagnostics) {
    Json& entry = json.emplace_back();
    entry = {{"code", to_string(diagnostic.code)},
             {"message", diagnostic.message},
             {"fields", diagnostic.fields}};
    if (!diagnostic.stage.empty()) {
      entry["stage"] = diagnostic.stage;
    }
    if (!diagnostic.key.empty()) {
      entry["key"] = diagnostic.key;
    }
    if (const std::optional<SourceLocation>& location = diagnostic.location) {
      entry["location"] = {{"file", location->source->name},
                           {"line", location->line},
                           {"column", location->column},
                           {"length", location->length}};
    }
  }
  return json;
}

Json serialize_failures(const std::vector<Summary::Failure>& failures) {
  Json json = Json::array();
  for (const Summary::Failure& failure : failures) {
    json.push_back({{"stage", failure.stage},
                    {"labels", serialize_labels(failure.labels)},
                    {"code", to_string(failure.error.code)},
                    {"message", failure.error.what()},
                    {"fields", failure.error.fields}});
  }
  return json;
}

/// Returns the sentences and the caveats of each of `stages`, by name.
Json serialize_conclusions(const std::vector<StageSummary>& stages) {
  Json json = Json::object();
  for (const StageSummary& stage : stages) {
    Json caveats = Json::array();
    for (const auto& [origin, labels, caveat] : stage.caveats) {
      caveats.push_back({{"kind", to_string(caveat.kind)},
                         {"stage", origin},
                         {"labels", serialize_labels(labels)},
                         {"cause", caveat.cause},
                         {"hint", caveat.hint},
                         {"is_control", caveat.is_control}});
    }
    json[stage.name] = {{"is_final", stage.is_final},
                        {"verdicts", stage.conclusions.verdicts},
                        {"doubts", stage.conclusions.faults},
                        {"controls", stage.conclusions.controls},
                        {"caveats", std::move(caveats)}};
  }
  return json;
}

/// Returns each of `tables` by name, as a list with an object for each row.
Json serialize_tables(const StageTables& tables) {
  Json json = Json::object();
  for (const Table& header : tables.headers()) {
    const Table table = tables.merged(header.name);
    Json& rows = json[table.name] = Json::array();
    for (const auto& row : table.rows) {
      Json& cells = rows.emplace_back();
      for (std::size_t i = 0; i < row.size(); ++i) {
        cells[table.columns[i]] = to_json(row[i]);
      }
    }
  }
  return json;
}

/// Returns the verdicts, the doubts and the tables of the final ones among `stages`, by name.
Json serialize_final_stages(const std::vector<StageSummary>& stages) {
  Json json = Json::object();
  for (const StageSummary& stage : stages) {
    if (stage.is_final) {
      Json& entry = json[stage.name];
      entry = {{"verdicts", stage.conclusions.verdicts}, {"doubts", stage.conclusions.faults}};
      entry["tables"] = serialize_tables(stage.tables());
    }
  }
  return json;
}

} // namespace

std::string format_run_json(const RunResult& result, const std::vector<std::string>& notes,
                            const std::filesystem::path& output_directory) {
  const Summary& summary = result.summary;
  const bool has_results = result.ending == RunResult::Ending::finished;
  Json json = Json::object();
  if (has_results) {
    json["results"] = output_directory.string();
    json["reports"] = Json::array();
    for (const std::string& report : summary.reports) {
      json["reports"].push_back((output_directory / report).string());
    }
  }
  json["computed"] = summary.computed;
  json["cached"] = summary.cached;
  json["failed"] = summary.failures.size();
  json["skipped"] = summary.skipped;
  json["failures"] = serialize_failures(summary.failures);
  json["notes"] = notes;
  json["conclusions"] = serialize_conclusions(summary.stages);
  if (result.write_error) {
    json["diagnostics"] = serialize_diagnostics(to_diagnostics(*result.write_error));
  }
  // The tables come last, since adding a key to an ordered object may copy its members.
  if (has_results) {
    json["stages"] = serialize_final_stages(summary.stages);
  }
  return dump_json(json) + '\n';
}

std::string format_check_json(const Study& study) {
  return fmt::format("{{\"stages\": {}, \"tasks\": {}, \"notes\": {}}}\n",
                     study.plan.instances.size(), study.plan.tasks.size(),
                     dump_json(study.notes, -1));
}

std::string format_diagnostics_json(const std::vector<Diagnostic>& diagnostics) {
  return dump_json({{"diagnostics", serialize_diagnostics(diagnostics)}}) + '\n';
}

} // namespace strata::cli
