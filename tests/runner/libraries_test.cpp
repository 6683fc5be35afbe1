// A cache key hashes the libraries that can change its task's result, and no others.
#include "support/workspace.hpp"

using namespace strata::test;

namespace {

/// Runs a private copy of the program, whose libraries a test may modify.
struct ProgramCopy : Workspace {
  ProgramCopy() { shell(R"sh(mkdir copy; cp -r "$(dirname "$strata")"/../{bin,lib} copy)sh"); }

  /// Runs p.toml, and returns the number of tasks that were computed.
  std::size_t count_computed_tasks() const {
    return parse_summary(shell("copy/bin/strata run p.toml --json 2>log")).computed_count;
  }

  /// Changes the bytes of the SDK's `library`, and not its behaviour.
  void modify_library(const std::string& library) const {
    shell("echo >> copy/lib/libstrata_" + library + ".so");
  }

  /// Runs p.toml, and returns the number of entries that this adds to the cache.
  std::size_t count_new_cache_entries() const {
    const std::size_t initial_count = files("cache/entries").size();
    count_computed_tasks();
    return files("cache/entries").size() - initial_count;
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(libraries, ProgramCopy)

BOOST_AUTO_TEST_CASE(a_change_to_a_library_recomputes_only_the_tasks_that_use_it) {
  write("p.toml", R"toml([stage]
problem = { use = 'pde.heat' }
network = { use = 'network.mlp', width = 4 }
model = { use = 'train.adam', problem = '@problem', network = '@network', steps = 5 }
layers = { use = 'sample.activations', model = '@model', grid = 10 }
cka = { use = 'similarity.cka', of = '@layers' }
page = { use = 'report.markdown', show = '@cka' }
)toml");
  BOOST_TEST(count_computed_tasks() == 6);
  // The last three tasks are `layers`, `cka` and `page`, so a count of 3 includes no training.
  const std::vector<std::pair<std::string, std::size_t>> expected_counts{
      {"graphs", 0},  {"last_layer", 0},     {"model_io", 0},     {"pde_io", 0},
      {"reports", 1}, {"similarity", 2},     {"io", 3},           {"inverse", 3},
      {"driver", 3},  {"random_feature", 3}, {"verification", 3}, {"trainer", 4},
      {"pde", 5},     {"networks", 6}};
  for (const auto& [library, expected_count] : expected_counts) {
    modify_library(library);
    BOOST_TEST_INFO(library);
    BOOST_TEST(count_computed_tasks() == expected_count);
  }
}

BOOST_AUTO_TEST_CASE(a_change_to_a_solver_recomputes_its_solutions_and_no_training) {
  write("p.toml", R"toml([stage]
network = { use = 'network.mlp', width = 4 }
model = { use = 'train.adam', problem = '@problem', network = '@network', steps = 5 }
[stage.problem]
use = 'pde.expression'
domain = { t = [0, 1] }
unknowns = ['u']
equations = ['u_t = -u']
conditions = [{ on = 't.min', hold = 'u = 1' }]
)toml");
  BOOST_TEST(count_computed_tasks() == 3);
  modify_library("verification");
  BOOST_TEST(count_new_cache_entries() == 1); // The scores.
  modify_library("random_feature");
  BOOST_TEST(count_new_cache_entries() == 2); // The scores, and the reference solution.
  modify_library("io");
  BOOST_TEST(count_computed_tasks() == 1); // The problem.

  write("p.toml",
        replace_first(read("p.toml"),
                      "'train.adam', problem = '@problem', network = '@network', steps = 5",
                      "'train.auto', problem = '@problem'"));
  BOOST_TEST(count_computed_tasks() == 1);
  modify_library("random_feature");
  BOOST_TEST(count_computed_tasks() == 1);
}

BOOST_AUTO_TEST_CASE(a_change_to_an_authors_own_library_runs_its_plugin_again) {
  write("p.toml", "plugins = ['own/fake.linked.so']\nstage.a = { use = 'fake.linked' }\nstage.b = "
                  "{ use = 'fake.echo' }");
  shell("cp -r '" STRATA_FAKES "/linked' own");
  BOOST_TEST(count_computed_tasks() == 2);
  BOOST_TEST(count_computed_tasks() == 0);
  shell("echo >> own/libfake_helper.so");
  BOOST_TEST(count_computed_tasks() == 1);
}

BOOST_AUTO_TEST_SUITE_END()
