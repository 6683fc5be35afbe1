#include "support/workspace.hpp"

using namespace strata::test;

BOOST_FIXTURE_TEST_SUITE(checks, Workspace)

BOOST_AUTO_TEST_CASE(each_check_passes_a_sound_plugin_and_fails_one_with_its_fault) {
  BOOST_TEST(
      strata({"test", "fake.problem", "fake.measure", "fake.network", "fake.trainer"}).status == 0);
  for (const Strings& trial :
       std::vector<Strings>{{"problem", "solution", "its exact solution"},
                            {"problem", "condition", "its exact solution"},
                            {"problem", "given", "its exact solution"},
                            {"problem", "gradient", "its gradients"},
                            {"measure", "range", "its values stay"},
                            {"measure", "symmetry", "it is symmetric"},
                            {"measure", "dead", "it takes dead"},
                            {"measure", "scale", "it ignores a layer's scale"},
                            {"measure", "shift", "it ignores a shift"},
                            {"measure", "order", "it ignores the neurons' order"},
                            {"measure", "rotation", "it ignores a rotation"},
                            {"measure", "mixing", "it ignores any mixing"},
                            {"network", "jets", "its jets"},
                            {"network", "gradient", "its weight gradients"},
                            {"network", "unwritten", "its weight gradients"},
                            {"network", "overwritten", "its weight gradients"},
                            {"network", "points", "its gradients at single points"},
                            {"trainer", "blocks", "it trains a network that has fixed"},
                            {"trainer", "moments", "resumed from a snapshot"},
                            {"trainer", "curve", "resumed from a snapshot"}}) {
    const auto result = strata({"test", "fake." + trial[0], "--set", "fault=" + trial[1]});
    BOOST_TEST(result.status == 1);
    BOOST_TEST(contains(result.output, "FAILED  " + trial[2]));
  }
  for (const Strings& trial : std::vector<Strings>{{"trainer", "it lowers"},
                                                   {"trainer", "the same seed"},
                                                   {"trainer", "its name, keys"},
                                                   {"reporter", "it writes"},
                                                   {"reporter", "users' text"}}) {
    BOOST_TEST(contains(strata({"test", STRATA_FAKES "/careless/" + trial[0] + ".so"}).output,
                        "FAILED  " + trial[1]));
  }
}

BOOST_AUTO_TEST_CASE(a_required_key_never_skips_the_checks_silently) {
  const std::string network = STRATA_FAKES "/careless/network.so";
  const auto without = strata({"test", network});
  BOOST_TEST(without.status == 1);
  BOOST_TEST(contains(without.output, "--set width=VALUE"));
  BOOST_TEST(contains(strata({"test", network, "--set", "width=3"}).output, "ok      its jets"));

  const std::string output = strata({"test", "data.table"}).output;
  BOOST_TEST(contains(output, "skipped"));
  BOOST_TEST(contains(output, "--set path=PATH"));
}

BOOST_AUTO_TEST_CASE(every_architecture_and_activation_agrees_with_finite_differences) {
  for (const std::string block : {"plain", "residual", "gated"}) {
    for (const std::string activation :
         {"tanh", "sin", "sigmoid", "silu", "gelu", "softplus", "relu"}) {
      for (const std::string waves : {"0", "3"}) {
        const auto result = strata({"test", "network.mlp", "--set", "width=5", "--set", "depth=2",
                                    "--set", "block=" + block, "--set", "activation=" + activation,
                                    "--set", "fourier_features=" + waves});
        BOOST_TEST(result.status == 0, block << activation << waves << result.output);
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
