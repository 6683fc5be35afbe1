#include "runner/record.hpp"
#include "runner/conclusions.hpp"
#include "runner/files.hpp"
#include "runner/machine.hpp"
#include "runner/stage_tables.hpp"
#include "sdk/core/json.hpp"

#include <strata/core/simd.hpp>

#include <fmt/format.h>

namespace strata {
namespace {

namespace fs = std::filesystem;

/// Format 2 added `author` and `checksums`.
constexpr int format = 2;

/// Where a pipeline was and what it said, by which it is known again after a move.
struct Signature {
  std::string path, path_from_here; ///< Both are empty if it has no file.
  std::string checksum;             ///< Of its text, or else of its title.
};

Signature signature_of(const Author& author, const fs::path& folder) {
  const Pipeline& pipeline = author.plan.pipeline;
  if (author.file.empty()) {
    return {.checksum = Digest::of(pipeline.title).hex()};
  }
  const fs::path path = fs::weakly_canonical(fs::absolute(author.file));
  return {.path = path,
          .path_from_here = path.lexically_relative(fs::weakly_canonical(fs::absolute(folder))),
          .checksum = Digest::of(pipeline.document->location.source->text).hex()};
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::equivalent(a, b, absent);
}

bool is_there(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent);
}

/// A list of "CHECKSUM NAME", since reading an ordered object takes time quadratic in its size.
Json write_checksums(const Record::Checksums& checksums) {
  Json lines = Json::array();
  for (const auto& [name, checksum] : checksums) {
    lines.push_back(fmt::format("{} {}", checksum, name));
  }
  return lines;
}

Record::Checksums read_checksums(const Json& lines) {
  Record::Checksums checksums;
  for (const Json& each : lines) {
    const auto& line = each.get_ref<const std::string&>();
    const std::size_t space = line.find(' ');
    checksums[line.substr(space + 1)] = line.substr(0, space);
  }
  return checksums;
}

Json describe(const Run& run, std::size_t stage, const Instance& instance) {
  const PlannedTask& task = run.plan.tasks[instance.task];
  const Outcome& outcome = run.outcomes[instance.task];
  Json json{
      {"plugin", task.plugin->name()}, {"axes", Json::object()}, {"parameters", Json::object()}};
  for (const Label& label : run.plan.labels(stage, instance)) {
    json["axes"][label.column] = to_json(label.value);
  }
  for (const Parameter& parameter : task.plugin->schema.parameters) {
    json["parameters"][parameter.name] = to_json(parameter.default_value.value);
  }
  for (const auto& [name, value] : task.parameters) {
    json["parameters"][name] = to_json(value.value);
  }
  json.update({{"recipe", task.id.hex()},
               {"key", run.keys.get_key(instance.task).hex()},
               {"seconds", outcome.seconds},
               {"cached", outcome.state == Outcome::State::cached}});
  if (outcome.is_missing()) {
    json["missing"] = outcome.error ? outcome.error->what() : "An input is missing.";
  } else if (task.value->content.caveat) {
    json["caveat"] = task.value->content.caveat->cause;
  }
  return json;
}

/// What a CSV file loses: which columns hold "text", such as 007, and which "real" numbers, such
/// as 2.0.
Json column_types(const std::vector<Labelled<Value>>& items) {
  std::map<std::string, std::map<std::string, std::string_view>> types;
  for (const auto& [labels, value] : items) {
    for (const Table& table : value->content.tables) {
      auto& own = types[table.name];
      const auto note = [&own](const std::string& column, const Cell& cell) {
        if (std::holds_alternative<std::string>(cell)) {
          own[column] = "text";
        } else if (std::holds_alternative<double>(cell)) {
          own.try_emplace(column, "real");
        }
      };
      for (const Label& label : labels) {
        note(label.column, label.value);
      }
      for (const auto& row : table.rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
          note(table.columns[i], row[i]);
        }
      }
    }
  }
  return types;
}

