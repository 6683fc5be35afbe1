#include "runner/slurm/batches.hpp"
#include "runner/slurm/job_folder.hpp"
#include "support/small_study.hpp"
#include "support/workspace.hpp"

#include <strata/core/random.hpp>

#include <set>

using namespace strata::test;
using strata::ErrorCode;

BOOST_FIXTURE_TEST_SUITE(shards, Workspace)

BOOST_AUTO_TEST_CASE(shards_divide_the_work_and_a_plain_run_gathers_it) {
  run_expecting_success(small_study, {"--out", "clean", "--cache", "other"});
  const std::string first = run_for_text(small_study, {"--shard", "1/2"});
  BOOST_TEST(contains(first, "trained: 2 computed"));
  BOOST_TEST(contains(first, "wait for other shards"));
  BOOST_TEST(!has("results"));
  BOOST_TEST(contains(run_for_text(small_study, {"--shard", "2/2"}), "trained: 2 computed"));
  for (const char* shard : {"1/2", "2/2"}) {
    BOOST_TEST(contains(run_for_text(small_study, {"--shard", shard}), "5 of its 5 tasks"));
  }
  BOOST_TEST(run_expecting_success(small_study).computed_count == 0U);
  BOOST_TEST((outcome("results/p") == outcome("clean")));
}

BOOST_AUTO_TEST_CASE(a_shards_failure_is_its_exit_status) {
  BOOST_TEST(
      run("stage.a = { use = 'fake.echo', fault = 'throw' }", {"--shard", "1/1", "-k"}).status ==
      1);
}

BOOST_AUTO_TEST_CASE(options_that_make_no_sense_are_refused) {
  for (const Strings& options : {Strings{"--shard", "0/2"},
                                 {"--shard", "3/2"},
                                 {"--shard", "1"},
                                 {"--shard", "1/2x"},
                                 {"--executor", "pbs"},
                                 {"--partition", "long"},
                                 {"--executor", "slurm", "--shard", "1/2"},
                                 {"--executor", "slurm", "--time", "2h"},
                                 {"--executor", "slurm", "--time", "2:00"},
                                 {"--executor", "slurm", "--memory", "4000"}}) {
    BOOST_TEST(run(small_study, options).status == 2, options.back());
  }
  BOOST_TEST(!has("cache"));
  const auto diagnostics = expect_validation_error(
      small_study + "[slurm]\npartion = 'a'\ntime = '2 hours'\nmemory = 'much'",
      {.code = ErrorCode::unknown_name,
       .key = "slurm.partion",
       .line = 11,
       .fields = {{"suggestion", "partition"}}});
  BOOST_TEST(
      has_error(diagnostics, {.code = ErrorCode::syntax_error, .key = "slurm.time", .line = 12}));
  BOOST_TEST(has_error(diagnostics,
                       {.code = ErrorCode::invalid_number, .key = "slurm.memory", .line = 13}));
  BOOST_TEST_REQUIRE(diagnostics.size() == 3U);
  BOOST_TEST(diagnostics[0].column == 1U);
  BOOST_TEST(diagnostics[1].column == 8U);
  BOOST_TEST(diagnostics[2].column == 10U);
}

BOOST_AUTO_TEST_CASE(a_job_journal_keeps_the_code_and_the_fields_of_a_failure) {
  using strata::slurm::Event;
  const strata::slurm::JobFolder job_directory(directory);
  const strata::Error error(ErrorCode::not_finite, "The loss is NaN.",
                            {{"name", "loss"}, {"value", "nan"}});
  job_directory.append(0, 0, {.type = Event::Type::failed, .key = "a", .error = error});
  job_directory.append(0, 0, {.type = Event::Type::done, .key = "b"});
  std::size_t offset = 0;
  const std::vector<Event> events = job_directory.read_events(0, 0, offset);
  BOOST_TEST_REQUIRE(events.size() == 2U);
  const strata::Error& restored = events[0].error.value();
  BOOST_TEST(restored.code == error.code);
  BOOST_TEST(restored.what() == error.what());
  BOOST_TEST((restored.fields == error.fields));
  BOOST_TEST(!events[1].error.has_value());
}

BOOST_AUTO_TEST_CASE(batches_hold_each_task_once_and_respect_their_limits) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const strata::Random random(seed);
    std::vector<double> seconds(1 + random.bits(0) % 200);
    double total = 0;
    for (std::size_t i = 0; i < seconds.size(); ++i) {
      total += seconds[i] = static_cast<double>(1 + random.bits(i + 2) % 30);
    }
    const std::size_t most = 1 + random.bits(1) % 100;
    const auto jobs = strata::slurm::batches(seconds, 60, most);
    BOOST_TEST(jobs.size() <= most);
    BOOST_TEST(static_cast<double>(jobs.size()) <= total / 30 + 1);
    std::multiset<std::size_t> seen;
    for (const auto& job : jobs) {
      double load = 0;
      for (const std::size_t task : job) {
        load += seconds.at(task);
        seen.insert(task);
      }
      BOOST_TEST((load <= 60 || jobs.size() == most));
    }
    BOOST_TEST(seen.size() == seconds.size());
    BOOST_TEST(std::set(seen.begin(), seen.end()).size() == seconds.size());
  }
}

BOOST_AUTO_TEST_SUITE_END()
