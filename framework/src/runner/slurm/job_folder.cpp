#include "runner/slurm/job_folder.hpp"
#include "runner/files.hpp"
#include "sdk/core/json.hpp"

#include <fmt/format.h>

#include <fstream>

namespace strata::slurm {
namespace {

namespace fs = std::filesystem;

// CBOR, since a path need not be UTF-8.
void write_cbor(const fs::path& path, const Json& json) {
  std::string bytes;
  Json::to_cbor(json, bytes);
  write_file(path, bytes);
}

Json read_cbor(const fs::path& path) {
  const auto bytes = read_file(path);
  if (!bytes) {
    throw Error(ErrorCode::unreadable_file, fmt::format("Cannot read {}.", path.string()),
                {{"file", path.string()}});
  }
  return Json::from_cbor(*bytes);
}

Json to_json(const Source& source) {
  return {{"name", source.name},
          {"text", source.text},
          {"depth", source.depth},
          {"base", source.base ? to_json(*source.base) : Json()}};
}

Source source_from(const Json& json) {
  const Json& base = json.at("base");
  return {.name = json.at("name"),
          .text = json.at("text"),
          .base = base.is_null() ? nullptr : std::make_shared<Source>(source_from(base)),
          .depth = json.at("depth")};
}

/// Returns a journal's line: the type, the key, the progress and the error message, and for a
/// failure also the error's code and fields.
Json serialize_event(const Event& event) {
  Json line{event.type, event.key, event.share, event.error ? event.error->what() : ""};
  if (event.error) {
    line.push_back(to_string(event.error->code));
    line.push_back(Json(event.error->fields));
  }
  return line;
}

/// The inverse of `serialize_event`. A node with an older strata writes no code and no fields.
Event parse_event(const Json& line) {
  Event event{line.at(0), line.at(1), line.at(2)};
  if (event.type == Event::Type::failed) {
    Error& error = event.error.emplace(line.at(3).get<std::string>());
    if (line.size() > 4) {
      error.code = parse_error_code(line.at(4).get<std::string>());
      error.fields = line.at(5).get<ErrorFields>();
    }
  }
  return event;
}

} // namespace

void JobFolder::write_orders(const Orders& orders) const {
  write_cbor(path_ / "orders", {{"working_folder", orders.working_folder.string()},
                                {"cache", orders.cache.string()},
                                {"pipeline", to_json(orders.pipeline)},
                                {"overrides", orders.overrides},
                                {"stages", orders.stages},
                                {"cores", orders.cores},
                                {"memory", orders.memory}});
}

Orders JobFolder::read_orders() const {
  const Json json = read_cbor(path_ / "orders");
  return {.working_folder = json.at("working_folder").get<std::string>(),
          .cache = json.at("cache").get<std::string>(),
          .pipeline = source_from(json.at("pipeline")),
          .overrides = json.at("overrides"),
          .stages = json.at("stages"),
          .cores = json.at("cores"),
          .memory = json.at("memory")};
}

void JobFolder::write_array(std::size_t array, const std::vector<Keys>& jobs) const {
  write_cbor(path_ / fmt::format("{}.tasks", array), jobs);
}

JobFolder::Keys JobFolder::read_job(std::size_t array, std::size_t job) const {
  return read_cbor(path_ / fmt::format("{}.tasks", array)).at(job);
}

fs::path JobFolder::journal(std::size_t array, std::size_t job) const {
  return log(array, job).replace_extension("journal");
}

fs::path JobFolder::log(std::size_t array, std::size_t job) const {
  return path_ / fmt::format("{}_{}.log", array, job);
}

// The file is closed after each line, since only then does NFS show it to other machines.
void JobFolder::append(std::size_t array, std::size_t job, const Event& event) const {
  const Json line = serialize_event(event);
  std::ofstream(journal(array, job), std::ios::app)
      << line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::vector<Event> JobFolder::read_events(std::size_t array, std::size_t job,
                                          std::size_t& offset) const {
  std::ifstream file(journal(array, job));
  file.seekg(static_cast<std::streamoff>(offset));
  std::vector<Event> events;
  for (std::string line; std::getline(file, line) && !file.eof(); offset += line.size() + 1) {
    if (const Json json = Json::parse(line, nullptr, false); json.is_array()) {
      events.push_back(parse_event(json));
    }
  }
  return events;
}

} // namespace strata::slurm
