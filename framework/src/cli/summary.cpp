#include "cli/summary.hpp"

#include "runner/progress.hpp"

#include <strata/reporter.hpp>

#include <fmt/format.h>

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <sstream>
#include <utility>

namespace strata::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t usual_columns = 100;
constexpr std::size_t most_rows_shown = 24;
/// A longer table is not copied just to show its first rows.
constexpr std::size_t most_rows_merged = 100'000;
/// Among more stages than this, only those with something to say are shown.
constexpr std::size_t few_stages = 4;

std::vector<const StageSummary*> final_stages(const Summary& summary) {
  std::vector<const StageSummary*> stages;
  for (const StageSummary& stage : summary.stages) {
    if (stage.is_final) {
      stages.push_back(&stage);
    }
  }
  return stages;
}

std::vector<std::string> reports(const Summary& summary, const fs::path& folder) {
  std::vector<std::string> paths;
  paths.reserve(summary.reports.size());
  for (const std::string& report : summary.reports) {
    paths.push_back(folder / report);
  }
  return paths;
}

std::string first_table_text(const StageSummary& stage, bool is_only_stage) {
  const StageTables tables = stage.tables();
  if (tables.headers().empty()) {
    return "";
  }
  const std::string& name = tables.headers().front().name;
  const std::size_t rows = tables.rows(name);
  if (rows > (is_only_stage ? most_rows_merged : most_rows_shown)) {
    return fmt::format("  {} rows, in {}/{}.csv\n", rows, stage.name, name);
  }
  return aligned(tables.merged(name), most_rows_shown) + '\n';
}

/// The width of the terminal, or else what `COLUMNS` says.
std::size_t output_columns() {
  constexpr std::size_t narrowest = 20;
  winsize size{};
  std::size_t columns = usual_columns;
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    columns = size.ws_col;
  } else if (const char* given = std::getenv("COLUMNS")) {
    std::from_chars(given, given + std::strlen(given), columns);
  }
  return std::max(columns, narrowest);
}

/// In parts that are at most so wide, if it is wider.
std::vector<std::string> broken(const std::string& word, std::size_t width) {
  std::vector<std::string> parts(1);
  for (const char byte : word) {
    // The next character may be two columns wide.
    const bool starts_character = (byte & 0xC0) != 0x80;
    const std::size_t next_width = (byte & 0x80) != 0 ? 2 : 1;
    if (starts_character && display_width(parts.back()) + next_width > width &&
        display_width(word) > width) {
      parts.emplace_back();
    }
    parts.back() += byte;
  }
  return parts;
}

bool is_of_models(const StageSummary& stage) {
  return !stage.values.empty() && stage.values.front().value->kind() == Kind::model;
}

/// Of a few models, it is worth telling how they came out, even if other stages go on from them.
std::string training_text(const StageSummary& stage) {
  if (stage.is_final || !is_of_models(stage) || stage.values.size() > few_stages) {
    return "";
  }
  std::string text = fmt::format("\n{}\n{}", stage.name, first_table_text(stage, false));
  for (const auto& [labels, value] : stage.values) {
    for (const std::string& verdict : value->content.verdicts) {
      text += wrapped(to_text(labels) + (labels.empty() ? "" : ": ") + verdict, "  ");
    }
  }
  return text;
}

using Lines = std::vector<std::vector<std::string>>;

std::string columns_text(const Lines& lines, const std::vector<std::size_t>& columns,
                         const std::vector<std::size_t>& widths) {
  std::string out;
  for (const auto& line : lines) {
    for (const std::size_t i : columns) {
      out += "  " + line[i];
      out.append(i == columns.back() ? 0 : widths[i] - display_width(line[i]), ' ');
    }
    out += '\n';
  }
  return out;
}

} // namespace

std::string wrapped(const std::string& text, const std::string& indent) {
  const std::size_t room = std::min(output_columns(), usual_columns) - indent.size();
  std::istringstream words(printable(text));
  std::string lines;
  std::string line;
  for (std::string word; words >> word;) {
    for (const std::string& part : broken(word, room)) {
      if (!line.empty() && display_width(line) + 1 + display_width(part) > room) {
        lines += indent + std::exchange(line, "") + '\n';
      }
      line += line.empty() ? part : ' ' + part;
    }
  }
  return lines + indent + line + '\n';
}

std::string aligned(const Table& table, std::size_t most_rows) {
  constexpr std::size_t gap = 2;
  const std::size_t room = output_columns();
  auto [lines, note] = for_reading(table, most_rows);
  std::vector<std::size_t> widths(lines.front().size());
  for (auto& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) {
      line[i] = printable(line[i]);
      if (display_width(line[i]) > room - gap) {
        line[i] = broken(line[i], room - gap - 1).front() + "…";
      }
      widths[i] = std::max(widths[i], display_width(line[i]));
    }
  }
  const auto width_of = [&](const std::vector<std::size_t>& columns) {
    return std::ranges::fold_left(
        columns, 0UZ, [&](std::size_t sum, std::size_t i) { return sum + gap + widths[i]; });
  };
  // What names a row is repeated in each block, as far as it leaves room.
  std::vector<std::size_t> labels;
  while (labels.size() < widths.size() && labels.size() <= table.label_columns &&
         width_of(labels) + gap + widths[labels.size()] <= room / 2) {
    labels.push_back(labels.size());
  }
  std::string out;
  std::vector<std::size_t> block = labels;
  for (std::size_t i = labels.size(); i < widths.size(); ++i) {
    if (!block.empty() && width_of(block) + gap + widths[i] > room) {
      out += columns_text(lines, block, widths) + '\n';
      block = labels;
      block.resize(width_of(labels) + gap + widths[i] > room ? 0 : labels.size());
    }
    block.push_back(i);
  }
  return out + columns_text(lines, block, widths) + (note.empty() ? "" : wrapped(note, "  "));
}

std::string summary_text(const Summary& summary, const fs::path& folder) {
  std::vector<const StageSummary*> stages = final_stages(summary);
  std::ranges::stable_partition(stages,
                                [](const StageSummary* stage) { return is_of_models(*stage); });
  std::string text = "\n" + wrapped(summary.title);
  for (const StageSummary& stage : summary.stages) {
    text += training_text(stage);
  }
  std::set<std::string> told_faults;
  for (const StageSummary* stage : stages) {
    const Conclusions& conclusions = stage->conclusions;
    if (stages.size() > few_stages && conclusions.verdicts.empty() && conclusions.faults.empty()) {
      continue;
    }
    text += fmt::format("\n{}\n{}", stage->name, first_table_text(*stage, stages.size() == 1));
    for (const std::string& verdict : conclusions.verdicts) {
      text += wrapped(verdict, "  ");
    }
    for (const std::string& fault : conclusions.faults) {
      if (told_faults.insert(fault).second) {
        text += wrapped(fault, "  ");
      }
    }
    for (const std::string& control : conclusions.controls) {
      text += wrapped(control, "  ");
    }
  }
  return text + places_text(summary, folder);
}

std::string places_text(const Summary& summary, const fs::path& folder) {
  std::string text = fmt::format("\nResults: {}\n", folder.string());
  for (const std::string& path : reports(summary, folder)) {
    text += fmt::format("Report: {}\n", path);
  }
  return text;
}

std::string folder_text(const RunResult& result) {
  if (result.ending == RunResult::Ending::not_written) {
    return fmt::format("error: {}\nThe finished tasks are in the cache.\n",
                       printable(result.write_error->what()));
  }
  return result.earlier.described();
}

} // namespace strata::cli
