#include "support/workspace.hpp"

using namespace strata::test;
using strata::ErrorCode;

namespace {

struct DiagnosticsFixture : Workspace {
  std::string valid_pipeline = R"(title = "A study"
[axes]
x = [0.0, 0.3, 0.6]
seed = [1, 2, 3, 4, 5, 6]
donor = [0.0, 0.6]
copied = [1, 2, 3, 4]
[stage.problem]
use = "pde.poisson"
source_x = "$x"
[stage.network]
use = "network.mlp"
width = 20
depth = 4
[stage.trained]
use = "train.adam"
problem = "@problem"
network = "@network"
seed = "$seed"
[stage.activations]
use = "sample.activations"
model = "@trained"
grid = 100
[stage.svcca]
use = "similarity.svcca"
of = "@activations"
over = ["x", "seed"]
ridge = 1e-6
[stage.generality]
use = "analysis.generality"
of = "@svcca"
task = "x"
[stage.graft]
use = "network.graft"
donor = "@trained[x=$donor]"
layers = "$copied"
only = { seed = [1, 2, 3] }
[stage.retrained]
use = "train.adam"
problem = "@problem[x=0.6]"
network = "@graft"
seed = "$seed"
[stage.transfer]
use = "similarity.transfer"
of = "@retrained"
over = ["donor", "copied", "seed"]
)";

