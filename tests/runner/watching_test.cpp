// No result is cached under other bytes than it was made from.
#include "support/workspace.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>

using namespace strata::test;

namespace {

const std::string own_plugins = "plugins = ['" STRATA_FAKES "/own']\n";

} // namespace

BOOST_FIXTURE_TEST_SUITE(watching, Workspace)

BOOST_AUTO_TEST_CASE(a_file_that_is_changed_and_put_back_fails_its_task_and_leaves_no_snapshot) {
  write("p.toml", "stage.a = { use = 'fake.echo', file = 'data', gate = 'open' }");
  for (const std::string options : {"", "--shard 1/1"}) {
    for (const std::string then : {"touch open", "kill -INT $!"}) {
      const std::string said =
          shell(fmt::format(R"sh(rm -f open open.log; echo old >data; cp -p data copy
"$strata" run p.toml {} &
await test -s open.log; echo new >data; cp -p copy data; {}; wait $! || echo ended)sh",
                            options, then));
      BOOST_TEST(contains(said, "ended"));
      BOOST_TEST((then != "touch open" || contains(said, "/data changed during the run")), said);
      BOOST_TEST(contains(strata({"cache"}).output, " 0 entries"));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_file_that_is_read_through_a_view_fails_only_its_readers) {
  write("p.toml", R"(stage.first = { use = 'fake.echo', gate = 'open' }
stage.a = { use = 'data.arrays', path = 'a.csv' }
stage.cka = { use = 'similarity.cka', of = '@a' }
stage.other = { use = 'fake.echo', file = 'still' })");
  write("a.csv", "u,v\n1,5\n2,3\n4,4\n8,1\n3,9\n7,7\n");
  write("still", "");
  // The second time, they are hits in the cache.
  for (const std::string first : {"1", "2"}) {
    shell("rm -f open open.log; cp a.csv copy\n"
          "\"$strata\" run p.toml -k -j 1 --json --set stage.first.say=" +
          first + R"sh( >summary.json &
await test -s open.log; echo 1,1 >>a.csv; touch open; wait $! || test $? = 1
cp copy a.csv)sh");
    const RunSummary summary = parse_summary(read("summary.json"));
    BOOST_TEST(has_error(summary.failures, {.fields = {{"file", "a.csv"}},
                                            .message_parts = {"changed during the run"}}));
    BOOST_TEST(summary.failures.size() == 1U);
    BOOST_TEST(summary.skipped_count == 1U);
    BOOST_TEST(has("results/p/other/echo.csv"));
    BOOST_TEST(strata({"run", "p.toml", "cka"}).status == 0);
  }
}

BOOST_AUTO_TEST_CASE(a_default_path_counts_like_any_other) {
  const std::string pipeline = own_plugins + "stage.a.use = 'fake.reader'";
  run_expecting_success(pipeline);
  BOOST_TEST(read("results/p/a/echo.csv") == "said\nnothing\n");
  for (const std::string word : {"one", "two"}) {
    write("usual.txt", word);
    run_expecting_success(pipeline);
    BOOST_TEST(read("results/p/a/echo.csv") == "said\n" + word + "\n");
  }
  write("same.txt", "two");
  BOOST_TEST(run_expecting_success(pipeline, {"--set", "stage.a.file=same.txt"}).computed_count ==
             0U);
  write("sub/q.toml", pipeline);
  write("sub/usual.txt", "beside");
  BOOST_TEST(contains(strata({"run", "sub/q.toml"}).output, "beside"));
}

BOOST_AUTO_TEST_SUITE_END()
