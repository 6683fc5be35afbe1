#include "support/workspace.hpp"

#include <cmath>
#include <numbers>

using namespace strata::test;
using boost::test_tools::tolerance;
using strata::ErrorCode;

namespace {

struct Probes : Workspace {
  std::string python(const std::string& code) const {
    const auto result = execute(
        {python_program, "-c", "import numpy as np\nrng = np.random.default_rng(0)\n" + code});
    BOOST_TEST_REQUIRE(result.status == 0, result.errors);
    return result.output;
  }

  static std::string pipeline(const std::string& field, const std::string& probe = "") {
    return "[stage]\nlayers = { use = 'data.arrays', path = 'layers.npz' }\nfield = { use = "
           "'data.field', path = 'f.npy', " +
           field + " }\nprobe = { use = 'probe.field', of = '@layers', field = '@field'" + probe +
           " }\n";
  }

  /// `code` gives the field f and its coefficients c, which are probed plain, mixed and rescaled.
  /// All three must hold the whole field, with one spectrum and one topology. Returns that
  /// spectrum.
  std::vector<double> exact_case(const std::string& code, const std::string& field,
                                 const std::string& probe = "") const {
    python(code + "\nk = c.shape[1]; np.save('f', f)\n"
                  "np.savez('layers', a=c, b=c @ (np.eye(k) + rng.normal(size=(k, k)) / 2 / "
                  "k**.5), c=c * np.logspace(-9, 9, k))");
    run_expecting_success(pipeline(field, probe + ", functions = 6"));
    auto variance_fractions = column("probe/spectrum", "share");
    for (std::size_t layer = 0; layer < 3; ++layer) {
      BOOST_TEST(column("probe/summary", "r2")[layer] > 1 - 1e-6);
      for (const char* name : {"components", "loops", "neighbours_kept"}) {
        BOOST_TEST(column("probe/summary", name)[layer] == column("probe/summary", name)[0]);
      }
      for (std::size_t k = 0; k < 6; ++k) {
        BOOST_TEST(variance_fractions.at(6 * layer + k) == variance_fractions[k], tolerance(1e-5));
      }
    }
    return variance_fractions;
  }

