#include "pipeline/slurm_settings.hpp"
#include "pipeline/size.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

namespace strata {
namespace {

void check_time(const std::string& time) {
  constexpr std::size_t longest = 20;
  if (time.size() > longest || !std::regex_match(time, std::regex(R"((\d+-)?\d+(:\d+){0,2})"))) {
    throw Error(ErrorCode::syntax_error,
                fmt::format("`time` is minutes, HOURS:MM:SS or DAYS-HH:MM, not '{}'.", time),
                {{"value", time}});
  }
  if (std::ranges::count(time, ':') == 1 && !std::ranges::contains(time, '-')) {
    throw Error(
        ErrorCode::ambiguous_format,
        fmt::format("To Slurm, a `time` of '{0}' is minutes and seconds. Write '{0}:00' for "
                    "hours and minutes, or else '0:{0}'.",
                    time),
        {{"value", time}});
  }
}

} // namespace

Schema SlurmSettings::schema() {
  Schema schema;
  schema.add("partition", partition, "The partition that jobs go to.");
  schema.add("account", account, "The account that they are charged to.");
  schema.add("time", time, "Each job's time limit, such as \"2:00:00\".");
  schema.add("memory", memory, "Each job's memory, such as \"4G\".");
  schema.add("cores", cores, "Each job's cores.").within(1, 4096);
  schema
      .add("batch_seconds", batch_seconds, "Short tasks share a job, up to this much work a core.")
      .at_least(0);
  schema.add("array_size", array_size, "The most jobs in one array.").within(1, 4e6);
  return schema;
}

void SlurmSettings::set(const std::string& key, const Setting& value) {
  const Schema keys = schema();
  const Parameter& parameter = *std::ranges::find(keys.parameters, key, &Parameter::name);
  parameter.store(parameter.checked(value));
  if (key == "time") {
    check_time(time.value_or(""));
  }
  // To Slurm a bare number is megabytes, and to strata's other options bytes.
  if (key == "memory" && parse_size(memory.value_or(""), "`memory`") < (1 << 20)) {
    throw Error(
        ErrorCode::out_of_range,
        fmt::format("`memory` is at least 1M, not '{}'. Give its unit.", memory.value_or("")),
        {{"value", memory.value_or("")}, {"limit", "1M"}});
  }
}

SlurmSettings SlurmSettings::read(const Node* table, Diagnostics& diagnostics) {
  SlurmSettings settings;
  if (table == nullptr) {
    return settings;
  }
  if (!table->is_table()) {
    diagnostics.add(table->location, ErrorCode::type_mismatch, "`slurm` is a table: [slurm].");
    return settings;
  }
  std::vector<std::string> keys;
  for (const Parameter& parameter : settings.schema().parameters) {
    const Node* given = table->find(keys.emplace_back(parameter.name));
    try {
      if (given != nullptr) {
        settings.set(parameter.name, given->setting());
      }
    } catch (const Error& error) {
      diagnostics.add(given->location, error);
    }
  }
  table->check_keys(keys, "[slurm]", diagnostics);
  return settings;
}

} // namespace strata
