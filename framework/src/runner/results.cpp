#include "runner/results.hpp"
#include "runner/stage_tables.hpp"

#include <strata/core/words.hpp>
#include <strata/model_io/model_writer.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <random>

namespace strata {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view waiting_prefix = ".strata-waiting-";

fs::path place_of(const File& file, const std::string& stage, const Labels& labels, Kind kind) {
  const std::string own = file_name(labels);
  if (kind == Kind::report) {
    return file.name;
  }
  if (file.name.starts_with('.') && !file.name.contains('/')) {
    return fs::path(stage) / ((own.empty() ? name_of(kind) : own) + file.name);
  }
  return fs::path(stage) / own / file.name;
}

std::string table_place(const std::string& stage, const Table& table) {
  return stage + "/" + table.name + ".csv";
}

/// Removes the folders above a name that are empty.
void remove_empty_folders(const fs::path& folder, const fs::path& name) {
  for (fs::path above = name.parent_path(); !above.empty(); above = above.parent_path()) {
    if (rmdir((folder / above).c_str()) != 0) {
      return;
    }
  }
}

void move_file(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  fs::rename(from, to);
}

/// "a, b, c and 4 more"
std::string first_few(const std::vector<std::string>& names) {
  constexpr std::size_t most_listed = 6;
  const auto listed = std::span(names).first(std::min(names.size(), most_listed));
  std::string text = fmt::to_string(fmt::join(listed, ", "));
  if (listed.size() < names.size()) {
    text += fmt::format(" and {} more", names.size() - listed.size());
  }
  return text;
}

} // namespace

std::string file_name(const Labels& labels) {
  constexpr std::size_t longest = 160;
  std::string name;
  for (const Label& label : labels) {
    if (label.value != Cell{}) {
      name += fmt::format("{}{}=", name.empty() ? "" : ",", label.column);
    }
    for (const unsigned char letter : to_text(label.value)) {
      const bool is_plain = std::isalnum(letter) != 0 || letter == '.' || letter == '-' ||
                            letter == '+' || letter == '_';
      name += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
    }
  }
  return name.size() <= longest ? name : name.substr(0, longest) + Digest::of(name).hex();
}

std::string EarlierResults::described() const {
  std::string text;
  if (!stages.outdated.empty()) {
    text +=
        fmt::format("Outdated results, to be run again: {}.\n", fmt::join(stages.outdated, ", "));
  }
  if (!stages.overridden.empty()) {
    text += fmt::format("Kept the results of a run with other --set values: {}.\n",
                        fmt::join(stages.overridden, ", "));
  }
  if (!removed.empty()) {
    text +=
        fmt::format("Removed {}: {}.\n", counted(removed.size(), "stale file"), first_few(removed));
  }
  if (!moved_aside.empty()) {
    text += fmt::format("Moved {} to {}: {}.\n", counted(moved_aside.size(), "earlier file"),
                        aside.string(), first_few(moved_aside));
  }
  if (!kept.empty()) {
    text += fmt::format("Kept {} that this run did not make again, described in {}: {}.\n",
                        counted(kept.size(), "earlier file"), (aside / Record::file_name).string(),
                        first_few(kept));
  }
  return printable(text, "\n");
}

Results::Results(const Run& run, Author author, fs::path folder)
    : run_(run), author_(std::move(author)), folder_(std::move(folder)) {
  for (const std::size_t stage : run.plan.pipeline.order) {
    if (!run.includes(stage)) {
      continue;
    }
    stages_.push_back(stage);
    files_[run.plan.name(stage)];
    for (const Instance& instance : run.plan.instances[stage]) {
      instances_.insert({instance.task, {stage, &instance}});
    }
  }
  fs::create_directories(folder_);
  const FileLock others_wait(folder_ / lock_name, FileLock::Mode::wait);
  const Record record(folder_);
  const ResultsGuard guard(run, author_, folder_, record);
  std::set<std::string> at_stake = names_in(record.files());
  for (const std::string& name : names_in(other_stages_files(record))) {
    at_stake.erase(name);
  }
  at_stake.merge(foreseen_files());
  for (const std::string& name : at_stake) {
    guard.inspect(name);
  }
  open_waiting_folder();
}