  /// The least share of any expected function, in the columns of `e`, that the mixed layer's
  /// basis functions of the same number match.
  double basis_match(const std::string& code) const {
    return std::stod(
        python(code + "\nb = np.load('results/p/probe/findings.npz')['b_basis'][:, :e.shape[1]]\n"
                      "print(abs((b * e).sum(0) / np.linalg.norm(e, axis=0)).min())"));
  }
  double first(const char* name) const { return column("probe/summary", name)[0]; }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(probes, Probes)

// With 12,000 training inputs, a variance is known to about 1.3%.
BOOST_AUTO_TEST_CASE(a_cosine_series_has_its_own_basis_and_no_loop) {
  const std::string cosines =
      "k = np.arange(1, 9); e = np.cos(np.pi * np.outer(np.arange(.5, 100) / 100, k))\n";
  const auto variance_fractions = exact_case(
      cosines + "c = rng.normal(size=(20000, 8)) / k; f = c @ e.T", "domain = 'interval'");
  for (std::size_t k = 2; k <= 6; ++k) {
    BOOST_TEST(variance_fractions[0] / variance_fractions[k - 1] == static_cast<double>(k * k),
               tolerance(0.06));
  }
  BOOST_TEST(basis_match(cosines + "e = e[:, :6]") > 0.99);
  BOOST_TEST(first("components") == 1);
  BOOST_TEST(first("loops") == 0);
  BOOST_TEST(first("r2_shuffled") < 0.01);
}

BOOST_AUTO_TEST_CASE(von_mises_densities_have_paired_eigenvalues_and_one_loop) {
  const auto variance_fractions =
      exact_case("m = rng.uniform(0, 2 * np.pi, (20000, 1)); k = np.arange(1, 11)\n"
                 "c = np.c_[np.cos(m * k), np.sin(m * k)]; f = np.exp(2 * "
                 "np.cos(np.arange(64) * np.pi / 32 - m))",
                 "domain = 'circle'");
  for (std::size_t i = 1; i < 6; ++i) {
    const std::size_t order = i / 2 + 1;
    BOOST_TEST(variance_fractions[i] / variance_fractions[0] ==
                   std::pow(std::cyl_bessel_i(order, 2) / std::cyl_bessel_i(1, 2), 2),
               tolerance(0.06));
  }
  BOOST_TEST(first("components") == 1);
  BOOST_TEST(first("loops") == 1);
  BOOST_TEST(first("neighbours_kept") == 1);
}

BOOST_AUTO_TEST_CASE(a_heat_kernel_has_the_laplacians_eigenvectors) {
  const std::string path = "a = np.eye(8, k=1) + np.eye(8, k=-1); w, v = "
                           "np.linalg.eigh(np.diag(a.sum(0)) - a); e = v[:, 1:5]\n";
  write("edges.csv", "from,to\n0,1\n1,2\n2,3\n3,4\n4,5\n5,6\n6,7\n");
  exact_case(path +
                 "c = np.eye(8)[rng.integers(0, 8, 300000)]; f = c @ (v * np.exp(-0.1 * w)) @ v.T",
             "domain = 'graph', edges = 'edges.csv'", ", split_repeats = true");
  BOOST_TEST(basis_match(path) > 0.99);
  BOOST_TEST(first("neighbours_kept") == 1);
  BOOST_TEST(has_error(run_expecting_failure(pipeline("domain = 'interval'")).failures,
                       {.code = ErrorCode::out_of_range,
                        .stage = "probe",
                        .fields = {{"value", "8"}},
                        .message_parts = {"300000"}}));
}

BOOST_AUTO_TEST_CASE(a_greens_function_has_eigenvalues_that_fall_as_the_fourth_power) {
  const auto variance_fractions =
      exact_case("x = rng.uniform(size=(20000, 1)); z = np.arange(1, 60) / 60\n"
                 "f = np.minimum(x, z) * (1 - np.maximum(x, z)); c = f @ "
                 "np.sin(np.pi * np.outer(z, np.arange(1, 60)))",
                 "domain = 'interval'", ", centre = false");
  for (std::size_t k = 1; k <= 3; ++k) {
    BOOST_TEST(variance_fractions[k - 1] ==
                   90 / std::pow(std::numbers::pi * static_cast<double>(k), 4),
               tolerance(0.04));
  }
}

BOOST_AUTO_TEST_CASE(more_neurons_than_inputs_cannot_explain_noise_and_the_saved_probe_predicts) {
  python("x = rng.normal(size=(200, 3)); np.save('f', (x @ rng.normal(size=(3, 12))).reshape(200, "
         "3, 4))\n"
         "np.savez('layers', holds=x @ rng.normal(size=(3, 500)) + 7, noise=rng.normal(size=(200, "
         "500)))");
  run_expecting_success(pipeline("domain = 'grid'") +
                        "report = { use = 'report.html', show = '@probe' }");
  BOOST_TEST(first("r2") > 1 - 1e-9);
  BOOST_TEST(column("probe/summary", "r2")[1] < 0.1);
  BOOST_TEST(std::stod(python(
                 "p = np.load('results/p/probe/findings.npz'); x = np.load('layers.npz')['holds']\n"
                 "print(abs((x - p['holds_mean']) @ p['holds_weights'] + p['field_mean'] - "
                 "np.load('f.npy').reshape(200, 12)).max())")) < 1e-8);
}

BOOST_AUTO_TEST_CASE(copies_of_noise_predict_nothing) {
  const std::string copies = "group = rng.permutation(np.arange(500) % 100)\n"
                             "x = rng.normal(size=(100, 120))[group]\n"
                             "np.save('f', rng.normal(size=(100, 12))[group])\n";
  const auto r2 = [&](const std::string& keys) {
    run_expecting_success(pipeline("domain = 'interval'", keys));
    return first("r2");
  };
  python(copies + "np.savez('layers', x)");
  BOOST_TEST(r2("") < 0.05);
  BOOST_TEST(r2(", split_repeats = true") > 0.8);

  python(copies + "np.savez('layers', x + 1e-3 * rng.normal(size=x.shape)); np.save('g', group)\n"
                  "np.savetxt('g.csv', group, 'image%d', header='image', comments='')\n"
                  "np.save('few', group % 4); np.save('short', group[1:])");
  BOOST_TEST(r2("") > 0.8);
  const double grouped = r2(", groups = 'g.npy'");
  BOOST_TEST(grouped < 0.05);
  BOOST_TEST(r2(", groups = 'g.csv'") == grouped);
  expect_validation_error(
      pipeline("domain = 'interval'", ", groups = 'few.npy'"),
      {.code = ErrorCode::out_of_range, .key = "groups", .fields = {{"value", "4"}}});
  expect_validation_error(pipeline("domain = 'interval'", ", groups = 'short.npy'"),
                          {.code = ErrorCode::shape_mismatch,
                           .key = "groups",
                           .fields = {{"value", "499"}, {"expected", "500"}}});
}

BOOST_AUTO_TEST_CASE(bad_fields_are_rejected_with_the_cause) {
  const auto write_arrays = [&](const std::string& layer_and_field) {
    python("x = rng.normal(size=(100, 3)); x, f = " + layer_and_field +
           "; np.savez('layers', x); np.save('f', f)");
  };
  const std::string study = pipeline("domain = 'interval'");
  write_arrays("x, x[:50]");
  expect_validation_error(
      study, {.stage = "probe", .key = "field", .message_parts = {"at 100 and at 50 points"}});
  write_arrays("x[:9], x[:9]");
  expect_validation_error(
      study,
      {.code = ErrorCode::out_of_range, .stage = "probe", .key = "of", .fields = {{"value", "9"}}});
  write_arrays("x, 0 * x + 0.1");
  BOOST_TEST(has_error(run_expecting_failure(study).failures,
                       {.stage = "probe", .message_parts = {"the same for every input"}}));
  write_arrays("x, x * np.nan");
  BOOST_TEST(has_error(run_expecting_failure(study).failures,
                       {.stage = "probe", .message_parts = {"nan at point 1"}}));
}

BOOST_AUTO_TEST_CASE(trained_networks_hold_their_fields_better_than_untrained_ones) {
  run_expecting_success(read(STRATA_SOURCE "/pipelines/field_probes.toml"));
  // The last layer on the circle, the graph and the interval.
  for (const auto& [row, min_r2, min_gain] :
       {std::tuple(2, 0.93, 0.35), std::tuple(5, 0.96, 0.15), std::tuple(8, 0.85, 0.12)}) {
    BOOST_TEST(column("probe/summary", "r2")[row] >= min_r2);
    BOOST_TEST(column("probe/summary", "r2")[row] - column("probe/summary", "r2_untrained")[row] >=
               min_gain);
    BOOST_TEST(column("probe/summary", "r2_shuffled")[row] < 0.02);
  }
  BOOST_TEST(column("probe/summary", "loops")[2] == 1);
  BOOST_TEST(column("probe/summary", "loops")[8] == 0);
}

// Between two unit Gaussians whose means lie 2 apart, the best accuracy is Φ(1) = 0.841.
BOOST_AUTO_TEST_CASE(class_numbers_are_probed_as_classes_and_never_by_a_guess) {
  python("y = rng.integers(0, 2, 20000); x = rng.normal(size=(20000, 3)); noise = x.copy()\n"
         "x[:, 0] += 2 * y; np.save('f', 7 * y - 2); np.savez('layers', a=x, b=noise)");
  const std::string output = run_for_text(pipeline("domain = 'classes'"));
  BOOST_TEST(column("probe/summary", "accuracy")[0] == 0.841, tolerance(0.025));
  BOOST_TEST(column("probe/summary", "accuracy")[1] == 0.5, tolerance(0.06));
  BOOST_TEST(contains(output, "the highest R² is layer a's"));
  // The terminal omits a column whose cells are all empty.
  BOOST_TEST(read_text_column("probe/summary", "r2_untrained") == Strings(2));
  BOOST_TEST(occurrences(output, "r2_shuffled") == 1U);
  BOOST_TEST(occurrences(output, "r2_untrained") == 0U);
  expect_validation_error(
      replace_first(pipeline(""), "'f.npy', ", "'f.npy'"),
      {.code = ErrorCode::ambiguous_format, .key = "path", .fields = {{"key", "domain"}}});
  python("np.save('f', rng.random(20000))");
  expect_validation_error(pipeline("domain = 'classes'"),
                          {.code = ErrorCode::out_of_range, .stage = "field", .key = "path"});
}

// Layer b tells only which sequence a token is in, which would give its label away if a sequence
// fell on both sides of the split.
BOOST_AUTO_TEST_CASE(labels_of_tokens_are_split_by_sequence_and_stand_beside_chance) {
  python(R"(
y = np.repeat(rng.random((300, 1)) < 0.7, 9, 1).astype(int); mask = np.arange(9) < rng.integers(4, 10, (300, 1))
a = 9 * y[..., None] + rng.normal(size=(300, 9, 3)); a[~mask] = np.nan
np.savez('layers', a=a, b=np.repeat(np.eye(300)[:, None], 9, 1), mask=mask)
y[:, 0] = -100; np.save('f', y); np.save('whole', y[:, 1]))");
  const std::string study =
      replace_first(pipeline("domain = 'classes'"), "'layers.npz'",
                    "'layers.npz', mask = 'mask', layout = ['points', 'tokens', 'neurons']");
  run_expecting_success(study);
  const double chance = column("probe/summary", "accuracy_chance").at(0);
  BOOST_TEST(chance == 0.7, tolerance(0.25));
  BOOST_TEST(column("probe/summary", "accuracy").at(0) == 1);
  BOOST_TEST(column("probe/summary", "accuracy").at(1) == chance);
  run_expecting_success(replace_first(replace_first(study, "f.npy", "whole.npy"),
                                      "field = '@field'", "field = '@field', positions = 'last'"));
  BOOST_TEST(column("probe/summary", "accuracy").at(0) == 1);
  BOOST_TEST(contains(read("results/p/probe/summary.csv"), "over last tokens without padding"));
}

BOOST_AUTO_TEST_SUITE_END()