Json describe_conclusions(const Run& run, std::size_t stage) {
  const Conclusions conclusions = conclusions_of(run, stage);
  const StageTables tables(run.values(stage));
  std::vector<std::string> names(tables.headers().size());
  std::ranges::transform(tables.headers(), names.begin(), &Table::name);
  return {{"is_final", is_final(run, stage)},
          {"tables", names},
          {"types", column_types(run.values(stage))},
          {"verdicts", conclusions.verdicts},
          {"doubts", conclusions.faults},
          {"controls", conclusions.controls}};
}

} // namespace

struct Record::Data {
  fs::path folder;
  std::string pipeline, title;
  std::optional<Signature> author;
  Files files;
  Checksums checksums, arriving;
  Json versions, processor, stages = Json::object(), conclusions = Json::object();
  std::set<std::string> keys, recipes;
  using Overrides = std::map<std::string, std::vector<std::string>>;
  Overrides overrides; ///< By stage.

  void read(Json json) {
    if (json.at("strata_results").get<int>() > format) {
      throw Error(ErrorCode::unsupported_format,
                  fmt::format("{} is from a newer strata. Choose another folder with --out.",
                              (folder / file_name).string()),
                  {{"file", (folder / file_name).string()}});
    }
    pipeline = json.value("pipeline", "");
    title = json.value("title", "");
    if (json.contains("author")) {
      const Json& given = json["author"];
      author = {given.at("path"), given.at("path_from_here"), given.at("checksum")};
    }
    files = json.at("files").get<Files>();
    for (auto& [stage, names] : files) {
      std::erase_if(names, [](const std::string& name) { return !stays_inside(name); });
    }
    checksums = read_checksums(json["checksums"]);
    arriving = read_checksums(json["arriving"]);
    versions = json["versions"];
    processor = json["processor"];
    conclusions = json.value("conclusions", Json::object());
    overrides = json.value("overrides", Json::object()).get<Overrides>();
    stages = std::move(json.at("stages"));
    for (const Json& tasks : stages) {
      for (const Json& task : tasks) {
        keys.insert(task.at("key").get<std::string>());
        recipes.insert(task.at("recipe").get<std::string>());
      }
    }
  }

  /// Whether the plan still asks for everything that was recorded.
  bool is_part_of(const Plan& plan) const {
    std::set<std::string> planned;
    for (const PlannedTask& task : plan.tasks) {
      planned.insert(task.id.hex());
    }
    return std::ranges::includes(planned, recipes);
  }

  /// Whether `candidate` has every recorded stage, with the recorded plugin.
  bool has_only_stages_of(const Pipeline& candidate) const {
    for (const auto& stage : stages.items()) {
      const auto it = std::ranges::find(candidate.stages, stage.key(), &StageSpec::name);
      if (it == candidate.stages.end() || stage.value().empty() ||
          !std::ranges::contains(it->plugins, stage.value().front().value("plugin", ""),
                                 &Plugin::name)) {
        return false;
      }
    }
    return true;
  }
};

bool stays_inside(const std::filesystem::path& path) {
  return path.is_relative() && !path.empty() &&
         std::find(path.begin(), path.end(), "..") == path.end();
}

std::set<std::string> names_in(const Record::Files& files) {
  std::set<std::string> names;
  for (const auto& [stage, own] : files) {
    names.insert(own.begin(), own.end());
  }
  return names;
}

Record::Record(const fs::path& folder) : data_(new Data{folder}) {
  const auto text = read_file(folder / file_name);
  std::error_code absent;
  if (!text && !fs::exists(folder / file_name, absent)) {
    return;
  }
  try {
    data_->read(Json::parse(text.value_or("")));
  } catch (const Json::exception&) {
    throw Error(ErrorCode::corrupt_file,
                fmt::format("{} is not a record of strata's, and will not be overwritten. Move it "
                            "away, or choose another folder with --out.",
                            (folder / file_name).string()),
                {{"file", (folder / file_name).string()}});
  }
}

Record::~Record() = default;