  /// Checks that replacing `from` by `to` causes the `expected` error, on the line of that edit.
  void expect_error_at_edit(const std::string& from, const std::string& to,
                            ExpectedError expected) const {
    expected.line = occurrences(valid_pipeline.substr(0, valid_pipeline.find(from)), "\n") + 1;
    expect_validation_error(replace_first(valid_pipeline, from, to), expected);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(faults, DiagnosticsFixture)

BOOST_AUTO_TEST_CASE(a_misspelt_name_gets_the_nearest_valid_one) {
  expect_error_at_edit("width = 20", "widht = 20",
                       {.code = ErrorCode::unknown_name,
                        .stage = "network",
                        .key = "widht",
                        .fields = {{"name", "widht"}, {"suggestion", "width"}}});
  expect_error_at_edit(
      "network.mlp", "network.mpl",
      {.code = ErrorCode::unknown_name, .key = "use", .fields = {{"suggestion", "network.mlp"}}});
  expect_error_at_edit(
      "\"@svcca\"", "\"@svca\"",
      {.code = ErrorCode::unknown_name, .key = "of", .fields = {{"suggestion", "svcca"}}});
  expect_error_at_edit(
      "\"$seed\"", "\"$sead\"",
      {.code = ErrorCode::unknown_name, .key = "seed", .fields = {{"suggestion", "seed"}}});
  expect_error_at_edit(
      "task = \"x\"", "task = \"xx\"",
      {.stage = "generality", .key = "task", .message_parts = {"Did you mean 'x'?"}});
  expect_error_at_edit("title", "titel",
                       {.code = ErrorCode::unknown_name,
                        .stage = "",
                        .key = "titel",
                        .fields = {{"suggestion", "title"}}});
  expect_error_at_edit("depth = 4", "activation = 'tahn'",
                       {.code = ErrorCode::out_of_range,
                        .key = "activation",
                        .fields = {{"value", "tahn"}, {"suggestion", "tanh"}}});
}

BOOST_AUTO_TEST_CASE(a_wrong_type_or_range_is_rejected) {
  expect_error_at_edit("width = 20", "width = 'wide'",
                       {.code = ErrorCode::type_mismatch,
                        .key = "width",
                        .fields = {{"expected", "a whole number from 1 to 4096"}}});
  expect_error_at_edit(
      "width = 20", "width = 20.5",
      {.code = ErrorCode::type_mismatch, .key = "width", .fields = {{"value", "20.5"}}});
  expect_error_at_edit(
      "width = 20", "width = -1",
      {.code = ErrorCode::out_of_range, .key = "width", .fields = {{"value", "-1"}}});
  expect_error_at_edit("ridge = 1e-6", "ridge = nan",
                       {.code = ErrorCode::not_finite, .key = "ridge"});
  expect_error_at_edit("ridge = 1e-6", "ridge = 1e-6e", {.code = ErrorCode::syntax_error});
  expect_validation_error(
      replace_first(valid_pipeline, "ridge = 1e-6", ""),
      {.stage = "svcca", .message_parts = {"exactly one of `keep` and `ridge`"}});
}

BOOST_AUTO_TEST_CASE(invalid_axes_are_rejected) {
  expect_error_at_edit("[0.0, 0.3, 0.6]", "[]",
                       {.code = ErrorCode::missing_value, .key = "axes.x"});
  expect_error_at_edit(
      "[0.0, 0.3, 0.6]", "[0, 0.6, 0.0]",
      {.code = ErrorCode::duplicate_name, .key = "axes.x", .fields = {{"value", "0.0"}}});
  expect_error_at_edit("[0.0, 0.3, 0.6]", "{ from = 0, to = 0.6, step = 0.25 }",
                       {.code = ErrorCode::out_of_range, .key = "axes.x"});
  expect_error_at_edit("[0.0, 0.3, 0.6]", "{ from = 0, to = 0.6, step = 1e-12 }",
                       {.code = ErrorCode::limit_exceeded, .fields = {{"limit", "1000000"}}});
  expect_error_at_edit("[x=0.6]", "[x=0.7]",
                       {.code = ErrorCode::axis_mismatch,
                        .fields = {{"name", "x"}, {"value", "0.7"}},
                        .message_parts = {"0, 0.3, 0.6"}});
  expect_validation_error(
      replace_first(valid_pipeline, "[axes]", "[axes]\nspare = [1]"),
      {.code = ErrorCode::axis_mismatch, .key = "axes.spare", .fields = {{"name", "spare"}}});
  expect_validation_error(replace_first(valid_pipeline, "[0.0, 0.6]", "[0.1, 0.6]"),
                          {.code = ErrorCode::axis_mismatch,
                           .stage = "graft",
                           .key = "donor",
                           .fields = {{"value", "x=0.1"}}});
  expect_validation_error("axes.said = [1]\n[stage.a]\nuse = 'fake.echo'\nsay = '$said'",
                          {.code = ErrorCode::duplicate_name, .key = "axes.said"});
  expect_validation_error(
      replace_first(valid_pipeline, "seed = [1, 2, 3] }", "seed = { from = 9 } }"),
      {.code = ErrorCode::axis_mismatch, .stage = "graft", .key = "only"});
  expect_validation_error(
      "[axes]\na = { from = 1, to = 9999 }\nb = { from = 1, to = 9999 }\n"
      "[stage.a]\nuse = 'fake.echo'\nsay = ['$a', '$b']",
      {.code = ErrorCode::limit_exceeded, .stage = "a", .fields = {{"limit", "1000000"}}});
}

BOOST_AUTO_TEST_CASE(an_invalid_graph_is_rejected) {
  expect_validation_error(replace_first(valid_pipeline, "\"@network\"", "\"@graft\""),
                          {.code = ErrorCode::dependency_cycle,
                           .key = "network",
                           .message_parts = {"'trained', 'graft'"}});
  expect_error_at_edit("\"@network\"", "\"@problem\"",
                       {.code = ErrorCode::type_mismatch,
                        .fields = {{"expected", "network"}, {"value", "problem"}}});
  expect_error_at_edit("of = \"@svcca\"", "of = \"@transfer\"",
                       {.code = ErrorCode::type_mismatch,
                        .key = "of",
                        .message_parts = {"the pairs of a similarity measure"}});
  expect_error_at_edit(
      "\"@network\"", "\"network\"",
      {.code = ErrorCode::syntax_error, .key = "network", .fields = {{"value", "network"}}});
  expect_validation_error(replace_first(valid_pipeline, "depth = 4", "depth = 3"),
                          {.stage = "graft",
                           .key = "layers",
                           .line = 35,
                           .message_parts = {"Cannot copy 4 layers: the donor has 3"}});
  expect_validation_error(
      replace_first(replace_first(valid_pipeline, "[1, 2, 3, 4, 5, 6]", "[1]"),
                    "seed = [1, 2, 3] }", "}"),
      {.stage = "generality", .message_parts = {"Give 'seed' at least two values"}});
  expect_validation_error(replace_first(valid_pipeline, "[0.0, 0.6]", "[0.6]"),
                          {.stage = "transfer", .message_parts = {"trained on another problem"}});
}

BOOST_AUTO_TEST_CASE(all_errors_are_found_at_once) {
  const std::string bad = replace_first(
      replace_first(replace_first(valid_pipeline, "source_x", "sourcex"), "depth = 4", "depth = 0"),
      "grid = 100", "grid = 1");
  const auto diagnostics =
      expect_validation_error(bad, {.code = ErrorCode::unknown_name, .key = "sourcex"});
  BOOST_TEST(has_error(diagnostics, {.code = ErrorCode::out_of_range, .key = "depth"}));
  BOOST_TEST(has_error(diagnostics, {.code = ErrorCode::out_of_range, .key = "grid"}));
  BOOST_TEST(diagnostics.size() == 3U);
}

BOOST_AUTO_TEST_CASE(an_error_in_an_unselected_stage_does_not_block_the_run) {
  const std::string pipeline = R"(axes.x = [1, 2]
stage.a = { use = 'fake.echo', say = 1 }
stage.b = { use = 'fake.echo', of = '@a' }
stage.later = { use = 'fake.echo', of = '@b', say = '$x' }
)";
  run_expecting_success(pipeline);
  for (const char* invalid_keys : {"file = 'absent', say = '$x'", "sai = 1", "fault = '$x'"}) {
    const std::string bad = replace_first(pipeline, "say = '$x'", invalid_keys) +
                            "stage.loop = { use = 'fake.echo', of = '@loop' }";
    BOOST_TEST(contains(run_expecting_success(bad, {"b"}).notes, "The pipeline has faults"));
    BOOST_TEST(has("results/p/later/echo.csv"));
    BOOST_TEST(strata({"plan", "p.toml", "b"}).status == 0);
    expect_command_error({"run", "p.toml"}, {.code = ErrorCode::dependency_cycle, .stage = "loop"});
    const auto diagnostics = run_json_command({"run", "p.toml", "later"}, 2).diagnostics;
    BOOST_TEST(has_error(diagnostics, {.stage = "later", .line = 4}));
    BOOST_TEST(!has_error(diagnostics, {.code = ErrorCode::dependency_cycle}));
    BOOST_TEST(run(replace_first(bad, "say = 1", "sai = 1"), {"b"}).status == 2);
  }
}

BOOST_AUTO_TEST_CASE(a_users_plugin_wins_over_a_built_in_one) {
  const RunSummary summary =
      run_expecting_success("plugins = ['" STRATA_FAKES "/namesake']\nstage.a.use = 'network.mlp'");
  BOOST_TEST(
      contains(summary.notes, "namesake.so takes the place of the built-in plugin 'network.mlp'"));
  BOOST_TEST(read("results/p/a/echo.csv") == "said\nnothing\n");
}

BOOST_AUTO_TEST_CASE(bad_usage_exits_with_2) {
  write("p.toml", valid_pipeline);
  BOOST_TEST(strata({}).status == 2);
  BOOST_TEST(strata({"describe", "pde.poison"}).status == 2);
  expect_command_error({"rum"}, {.code = ErrorCode::unknown_name,
                                 .fields = {{"name", "rum"}, {"suggestion", "run"}}});
  expect_command_error({"p.toml"}, {.code = ErrorCode::unknown_name,
                                    .fields = {{"name", "p.toml"}, {"suggestion", "run"}}});
  expect_command_error({"run"}, {.code = ErrorCode::syntax_error});
  expect_command_error({"run", "absent.toml"},
                       {.code = ErrorCode::unreadable_file, .fields = {{"file", "absent.toml"}}});
  expect_command_error(
      {"run", "p.toml", "-j", "-1"},
      {.code = ErrorCode::out_of_range, .fields = {{"name", "--jobs"}, {"value", "-1"}}});
  expect_command_error({"run", "p.toml", "--ou", "x"},
                       {.code = ErrorCode::unknown_name, .fields = {{"suggestion", "--out"}}});
  expect_command_error({"run", "p.toml", "nostage"},
                       {.code = ErrorCode::unknown_name, .fields = {{"name", "nostage"}}});
  expect_command_error({"run", "p.toml", "--set", "width"},
                       {.code = ErrorCode::syntax_error, .fields = {{"value", "width"}}});
}

BOOST_AUTO_TEST_CASE(json_diagnostics_go_to_stdout_and_leave_stderr_unchanged) {
  write("p.toml", "[stage.a]\nuse = 'fake.echo'\n  sai = 1\n");
  const auto text = strata({"check", "p.toml"});
  BOOST_TEST(text.output.empty());
  BOOST_TEST(text.errors == "p.toml:3:3: error: fake.echo has no key 'sai'. Did you mean 'say'?\n"
                            "    3 |   sai = 1\n"
                            "      |   ^^^\n");
  const RunSummary summary = run_json_command({"check", "p.toml"}, 2);
  BOOST_TEST(summary.standard_error == text.errors);
  BOOST_TEST_REQUIRE(summary.diagnostics.size() == 1U);
  const ReportedError& diagnostic = summary.diagnostics.front();
  BOOST_TEST(diagnostic.code == ErrorCode::unknown_name);
  BOOST_TEST(diagnostic.message == "fake.echo has no key 'sai'. Did you mean 'say'?");
  BOOST_TEST((diagnostic.fields == strata::ErrorFields{{"name", "sai"}, {"suggestion", "say"}}));
  BOOST_TEST(diagnostic.stage == "a");
  BOOST_TEST(diagnostic.key == "sai");
  BOOST_TEST(diagnostic.file == "p.toml");
  BOOST_TEST(diagnostic.line == 3U);
  BOOST_TEST(diagnostic.column == 3U);
}

BOOST_AUTO_TEST_CASE(a_diagnostic_has_the_path_of_a_nested_missing_or_overridden_key) {
  expect_validation_error("stage.a = { use = 'fake.echo', say = [1, { b = '$x' }] }",
                          {.code = ErrorCode::unknown_name,
                           .stage = "a",
                           .key = "say[1].b",
                           .fields = {{"name", "x"}}});
  expect_validation_error(
      "\nstage.a.use = 'sample.activations'",
      {.code = ErrorCode::missing_value, .stage = "a", .key = "model", .line = 2});
  write("p.toml", valid_pipeline);
  expect_command_error({"check", "p.toml", "--set", "stage.network.width=0"},
                       {.code = ErrorCode::out_of_range, .stage = "network", .key = "width"});
}

BOOST_AUTO_TEST_CASE(json_diagnostics_replace_invalid_utf8) {
  expect_command_error({"check", "\xFF.toml"},
                       {.code = ErrorCode::unreadable_file, .fields = {{"file", "\uFFFD.toml"}}});
}

BOOST_AUTO_TEST_CASE(an_invalid_plugin_library_is_reported_with_its_path) {
  const auto loading = [](const std::string& path) {
    return "plugins = ['" + path + "']\nstage.a.use = 'fake.echo'";
  };
  expect_validation_error(loading(STRATA_FAKES "/broken/no_plugin.so"),
                          {.code = ErrorCode::invalid_plugin,
                           .key = "plugins[0]",
                           .message_parts = {"no_plugin.so is not a strata plugin"}});
  expect_validation_error(loading(STRATA_FAKES "/broken/other_version.so"),
                          {.code = ErrorCode::invalid_plugin,
                           .message_parts = {"other_version.so was built for version 0"}});
  expect_validation_error(
      loading(STRATA_FAKES "/broken/missing_symbol.so"),
      {.code = ErrorCode::invalid_plugin, .message_parts = {"defined_nowhere", "Build it again"}});
  write("text.so", "no library");
  expect_validation_error(loading("text.so"), {.code = ErrorCode::invalid_plugin,
                                               .message_parts = {"text.so cannot be loaded"}});
  write("twin.so", read(STRATA_FAKES "/sound/fake.echo.so"));
  expect_validation_error(loading("twin.so"), {.code = ErrorCode::duplicate_name,
                                               .message_parts = {"'fake.echo'", "twin.so"}});
}

BOOST_AUTO_TEST_SUITE_END()
