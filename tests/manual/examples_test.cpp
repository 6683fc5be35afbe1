// Runs the manual's examples as its pages print them. The tutorials are in install/authors.sh,
// Slurm's in slurm/, and Python's in python/.
#include "support/manual.hpp"
#include "support/workspace.hpp"

#include <regex>
#include <set>

using namespace strata::test;
using strata::ErrorCode;

namespace {

struct Manual : Workspace {
  Manual() {
    const auto made = execute({python_program, "-c", R"(
import numpy as np
rng = np.random.default_rng(0)
angle = rng.uniform(0, 2 * np.pi, (600, 1)); z = np.linspace(0, 2 * np.pi, 24, endpoint=False)
layer = lambda: np.tanh(np.hstack([np.cos(angle), np.sin(angle)]) @ rng.normal(size=(2, 12)))
np.save('activations.npy', layer()); np.save('posterior.npy', np.exp(np.cos(angle - z)))
for name in 'ab': np.savez(name, first=layer(), second=layer())
for seed in range(1, 5): np.savez(f'seed_{seed}', first=layer(), second=layer())
words = rng.normal(size=(60, 8, 3)); np.save('tags', words.argmax(2)); mask = np.arange(8) < rng.integers(4, 9, (60, 1))
for name in 'text_a', 'text_b': np.savez(name, block=np.tanh(words @ rng.normal(size=(3, 10))), mask=mask)
x, t = rng.random((2, 200)); u = np.exp(-t) * np.sin(np.pi * x) + 0.01 * rng.normal(size=200)
np.savetxt('sensors.csv', np.c_[x, t, u], delimiter=',', header='x,t,u', comments='')
x = np.linspace(0, 1, 21); np.savetxt('conductivity.csv', np.c_[x, np.exp(x)], delimiter=',', header='x,k', comments='')
v = np.arange(200)
np.savetxt('edges.csv', np.c_[v, (v + 2) % 200], '%d', ','); np.savetxt('labels.csv', np.c_[v, v % 2], '%d', ',')
)"});
    BOOST_TEST_REQUIRE(made.status == 0, made.errors);
  }

  std::string type(const std::string& commands) const {
    return shell("strata() { \"$strata\" \"$@\"; }\n" + commands);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(manual, Manual)

BOOST_AUTO_TEST_CASE(every_whole_pipeline_runs) {
  const std::set<std::string> elsewhere{"clusters", "plugins", "writing-a-metric", "writing-a-pde"};
  std::size_t count = 0;
  for (const auto& page : std::filesystem::directory_iterator(STRATA_SOURCE "/docs")) {
    if (page.path().extension() == ".md" && !elsewhere.contains(page.path().stem())) {
      for (const std::string& pipeline : examples(page.path().stem(), "toml")) {
        for (const ReportedStage& stage : run_expecting_success(pipeline).stages) {
          for (const ReportedCaveat& caveat : stage.caveats) {
            BOOST_TEST(caveat.is_control, page.path()
                                              << ", '" << stage.name << "': " << caveat.cause);
          }
        }
        ++count;
      }
    }
  }
  BOOST_TEST(count >= 4U);
}

BOOST_AUTO_TEST_CASE(the_readme_s_equation_gets_both_verdicts_from_fifteen_lines) {
  const std::string pipeline = examples("../README", "toml").at(0);
  BOOST_TEST(occurrences(pipeline, "\n") <= 15U);
  Strings conclusions;
  for (const ReportedStage& stage : run_expecting_success(pipeline).stages) {
    if (stage.is_final) {
      conclusions.append_range(stage.conclusions);
    }
  }
  BOOST_TEST(contains(conclusions, "By SVCCA"));
  BOOST_TEST(contains(conclusions, "By transfer"));
}

BOOST_AUTO_TEST_CASE(the_commands_for_comparing_and_for_shards_work) {
  BOOST_TEST(contains(type(examples("comparing", "sh").at(0)), "results/ab/report.html"));
  BOOST_TEST(contains(type(examples("comparing", "sh").at(1)), "tokens without padding"));
  write("study.toml", examples("pipelines", "toml").at(0));
  BOOST_TEST(contains(type(examples("clusters", "sh").at(1)), "0 tasks computed"));
}

BOOST_AUTO_TEST_CASE(compare_names_a_fault_once_and_prints_many_pairs_as_a_matrix) {
  execute({python_program, "-c",
           "import numpy as np; x = np.random.default_rng(0).normal(size=(4, 200, 3, 2, 2))\n"
           "np.savez('a', *x); np.savez('b', *x[::-1])"});
  const RunSummary summary = run_json_command({"compare", "a.npz", "b.npz"}, 2);
  BOOST_TEST_REQUIRE(summary.diagnostics.size() == 1U);
  BOOST_TEST(
      has_error(summary.diagnostics, {.code = ErrorCode::layout_required,
                                      .fields = {{"suggestion", "points,channels,height,width"}},
                                      .message_parts = {"--layout points,channels,height,width"}}));
  // It has no location in the generated pipeline.
  BOOST_TEST(summary.standard_error == "error: " + summary.diagnostics.front().message + "\n");
  const std::string said = type(examples("comparing", "sh").at(0));
  BOOST_TEST(contains(said, "CKA (linear, debiased, over means of images)\n"));
  BOOST_TEST(contains(said, "arr_0 → arr_3 (1, chance"));
}

BOOST_AUTO_TEST_CASE(every_link_leads_to_a_page_and_a_heading) {
  const std::filesystem::path root = STRATA_SOURCE;
  std::vector<std::filesystem::path> pages{root / "README.md"};
  for (const auto& page : std::filesystem::directory_iterator(root / "docs")) {
    pages.insert(pages.end(), page.path().extension() == ".md" ? 1 : 0, page);
  }
  const std::regex link(R"(\]\(([a-zA-Z/.-]+)(?:#([a-z-]+))?\))");
  for (const auto& page : pages) {
    const std::string text = read(page);
    for (std::sregex_iterator each(text.begin(), text.end(), link), end; each != end; ++each) {
      const std::string target = read(page.parent_path() / each->str(1));
      const std::regex heading("# " + std::regex_replace(each->str(2), std::regex("-"), "[ -]"),
                               std::regex::icase);
      BOOST_TEST((each->str(2).empty() || std::regex_search(target, heading)), each->str());
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
