// What a run must not destroy in a results folder.
#include "runner/files.hpp"
#include "sdk/core/json.hpp"
#include "support/workspace.hpp"

#include <strata/core/error.hpp>

using namespace strata::test;
namespace fs = std::filesystem;

namespace {

/// The records in records/ are of this pipeline, as p.toml.
const std::string pair = R"(axes.x = [1, 2]
stage.a = { use = 'fake.echo', say = '$x', fault = 'file' }
stage.b = { use = 'fake.echo', say = 'b' }
)";

struct Keeping : Workspace {
  /// Checks that `command` fails with `message_part` before any work, and changes no result.
  void expect_untouched(Strings command, const std::string& message_part) const {
    const auto before = files("results");
    command.insert(command.end(), {"--cache", "unused"});
    expect_command_error(command, {.message_parts = {message_part, "--out"}});
    BOOST_TEST((files("results") == before));
    BOOST_TEST(!has("unused"));
  }

  void lay_out_format(const std::string& number) const {
    write("results/p/run.json", read(STRATA_SOURCE "/tests/runner/records/" + number + ".json"));
    write("results/p/a/echo.csv", "x,said\n1,1\n2,2\n");
    write("results/p/a/x=1.txt", "1");
    write("results/p/a/x=2.txt", "2");
    write("results/p/b/echo.csv", "said\nb\n");
  }

