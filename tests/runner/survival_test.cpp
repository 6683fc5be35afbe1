#include "support/small_study.hpp"
#include "support/workspace.hpp"

#include <strata/core/random.hpp>

#include <fmt/format.h>

using namespace strata::test;

namespace {

const std::string gated = "stage.a = { use = 'fake.echo', gate = 'open' }";

} // namespace

BOOST_FIXTURE_TEST_SUITE(survival, Workspace)

BOOST_AUTO_TEST_CASE(after_kill_9_a_long_task_goes_on_from_its_snapshot) {
  write("p.toml", gated);
  shell(R"sh("$strata" run p.toml &
has_snapshot() { ls cache/entries/*/*.entry; }
await has_snapshot; kill -9 $!; touch open
"$strata" run p.toml)sh");
  BOOST_TEST(read("open.log") == "fresh\nresumed\n");
  BOOST_TEST(contains(strata({"cache"}).output, " 1 entries"), "the snapshot is removed");
  BOOST_TEST(files("results").size() == 2U, "and so is what the killed run left");
}

BOOST_AUTO_TEST_CASE(an_interrupt_takes_a_last_snapshot_and_a_damaged_one_is_not_used) {
  write("p.toml", gated);
  const std::string interrupt = R"sh(rm -f open.log; "$strata" run p.toml &
await test -s open.log; kill -INT $!; wait $! || test $? = 130)sh";
  shell(interrupt);
  shell(interrupt);
  BOOST_TEST(read("open.log") == "resumed\n");
  for (auto [name, bytes] : files("cache")) {
    bytes.back() ^= 1;
    write("cache/" + name, bytes);
  }
  shell(interrupt);
  BOOST_TEST(read("open.log") == "fresh\n");
}

BOOST_AUTO_TEST_CASE(kills_at_any_moment_change_no_result) {
  run_expecting_success(small_study, {"--out", "clean", "--cache", "other"});
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const auto milliseconds = 20 + strata::Random(seed).bits(0) % 150;
    execute({"timeout", "-s", "KILL", fmt::format("{}e-3", milliseconds), STRATA_PROGRAM, "run",
             "p.toml"});
  }
  run_expecting_success(small_study);
  BOOST_TEST((outcome("results/p") == outcome("clean")));
}

BOOST_AUTO_TEST_CASE(two_runs_share_a_cache_and_a_results_folder) {
  run_expecting_success(small_study, {"--out", "clean", "--cache", "other"});
  shell(R"sh("$strata" run p.toml & "$strata" run p.toml; wait $!)sh");
  BOOST_TEST((outcome("results/p") == outcome("clean")));
}

BOOST_AUTO_TEST_CASE(memory_bounds_what_runs_at_once) {
  write("p.toml", "axes.x = [1, 2]\n"
                  "stage.a = { use = 'fake.echo', say = '$x', gate = 'open', bytes = 6e8 }");
  const auto started = [&](const std::string& memory) {
    shell(R"sh(rm -rf cache open.log; has_snapshot() { ls cache/entries/*/*.entry; }
"$strata" run p.toml -j 2 --memory )sh" +
          memory + " & await has_snapshot");
    return occurrences(read("open.log"), "fresh");
  };
  BOOST_TEST(started("1G") == 1U);
  BOOST_TEST(started("2G") == 2U);
}

BOOST_AUTO_TEST_SUITE_END()

// It mounts a small disk, which not every system allows.
BOOST_FIXTURE_TEST_SUITE(full_disk, Workspace)

BOOST_AUTO_TEST_CASE(a_full_disk_is_named_and_leaves_the_results_whole) {
  write("p.toml", small_study);
  write("fill.sh", R"sh(set -eu; mkdir disk; mount -t tmpfs -o size=4m small disk
"$1" run p.toml --out disk/results; cp -r disk/results before
head -c 5M /dev/zero >disk/filler || true
for cache in disk/cache cache; do
  if "$1" run p.toml --out disk/results --cache $cache --set stage.network.width=9; then exit 1; fi
  diff -r before disk/results
done)sh");
  const std::string said = shell(R"sh(unshare --map-root-user --mount bash fill.sh "$strata")sh");
  BOOST_TEST(contains(said, "/disk/cache/entries/"));
  BOOST_TEST(contains(said, "Cannot write disk/results/"));
  BOOST_TEST(contains(said, "No space left on device"));
}

BOOST_AUTO_TEST_SUITE_END()
