#include "cli/json_output.hpp"
#include "cli/pipeline_options.hpp"
#include "cli/summary.hpp"
#include "engine/comparison.hpp"
#include "runner/progress.hpp"

#include <strata/findings/plotting.hpp>

#include <boost/tokenizer.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace strata::cli {
namespace {

std::vector<std::string> split(const std::string& text, const char* separators) {
  const boost::tokenizer parts(text, boost::char_separator(separators));
  return {parts.begin(), parts.end()};
}

/// The value of an option such as --header for file 0 or 1. Given once, it is for both.
std::optional<std::string> for_file(const Arguments& arguments, const std::string& option,
                                    std::size_t file) {
  const std::vector<std::string> values = arguments.all(option);
  if (values.size() > 2) {
    throw Error(ErrorCode::conflicting_keys,
                fmt::format("Give --{} once for both files, or twice: for A, then for B.", option),
                {{"name", "--" + option}});
  }
  if (values.empty()) {
    return std::nullopt;
  }
  return file == 0 ? values.front() : values.back();
}

/// The options that say how to read a file, as the keys of its stage.
Setting::Map reader_keys(const Arguments& arguments, std::size_t file) {
  Setting::Map keys{{"path", {std::filesystem::absolute(arguments.words[file]).string()}}};
  Setting::List layouts;
  for (const std::string& layout : arguments.all("layout")) {
    layouts.push_back(detail::SettingTraits<std::vector<std::string>>::write(split(layout, ", ")));
  }
  if (!layouts.empty()) {
    keys.push_back({"layout", {layouts}});
  }
  if (const auto mask = for_file(arguments, "mask", file)) {
    std::error_code ignored;
    const bool is_file = std::filesystem::is_regular_file(*mask, ignored);
    keys.push_back({"mask", {is_file ? std::filesystem::absolute(*mask).string() : *mask}});
  }
  for (const std::string option : {"layers", "header", "separator", "decimal", "index"}) {
    const std::optional<std::string> value = for_file(arguments, option, file);
    if (!value) {
      continue;
    }
    const std::string& text = *value;
    if (text == "true" || text == "false") {
      keys.push_back({option, {text == "true"}});
    } else if (option == "layers" || option == "index") {
      keys.push_back(
          {option, detail::SettingTraits<std::vector<std::string>>::write(split(text, ","))});
    } else {
      keys.push_back({option, {text}});
    }
  }
  return keys;
}

/// From "svcca:keep=0.99".
MeasureChoice measure_of(const std::string& text) {
  const std::vector<std::string> words = split(text, ":,");
  Node keys;
  for (const std::string& assignment : words | std::views::drop(1)) {
    override_key(keys, assignment);
  }
  return {words.empty() ? "" : words.front(), std::get<Setting::Map>(keys.setting().value)};
}

ComparisonOptions options_of(const Arguments& arguments) {
  ComparisonOptions options{.title = arguments.words[0] + " against " + arguments.words[1],
                            .a = reader_keys(arguments, 0),
                            .b = reader_keys(arguments, 1)};
  std::ranges::transform(arguments.all("measure"), std::back_inserter(options.measures),
                         measure_of);
  if (arguments.has("positions")) {
    options.positions = arguments.text("positions");
  }
  if (arguments.has("resamples")) {
    options.resamples = arguments.count("resamples", 0);
  }
  if (arguments.has("permutations")) {
    options.permutations = arguments.count("permutations", 0);
  }
  return options;
}

/// A row for each layer of a, and a column for each of b.
Table matrix_of(const Table& pairs, const std::string& column) {
  Table matrix("", {column + ": a \\ b"});
  const std::size_t a = pairs.index("layer_a");
  for (const auto& row : pairs.rows) {
    if (matrix.rows.empty() || matrix.rows.back()[0] != row[a]) {
      matrix.rows.push_back({row[a]});
    }
    if (matrix.rows.size() == 1) {
      matrix.columns.push_back(to_text(row[pairs.index("layer_b")]));
    }
    const auto value = to_number(row[pairs.index(column)]);
    matrix.rows.back().emplace_back(
        value ? fmt::format("{:.3f}", std::round(1000 * *value) / 1000 + 0.0) : "");
  }
  const std::size_t prefix =
      common_prefix({matrix.columns.begin() + 1, matrix.columns.end()}).size();
  for (std::string& name : matrix.columns | std::views::drop(1)) {
    name.erase(0, prefix);
  }
  return matrix;
}

/// A few pairs are listed, and many make matrices.
std::string comparison_text(const std::vector<Labelled<Value>>& measures) {
  constexpr std::size_t few = 9;
  constexpr std::size_t most_printed = 2500;
  const bool is_list = measures[0].value->content.tables.at(0).rows.size() <= few;
  std::string text = is_list ? aligned(merge_all_tables(measures).at(0), any_number) + '\n' : "";
  for (const auto& measure : measures) {
    const Content& content = measure.value->content;
    const Table& pairs = content.tables.at(0);
    if (pairs.rows.size() > most_printed) {
      text += wrapped(fmt::format(
                  "{} pairs are too many to print. Give --out for a report and a table, or --json.",
                  pairs.rows.size())) +
              '\n';
    } else if (!is_list) {
      text += to_text(pairs.rows.at(0)[pairs.index("method")]) + '\n';
      for (const char* column : {"value", "value_low", "value_high", "p", "chance"}) {
        text += pairs.find(column) ? aligned(matrix_of(pairs, column), any_number) + '\n' : "";
      }
    }
    for (const std::string& verdict : content.verdicts) {
      text += pairs.rows.size() > 1 ? wrapped(verdict, "  ") + '\n' : "";
    }
  }
  return text;
}

int compare(const Arguments& arguments) {
  ComparisonPipeline pipeline(options_of(arguments));
  const bool writes_results = arguments.has("out");
  Study study = pipeline.study(writes_results);
  print_notes(study.notes);
  RunOptions options{.cache = arguments.text("cache")};
  if (writes_results) {
    options.results_folder = arguments.text("out");
  }
  if (arguments.has("jobs")) {
    options.workers = arguments.count("jobs", 1);
  }
  const bool prints_json = arguments.has("json");
  options.summary_level = prints_json ? SummaryLevel::detailed : SummaryLevel::brief;
  Progress progress(true);
  const RunResult result = run_study(study, options, progress, StopToken());
  fmt::print(stderr, "{}", folder_text(result));
  const bool has_finished = result.ending == RunResult::Ending::finished;
  if (prints_json) {
    fmt::print("{}", format_run_json(result, study.notes, arguments.text("out")));
  } else if (has_finished) {
    fmt::print("{}{}", comparison_text(pipeline.findings(study)),
               writes_results ? places_text(result.summary, arguments.text("out")) : "");
  }
  return has_finished ? done : task_failed;
}

} // namespace