  void write_arrays() const {
    write("one.csv", "u,v\n1,5\n2,3\n4,4\n8,1\n3,9\n7,7\n");
    write("two.csv", "u,v\n2,5\n2,1\n4,6\n9,1\n3,3\n5,7\n");
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(keeping, Keeping)

BOOST_AUTO_TEST_CASE(a_runs_own_input_is_neither_replaced_nor_removed) {
  run_expecting_success(pair);
  fs::create_symlink("results/p/a/x=2.txt", directory / "link");
  for (const std::string path : {"results/p/a/x=2.txt", "link"}) {
    expect_untouched({"run", "p.toml", "--set", "stage.b.file='" + path + "'"},
                     "a/x=2.txt is an input of this run");
  }
  run_expecting_success(pair, {"b", "--set", "stage.b.file='link'"});
}

BOOST_AUTO_TEST_CASE(a_changed_file_is_neither_replaced_nor_removed) {
  run_expecting_success(pair);
  write("results/p/a/x=2.txt", "3");
  expect_untouched({"run", "p.toml"}, "a/x=2.txt has changed");
  expect_untouched({"run", "p.toml", "--set", "axes.x=[1]"}, "a/x=2.txt has changed");
  run_expecting_success(pair, {"b"});
  expect_untouched({"run", "p.toml"}, "a/x=2.txt has changed");
  fs::remove(directory / "results/p/a/x=2.txt");
  run_expecting_success(pair);
  BOOST_TEST(read("results/p/a/x=2.txt") == "2");
}

BOOST_AUTO_TEST_CASE(a_file_that_is_changed_during_the_run_is_kept_too) {
  run_expecting_success(pair);
  shell(R"sh("$strata" run p.toml --set stage.b.gate=open --json >summary.json &
await test -s open.log; echo mine >results/p/b/echo.csv; touch open
status=0; wait $! || status=$?; test $status = 1)sh");
  BOOST_TEST(has_error(parse_summary(read("summary.json")).diagnostics,
                       {.fields = {{"file", "b/echo.csv"}}}));
  BOOST_TEST(read("results/p/b/echo.csv") == "mine\n");
}

BOOST_AUTO_TEST_CASE(a_link_is_neither_followed_nor_removed) {
  run_expecting_success(pair);
  for (const std::string name : {"a/x=2.txt", "a", "run.json"}) {
    fs::rename(directory / "results/p" / name, directory / "elsewhere");
    fs::create_symlink(directory / "elsewhere", directory / "results/p" / name);
    expect_untouched({"run", "p.toml", "--set", "axes.x=[1]"}, name + " is a symbolic link");
    fs::remove(directory / "results/p" / name);
    fs::rename(directory / "elsewhere", directory / "results/p" / name);
  }
}

BOOST_AUTO_TEST_CASE(a_users_file_in_a_models_place_is_named_before_the_training) {
  write("results/p/t/model.safetensors", "mine");
  write("p.toml", R"(stage.p.use = 'pde.poisson'
stage.n.use = 'network.mlp'
stage.t = { use = 'train.adam', problem = '@p', network = '@n', steps = 1 })");
  expect_untouched({"run", "p.toml"}, "t/model.safetensors is in the way");
}

BOOST_AUTO_TEST_CASE(pipelines_of_one_name_do_not_share_a_folder) {
  run_expecting_success(pair);
  write("twin/p.toml", pair);
  expect_untouched({"run", "twin/p.toml"}, "another pipeline");
  fs::remove(directory / "p.toml");
  write("twin/p.toml", "stage.a.use = 'fake.echo'");
  expect_untouched({"run", "twin/p.toml"}, "another pipeline");
}

BOOST_AUTO_TEST_CASE(a_pipeline_that_was_moved_or_renamed_finds_its_own) {
  run_expecting_success(pair);
  shell(R"sh(mkdir sub; mv p.toml sub; "$strata" run sub/p.toml --set 'axes.x=[3]'
mv results/p/earlier.1 kept
mv sub/p.toml q.toml; "$strata" run q.toml --out results/p
rm -r results/p/earlier.1
mv q.toml p.toml; echo '# Edited as well.' >>p.toml; "$strata" run p.toml
mkdir copy; cp -r p.toml results copy; cd copy
echo "stage.c.use = 'fake.echo'" >p.toml; "$strata" run p.toml)sh");
  BOOST_TEST(strata::keys_of(files("copy/results/p")) == (Strings{"c/echo.csv", "run.json"}));
  BOOST_TEST(files("results/p").size() == 5U);
  BOOST_TEST(has("kept/a/x=2.txt")); // With other tasks, it might have been another pipeline.
}

BOOST_AUTO_TEST_CASE(what_a_stage_outside_the_run_reads_is_moved_aside) {
  run_expecting_success(pair);
  const std::string before = read("results/p/a/x=2.txt");
  run_expecting_success(
      pair, {"a", "--set", "axes.x=[1]", "--set", "stage.b.file='results/p/a/x=2.txt'"});
  BOOST_TEST(read("results/p/earlier.1/a/x=2.txt") == before);
}

BOOST_AUTO_TEST_CASE(compare_and_a_pipeline_keep_out_of_each_others_folders) {
  run_expecting_success(pair);
  write_arrays();
  expect_untouched({"compare", "one.csv", "two.csv", "--out", "results/p"}, "another pipeline");
  BOOST_TEST(strata({"compare", "one.csv", "two.csv", "--out", "results/c"}).status == 0);
  expect_untouched({"run", "p.toml", "--out", "results/c"}, "another pipeline, compare");

  const std::string first = read("results/c/cka_measured/pairs.csv");
  BOOST_TEST(strata({"compare", "one.csv", "one.csv", "--out", "results/c"}).status == 0);
  BOOST_TEST(read("results/c/cka_measured/pairs.csv") != first);
  BOOST_TEST(read("results/c/earlier.1/cka_measured/pairs.csv") == first);
}

BOOST_AUTO_TEST_CASE(a_run_with_failures_deletes_nothing) {
  run_expecting_success(pair);
  const auto before = files("results/p");
  const auto result = run(pair, {"-k", "--set", "stage.a.fault=throw", "--set", "stage.b.say=new"});
  BOOST_TEST(result.status == 1);
  BOOST_TEST(contains(result.errors, "Kept 3 earlier files"));
  BOOST_TEST(read("results/p/b/echo.csv") == "said\nnew\n");
  for (const auto& [name, bytes] : before) {
    BOOST_TEST(read((name.starts_with("a/") ? "results/p/" : "results/p/earlier.1/") + name) ==
               bytes);
  }
  BOOST_TEST(contains(run_expecting_success(pair, {"--set", "axes.x=[1]"}).standard_error,
                      "Removed 1 stale file: a/x=2.txt."));
  BOOST_TEST(has("results/p/earlier.1/b/echo.csv"));
}

BOOST_AUTO_TEST_CASE(the_first_run_into_format_1_moves_aside_what_it_replaces) {
  lay_out_format("1");
  write("results/p/b/echo.csv", "edited");
  write("p.toml", pair);
  const auto plan = strata::Json::parse(
      strata({"plan", "p.toml", "--json", "--set", "stage.c.use=fake.echo"}).output);
  BOOST_TEST(plan.size() == 3U);
  for (const strata::Json& stage : plan) {
    // The record has the stages a and b.
    BOOST_TEST(stage.at("reasons").contains("new") == (stage.at("stage") == "c"));
  }
  write("twin/p.toml", pair);
  expect_untouched({"run", "twin/p.toml"}, "another pipeline");

  run_expecting_success(pair, {"a", "--set", "axes.x=[1]"});
  BOOST_TEST(strata::keys_of(files("results/p/earlier.1")) ==
             (Strings{"a/echo.csv", "a/x=2.txt", "run.json"}));
  BOOST_TEST(contains(read("results/p/run.json"), "\"say\": \"b\""));
  run_expecting_success(pair);
  BOOST_TEST(read("results/p/earlier.2/b/echo.csv") == "edited");
  run_expecting_success(pair, {"--set", "stage.b.say=new"});
  BOOST_TEST(!has("results/p/earlier.3"));
}

BOOST_AUTO_TEST_CASE(format_2_is_read_and_a_later_one_is_left_alone) {
  lay_out_format("2");
  write("p.toml", pair);
  write("results/p/b/echo.csv", "edited");
  expect_untouched({"run", "p.toml"}, "b/echo.csv has changed");
  lay_out_format("2");
  BOOST_TEST(contains(run_expecting_success(pair, {"--set", "axes.x=[1]"}).standard_error,
                      "Removed 1 stale file"));
  BOOST_TEST(!has("results/p/earlier.1"));
  write("results/p/run.json",
        replace_first(read("results/p/run.json"), "results\": 2", "results\": 3"));
  expect_untouched({"run", "p.toml"}, "a newer strata");
}

BOOST_AUTO_TEST_CASE(output_that_cannot_be_written_is_a_failure) {
  write("p.toml", pair);
  for (const std::string command : {"run p.toml --json", "plan p.toml", "describe --markdown"}) {
    const std::string said = shell("\"$strata\" " + command + " >/dev/full || echo \"status $?\"");
    BOOST_TEST(contains(said, "Standard output could not be written"));
    BOOST_TEST(contains(said, "status 1"));
  }
}

BOOST_AUTO_TEST_CASE(a_lock_is_on_a_file_that_goes_with_it) {
  using strata::FileLock;
  {
    const FileLock first(directory / "lock", FileLock::Mode::wait);
    BOOST_TEST(is_regular_file(directory / "lock"));
    BOOST_TEST(!FileLock(directory / "lock", FileLock::Mode::give_up));
    BOOST_TEST(has("lock"));
  }
  BOOST_TEST(!has("lock"));
}

BOOST_AUTO_TEST_SUITE_END()
