// NumPy writes the files, and computes each measure from its definition.
#include "support/workspace.hpp"

#include <fmt/format.h>

#include <sstream>

using namespace strata::test;
using strata::ErrorCode;

namespace {

struct Files : Workspace {
  /// Runs Python with the reference measures, and two related layers `a` and `b`, in scope.
  std::string python(const std::string& code) const {
    const auto result = execute(
        {python_program, "-c", read(STRATA_SOURCE "/tests/plugins/reference.py") + "\n" + code});
    BOOST_TEST_REQUIRE(result.status == 0, result.errors);
    return result.output;
  }

  strata::Finished compare(const std::string& a, const std::string& b, Strings options) const {
    options.insert(options.begin(), {"compare", a, b, "--out", "results/p"});
    return strata(options);
  }

  double value(const std::string& a, const std::string& b, const std::string& measure,
               Strings options = {}) const {
    options.insert(options.end(), {"--measure", measure});
    const auto result = compare(a, b, options);
    BOOST_TEST_REQUIRE(result.status == 0, result.errors);
    return column(measure.substr(0, measure.find(':')) + "/pairs", "value").at(0);
  }

  /// Checks that comparing `a` and `b` with `options` reports an error that matches `expected`,
  /// either while it plans or while it runs.
  void expect_comparison_error(const std::string& a, const std::string& b, Strings options,
                               const ExpectedError& expected) const {
    options.emplace_back("--json");
    const auto result = compare(a, b, options);
    BOOST_TEST(result.status != 0);
    const RunSummary summary = parse_summary(result.output);
    BOOST_TEST(has_error(result.status == 2 ? summary.diagnostics : summary.failures, expected));
  }

