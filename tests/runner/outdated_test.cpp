// What a run of some stages does with the results of the others.
#include "sdk/core/json.hpp"
#include "support/workspace.hpp"

#include <strata/core/error.hpp>

using namespace strata::test;

namespace {

const std::string chain_pipeline = R"([stage]
a = { use = 'fake.echo', say = 1, file = 'a.txt' }
b = { use = 'fake.echo', of = '@a' }
c = { use = 'fake.echo', of = '@b' }
other = { use = 'fake.echo', say = 2, file = 'other.txt' }
report = { use = 'report.markdown', show = ['@c', '@other'] }
)";

struct OutdatedFixture : Workspace {
  OutdatedFixture() {
    write("a.txt", "1");
    write("other.txt", "1");
    run_expecting_success(chain_pipeline);
  }

  Strings list_files() const { return strata::keys_of(files("results/p")); }

  /// The stages in run.json, sorted. Its sections must agree on them.
  Strings list_recorded_stages() const {
    const auto record = nlohmann::json::parse(read("results/p/run.json"));
    Strings names;
    for (const auto& stage : record.at("stages").items()) {
      names.push_back(stage.key());
      BOOST_TEST(record.at("files").contains(stage.key()));
    }
    BOOST_TEST(record.at("files").size() == names.size());
    BOOST_TEST(record.at("conclusions").size() <= names.size());
    return names;
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(outdated, OutdatedFixture)

BOOST_AUTO_TEST_CASE(an_unchanged_stage_leaves_all_other_files) {
  auto expected = files("results/p");
  run_expecting_success(chain_pipeline, {"a"});
  expected["run.json"] = read("results/p/run.json");
  BOOST_TEST((files("results/p") == expected));
  BOOST_TEST(list_recorded_stages() == (Strings{"a", "b", "c", "other", "report"}));
}

BOOST_AUTO_TEST_CASE(a_changed_stage_removes_its_downstream_results_and_no_user_file) {
  write("results/p/b/notes.txt", "notes");
  write("a.txt", "2");
  BOOST_TEST(contains(run_expecting_success(chain_pipeline, {"a"}).standard_error,
                      "to be run again: b, c, report."));
  BOOST_TEST(list_files() == (Strings{"a/echo.csv", "b/notes.txt", "other/echo.csv", "run.json"}));
  BOOST_TEST(list_recorded_stages() == (Strings{"a", "other"}));
}

BOOST_AUTO_TEST_CASE(an_independent_stage_is_outdated_by_its_own_file) {
  write("other.txt", "2");
  run_expecting_success(chain_pipeline, {"a", "--set", "title='Other overrides'"});
  BOOST_TEST(list_recorded_stages() == (Strings{"a", "b", "c"}));
}

BOOST_AUTO_TEST_CASE(an_edited_or_renamed_stage_is_outdated) {
  run_expecting_success(
      replace_first(replace_first(chain_pipeline, "say = 2", "say = 3"), "report =", "page ="),
      {"a"});
  BOOST_TEST(list_files() == (Strings{"a/echo.csv", "b/echo.csv", "c/echo.csv", "run.json"}));
}

BOOST_AUTO_TEST_CASE(independent_results_of_other_overrides_stay) {
  run_expecting_success(chain_pipeline, {"c", "--set", "stage.a.say=5"});
  run_expecting_success(chain_pipeline, {"other", "--set", "stage.other.say=6"});
  BOOST_TEST(read("results/p/c/echo.csv") == "said\n((5))\n");
  BOOST_TEST(list_recorded_stages() == (Strings{"a", "b", "c", "other"}));
  run_expecting_success(chain_pipeline, {"a"});
  BOOST_TEST(list_recorded_stages() == (Strings{"a", "other"}));
}

BOOST_AUTO_TEST_CASE(outdated_files_that_the_cache_cannot_restore_are_moved_aside) {
  write("results/p/report.md", "edited");
  run_expecting_success(chain_pipeline, {"b", "--set", "stage.b.say=5"});
  BOOST_TEST(strata::keys_of(files("results/p/earlier.1")) == (Strings{"report.md", "run.json"}));
  BOOST_TEST(read("results/p/earlier.1/report.md") == "edited");

  remove_all(directory / "cache");
  run_expecting_success(chain_pipeline, {"a", "--set", "stage.a.say=7"});
  BOOST_TEST(read("results/p/earlier.2/b/echo.csv") == "said\n5(1)\n");
  BOOST_TEST(list_recorded_stages() == (Strings{"a", "other"}));
}

BOOST_AUTO_TEST_CASE(an_invalid_stage_is_outdated_only_if_an_input_may_have_changed) {
  const std::string invalid = replace_first(chain_pipeline, "of = '@b'", "of = '@typo'");
  run_expecting_success(invalid, {"a"});
  BOOST_TEST(list_recorded_stages() == (Strings{"a", "b", "c", "other", "report"}));
  run_expecting_success(invalid, {"a", "--set", "stage.a.say=5"});
  BOOST_TEST(list_recorded_stages() == (Strings{"a", "other"}));
}

BOOST_AUTO_TEST_SUITE_END()
