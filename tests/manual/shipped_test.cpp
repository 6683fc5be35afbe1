#include "support/workspace.hpp"

#include <ranges>

using namespace strata::test;

namespace {

auto shipped_pipelines() {
  return std::filesystem::directory_iterator(STRATA_SOURCE "/pipelines") |
         std::views::filter([](const auto& entry) { return entry.is_regular_file(); });
}

/// It reads Fashion-MNIST, which not every system has, so it is checked and run in a suite apart.
const std::filesystem::path dynamics = STRATA_SOURCE "/pipelines/dynamics.toml";

struct Shipped : Workspace {
  void check(const std::filesystem::path& file) const {
    const auto checked = strata({"check", file});
    BOOST_TEST(checked.status == 0, checked.errors);
  }

  void run_reduced(const std::filesystem::path& file, const Strings& assignments) const {
    const std::string name = file.stem();
    Strings command{"run", file};
    for (const std::string& assignment : assignments) {
      command.insert(command.end(), {"--set", assignment});
    }
    const auto result = strata(command);
    BOOST_TEST_REQUIRE(result.status == 0, name << ": " << result.errors);
    BOOST_TEST(contains(read("results/" + name + "/report.html"), "<figure "), name);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(fashion_mnist, Shipped)

BOOST_AUTO_TEST_CASE(dynamics_is_sound_and_runs_at_a_reduced_size) {
  check(dynamics);
  run_reduced(dynamics, {"stage.plain.steps=20", "axes.seed=[1,2]", "axes.at=[0.0,0.5,1.0]",
                         "stage.checkpoints.first=200"});
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(shipped, Shipped)

BOOST_AUTO_TEST_CASE(every_pipeline_is_sound_and_fits_the_schema_for_editors) {
  write("schema.json", strata({"schema"}).output);
  const auto fits_schema = [&](const std::string& path) {
    return execute({python_program, "-c",
                    "import json, sys, tomllib, jsonschema\n"
                    "jsonschema.validate(tomllib.load(open(sys.argv[1], 'rb')), "
                    "json.load(open('schema.json')))",
                    path})
               .status == 0;
  };
  for (const auto& file : shipped_pipelines()) {
    if (file.path() != dynamics) {
      check(file);
    }
    BOOST_TEST(fits_schema(file.path()), file.path());
  }
  const std::string sound = strata({"show", STRATA_SOURCE "/pipelines/quickstart.toml"}).output;
  write("sound.toml", sound);
  BOOST_TEST(fits_schema("sound.toml"));
  for (const char* wrong : {"widht = 20", "width = 0", "width = 'wide'"}) {
    write("wrong.toml", replace_first(sound, "width = 20", wrong));
    BOOST_TEST(!fits_schema("wrong.toml"), wrong);
  }
}

BOOST_AUTO_TEST_CASE(every_pipeline_runs_at_a_reduced_size_and_draws_its_report) {
  const std::string brief = "stage.trained.steps=40";
  const std::string two_seeds = "axes.seed=[1,2]";
  const std::string coarse = "stage.activations.grid=20";
  const std::map<std::string, Strings> reductions{
      {"age_buckets", {brief, "stage.graph.vertices=400", "stage.counterfactuals.count=5"}},
      {"architectures", {brief, two_seeds, coarse}},
      {"field_probes", {brief}},
      {"generality",
       {"axes.size={width=[8,16,20,24,96,192],steps=[9,9,9,9,5,5],seeds=[2,2,2,2,2,2]}",
        "axes.x=[0.0,0.3,0.6]", two_seeds, "axes.ridge=[1e-6,1e-4]", "stage.activations.grid=30",
        "stage.longer_adam.steps=20", "stage.soap.steps=5", "stage.gauss_newton.steps=1",
        "stage.gauss_newton.interior_points=64"}},
      {"inverse", {brief, two_seeds, coarse}},
      {"measures", {brief, two_seeds, coarse, "axes.gap=[3]", "axes.width=[12]"}},
      {"other_families", {brief, two_seeds, coarse}},
      {"probe_poisson", {brief, two_seeds, coarse}},
      {"quickstart", {brief, two_seeds}},
      {"reuse",
       {brief, "axes.steps=[20]", "axes.x=[0.0,0.5]", "axes.y=[0.0]", "stage.waves.width=40",
        "stage.waves.fourier_features=20"}},
      {"rockstars", {"stage.trained.steps=200", "stage.graph.vertices=1000"}}};
  for (const auto& file : shipped_pipelines()) {
    if (file.path() != dynamics) {
      const std::string name = file.path().stem();
      BOOST_TEST_REQUIRE(reductions.contains(name), name << " needs a reduced size here");
      run_reduced(file, reductions.at(name));
    }
  }
}

BOOST_AUTO_TEST_CASE(the_plugin_reference_is_current) {
  const auto page = execute({"STRATA_PLUGIN_PATH=", STRATA_PROGRAM, "describe", "--markdown"});
  BOOST_TEST((page.output == read(STRATA_SOURCE "/docs/plugins.md")),
             "write it again: ./dev describe --markdown > docs/plugins.md");
}

BOOST_AUTO_TEST_CASE(the_other_commands_describe_a_pipeline) {
  const std::string path = STRATA_SOURCE "/pipelines/quickstart.toml";
  BOOST_TEST(
      contains(strata({"graph", path}).output, "\"trained\" -> \"graft\" [label=\"donor\"];"));
  BOOST_TEST(contains(strata({"plan", path, "trained"}).output, "64 tasks would run"));
  BOOST_TEST(contains(strata({"list"}).output, "similarity.svcca"));
  BOOST_TEST(contains(strata({"describe", "train.adam"}).output,
                      "learning_rate (a number over 0; default 0.002)"));
}

BOOST_AUTO_TEST_SUITE_END()
