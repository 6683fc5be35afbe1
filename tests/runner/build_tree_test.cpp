// A build tree compiles each built-in plugin when a command first needs it.
#include "support/workspace.hpp"

#include "sdk/core/json.hpp"

#include <set>

namespace {

using Names = std::set<std::string>;

/// A build tree without plugins. It has the real program and build script, but its plugins' targets
/// only copy the real libraries. A target fails while the file NAME.broken exists.
struct BuildTree : strata::test::Workspace {
  BuildTree() {
    write("CMakeLists.txt", R"cmake(cmake_minimum_required(VERSION 4.4)
project(mock NONE)
add_custom_target(strata_configure)
add_custom_target(strata_program)
file(STRINGS tree/lib/strata/plugin_targets.txt names)
foreach(name IN LISTS names)
  add_custom_target(${name} COMMAND test ! -e ${PROJECT_SOURCE_DIR}/${name}.broken
    COMMAND cp ${prefix}/lib/strata/plugins/${name}.so lib/strata/plugins/
    COMMAND touch ${PROJECT_SOURCE_DIR}/built/${name})
endforeach()
)cmake");
    shell(R"sh(prefix=$(dirname "$strata")/..
mkdir -p built tree/bin tree/lib/strata/plugins
cp "$strata" tree/bin
cp "$prefix"/lib/*.so tree/lib
cp "$prefix"/lib/strata/{build_targets.sh,plugin_targets.txt} tree/lib/strata
ln -s "$prefix/share" tree/share
cmake -B tree -Dprefix="$prefix")sh");
  }

  strata::Finished run_command(strata::test::Strings arguments) const {
    arguments.insert(arguments.begin(), "tree/bin/strata");
    return execute(arguments);
  }

  /// The targets that were built since the previous call.
  Names take_built_targets() const {
    Names names;
    for (const auto& entry : files("built")) {
      names.insert(entry.first);
      std::filesystem::remove(directory / "built" / entry.first);
    }
    return names;
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(build_tree, BuildTree)

BOOST_AUTO_TEST_CASE(a_run_builds_only_the_plugins_of_its_pipeline) {
  write("base.toml", R"toml([stage]
problem = { use = 'pde.wave' }
network = { use = 'network.mlp', width = 4 }
model = { use = 'train.adam', problem = '@problem', network = '@network', steps = 5 }
page = { use = 'report.html', show = '@model' }
)toml");
  write("p.toml", R"toml(extends = 'base.toml'
axes.family = ['pde.heat', 'pde.burgers']
stage.problem = { use = '$family' }
stage.page = false
)toml");
  const auto result = run_command({"run", "p.toml", "--json"});
  BOOST_TEST_REQUIRE(result.status == 0, result.errors);
  BOOST_TEST(strata::Json::accept(result.output), "build output is on stdout: " << result.output);
  BOOST_TEST(has("results/p/model/summary.csv"));
  BOOST_TEST(take_built_targets() ==
             (Names{"network.mlp", "pde.burgers", "pde.heat", "train.adam"}));

  BOOST_TEST(run_command({"run", "p.toml"}).status == 0);
  BOOST_TEST(take_built_targets().empty());
}

BOOST_AUTO_TEST_CASE(a_build_updates_the_plugins_that_exist) {
  BOOST_TEST(run_command({"describe", "pde.heat"}).status == 0);
  BOOST_TEST(take_built_targets() == Names{"pde.heat"});
  BOOST_TEST(run_command({"describe", "pde.wave"}).status == 0);
  BOOST_TEST(take_built_targets() == (Names{"pde.heat", "pde.wave"}));
}

BOOST_AUTO_TEST_CASE(an_unbuilt_plugin_is_known_by_name) {
  BOOST_TEST(run_command({"list", "--names"}).output == strata({"list", "--names"}).output);
  const auto misspelt = run_command({"describe", "pde.haet"});
  BOOST_TEST(misspelt.status == 2);
  BOOST_TEST(strata::test::contains(misspelt.errors, "'pde.heat'"));
  BOOST_TEST(run_command({"new", "pde", "heat"}).status == 2);
  BOOST_TEST(!has("heat"));
  BOOST_TEST(take_built_targets().empty());
}

BOOST_AUTO_TEST_CASE(listing_the_summaries_builds_every_plugin) {
  BOOST_TEST(run_command({"list"}).output == strata({"list"}).output);
}

BOOST_AUTO_TEST_CASE(a_users_plugin_replaces_an_unbuilt_one) {
  write("p.toml", "plugins = ['" STRATA_FAKES "/namesake']\nstage.a = { use = 'network.mlp' }");
  const auto expected = strata({"check", "p.toml"});
  const auto actual = run_command({"check", "p.toml"});
  BOOST_TEST(actual.status == expected.status);
  BOOST_TEST(actual.errors == expected.errors);
  BOOST_TEST(take_built_targets().empty());
}

BOOST_AUTO_TEST_CASE(a_failed_build_fails_the_command_and_is_retried) {
  write("pde.heat.broken", "");
  const auto result = run_command({"describe", "pde.heat"});
  BOOST_TEST(result.status == 1);
  BOOST_TEST(result.output.empty());
  std::filesystem::remove(directory / "pde.heat.broken");
  BOOST_TEST(run_command({"describe", "pde.heat"}).output ==
             strata({"describe", "pde.heat"}).output);
}

BOOST_AUTO_TEST_SUITE_END()
