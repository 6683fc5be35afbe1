#include "engine/engine.hpp"
#include "sdk/core/thread_pool.hpp"
#include "support/workspace.hpp"

#include <strata/findings/plotting.hpp>

#include <future>
#include <thread>

using namespace strata;
using namespace strata::test;
using Ending = RunResult::Ending;

namespace {

const std::string fakes = "plugins = ['" STRATA_FAKES "/sound']\n";

/// Calls a function as each task starts, and counts those that finish.
struct Listener : Observer {
  void began(const Run& begun, std::size_t /*workers*/) override { run = &begun; }
  void started(std::size_t task) override {
    on_start(run->plan.name(run->plan.tasks[task].stage_index));
  }
  void finished(std::size_t /*task*/) override { ++finished_tasks; }

  std::function<void(const std::string& stage)> on_start = [](const std::string&) {};
  const Run* run = nullptr;
  std::size_t finished_tasks = 0;
};

struct Engine : Workspace {
  RunResult run_here(const std::string& name, Observer& observer, const StopToken& stop) const {
    Study study(directory / (name + ".toml"));
    return run_study(
        study, {.results_folder = directory / name, .cache = directory / "cache", .workers = 1},
        observer, stop);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(engine, Engine)

BOOST_AUTO_TEST_CASE(a_summary_is_data_that_outlives_its_study) {
  write("p.toml", fakes + R"(axes.x = [1, 2]
stage.a = { use = 'fake.echo', say = '$x' }
stage.b = { use = 'fake.echo', of = '@a', over = 'x' }
stage.report = { use = 'report.markdown', show = '@b' })");
  Listener listener;
  const RunResult result = run_here("p", listener, StopToken());
  BOOST_TEST((result.ending == Ending::finished));
  BOOST_TEST(listener.finished_tasks == 4U);
  const Summary& summary = result.summary;
  BOOST_TEST(summary.computed == 4U);
  BOOST_TEST(summary.reports == Strings{"report.md"});
  BOOST_TEST_REQUIRE(summary.stages.size() == 2U);
  BOOST_TEST(!summary.stages[0].is_final);
  BOOST_TEST(summary.stages[1].is_final);
  BOOST_TEST(to_csv(summary.stages[0].tables().merged("echo")) == "x,said\n1,1\n2,2\n");
  BOOST_TEST(read("p/b/echo.csv") == "said\n(1 2)\n");
}

BOOST_AUTO_TEST_CASE(a_failure_is_returned_with_its_task) {
  write("p.toml", fakes + "stage.a = { use = 'fake.echo', fault = 'throw' }");
  Observer deaf;
  const RunResult result = run_here("p", deaf, StopToken());
  BOOST_TEST((result.ending == Ending::failed));
  BOOST_TEST(result.summary.failures.at(0).task == "'a' (fake.echo)");
  BOOST_TEST(result.summary.failures.at(0).error.what() == std::string("It was told to fail."));
}

BOOST_AUTO_TEST_CASE(a_study_serves_one_run) {
  write("p.toml", fakes + "stage.a.use = 'fake.echo'");
  Study study(directory / "p.toml");
  Observer deaf;
  BOOST_TEST(run_shard(study, {}, {.cache = directory / "one"}, deaf, StopToken()).done == 1U);
  BOOST_CHECK_THROW(run_study(study, {.cache = directory / "two"}, deaf, StopToken()), Error);
}

BOOST_AUTO_TEST_CASE(a_task_s_time_leaves_out_what_it_spent_off_the_processor) {
  constexpr std::chrono::duration<double> pause(0.2);
  BOOST_TEST(ThreadPool::timed([&] { std::this_thread::sleep_for(pause); }) < pause.count() / 2);
  BOOST_TEST(ThreadPool::timed([&] {
               ThreadPool::count_wait([&] { std::this_thread::sleep_for(pause); });
             }) >= pause.count());
}

BOOST_AUTO_TEST_CASE(stopping_one_run_leaves_another_in_the_process_going) {
  write("endless.toml", fakes + "stage.a = { use = 'fake.echo', fault = 'hang' }");
  write("gated.toml",
        fakes + "stage.a = { use = 'fake.echo', gate = '" + (directory / "open").string() + "' }");
  std::promise<void> has_started;
  Listener gated_listener;
  gated_listener.on_start = [&](const std::string&) { has_started.set_value(); };
  auto gated = std::async(std::launch::async,
                          [&] { return run_here("gated", gated_listener, StopToken()); });
  has_started.get_future().wait();

  StopToken stop;
  Listener endless_listener;
  endless_listener.on_start = [&](const std::string&) { stop.request(); };
  BOOST_TEST((run_here("endless", endless_listener, stop).ending == Ending::stopped));
  write("open", "");
  BOOST_TEST((gated.get().ending == Ending::finished));
  BOOST_TEST(files("endless").empty());
  BOOST_TEST(has("gated/a/echo.csv"));
}

BOOST_AUTO_TEST_CASE(a_file_that_changes_after_its_view_was_made_fails_the_views_reader) {
  write("a.csv", "u,v\n1,5\n2,3\n4,4\n8,1\n3,9\n7,7\n");
  write("p.toml", "stage.a = { use = 'data.arrays', path = 'a.csv' }\n"
                  "stage.cka = { use = 'similarity.cka', of = '@a' }");
  Listener listener;
  listener.on_start = [&](const std::string& stage) {
    if (stage == "cka") {
      write("a.csv", "u,v\n1,1\n");
    }
  };
  const Summary summary = run_here("p", listener, StopToken()).summary;
  BOOST_TEST(summary.failures.at(0).task == "'cka' (similarity.cka)");
  BOOST_TEST(summary.failures.at(0).error.fields.at("file") == (directory / "a.csv").string());
  BOOST_TEST(contains(summary.failures.at(0).error.what(), "changed during the run"));
}

BOOST_AUTO_TEST_CASE(a_table_that_is_written_in_parts_is_the_merged_table) {
  struct Rows : Value {
    Kind kind() const override { return Kind::findings; }
  };
  std::vector<Labelled<Value>> items;
  for (const std::int64_t rows : {3, 9000, 0, 4096, 5}) {
    auto value = std::make_shared<Rows>();
    Table& table = value->content.tables.emplace_back("t", Strings{rows == 5 ? "late" : "early"},
                                                      Strings{"seed_a"});
    for (std::int64_t row = 0; row < rows; ++row) {
      table.add({row, rows + row});
    }
    items.push_back({{{"x", rows == 4096 ? "y" : "x", rows}}, value});
  }
  std::string text;
  StageTables(items).write_csv("t", [&](std::string_view part) { text += part; });
  BOOST_TEST((text == to_csv(merge_tables(items, "t"))));
}

BOOST_AUTO_TEST_SUITE_END()