Record::Owner Record::owner(const Author& author) const {
  if (data_->files.empty()) {
    return Owner::same;
  }
  const std::optional<Signature>& signature = data_->author;
  const bool had_file = signature ? !signature->path.empty() : data_->pipeline != "compare";
  if (had_file == author.file.empty()) {
    return Owner::other;
  }
  if (!had_file) {
    if (data_->pipeline != author.plan.pipeline.file.string()) {
      return Owner::other;
    }
    // The title of a comparison names its inputs. Other pipelines often have the default title.
    const bool is_same =
        data_->title == author.plan.pipeline.title &&
        (data_->pipeline == "compare" || data_->has_only_stages_of(author.plan.pipeline));
    return is_same ? Owner::same : Owner::similar;
  }
  // Format 1 has only the path as it was typed. A wrong guess loses nothing, since files without
  // checksums are moved aside.
  if (!signature) {
    const bool is_other = is_there(data_->pipeline) && !is_same_file(data_->pipeline, author.file);
    return is_other ? Owner::other : Owner::same;
  }
  const fs::path nearby = data_->folder / signature->path_from_here;
  if (is_same_file(nearby, author.file) || is_same_file(signature->path, author.file)) {
    return Owner::same;
  }
  if (is_there(nearby)) {
    return Owner::other;
  }
  if (data_->is_part_of(author.plan)) {
    return Owner::same;
  }
  // The same text in another place may read other data.
  const bool has_same_text = signature->checksum == signature_of(author, data_->folder).checksum;
  return has_same_text ? Owner::similar : Owner::other;
}

std::string Record::pipeline() const {
  const std::optional<Signature>& signature = data_->author;
  return signature && !signature->path.empty() ? signature->path : data_->pipeline;
}

const Record::Files& Record::files() const {
  return data_->files;
}

Record::Bytes Record::check(const std::string& name) const {
  const auto written = data_->checksums.find(name);
  const auto announced = data_->arriving.find(name);
  const bool was_written = written != data_->checksums.end();
  const bool was_announced = announced != data_->arriving.end();
  if (!was_written && !was_announced) {
    return Bytes::unknown;
  }
  const std::string now = Digest::of_file(data_->folder / name).hex();
  if ((was_written && now == written->second) || (was_announced && now == announced->second)) {
    return Bytes::as_written;
  }
  return was_written ? Bytes::changed : Bytes::unknown;
}

Record::Differences Record::compare_stage(const Run& run, std::size_t stage) const {
  const std::vector<Instance>& instances = run.plan.instances[stage];
  const auto tasks = data_->stages.find(run.plan.name(stage));
  if (tasks == data_->stages.end() || !tasks->is_array() || tasks->size() != instances.size()) {
    return {};
  }
  Differences differences{false, false, false, false};
  for (std::size_t i = 0; i < instances.size(); ++i) {
    const Json& recorded = tasks->at(i);
    const Json planned = describe(run, stage, instances[i]);
    const auto is_different = [&](const char* field) {
      return !recorded.contains(field) || recorded.at(field) != planned.at(field);
    };
    differences.in_settings |=
        is_different("plugin") || is_different("axes") || is_different("parameters");
    differences.in_recipes |= is_different("recipe");
    differences.in_keys |= is_different("key") || is_different("axes");
    differences.in_failures |= recorded.contains("missing") != planned.contains("missing");
  }
  return differences;
}

std::vector<std::string> Record::get_overrides(const std::string& stage) const {
  const auto it = data_->overrides.find(stage);
  return it == data_->overrides.end() ? std::vector<std::string>() : it->second;
}

bool Record::is_stage_cached(const std::string& stage, const Cache& cache) const {
  const auto tasks = data_->stages.find(stage);
  return tasks != data_->stages.end() &&
         std::all_of(tasks->begin(), tasks->end(), [&](const Json& task) {
           return cache.has(Digest::from_hex(task.at("key").get<std::string>()));
         });
}

