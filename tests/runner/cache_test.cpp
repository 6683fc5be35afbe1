#include "support/workspace.hpp"

#include <strata/core/random.hpp>

using namespace strata::test;

namespace {

const std::string chain = R"(axes.x = [1, 2]
stage.a = { use = 'fake.echo', say = '$x' }
stage.b = { use = 'fake.echo', of = '@a', over = 'x' }
stage.net = { use = 'network.mlp' }
)";

} // namespace

BOOST_FIXTURE_TEST_SUITE(cache, Workspace)

BOOST_AUTO_TEST_CASE(cosmetic_edits_run_nothing_again) {
  BOOST_TEST(run_expecting_success(chain).computed_count == 4U);
  BOOST_TEST(
      run_expecting_success(R"(# A comment, other names, another order, and defaults spelt out.
stage.mlp = { use = 'network.mlp', width = 20.0 }
stage.last = { over = ['x'], of = ['@first'], use = 'fake.echo', fault = 'none' }
stage.first = { use = 'fake.echo', say = '$x' }
axes.x = [2, 1])")
          .computed_count == 0U);
}

BOOST_AUTO_TEST_CASE(a_wider_sweep_runs_only_what_is_new_and_plan_says_so) {
  run_expecting_success(chain);
  const auto planned = strata({"plan", "p.toml", "--tasks", "--set", "axes.x=[1,2,3]"});
  BOOST_TEST(contains(planned.output, "'a' (fake.echo) at x=3: other parameters or inputs"));
  const RunSummary summary = run_expecting_success(chain, {"--set", "axes.x=[1,2,3]"});
  BOOST_TEST(summary.computed_count == 2U);
  BOOST_TEST(summary.cached_count == 3U);
}

BOOST_AUTO_TEST_CASE(a_file_counts_by_its_bytes_and_not_by_its_path) {
  write("one", "same");
  write("two", "same");
  run_expecting_success(chain, {"--set", "stage.b.file=one"});
  BOOST_TEST(run_expecting_success(chain, {"--set", "stage.b.file=two"}).computed_count == 0U);
  write("two", "other");
  BOOST_TEST(run_expecting_success(chain, {"--set", "stage.b.file=two"}).computed_count == 1U);
}

BOOST_AUTO_TEST_CASE(a_rebuilt_plugin_runs_only_what_depends_on_it) {
  write("p.toml", chain);
  const std::string library = read(STRATA_FAKES "/sound/fake.echo.so");
  const auto run_with_library = [&](const std::string& bytes, const char* command) {
    write("own/fake.echo.so", bytes);
    return execute({"STRATA_PLUGIN_PATH=own", STRATA_PROGRAM, command, "p.toml", "--json"}).output;
  };
  BOOST_TEST(parse_summary(run_with_library(library, "run")).computed_count == 4U);
  BOOST_TEST(contains(run_with_library(library + "edit", "plan"), "was rebuilt"));
  const RunSummary summary = parse_summary(run_with_library(library + "edit", "run"));
  BOOST_TEST(summary.computed_count == 3U);
  BOOST_TEST(summary.cached_count == 1U);
}

BOOST_AUTO_TEST_CASE(a_damaged_entry_is_computed_again) {
  run_expecting_success(chain);
  const std::string table = read("results/p/b/echo.csv");
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    for (auto [name, bytes] : files("cache")) {
      const std::size_t place = strata::Random(seed).bits(bytes.size()) % bytes.size();
      bytes[place] ^= 1;
      write("cache/" + name, seed % 2 == 0 ? bytes : bytes.substr(0, place));
    }
    BOOST_TEST(run_expecting_success(chain).computed_count == 4U);
    BOOST_TEST(read("results/p/b/echo.csv") == table);
  }
}

BOOST_AUTO_TEST_CASE(pruning_removes_entries_and_nothing_else) {
  run_expecting_success(chain);
  write("cache/entries/notes.txt", "mine");
  BOOST_TEST(contains(strata({"cache", "--prune", "1M"}).output, "4 entries"));
  BOOST_TEST(contains(strata({"cache", "--prune", "0"}).output, "after removing 4"));
  BOOST_TEST(files("cache").size() == 1U);
}

BOOST_AUTO_TEST_SUITE_END()