Results::~Results() {
  waiting_lock_.reset(); // NFS keeps a folder that has an open file.
  std::error_code ignored;
  fs::remove_all(waiting_, ignored);
}

/// Those that the outlines tell of. Any others are checked when they are put in place.
std::set<std::string> Results::foreseen_files() const {
  std::set<std::string> names;
  for (const std::size_t stage : stages_) {
    const std::string& stage_name = run_.plan.name(stage);
    for (const Instance& instance : run_.plan.instances[stage]) {
      const Value& value = *run_.plan.tasks[instance.task].value;
      for (const Table& table : value.content.tables) {
        names.insert(table_place(stage_name, table));
      }
      if (value.kind() == Kind::model) {
        names.insert(
            place_of({".safetensors"}, stage_name, run_.plan.labels(stage, instance), Kind::model));
      } else if (const auto* report = dynamic_cast<const Report*>(&value)) {
        names.insert(report->main_file);
      }
    }
  }
  return names;
}

/// The files of the stages outside this run. A run of all stages has none, and so clears the stages
/// that the pipeline no longer has.
Record::Files Results::other_stages_files(const Record& record) const {
  if (includes_all_stages()) {
    return {};
  }
  Record::Files files = record.files();
  std::erase_if(files, [this](const auto& stage) { return files_.contains(stage.first); });
  return files;
}

void Results::open_waiting_folder() {
  // What a killed run left behind is no longer locked.
  for (const auto& entry : fs::directory_iterator(folder_)) {
    if (entry.path().filename().string().starts_with(waiting_prefix) && !entry.is_symlink() &&
        FileLock(entry.path() / lock_name, FileLock::Mode::give_up)) {
      std::error_code ignored;
      fs::remove_all(entry, ignored);
    }
  }
  // Runs in one process, or on several machines, can share a process number.
  waiting_ = folder_ / fmt::format("{}{}-{:x}", waiting_prefix, getpid(), std::random_device()());
  fs::create_directory(waiting_);
  waiting_lock_.emplace(waiting_ / lock_name, FileLock::Mode::wait);
}

fs::path Results::waiting_place(const std::string& name) const {
  if (!stays_inside(name) || name == Record::file_name || name == lock_name) {
    throw Error(fmt::format("'{}' cannot be the name of a file in the results folder.", name));
  }
  return waiting_ / name;
}

void Results::put(std::size_t stage, const std::string& name,
                  const std::function<void(const Append&)>& write) {
  const fs::path place = waiting_place(name);
  write_file_in_parts(place, write);
  std::string checksum = Digest::of_file(place).hex();
  const std::lock_guard lock(mutex_);
  files_[run_.plan.name(stage)].insert(name);
  checksums_[name] = std::move(checksum);
}

void Results::deliver(std::size_t task) {
  const Value& value = *run_.plan.tasks[task].value;
  const std::vector<File> derived = get_derived_files(value);
  for (auto [each, end] = instances_.equal_range(task); each != end; ++each) {
    const auto [stage, instance] = each->second;
    for (const auto* files : {&value.content.files, &derived}) {
      for (const File& file : *files) {
        const auto place =
            place_of(file, run_.plan.name(stage), run_.plan.labels(stage, *instance), value.kind());
        put(stage, place.lexically_normal(), [&](const Append& append) { append(file.bytes); });
      }
    }
  }
}

void Results::put_tables(std::size_t stage) {
  const StageTables tables(run_.values(stage));
  for (const Table& header : tables.headers()) {
    put(stage, table_place(run_.plan.name(stage), header),
        [&](const Append& append) { tables.write_csv(header.name, append); });
  }
}

