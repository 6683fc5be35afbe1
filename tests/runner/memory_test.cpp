#include "runner/machine.hpp"
#include "support/workspace.hpp"

using namespace strata::test;
using strata::ErrorCode;

namespace {

constexpr double mebibyte = 1 << 20;

/// Six tasks that each hold about 10M until they have been used.
const std::string holders = "plugins = ['" STRATA_FAKES "/own']\n"
                            R"(axes.name = ['a', 'b', 'c', 'd', 'e', 'f']
stage.made = { use = 'fake.reader', file = '$name', megabytes = 10 }
stage.used = { use = 'fake.echo', of = '@made' }
)";

/// Takes the variables of a Slurm job that the tests may run in out of the way, and sets its own.
struct Machine : Workspace {
  Machine() { clear(); }
  ~Machine() { clear(); }

  static void clear() {
    for (const char* name : {"SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"}) {
      unsetenv(name);
    }
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(memory, Machine)

BOOST_AUTO_TEST_CASE(a_task_that_cannot_fit_fails_before_it_starts) {
  const RunSummary summary = run_expecting_failure(
      "stage.a = { use = 'fake.echo', gate = 'p.toml', bytes = 6e8 }", {"--memory", "500M"});
  BOOST_TEST(has_error(summary.failures, {.code = ErrorCode::limit_exceeded,
                                          .fields = {{"limit", "500M"}, {"value", "572M"}},
                                          .message_parts = {"--memory"}}));
  BOOST_TEST(!has("p.toml.log"));
}

BOOST_AUTO_TEST_CASE(what_finished_tasks_hold_counts_until_it_is_used) {
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) {
    write(name, name);
  }
  run_expecting_success(holders, {"--memory", "35M"});
  const auto gathered = run_expecting_failure(
      holders, {"--memory", "35M", "--set", "stage.used.over=name", "--cache", "other"});
  BOOST_TEST(has_error(gathered.failures, {.code = ErrorCode::limit_exceeded,
                                           .fields = {{"value", "10M"}},
                                           .message_parts = {"beside 30M"}}));
}

BOOST_AUTO_TEST_CASE(a_graph_networks_workspace_counts_with_its_padding) {
  const RunSummary summary =
      run_expecting_failure(R"(stage.graph = { use = 'data.graph', vertices = 20000 }
stage.net = { use = 'network.gcn', width = 2 }
stage.t = { use = 'train.adam', problem = '@graph', network = '@net', steps = 1 })",
                            {"--memory", "10M"});
  BOOST_TEST(
      has_error(summary.failures,
                {.code = ErrorCode::limit_exceeded, .stage = "t", .fields = {{"limit", "10M"}}}));
}

BOOST_AUTO_TEST_CASE(comparisons_in_blocks_give_the_same_bytes) {
  // A prepared layer counts as 160 kB, so 0.7M holds two, and 1.2M five.
  const std::string study = R"(axes.seed = [1, 2, 3, 4, 5, 6, 7]
stage.p.use = 'pde.poisson'
stage.n = { use = 'network.mlp', width = 8, depth = 2 }
stage.t = { use = 'train.adam', problem = '@p', network = '@n', seed = '$seed', steps = 0 }
stage.a = { use = 'sample.activations', model = '@t', grid = 50 }
stage.b = { use = 'sample.activations', model = '@t', grid = 50, only.seed = [2, 3, 4] }
stage.mirrored = { use = 'similarity.cka', of = '@a', over = 'seed' }
stage.reversed = { use = 'similarity.pwcca', of = '@a', over = 'seed', layers = 'all' }
stage.two_sides = { use = 'similarity.cca', of = '@a', against = '@b', over = 'seed' }
stage.own = { use = 'fake.measure', of = '@a', over = 'seed' })";
  run_expecting_success(study, {"--out", "whole"});
  for (const std::string memory : {"0.9M", "1.4M"}) {
    run_expecting_success(study, {"--memory", memory, "--cache", memory});
    BOOST_TEST((outcome("results/p") == outcome("whole")), memory);
  }
}

BOOST_AUTO_TEST_CASE(limits_come_from_control_groups_of_either_version) {
  write("v1/proc/self/cgroup", "5:cpu,cpuacct:/job\n4:memory:/job/step\n0::/\n");
  write("v1/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "3145728\n");
  write("v1/sys/fs/cgroup/memory/job/step/memory.limit_in_bytes", "9223372036854771712\n");
  write("v1/sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  write("v1/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
  BOOST_TEST(strata::usable_memory(directory / "v1") == 3 * mebibyte);
  BOOST_TEST(strata::usable_cores(directory / "v1") == strata::usable_cores(directory / "none"));
  write("v1/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "100000\n");
  BOOST_TEST(strata::usable_cores(directory / "v1") == 1U);

  write("v2/proc/self/cgroup", "0::/job/step\n");
  write("v2/sys/fs/cgroup/job/memory.max", "max\n");
  write("v2/sys/fs/cgroup/job/step/memory.max", "5242880\n");
  write("v2/sys/fs/cgroup/cpu.max", "50000 100000\n");
  BOOST_TEST(strata::usable_memory(directory / "v2") == 5 * mebibyte);
  BOOST_TEST(strata::usable_cores(directory / "v2") == 1U);
}

BOOST_AUTO_TEST_CASE(limits_come_from_a_slurm_job) {
  setenv("SLURM_MEM_PER_NODE", "0", 1);
  setenv("SLURM_MEM_PER_CPU", "20", 1);
  setenv("SLURM_CPUS_ON_NODE", "3", 1);
  BOOST_TEST(strata::usable_memory(directory) == 60 * mebibyte);
  setenv("SLURM_CPUS_ON_NODE", "1", 1);
  setenv("SLURM_MEM_PER_NODE", "7", 1);
  BOOST_TEST(strata::usable_memory(directory) == 7 * mebibyte);
  BOOST_TEST(strata::usable_cores(directory) == 1U);
}

BOOST_AUTO_TEST_SUITE_END()
