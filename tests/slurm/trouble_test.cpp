// Scripts in front of the real commands play what one node without accounting cannot: a busy
// controller, a limit on jobs, and several clusters. Their words are Slurm 22.05's.
#include "slurm/run_log.hpp"
#include "support/workspace.hpp"

using namespace strata::test;

namespace {

const std::string chain = R"(axes.x = [1, 2, 3]
slurm.batch_seconds = 0
stage.a = { use = 'fake.echo', say = '$x' }
stage.b = { use = 'fake.echo', of = '@a', over = 'x' }
)";

const std::string gated = R"(stage.a = { use = 'fake.echo', say = 1, gate = 'open' }
stage.b = { use = 'fake.echo', of = '@a' }
)";

const std::string start =
    R"sh(PATH=$PWD/bin:$PATH "$strata" run p.toml --executor slurm >run.log 2>&1 &
run=$!
queue_is_empty() { test -z "$(squeue --noheader)"; }
)sh";

struct Trouble : Workspace {
  /// In the script `real` is the command, `$call` counts from 1, and `refuse` fails as sbatch does.
  void stand_in(const std::string& command, const std::string& script) const {
    write("bin/" + command, "#!/bin/bash\nname=" + command + R"sh(
real() { PATH=${PATH#*:} "$name" "$@"; }
refuse() { echo "sbatch: error: Batch job submission failed: $1" >&2; exit 1; }
echo "$*" >>"$name.log"; call=$(wc -l <"$name.log")
)sh" + script + "\n");
    permissions(directory / "bin" / command, std::filesystem::perms::owner_all);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(trouble, Trouble)

BOOST_AUTO_TEST_CASE(a_submission_that_times_out_is_tried_again_and_its_stray_is_cancelled) {
  write("p.toml", gated);
  stand_in("scancel",
           R"sh(((call > 1)) || refuse "Unable to contact slurm controller (connect failure)"
real "$@")sh");
  stand_in("sbatch", R"sh(((call == 2)) || { real "$@"; exit; }
real "$@" >stray; refuse "Socket timed out on send/recv operation")sh");
  const std::string said = shell(start + R"sh(await test -s open.log; await test -s stray
is_cancelled() { squeue --noheader --states=all --jobs "$(cat stray)" --format %T | grep CANCELLED; }
await is_cancelled; touch open; wait $run; cat run.log)sh");
  BOOST_TEST(occurrences(said, "It will be tried again.") == 2U, said);
  BOOST_TEST(read("open.log") == "fresh\n");
  BOOST_TEST(read("results/p/b/echo.csv") == "said\n(1)\n");
}

BOOST_AUTO_TEST_CASE(a_limit_on_jobs_makes_smaller_arrays_and_later_ones) {
  write("p.toml", chain);
  stand_in("sbatch", R"sh([[ $* =~ --array=0-([0-9]+) ]]
if ((BASH_REMATCH[1] + 1 + $(squeue --noheader --array | wc -l) > 2)); then
  echo "sbatch: error: AssocMaxSubmitJobLimit" >&2
  refuse "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
fi
real "$@")sh");
  const std::string said = shell(start + "wait $run; cat run.log");
  BOOST_TEST(contains(said, "AssocMaxSubmitJobLimit"));
  BOOST_TEST(count_lost_jobs(said) == 0U, said);
  BOOST_TEST(read("results/p/b/echo.csv") == "said\n(1 2 3)\n");
}

BOOST_AUTO_TEST_CASE(a_refusal_that_lasts_lets_the_running_jobs_finish) {
  write("p.toml", gated);
  stand_in("sbatch", R"sh(((call > 1)) || { real "$@"; exit; }
echo "sbatch: error: QOSMaxWallDurationPerJobLimit" >&2
refuse "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)")sh");
  const std::string said = shell(start + R"sh(await test -s open.log; touch open
wait $run || echo "status $?"; cat run.log)sh");
  BOOST_TEST(contains(said, "status 2"));
  const RunSummary summary = run_expecting_success(gated);
  BOOST_TEST(summary.computed_count == 1U);
  BOOST_TEST(summary.cached_count == 1U);
}

BOOST_AUTO_TEST_CASE(jobs_are_followed_and_cancelled_on_their_cluster) {
  write("p.toml", gated);
  // The real cluster plays "far", and the others have no jobs.
  const std::string options = R"sh(cluster=; [[ $1 != --clusters=* ]] || { cluster=${1#*=}; shift; }
unset SBATCH_CLUSTERS
)sh";
  stand_in("sbatch", options + R"sh(echo "$(real "$@");far")sh");
  stand_in("squeue",
           options + R"sh([[ $cluster != far ]] || { echo "CLUSTER: far"; real "$@"; })sh");
  stand_in("scancel", options + R"sh([[ $cluster != far ]] || real "$@")sh");
  const std::string said = shell("export SBATCH_CLUSTERS=near,far\n" + start + R"sh(
await test -s open.log; has_polled() { test "$(wc -l <squeue.log)" -ge 2; }; await has_polled
kill -INT $run; wait $run || test $? = 130; await queue_is_empty; cat run.log)sh");
  BOOST_TEST(count_lost_jobs(said) == 0U, said);
  BOOST_TEST(occurrences(read("sbatch.log"), "--parsable") == 2U);
  BOOST_TEST(occurrences(read("sbatch.log"), "--clusters=far") == 1U);
}

BOOST_AUTO_TEST_CASE(the_users_filters_and_wait_change_nothing) {
  write("p.toml", gated);
  stand_in("squeue", R"sh(real "$@")sh");
  const std::string said = shell("SBATCH_WAIT=1 SQUEUE_LICENSES=x SQUEUE_PARTITION=long "
                                 "SCANCEL_PARTITION=long SCANCEL_STATE=PENDING " +
                                 start + R"sh(
await test -s open.log; has_polled() { test "$(wc -l <squeue.log)" -ge 2; }; await has_polled
kill -INT $run; wait $run || test $? = 130; await queue_is_empty; cat run.log)sh");
  BOOST_TEST(count_lost_jobs(said) == 0U, said);
}

BOOST_AUTO_TEST_CASE(only_the_users_own_choice_of_blas_kernel_reaches_the_jobs) {
  write("p.toml", gated);
  stand_in("sbatch", R"sh(echo "kernel=${OPENBLAS_CORETYPE-none}" >&2; exit 1)sh");
  const std::string finish = start + "wait $run || cat run.log";
  BOOST_TEST(contains(shell("unset OPENBLAS_CORETYPE\n" + finish), "kernel=none"));
  BOOST_TEST(contains(shell("OPENBLAS_CORETYPE=Nehalem " + finish), "kernel=Nehalem"));
}

BOOST_AUTO_TEST_CASE(a_job_fails_a_task_whose_file_changes_under_it_and_ignores_unneeded_stages) {
  write("data", "old");
  write("p.toml", replace_first(gated, "say = 1", "file = 'data'") + "stage.c.use = 'fake.absent'");
  const std::string said =
      shell(replace_first(start, "p.toml", "p.toml b") + R"sh(await test -s open.log
echo new >data; touch open; wait $run || echo "status $?"; cat run.log)sh");
  BOOST_TEST(contains(said, "status 1"));
  BOOST_TEST(contains(said, "/data changed during the run"));
  BOOST_TEST(contains(strata({"cache"}).output, " 0 entries"));
}

BOOST_AUTO_TEST_SUITE_END()