/// Nothing replaces an outdated stage's files, so they are removed only if the cache has their
/// data.
void Results::classify_outdated_files(const Record& record, const ResultsGuard& guard,
                                      EarlierResults& earlier) const {
  const bool has_failures = run_.count(Outcome::State::failed) > 0;
  for (const std::string& stage : earlier.stages.outdated) {
    const bool is_removable = !has_failures && record.is_stage_cached(stage, run_.cache);
    for (const std::string& name : record.files().at(stage)) {
      if (checksums_.contains(name)) {
        continue;
      }
      const ResultsGuard::Holds holds = guard.inspect(name, /*allows_changes=*/true);
      if (holds == ResultsGuard::Holds::own && is_removable) {
        earlier.removed.push_back(name);
      } else if (holds != ResultsGuard::Holds::nothing) {
        earlier.moved_aside.push_back(name);
      }
    }
  }
}

/// Checks the folder again, since it may have changed during the run, and changes nothing.
EarlierResults Results::sort_out(const Record& record) const {
  using Holds = ResultsGuard::Holds;
  const ResultsGuard guard(run_, author_, folder_, record);
  const bool has_failures = run_.count(Outcome::State::failed) > 0;
  EarlierResults earlier;
  for (const auto& [name, checksum] : checksums_) {
    const Holds holds = guard.inspect(name);
    const bool is_worth_keeping =
        holds == Holds::unverified || (holds == Holds::own && has_failures);
    if (is_worth_keeping && Digest::of_file(folder_ / name).hex() != checksum) {
      earlier.moved_aside.push_back(name);
    }
  }
  const std::set<std::string> left_alone = names_in(other_stages_files(record));
  for (const std::string& name : names_in(record.files())) {
    if (checksums_.contains(name) || left_alone.contains(name)) {
      continue;
    }
    const Holds holds = guard.inspect(name);
    if (holds == Holds::nothing) {
      continue;
    }
    if (has_failures) {
      earlier.kept.push_back(name);
    } else if (holds == Holds::unverified) {
      earlier.moved_aside.push_back(name);
    } else {
      earlier.removed.push_back(name);
    }
  }
  if (!includes_all_stages()) {
    earlier.stages = find_mismatched_stages(run_, author_, record);
    classify_outdated_files(record, guard, earlier);
  }
  return earlier;
}

/// No stage's name has a dot, so none has a folder "earlier.1".
void Results::move_aside(EarlierResults& earlier) const {
  if (earlier.moved_aside.empty() && earlier.kept.empty()) {
    return;
  }
  std::size_t number = 0;
  do {
    ++number;
    earlier.aside = folder_ / fmt::format("earlier.{}", number);
  } while (exists(fs::symlink_status(earlier.aside)));
  fs::create_directory(earlier.aside);
  fs::copy_file(folder_ / Record::file_name, earlier.aside / Record::file_name);
  for (const std::string& name : earlier.moved_aside) {
    move_file(folder_ / name, earlier.aside / name);
    remove_empty_folders(folder_, name);
  }
}

EarlierResults Results::commit(const CommitCallback& on_committed) {
  for (const std::size_t stage : stages_) {
    put_tables(stage);
  }
  const FileLock others_wait(folder_ / lock_name, FileLock::Mode::wait);
  Record record(folder_);
  EarlierResults earlier = sort_out(record);
  Record::Files after = other_stages_files(record);
  for (const std::string& stage : earlier.stages.outdated) {
    after.erase(stage);
  }
  after.insert(files_.begin(), files_.end());
  for (const auto& [stage, names] : record.files()) {
    for (const std::string& name : names) {
      if (std::ranges::binary_search(earlier.kept, name)) {
        after[stage].insert(name);
      }
    }
  }

  move_aside(earlier);
  record.announce(author_, files_, checksums_);
  record.save();
  for (const auto& [name, checksum] : checksums_) {
    move_file(waiting_ / name, folder_ / name);
  }
  for (const std::string& name : earlier.removed) {
    fs::remove(folder_ / name);
    remove_empty_folders(folder_, name);
  }
  record.update(run_, author_, stages_, std::move(after));
  record.save();
  if (on_committed) {
    on_committed(earlier);
  }
  return earlier;
}

} // namespace strata
