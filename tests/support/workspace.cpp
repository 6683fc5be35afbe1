#include "support/workspace.hpp"

#include "pipeline/diagnostics.hpp"
#include "runner/files.hpp"
#include "sdk/core/json.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <strata/io/csv.hpp>

#include <algorithm>
#include <sstream>
#include <utility>

namespace strata {

std::ostream& boost_test_print_type(std::ostream& stream, ErrorCode code) {
  return stream << to_string(code);
}

std::ostream& boost_test_print_type(std::ostream& stream, CaveatKind kind) {
  return stream << to_string(kind);
}

} // namespace strata

namespace strata::test {
namespace {

/// Returns the members of `object` as text.
std::map<std::string, std::string> parse_text_map(const Json& object) {
  std::map<std::string, std::string> map;
  for (const auto& member : object.items()) {
    const Json& value = member.value();
    map[member.key()] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return map;
}

/// Parses a `list` of diagnostics or of failures.
std::vector<ReportedError> parse_errors(const Json& list) {
  std::vector<ReportedError> errors;
  for (const Json& entry : list) {
    const Json location = entry.value("location", Json::object());
    const std::string code = entry.at("code");
    BOOST_TEST_REQUIRE(to_string(parse_error_code(code)) == code);
    errors.push_back({.code = parse_error_code(code),
                      .message = entry.at("message"),
                      .fields = parse_text_map(entry.at("fields")),
                      .stage = entry.value("stage", ""),
                      .key = entry.value("key", ""),
                      .file = location.value("file", ""),
                      .line = location.value("line", 0UZ),
                      .column = location.value("column", 0UZ),
                      .labels = parse_text_map(entry.value("labels", Json::object()))});
  }
  return errors;
}

CaveatKind parse_caveat_kind(const std::string& name) {
  for (int value = 0; value <= std::to_underlying(CaveatKind::task_failed); ++value) {
    if (const auto kind = static_cast<CaveatKind>(value); to_string(kind) == name) {
      return kind;
    }
  }
  throw std::invalid_argument("Unknown kind of caveat: " + name);
}

ReportedStage parse_stage(const std::string& name, const Json& entry) {
  ReportedStage stage{.name = name,
                      .is_final = entry.at("is_final"),
                      .conclusions = entry.at("verdicts"),
                      .doubts = entry.at("doubts"),
                      .controls = entry.at("controls")};
  for (const Json& caveat : entry.at("caveats")) {
    stage.caveats.push_back({.kind = parse_caveat_kind(caveat.at("kind")),
                             .stage = caveat.at("stage"),
                             .labels = parse_text_map(caveat.at("labels")),
                             .cause = caveat.at("cause"),
                             .hint = caveat.at("hint"),
                             .is_control = caveat.at("is_control")});
  }
  return stage;
}

/// Whether `error` has all the properties in `expected`.
bool is_expected_error(const ReportedError& error, const ExpectedError& expected) {
  const auto has_field = [&](const auto& field) {
    const auto it = error.fields.find(field.first);
    return it != error.fields.end() &&
           (it->second == field.second ||
            (field.first == "file" && it->second.ends_with('/' + field.second)));
  };
  const auto has_part = [&](const std::string& part) { return error.message.contains(part); };
  return expected.code.value_or(error.code) == error.code &&
         expected.stage.value_or(error.stage) == error.stage &&
         expected.key.value_or(error.key) == error.key &&
         expected.line.value_or(error.line) == error.line &&
         std::ranges::all_of(expected.fields, has_field) &&
         std::ranges::all_of(expected.message_parts, has_part);
}

/// Returns the properties that are set in `error` on one line, for the log of a failed check.
std::string format_error_properties(const ExpectedError& error) {
  std::ostringstream text;
  text << (error.code ? to_string(*error.code) : "any code");
  text << (error.stage ? ", stage '" + *error.stage + "'" : "");
  text << (error.key ? ", key '" + *error.key + "'" : "");
  text << (error.line ? ", line " + std::to_string(*error.line) : "");
  for (const auto& [name, value] : error.fields) {
    text << ", {" << name << ": " << value << '}';
  }
  for (const std::string& part : error.message_parts) {
    text << ", \"" << part << '"';
  }
  return text.str();
}

} // namespace

namespace fs = std::filesystem;

const char* const python_program = STRATA_TEST_PYTHON;

Workspace::Workspace() {
  std::string pattern = fs::temp_directory_path() / "strata test XXXXXX";
  BOOST_TEST_REQUIRE(mkdtemp(pattern.data()) != nullptr);
  directory = pattern;
}

Workspace::~Workspace() {
  std::error_code ignored;
  fs::remove_all(directory, ignored);
}

void Workspace::write(const std::string& name, const std::string& text) const {
  write_file(directory / name, text);
}

std::string Workspace::read(const std::string& name) const {
  const auto text = read_file(directory / name);
  BOOST_TEST_REQUIRE(text.has_value(), "there is no " << name);
  return *text;
}

std::vector<double> Workspace::column(const std::string& table, const std::string& name) const {
  return read_columns(directory / "results/p" / (table + ".csv"), {name}).front();
}

Strings Workspace::read_text_column(const std::string& table, const std::string& name) const {
  CsvReader reader(directory / "results/p" / (table + ".csv"), {name});
  const std::size_t index = reader.find_column(name).value();
  Strings cells;
  while (reader.read_row()) {
    cells.emplace_back(reader.get_text(index));
  }
  return cells;
}

std::map<std::string, std::string> Workspace::files(const std::string& below) const {
  std::map<std::string, std::string> found;
  for (const auto& entry : fs::recursive_directory_iterator(directory / below)) {
    if (entry.is_regular_file()) {
      found[entry.path().lexically_relative(directory / below)] = read(entry.path());
    }
  }
  return found;
}

std::map<std::string, std::string> Workspace::outcome(const std::string& below) const {
  auto found = files(below);
  std::erase_if(found, [](const auto& file) {
    return !(file.first.ends_with(".csv") || file.first.ends_with(".safetensors")) ||
           file.second.contains("seconds_shared");
  });
  BOOST_TEST_REQUIRE(!found.empty());
  return found;
}

std::string Workspace::shell(const std::string& script) const {
  const std::string prelude = R"sh(set -eu; exec 2>&1; strata=$0
trap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT
await() { for _ in $(seq 3000); do "$@" >/dev/null 2>&1 && return; sleep 0.02; done; echo "never: $*"; false; }
)sh";
  const Finished result = execute({"bash", "-c", prelude + script, STRATA_PROGRAM});
  BOOST_TEST_REQUIRE(result.status == 0, result.output);
  return result.output;
}

Finished Workspace::execute(Strings command) const {
  command.insert(command.begin(), {"-C", directory, "STRATA_CACHE=cache",
                                   "STRATA_PLUGIN_PATH=" STRATA_FAKES "/sound"});
  return run_program("env", command);
}

Finished Workspace::strata(Strings arguments) const {
  arguments.insert(arguments.begin(), STRATA_PROGRAM);
  return execute(arguments);
}

RunSummary Workspace::run_json_command(Strings arguments, int exit_status) const {
  arguments.emplace_back("--json");
  const Finished result = strata(arguments);
  BOOST_TEST_REQUIRE(result.status == exit_status, "exit status " << result.status << ", expected "
                                                                  << exit_status << ":\n"
                                                                  << result.errors);
  RunSummary summary = parse_summary(result.output);
  summary.standard_error = result.errors;
  return summary;
}

void Workspace::expect_command_error(const Strings& arguments,
                                     const ExpectedError& expected) const {
  BOOST_TEST(has_error(run_json_command(arguments, 2).diagnostics, expected));
}

Finished Workspace::run(const std::string& pipeline, Strings options) const {
  write("p.toml", pipeline);
  options.insert(options.begin(), {"run", "p.toml"});
  return strata(options);
}

RunSummary Workspace::run_expecting_success(const std::string& pipeline, Strings options) const {
  write("p.toml", pipeline);
  options.insert(options.begin(), {"run", "p.toml"});
  return run_json_command(options, 0);
}

RunSummary Workspace::run_expecting_failure(const std::string& pipeline, Strings options) const {
  write("p.toml", pipeline);
  options.insert(options.begin(), {"run", "p.toml"});
  return run_json_command(options, 1);
}

std::string Workspace::run_for_text(const std::string& pipeline, const Strings& options) const {
  const Finished result = run(pipeline, options);
  BOOST_TEST_REQUIRE(result.status == 0, result.errors);
  return result.errors + result.output;
}

std::vector<ReportedError> Workspace::expect_validation_error(const std::string& pipeline,
                                                              const ExpectedError& expected) const {
  write("bad.toml", pipeline);
  std::vector<ReportedError> diagnostics;
  for (const char* command : {"check", "run"}) {
    const Finished result = strata({command, "bad.toml", "--json"});
    BOOST_TEST(result.status == 2, command << " exits with " << result.status
                                           << ", expected: " << format_error_properties(expected));
    diagnostics = parse_summary(result.output).diagnostics;
    BOOST_TEST(has_error(diagnostics, expected));
  }
  BOOST_TEST(!has("results/bad"));
  return diagnostics;
}

bool ReportedStage::has_caveat(CaveatKind kind) const {
  return std::ranges::contains(caveats, kind, &ReportedCaveat::kind);
}

const ReportedCaveat& ReportedStage::get_caveat(CaveatKind kind) const {
  const auto it = std::ranges::find(caveats, kind, &ReportedCaveat::kind);
  BOOST_TEST_REQUIRE((it != caveats.end()), "'" << name << "' has no caveat " << to_string(kind));
  return *it;
}

const ReportedStage& RunSummary::get_stage(const std::string& name) const {
  const auto it = std::ranges::find(stages, name, &ReportedStage::name);
  BOOST_TEST_REQUIRE((it != stages.end()), "the summary has no stage '" << name << "'");
  return *it;
}

bool RunSummary::has_caveat(CaveatKind kind) const {
  return std::ranges::any_of(stages,
                             [kind](const ReportedStage& stage) { return stage.has_caveat(kind); });
}

RunSummary parse_summary(const std::string& output) {
  const Json json = Json::parse(output, nullptr, false);
  BOOST_TEST_REQUIRE(json.is_object(), "not a JSON object: " << output.substr(0, 2000));
  RunSummary summary{.computed_count = json.value("computed", 0UZ),
                     .cached_count = json.value("cached", 0UZ),
                     .skipped_count = json.value("skipped", 0UZ),
                     .notes = json.value("notes", Strings()),
                     .failures = parse_errors(json.value("failures", Json::array())),
                     .diagnostics = parse_errors(json.value("diagnostics", Json::array()))};
  const Json conclusions = json.value("conclusions", Json::object());
  for (const auto& stage : conclusions.items()) {
    summary.stages.push_back(parse_stage(stage.key(), stage.value()));
  }
  return summary;
}

boost::test_tools::predicate_result has_error(const std::vector<ReportedError>& errors,
                                              const ExpectedError& expected) {
  boost::test_tools::predicate_result result(std::ranges::any_of(
      errors, [&](const ReportedError& error) { return is_expected_error(error, expected); }));
  result.message() << "\nexpected: " << format_error_properties(expected);
  for (const ReportedError& error : errors) {
    result.message()
        << "\nactual:   "
        << format_error_properties(
               {error.code, error.stage, error.key, error.line, error.fields, {error.message}});
  }
  return result;
}

ReportedError catch_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    const Diagnostic diagnostic = to_diagnostics(error).front();
    return {.code = diagnostic.code,
            .message = diagnostic.message,
            .fields = diagnostic.fields,
            .stage = diagnostic.stage,
            .key = diagnostic.key};
  }
  BOOST_FAIL("no Error was thrown");
  return {};
}

void expect_error(const std::function<void()>& action, const ExpectedError& expected) {
  BOOST_TEST(has_error({catch_error(action)}, expected));
}

boost::test_tools::predicate_result contains(const std::string& text, const std::string& part) {
  const std::string unwrapped = boost::replace_all_copy(text, "\n  ", " ");
  boost::test_tools::predicate_result result(text.contains(part) || unwrapped.contains(part));
  result.message() << "\n'" << part << "' is not in:\n" << text.substr(0, 2000);
  return result;
}

boost::test_tools::predicate_result contains(const Strings& texts, const std::string& part) {
  boost::test_tools::predicate_result result(
      std::ranges::any_of(texts, [&](const std::string& text) { return text.contains(part); }));
  result.message() << "\n'" << part << "' is in none of " << texts.size() << " texts:";
  for (const std::string& text : texts) {
    result.message() << '\n' << text;
  }
  return result;
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t found = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) {
    ++found;
  }
  return found;
}

std::string replace_first(std::string text, const std::string& from, const std::string& to) {
  BOOST_TEST_REQUIRE(contains(text, from));
  return text.replace(text.find(from), from.size(), to);
}

} // namespace strata::test