Command compare_command() {
  return {"compare",
          "A B",
          "Compare two files of activations, layer by layer, beside chance.",
          2,
          2,
          {{"measure", "M",
            "A measure, such as cca or svcca:keep=0.99. It may be repeated. By default, CKA."},
           {"layout", "NAMES",
            "The arrays' dimensions, such as points,channels,height,width. One for each rank. A "
            "file from strata.capture needs none."},
           {"positions", "HOW",
            "What tokens or positions count as: points, neurons, mean, first or last. By default, "
            "mean."},
           {"resamples", "N",
            "Give 95% intervals, from this many resamples of the inputs, such as 200."},
           {"permutations", "N",
            "Give p-values, corrected for all pairs, from this many permutations."},
           {"mask", "MASK",
            "A file, or an array in A and B, with 1 at real tokens and 0 at padding. Give this and "
            "the next five once for both files, or twice: for A, then for B."},
           {"layers", "NAMES", "The arrays to take, such as conv1,fc."},
           {"header", "true|false", "Whether a table's first line names its columns."},
           {"separator", "S", "Between a table's fields: a comma, a semicolon, |, tab or space."},
           {"decimal", "MARK", "A table's decimal mark: a point or a comma."},
           {"index", "COLUMNS",
            "A table's ids or row numbers, to leave out: true for the first column, false for "
            "none, or their names."},
           {"out", "DIR", "Write the tables and a report here too."},
           {"jobs,j", "N", "Cores to use."},
           cache_option,
           json_option},
          compare};
}

} // namespace strata::cli
