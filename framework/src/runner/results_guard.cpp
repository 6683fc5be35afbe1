#include "runner/results_guard.hpp"

#include <fmt/format.h>

namespace strata {

namespace fs = std::filesystem;

ResultsGuard::ResultsGuard(const Run& run, const Author& author, fs::path folder,
                           const Record& record)
    : folder_(std::move(folder)), record_(record), owner_(record.owner(author)),
      listed_(names_in(record.files())) {
  if (owner_ == Record::Owner::other) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("{} holds the results of another pipeline, {}. Choose another folder "
                            "with --out, or move this one away.",
                            folder_.string(), record.pipeline()),
                {{"file", folder_.string()}, {"name", record.pipeline()}});
  }
  if (fs::is_symlink(folder_ / Record::file_name)) {
    refuse(Record::file_name, "is a symbolic link");
  }
  std::set<std::size_t> read;
  for (const std::size_t task : run.selected) {
    read.insert(run.plan.tasks[task].files.begin(), run.plan.tasks[task].files.end());
  }
  const fs::path base = fs::canonical(folder_);
  for (std::size_t file = 0; file < run.plan.files.size(); ++file) {
    (read.contains(file) ? inputs_ : other_inputs_)
        .insert(fs::weakly_canonical(run.plan.files[file].path()).lexically_relative(base));
  }
}

void ResultsGuard::refuse(const fs::path& name, const std::string& cause) const {
  throw Error(ErrorCode::invalid_input,
              fmt::format("{} {}, so the run will not replace or remove it. Move it out of the "
                          "results folder, or choose another folder with --out.",
                          (folder_ / name).string(), cause),
              {{"file", (folder_ / name).string()}});
}

void ResultsGuard::require_plain_folders(const fs::path& name) const {
  fs::path above;
  for (const fs::path& part : name.parent_path()) {
    above /= part;
    const fs::file_status status = fs::symlink_status(folder_ / above);
    if (is_symlink(status)) {
      refuse(above, "is a symbolic link");
    }
    if (exists(status) && !is_directory(status)) {
      refuse(above, "is in the way of a folder");
    }
  }
}

ResultsGuard::Holds ResultsGuard::inspect(const std::string& name, bool allows_changes) const {
  require_plain_folders(name);
  const fs::file_status status = fs::symlink_status(folder_ / name);
  if (!exists(status)) {
    return Holds::nothing;
  }
  if (is_symlink(status)) {
    refuse(name, "is a symbolic link");
  }
  if (!listed_.contains(name) || !is_regular_file(status)) {
    refuse(name, "is in the way, and strata did not write it");
  }
  if (inputs_.contains(name)) {
    refuse(name, "is an input of this run");
  }
  const Record::Bytes bytes = record_.check(name);
  if (bytes == Record::Bytes::changed && !allows_changes) {
    refuse(name, "has changed since strata wrote it");
  }
  const bool is_own = bytes == Record::Bytes::as_written && owner_ == Record::Owner::same;
  return is_own && !other_inputs_.contains(name) ? Holds::own : Holds::unverified;
}

} // namespace strata