void Record::announce(const Author& author, const Files& arriving, const Checksums& checksums) {
  // Some of what a run announced before it crashed has arrived.
  for (const auto& [name, checksum] : data_->arriving) {
    const fs::path path = data_->folder / name;
    if (is_there(path) && Digest::of_file(path).hex() == checksum) {
      data_->checksums[name] = checksum;
    }
  }
  data_->pipeline = author.plan.pipeline.file.string();
  data_->author = signature_of(author, data_->folder);
  data_->arriving = checksums;
  for (const auto& [stage, names] : arriving) {
    data_->files[stage].insert(names.begin(), names.end());
  }
}

void Record::update(const Run& run, const Author& author, const std::vector<std::size_t>& stages,
                    Files files) {
  data_->files = std::move(files);
  const std::set<std::string> listed = names_in(data_->files);
  Checksums checksums = std::exchange(data_->arriving, {});
  checksums.merge(data_->checksums);
  std::erase_if(checksums, [&](const auto& each) { return !listed.contains(each.first); });
  data_->checksums = std::move(checksums);

  Json kept = Json::object();
  for (const auto& stage : data_->stages.items()) {
    if (data_->files.contains(stage.key())) {
      kept[stage.key()] = std::move(stage.value());
    } else {
      data_->conclusions.erase(stage.key());
      data_->overrides.erase(stage.key());
    }
  }
  for (const std::size_t stage : stages) {
    data_->overrides[run.plan.name(stage)] = author.overrides;
    Json& tasks = kept[run.plan.name(stage)] = Json::array();
    for (const Instance& instance : run.plan.instances[stage]) {
      tasks.push_back(describe(run, stage, instance));
    }
    if (!run.plan.pipeline.stages[stage].is_report) {
      data_->conclusions[run.plan.name(stage)] = describe_conclusions(run, stage);
    }
  }
  std::erase_if(data_->overrides, [](const auto& entry) { return entry.second.empty(); });
  data_->stages = std::move(kept);
  data_->title = run.plan.pipeline.title;
  data_->versions = {{"strata", STRATA_VERSION}, {"sdk", sdk_version}, {"compiler", __VERSION__}};
  data_->processor = {{"name", processor_name()}, {"simd", simd_target()}, {"blas", blas_kernel()}};
}

void Record::save() const {
  Json json{{"strata_results", format}, {"title", data_->title}, {"pipeline", data_->pipeline}};
  if (const std::optional<Signature>& author = data_->author) {
    json["author"] = {{"path", author->path},
                      {"path_from_here", author->path_from_here},
                      {"checksum", author->checksum}};
  }
  json["versions"] = data_->versions;
  json["processor"] = data_->processor;
  json["conclusions"] = data_->conclusions;
  if (!data_->overrides.empty()) {
    json["overrides"] = data_->overrides;
  }
  json["files"] = data_->files;
  json["checksums"] = write_checksums(data_->checksums);
  if (!data_->arriving.empty()) {
    json["arriving"] = write_checksums(data_->arriving);
  }
  // The stages are most of the record, so they are lent and not copied.
  json["stages"].swap(data_->stages);
  const std::string text = json.dump(1, ' ', false, Json::error_handler_t::replace);
  json["stages"].swap(data_->stages);
  write_file(data_->folder / file_name, text, "\n");
}

std::string Record::reason(const CacheKeys& keys, std::size_t index) const {
  const Plan& plan = keys.plan;
  const PlannedTask& task = plan.tasks[index];
  if (data_->keys.contains(keys.get_key(index).hex())) {
    return "no longer in the cache";
  }
  if (data_->recipes.contains(task.id.hex())) {
    if (keys.depends_on_trace(index)) {
      return "Python code or a dependency of it changed, or the entry left the cache";
    }
    return task.value->kind() == Kind::report
               ? "names, title or code changed"
               : "a known solution changed, or a plugin or strata was rebuilt";
  }
  return data_->stages.contains(plan.name(task.stage_index)) ? "other parameters or inputs" : "new";
}

} // namespace strata