  /// Compares `a` and `b` with `options`, which must succeed, and returns the summary.
  RunSummary summarize_comparison(const std::string& a, const std::string& b,
                                  Strings options) const {
    options.insert(options.begin(), {"compare", a, b, "--out", "results/p"});
    return run_json_command(options);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(measures, Files)

BOOST_AUTO_TEST_CASE(every_measure_has_its_defined_value_on_awkward_layers) {
  std::istringstream expected(python("write_awkward_cases()"));
  std::string pipeline = "[axes]\nn = { from = 0, to = 7 }\n[stage]\n"
                         "a = { use = 'data.arrays', path = 'a${n}.npy' }\nb = { use = "
                         "'data.arrays', path = 'b${n}.npy' }\n";
  std::map<std::string, std::vector<double>> values;
  for (std::string name, keys; expected >> name && std::getline(expected, keys, '|');) {
    pipeline += fmt::format("{} = {{ of = '@a', against = '@b', {} }}\n", name, keys);
    for (int n = 0; n <= 7; ++n) {
      expected >> values[name].emplace_back();
    }
  }
  run_expecting_success(pipeline);
  BOOST_TEST(values.size() == 20U);
  for (const auto& [name, expected_values] : values) {
    const auto actual = column(name + "/pairs", "value");
    for (std::size_t n = 0; n < expected_values.size(); ++n) {
      BOOST_TEST(std::abs(actual.at(n) - expected_values[n]) < 1e-6,
                 name << " in case " << n << ": " << actual[n] << ", not " << expected_values[n]);
    }
  }
}

BOOST_AUTO_TEST_CASE(wide_noise_scores_near_0_only_when_debiased) {
  const double mixed =
      std::stod(python("w = rng.normal(size=(300, 900)); np.save('w', w); np.save('a', a)\n"
                       "np.save('v', rng.normal(size=(300, 700))); print(cka(w, a))"));
  BOOST_TEST(std::abs(value("w.npy", "v.npy", "cka")) < 0.03);
  BOOST_TEST(value("w.npy", "v.npy", "cka:debiased=false") > 0.7);
  BOOST_TEST(std::abs(value("w.npy", "a.npy", "cka") - mixed) < 1e-6);
}

BOOST_AUTO_TEST_CASE(every_format_type_and_order_gives_the_same_layer) {
  std::istringstream names(python("write_every_format()"));
  const double clean = value("a.npy", "b.npy", "procrustes");
  std::size_t count = 0;
  for (std::string name; names >> name; ++count) {
    BOOST_TEST(std::abs(value(name, "b.npy", "procrustes") - clean) < 1e-12, name);
  }
  BOOST_TEST(count == 25U);
}

BOOST_AUTO_TEST_CASE(positions_are_points_neurons_or_pooled_in_any_layout) {
  std::istringstream expected(python(R"(
x = rng.normal(size=(200, 3, 4, 5)); y = np.tanh(x[:, :2] + rng.normal(size=(200, 2, 4, 5)))
np.save('x', x.transpose(2, 0, 3, 1)); np.save('y', np.asfortranarray(y.transpose(2, 0, 3, 1)))
for view in lambda m: m.transpose(0, 2, 3, 1).reshape(4000, -1), lambda m: m.reshape(200, -1), lambda m: m.mean((2, 3)):
    print(cca(view(x), view(y))))"));
  for (const std::string positions : {"points", "neurons", "pooled"}) {
    double expected_value = 0;
    expected >> expected_value;
    BOOST_TEST(value("x.npy", "y.npy", "cca:positions=" + positions,
                     {"--layout", "height,points,width,channels"}) == expected_value,
               boost::test_tools::tolerance(1e-9));
  }
}

BOOST_AUTO_TEST_CASE(dft_cca_equals_cca_for_circular_convolutions_of_all_shifts) {
  for (const char* size : {"4, 6", "3, 5"}) {
    python(fmt::format("write_shift_closed({})", size));
    const Strings layout{"--layout", "points,channels,height,width"};
    BOOST_TEST(value("a.npy", "b.npy", "dft_cca", layout) ==
                   value("a.npy", "b.npy", "cca:positions=neurons", layout),
               boost::test_tools::tolerance(1e-8));
  }
}

BOOST_AUTO_TEST_CASE(a_layer_too_large_to_hold_gives_the_same_value) {
  const double expected = std::stod(python(
      "x = rng.normal(size=(300000, 60)).astype('f4'); y = x[:, :5] + x[:, 5:10] ** 2\n"
      "np.save('x', x); np.save('y', y); print(procrustes(x.astype('f8'), y.astype('f8')))"));
  BOOST_TEST(value("x.npy", "y.npy", "procrustes") == expected, boost::test_tools::tolerance(1e-9));
  BOOST_TEST(column("procrustes/pairs", "chance")[0] < 0.02);
}

BOOST_AUTO_TEST_CASE(wide_layers_keep_six_digits_although_their_products_are_in_float) {
  std::istringstream expected(python(R"(
x = np.tanh(rng.normal(size=(700, 150)) @ rng.normal(size=(150, 150)) / 9)
y = np.tanh(x @ rng.normal(size=(150, 130)) / 5); np.save('x', x); np.save('y', y); np.save('z', y[:, :9])
for f in cca, pwcca, procrustes, aligned_cosine, linear_regression, gulp, cka: print(f.__name__, f(x, y), f(x, y[:, :9])))"));
  std::size_t count = 0;
  for (std::string name; expected >> name; ++count) {
    for (const char* other : {"y.npy", "z.npy"}) {
      double expected_value = 0;
      expected >> expected_value;
      BOOST_TEST(std::abs(value("x.npy", other, name) - expected_value) <
                     1e-6 * std::max(1.0, expected_value),
                 name);
    }
  }
  BOOST_TEST(count == 7U);
}

BOOST_AUTO_TEST_CASE(wide_layers_in_bfloat16_give_the_cka_of_their_exact_values) {
  // The last two have enough points to be rounded to integers. One has a token and a neuron far
  // larger than the rest, as transformers do.
  for (const char* change :
       {"x = x[:333] + 1", "x = x[:333] + 300", "x += 300", "x[0] *= 100; x[:, 5] *= 30"}) {
    const double expected = std::stod(python(
        std::string(
            "x = rng.normal(size=(1501, 701)); y = 1e6 * np.tanh(x[:, :400] + x[:, 1:401]); ") +
        change + R"(
halves = [z.astype('<f4').view('<u4') >> 16 for z in (x, y[:len(x)])]
for name, z in zip('xy', halves): write_safetensors(name + '.safetensors', 'BF16', z.shape, z.astype('<u2').tobytes())
print(cka(*((z << 16).view('<f4').astype('f8') for z in halves))))"));
    BOOST_TEST(std::abs(value("x.safetensors", "y.safetensors", "cka") - expected) < 1e-6, change);
  }
}

BOOST_AUTO_TEST_CASE(padding_is_left_out_however_tokens_are_taken) {
  std::istringstream expected(python(R"(
x, y, m = write_sequences(); rows = np.arange(len(m))
views = dict(points=lambda z: z[m], mean=lambda z: (z * m[..., None]).sum(1) / m.sum(1)[:, None],
  first=lambda z: z[rows, m.argmax(1)], last=lambda z: z[rows, 7 - m[:, ::-1].argmax(1)],
  neurons=lambda z: (z * m[..., None]).reshape(len(m), -1))
for name, view in views.items(): print(name, cka(view(x), view(y))))"));
  std::size_t count = 0;
  double expected_value = 0;
  for (std::string positions; expected >> positions >> expected_value; ++count) {
    const Strings options{"--layout", "points,tokens,neurons", "--mask",
                          "mask",     "--positions",           positions};
    BOOST_TEST(std::abs(value("a.npz", "b.npz", "cka", options) - expected_value) < 1e-6,
               positions);
  }
  BOOST_TEST(count == 5U);
  BOOST_TEST(contains(read("results/p/cka/pairs.csv"),
                      "CKA (linear, debiased, over whole sequences without padding)"));
  BOOST_TEST(column("cka/pairs", "depth_b") == (std::vector<double>{1, 2}));
}

BOOST_AUTO_TEST_CASE(a_file_s_own_mask_is_used_and_is_no_layer) {
  python("write_sequences()");
  const Strings layout{"--layout", "points,tokens,neurons"};
  Strings masked = layout;
  masked.insert(masked.end(), {"--mask", "mask"});
  BOOST_TEST(value("a.npz", "b.npz", "cka", masked) == value("a.npz", "b.npz", "cka", layout));
  BOOST_TEST(column("cka/pairs", "value").size() == 2U);
  BOOST_TEST(contains(read("results/p/cka/pairs.csv"), "without padding"));
}

BOOST_AUTO_TEST_CASE(what_layers_share_by_position_alone_is_chance) {
  for (const char* lengths : {"rng.integers(3, 41, (200, 1))", "np.arange(3, 41)[:, None]"}) {
    python(std::string("m = np.arange(40) < ") + lengths +
           R"(; shared = 3 * rng.normal(size=(40, 6))
for name in 'ab': np.savez(name, h=shared + rng.normal(size=(*m.shape, 6)), mask=m))");
    const double actual = value("a.npz", "b.npz", "cka",
                                {"--layout", "points,tokens,neurons", "--positions", "points"});
    BOOST_TEST(actual > 0.7);
    BOOST_TEST(std::abs(column("cka/pairs", "chance").at(0) - actual) < 0.03, lengths);
  }
}

BOOST_AUTO_TEST_CASE(a_mask_in_a_file_counts_in_the_cache_key) {
  python("write_sequences()");
  const Strings options{
      "--layout", "points,tokens,neurons", "--mask", "mask.npy", "--layers", "h", "--layers",
      "near"};
  const double before = value("a.npz", "b.npz", "cka", options);
  python("m = np.load('mask.npy'); m[np.arange(60), m.argmax(1)] = 0; np.save('mask', m)");
  BOOST_TEST(value("a.npz", "b.npz", "cka", options) != before);
}

BOOST_AUTO_TEST_CASE(bad_masks_and_too_few_inputs_are_rejected_and_padding_is_pointed_out) {
  python(R"(
x, y, m = write_sequences(); np.save('x', x); np.save('y', y * m[..., None]); np.save('few', x[:6])
np.save('short', m[:, :7]); np.save('none', 0 * m); np.save('inverted', ~m); np.save('additive', -1e9 * ~m)
np.save('other', m[::-1]); np.save('wide', rng.normal(size=(60, 8, 20))); np.save('wider', rng.normal(size=(60, 8, 40))))");
  const Strings layout{"--layout", "points,tokens,neurons"};
  const auto expect_token_error = [&](const char* a, const char* b, Strings options,
                                      const ExpectedError& expected) {
    options.append_range(layout);
    expect_comparison_error(a, b, options, expected);
  };
  const auto expect_mask_error = [&](const std::string& mask, ErrorCode code,
                                     const strata::ErrorFields& fields) {
    expect_token_error("x.npy", "y.npy", {"--mask", mask}, {.code = code, .fields = fields});
  };
  expect_mask_error("short.npy", ErrorCode::shape_mismatch,
                    {{"value", "60 × 7"}, {"expected", "60 × 8"}});
  expect_mask_error("none.npy", ErrorCode::missing_value, {{"file", "none.npy"}});
  expect_mask_error("additive.npy", ErrorCode::out_of_range, {{"file", "additive.npy"}});
  expect_mask_error("absent.npy", ErrorCode::unknown_name, {{"name", "absent.npy"}});
  expect_token_error("x.npy", "y.npy", {"--mask", "inverted.npy"},
                     {.code = ErrorCode::missing_value, .message_parts = {"invert"}});
  expect_token_error("x.npy", "y.npy",
                     {"--mask", "mask.npy", "--mask", "other.npy", "--positions", "points"},
                     {.message_parts = {"same `mask`"}});
  expect_token_error("few.npy", "few.npy", {"--resamples", "50", "--positions", "points"},
                     {.message_parts = {"6 inputs are too few"}});
  expect_token_error("wide.npy", "wide.npy", {"--resamples", "50", "--measure", "cca"},
                     {.message_parts = {"too few inputs to resample"}});
  expect_token_error("wider.npy", "wider.npy", {"--measure", "cca"},
                     {.message_parts = {"`positions = \"points\"`"}});
  expect_comparison_error("x.npy", "y.npy", {},
                          {.code = ErrorCode::layout_required,
                           .fields = {{"file", "x.npy"}, {"suggestion", "points,tokens,neurons"}}});
  BOOST_TEST(contains(summarize_comparison("x.npy", "y.npy", layout).notes,
                      "y.npy end in identical vectors"));
  BOOST_TEST(summarize_comparison("x.npy", "x.npy", layout).notes.empty());
}

BOOST_AUTO_TEST_CASE(a_distance_is_most_alike_where_it_is_least) {
  python("write_sequences()");
  const auto collect_conclusions = [&](const Strings& options) {
    Strings conclusions;
    for (const ReportedStage& stage : summarize_comparison("a.npz", "b.npz", options).stages) {
      conclusions.append_range(stage.conclusions);
    }
    return conclusions;
  };
  const Strings conclusions = collect_conclusions(
      {"--layout", "points,tokens,neurons", "--mask", "mask", "--positions", "points", "--measure",
       "gulp", "--resamples", "50", "--permutations", "99"});
  BOOST_TEST(contains(conclusions, "lies nearest to this one of b: h → near"));
  BOOST_TEST(contains(conclusions, "p = 0.01, ahead of far"));
  python("for name in 'ab': np.savez(name, *rng.normal(size=(2, 300, 5)))");
  BOOST_TEST(contains(
      collect_conclusions({"--measure", "gulp", "--resamples", "50", "--permutations", "20"}),
      "not shown to beat chance"));
}

BOOST_AUTO_TEST_CASE(bad_files_are_rejected_with_the_cause) {
  python(R"(
np.save('b', b); np.save('turned', a.T); np.save('short', a[:100]); np.save('wide', rng.normal(size=(300, 295)))
np.save('flat', 0 * a + 7); np.save('objects', np.array([{}]), allow_pickle=True)
open('cut.npy', 'wb').write(open('b.npy', 'rb').read()[:-9]); a[41, 2] = np.inf; np.save('infinite', a))");
  const auto expect_file_error = [&](const std::string& file, const std::string& measure,
                                     const ExpectedError& expected) {
    BOOST_TEST_CONTEXT(file << " by " << measure) {
      expect_comparison_error(file, "b.npy", {"--measure", measure}, expected);
    }
  };
  expect_file_error("turned.npy", "cka", {.message_parts = {"transposed"}});
  expect_file_error("short.npy", "cka", {.message_parts = {"at 100 and at 300 points"}});
  expect_file_error("wide.npy", "cca", {.message_parts = {"would correlate perfectly"}});
  expect_file_error("objects.npy", "cka",
                    {.code = ErrorCode::unsupported_format, .fields = {{"value", "pickle"}}});
  expect_file_error("cut.npy", "cka",
                    {.code = ErrorCode::corrupt_file, .fields = {{"file", "cut.npy"}}});
  for (const char* measure :
       {"cca", "svcca", "pwcca", "cka", "procrustes", "rsa", "mutual_knn", "dft_cca", "jaccard",
        "rank_similarity", "second_order_cosine", "distance_correlation", "aligned_cosine",
        "neuron_match", "linear_regression", "gulp"}) {
    expect_file_error("flat.npy", measure, {.message_parts = {"constant"}});
    expect_file_error("infinite.npy", measure, {.message_parts = {"inf at point 42, neuron 3"}});
  }
}

BOOST_AUTO_TEST_SUITE_END()
