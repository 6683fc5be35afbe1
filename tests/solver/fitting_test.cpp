// Inverse problems, from the measurement file to the intervals, against closed-form solutions.
#include "inverse.hpp"

#include <cmath>
#include <numbers>

using namespace strata;
using namespace strata::test;
namespace tt = boost::test_tools;
using std::numbers::pi;

namespace {

const std::string simulated_decay = R"toml(domain = { t = [0, 2] }
equations = "u_t = -k * u"
conditions = [{ at = [0], hold = "u = 1" }]
fit = { k = 0.5 }
exact = "exp(-1.5 * t)"
simulate = { points = 80 }
noise = 0.01
)toml";

const std::string measured_decay = R"toml(domain = { t = [0, 2] }
equations = "u_t = -k * u"
conditions = [{ at = [0], hold = "u = 1" }]
fit = { k = 0.5 }
measurements = "m.csv"
)toml";

const std::string small_network =
    "network = '@net'\n[stage.net]\nuse = 'network.mlp'\nwidth = 12\ndepth = 2";

/// Returns whether the stage `solved` of `summary` is unsolved because it does not fit its data.
tt::predicate_result has_data_misfit(const RunSummary& summary) {
  return contains(summary.get_stage("solved").get_caveat(CaveatKind::unsolved).cause,
                  "no fit to the measurements was found");
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(fits, InverseFixture)

// u″ = c with both ends free is a parabola, so this is a linear regression.
BOOST_AUTO_TEST_CASE(the_interval_is_that_of_a_regression_with_missing_conditions_profiled_out) {
  constexpr std::size_t point_count = 41;
  const auto get_position = [](std::size_t i) { return static_cast<double>(i) / 20 - 1; };
  const auto get_value = [&](std::size_t i) {
    return 1 + get_position(i) + 1.5 * get_position(i) * get_position(i) +
           0.02 * Random(3).normal(i);
  };
  write_table("m.csv", "x,u", point_count,
              [&](std::size_t i) { return std::vector{get_position(i), get_value(i)}; });
  run_expecting_success(
      make_pipeline("domain = { x = [-1, 1] }\nequations = 'u_xx = c'\nfit = { c = 1 }\n"
                    "measurements = 'm.csv'\nnoise = 0.02"));
  const double mean_square = 21.0 / 60;
  double sum_of_squares = 0;
  double sum_of_products = 0;
  for (std::size_t i = 0; i < point_count; ++i) {
    const double centered = (get_position(i) * get_position(i) - mean_square) / 2;
    sum_of_squares += centered * centered;
    sum_of_products += centered * get_value(i);
  }
  BOOST_TEST(get_constants().at(0) == sum_of_products / sum_of_squares, tt::tolerance(1e-4));
  BOOST_TEST(get_constants("value_high").at(0) - get_constants("value_low").at(0) ==
                 2 * 1.96 * 0.02 / std::sqrt(sum_of_squares),
             tt::tolerance(0.01));
}

BOOST_AUTO_TEST_CASE(intervals_cover_when_the_noise_is_estimated) {
  constexpr std::size_t draw_count = 100;
  for (std::size_t draw = 1; draw <= draw_count; ++draw) {
    write_table(fmt::format("m{}.csv", draw), "t,u", 30, [&](std::size_t i) {
      const double t = 2 * Random(draw).uniform(i);
      return std::vector{t, std::exp(-1.5 * t) + 0.02 * Random(draw).stream(1).normal(i)};
    });
  }
  run_expecting_success("[axes]\ndraw = { from = 1, to = 100 }\n" +
                        make_pipeline(replace_first(measured_decay, "m.csv", "m${draw}.csv")));
  const auto low = get_constants("value_low");
  const auto high = get_constants("value_high");
  BOOST_TEST_REQUIRE(low.size() == draw_count);
  std::size_t covering_count = 0;
  for (std::size_t i = 0; i < draw_count; ++i) {
    covering_count += low[i] < 1.5 && 1.5 < high[i] ? 1 : 0;
  }
  BOOST_TEST(covering_count >= 88U); // At 95% coverage, this fails with p < 0.002.
}

BOOST_AUTO_TEST_CASE(exact_values_with_gaps_give_the_constants_of_a_system) {
  std::string table = "t,p,q\n";
  for (int i = 0; i <= 24; ++i) {
    const double t = i / 4.0;
    table += i % 2 == 0 ? fmt::format("{},{},\n", t, std::cos(2 * t))
                        : fmt::format("{},NA,{}\n", t, -0.5 * std::sin(2 * t));
  }
  write("m.csv", table);
  run_expecting_success(
      make_pipeline("domain = { t = [0, 6] }\nunknowns = ['p', 'q']\nfit = { a = 1, b = 3 }\n"
                    "equations = ['p_t = a * q', 'q_t = -b * p']\nmeasurements = 'm.csv'",
                    "tolerance = 1e-7"));
  BOOST_TEST(get_constants() == std::vector({4.0, 1.0}), tt::tolerance(1e-7) << tt::per_element());
}

// Theis's drawdown around a pumped well. A coarse mesh cannot resolve it, and lets T diverge.
BOOST_AUTO_TEST_CASE(a_pumping_test_is_fitted_from_a_column_for_each_well) {
  constexpr double transmissivity = 3e-3;
  constexpr double storativity = 3e-4;
  constexpr double rate = 0.012;
  write_table("m.csv", "t (min),s at x=2.3 (m),s AT X = 3.2,s at x=4.1", 16, [&](std::size_t i) {
    std::vector row{std::pow(1.37, i)};
    for (const double x : {2.3, 3.2, 4.1}) {
      const double argument = std::exp(2 * x) * storativity / (4 * transmissivity * 60 * row[0]);
      row.push_back(-std::expint(-argument) * rate / (4 * pi * transmissivity) +
                    0.005 * Random(i).normal(row.size()));
    }
    return row;
  });
  run_expecting_success(make_pipeline(R"toml(domain = { x = [-1.9, 8], t = [0, 120] }
unknowns = ["s"]
equations = ["S * s_t / 60 = T * exp(-2 * x) * s_xx"]
conditions = [{ on = ["t.min", "x.max"], hold = "s = 0" }, { on = "x.min", hold = "2 * pi * T * s_x = -0.012" }]
fit = { S = { guess = 1e-4, low = 0 }, T = { guess = 1e-3, low = 0 } }
measurements = "m.csv")toml",
                                      "tolerance = 0.003"));
  const std::array true_values{storativity, transmissivity};
  for (std::size_t i = 0; i < true_values.size(); ++i) {
    const double width = get_constants("value_high").at(i) - get_constants("value_low").at(i);
    BOOST_TEST(std::abs(get_constants().at(i) - true_values.at(i)) < width);
    BOOST_TEST(width < 0.05 * true_values.at(i));
  }
}

// Ogata and Banks's front. From this guess, a full step would take D to its bound.
BOOST_AUTO_TEST_CASE(a_sharp_tracer_front_is_fitted) {
  constexpr double dispersion = 0.006;
  write_table("m.csv", "t,c at x=0.1,c at x=0.3,c at x=0.6", 40, [&](std::size_t i) {
    const double t = static_cast<double>(i + 1) / 50;
    const double width = 2 * std::sqrt(dispersion * t);
    std::vector row{t};
    for (const double x : {0.1, 0.3, 0.6}) {
      const double exact =
          (std::erfc((x - t) / width) + std::exp(x / dispersion) * std::erfc((x + t) / width)) / 2;
      row.push_back(exact + 0.01 * Random(i).normal(row.size()));
    }
    return row;
  });
  run_expecting_success(make_pipeline(R"toml(domain = { x = [0, 1], t = [0, 0.8] }
unknowns = ["c"]
equations = ["c_t = D * c_xx - v * c_x"]
conditions = [{ on = "t.min", hold = "c = 0" }, { on = "x.min", hold = "c = 1" }, { on = "x.max", hold = "c_x = 0" }]
fit = { D = { guess = 0.024, low = 0 }, v = { guess = 0.5, low = 0 } }
measurements = "m.csv")toml",
                                      "tolerance = 0.003"));
  BOOST_TEST(get_summary_value("error_estimate") < 0.003);
  BOOST_TEST(get_constants().at(0) == dispersion, tt::tolerance(0.06));
  BOOST_TEST(get_constants().at(1) == 1, tt::tolerance(0.005));
}

BOOST_AUTO_TEST_CASE(an_outlier_is_located) {
  const auto fit_with_offset = [&](double offset, const std::string& keys) {
    write_table("m.csv", "t,u", 41, [&](std::size_t i) {
      const double t = static_cast<double>(i) / 20;
      return std::vector{t,
                         std::exp(-1.5 * t) + 0.01 * Random(2).normal(i) + (i == 30 ? offset : 0)};
    });
    return run_expecting_success(make_pipeline(measured_decay + keys)).get_stage("solved");
  };
  // Without an outlier, the conclusions are the estimate, the residuals and the solver's accuracy.
  constexpr std::size_t regular_count = 3;
  BOOST_TEST(fit_with_offset(0, "").conclusions.size() == regular_count);
  BOOST_TEST(fit_with_offset(0, "noise = 0.01").conclusions.size() == regular_count);

  const std::string location = "measurement, of u at t = 1.5,";
  const Strings conclusions = fit_with_offset(0.12, "").conclusions;
  BOOST_TEST(conclusions.size() == regular_count + 1);
  BOOST_TEST(contains(conclusions, location));
  // A larger one biases the fit, so that the model is unsolved and the hint has the location.
  for (const char* keys : {"", "noise = 0.01"}) {
    BOOST_TEST(
        contains(fit_with_offset(0.5, keys).get_caveat(CaveatKind::unsolved).hint, location));
  }
}

BOOST_AUTO_TEST_CASE(a_sensor_heading_must_have_a_valid_position) {
  const std::string pipeline =
      make_pipeline("domain = { x = [0, 1], t = [0, 1] }\nequations = 'u_t = k * u_xx'\n"
                    "fit = { k = 1 }\nmeasurements = 'm.csv'");
  for (const auto& [headings, code, message_part] :
       {std::tuple("left;right", ErrorCode::missing_column, "head that as 'u at x=0.5'"),
        {"u at x=0,5;u at x=1,000", ErrorCode::syntax_error, "with a decimal point"},
        {"u at x=0;u at z=0.5", ErrorCode::syntax_error, "The coordinates are x, t"},
        {"u at x=0;u at x=5", ErrorCode::out_of_range, "x = 5"}}) {
    write("m.csv", fmt::format("t;{}\n0;1;2\n1;2;3\n", headings));
    expect_validation_error(
        pipeline, {.code = code, .fields = {{"file", "m.csv"}}, .message_parts = {message_part}});
  }
}

BOOST_AUTO_TEST_CASE(a_chaotic_system_is_fitted_from_a_poor_guess) {
  const std::string system = R"toml(domain = { t = [0, 10] }
unknowns = ["a", "b", "c"]
equations = ["a_t = s * (b - a)", "b_t = a * (r - c) - b", "c_t = a * b - 8 / 3 * c"]
)toml";
  run_expecting_success(
      make_pipeline(system + "constants = { s = 10, r = 28 }\n"
                             "conditions = [{ at = [0], hold = ['a = -8', 'b = 7', 'c = 27'] }]") +
      "[stage.values]\nuse = 'sample.predict'\nmodel = '@solved'\ngrid = 200");
  write("m.csv", read("results/p/values/predictions.csv"));
  run_expecting_success(make_pipeline(system + "fit = { s = 1, r = 1 }\nmeasurements = 'm.csv'"));
  BOOST_TEST(get_constants() == std::vector({10.0, 28.0}), tt::tolerance(1e-4)
                                                               << tt::per_element());
}

BOOST_AUTO_TEST_CASE(a_field_of_one_coordinate_is_found_in_a_problem_with_time_and_is_saved) {
  run_expecting_success(make_pipeline(R"toml(domain = { x = [0, 1], t = [0, 1] }
constants = { K = "1 + sin(2 * x) / 2", U = "(1 + t) * exp(x)", f = "U_t - d(K * U_x, x)" }
equations = "u_t = d(k * u_x, x) + f"
conditions = [{ on = ["t.min", "x.min", "x.max"], hold = "u = U" }, { on = "x.min", hold = "k = 1" }]
fit = { k = { guess = 2, low = 0, of = "x" } }
exact = "U"
simulate = { points = 300 }
)toml") + "[stage.values]\nuse = 'sample.predict'\nmodel = '@solved'\ngrid = 5");
  const auto positions = column("values/predictions", "x");
  const auto field = column("values/predictions", "k");
  for (std::size_t i = 0; i < positions.size(); ++i) {
    BOOST_TEST(field[i] == 1 + std::sin(2 * positions[i]) / 2, tt::tolerance(1e-3));
  }
  const auto grid_positions = column("solved/fields", "x");
  const auto low = column("solved/fields", "value_low");
  const auto high = column("solved/fields", "value_high");
  BOOST_TEST_REQUIRE(grid_positions.size() == 101U);
  const double expected = 1 + std::sin(2 * grid_positions[50]) / 2;
  BOOST_TEST((low[50] < expected && expected < high[50] && high[50] - low[50] < 0.01));
  write("model.safetensors", read("results/p/solved/model.safetensors"));
  run_expecting_success("[stage.m]\nuse = 'data.model'\npath = 'model.safetensors'\n"
                        "[stage.values]\nuse = 'sample.predict'\nmodel = '@m'\ngrid = 5");
  BOOST_TEST(column("values/predictions", "k") == field, tt::tolerance(1e-12) << tt::per_element());
}

BOOST_AUTO_TEST_CASE(every_trainer_finds_the_constant_and_gets_the_accurate_interval) {
  run_expecting_success(make_pipeline(simulated_decay));
  const double low = get_constants("value_low").at(0);
  const std::map<std::string, std::string> trainers{
      {"adam", "steps = 4000\nlearning_rate = 0.01\n"},
      {"soap", "steps = 1000\n"},
      {"lbfgs", "steps = 300\n"},
      {"gauss_newton", "steps = 20\ninterior_points = 128\n"},
      {"auto", "tolerance = 1e-3\n"}};
  for (const auto& [name, keys] : trainers) {
    const RunSummary summary = run_expecting_success(
        make_pipeline(simulated_decay, keys + small_network, "train." + name));
    BOOST_TEST(get_status() == "solved", name);
    BOOST_TEST(contains(summary.get_stage("solved").conclusions, "The best fit has k ="), name);
    BOOST_TEST(get_constants("value_low").at(0) == low, tt::tolerance(1e-3));
  }
  run_expecting_success(
      make_pipeline(simulated_decay, "steps = 300\n" + small_network, "train.soap") +
      "[stage.pool]\nuse = 'network.pool'\nof = '@solved'\nlayers = [2]\n"
      "[stage.again]\nuse = 'train.least_squares'\nproblem = '@problem'\nnetwork = '@pool'");
  BOOST_TEST(column("again/constants", "value_low").at(0) == low, tt::tolerance(1e-3));

  run_expecting_success(
      make_pipeline(simulated_decay, "steps = 3\n" + small_network, "train.adam"));
  BOOST_TEST(!has_interval("k"));
}

// The reason for a missing interval is reported only as a sentence, so these pin its wording.
BOOST_AUTO_TEST_CASE(an_unidentifiable_constant_gets_no_interval) {
  const auto fit_with_rate = [&](const std::string& problem, const std::string& rate) {
    const std::string two_constants = replace_first(problem, "k = 0.5", "k = 0.5, c = 2");
    return run_expecting_success(make_pipeline(replace_first(two_constants, "-k * u", rate)))
        .get_stage("solved")
        .conclusions;
  };
  BOOST_TEST(
      contains(fit_with_rate(simulated_decay, "-k * c * u"), "k and c matter only together"));
  BOOST_TEST((!has_interval("k") && !has_interval("c")));
  const std::string noise_free = replace_first(simulated_decay, "noise = 0.01", "");
  BOOST_TEST(contains(fit_with_rate(noise_free, "-(k + c) * u"), "k and c matter only together"));
  BOOST_TEST((!has_interval("k") && !has_interval("c")));
  BOOST_TEST(
      contains(fit_with_rate(simulated_decay, "-k * u + 1e-6 * c"), "The data do not fix c"));
  BOOST_TEST((has_interval("k") && !has_interval("c")));
}

BOOST_AUTO_TEST_CASE(a_constant_on_its_bound_gets_no_interval) {
  const std::string bounded =
      replace_first(simulated_decay, "k = 0.5", "k = { guess = 1, high = 1.48 }");
  const RunSummary summary =
      run_expecting_success(make_pipeline(replace_first(bounded, "0.01", "0.02")));
  BOOST_TEST(get_constants().at(0) == 1.48, tt::tolerance(1e-12));
  BOOST_TEST(!has_interval("k"));
  BOOST_TEST(contains(summary.get_stage("solved").conclusions, "k ends on its bound, 1.48"));
}

BOOST_AUTO_TEST_CASE(an_unmeasured_unknown_without_a_condition_is_unsolved) {
  std::string problem = replace_first(simulated_decay, "\"u_t = -k * u\"",
                                      "['u_t = -k * u', 'w_t = u - w']\nunknowns = ['u', 'w']");
  problem =
      replace_first(problem, "exact = \"exp(-1.5 * t)\"\n", "exact = { u = 'exp(-1.5 * t)' }\n");
  const RunSummary summary =
      run_expecting_success(make_pipeline(replace_first(problem, "0.01", "{ u = 0.01 }")));
  BOOST_TEST(get_summary_value("error_estimate") == 1);
  BOOST_TEST(
      contains(summary.get_stage("solved").get_caveat(CaveatKind::unsolved).cause, "leave w free"));
}

BOOST_AUTO_TEST_CASE(a_model_that_does_not_fit_is_unsolved_under_any_trainer) {
  write_table("m.csv", "t,u", 60, [](std::size_t i) {
    const double t = static_cast<double>(i) / 30;
    return std::vector{t, 1 / (1 + 2 * t) + 0.005 * Random(1).normal(i)};
  });
  for (const std::string& pipeline :
       {make_pipeline(measured_decay), make_pipeline(measured_decay + "noise = 0.005"),
        make_pipeline(measured_decay, "steps = 500\n" + small_network, "train.soap")}) {
    BOOST_TEST(has_data_misfit(run_expecting_success(pipeline)));
    BOOST_TEST(!has_interval("k"));
  }
}

BOOST_AUTO_TEST_CASE(a_wrong_model_cannot_jump_between_repeated_measurements) {
  write_table("m.csv", "t,u", 60, [](std::size_t i) {
    const double t = 0.4 * static_cast<double>(i % 6);
    return std::vector{t, 1 / (1 + 2 * t) + 0.005 * Random(1).normal(i)};
  });
  BOOST_TEST(has_data_misfit(run_expecting_success(make_pipeline(measured_decay))));
}

BOOST_AUTO_TEST_CASE(noise_alone_has_no_frequency) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    write_table("m.csv", "t,u", 40, [seed](std::size_t i) {
      return std::vector{static_cast<double>(i) / 4, Random(seed).normal(i)};
    });
    run_expecting_success(make_pipeline(
        "domain = { t = [0, 10] }\nequations = 'u_tt + w^2 * u = 0'\nfit = { w = 1 }\n"
        "measurements = 'm.csv'"));
    BOOST_TEST(!has_interval("w"));
  }
}

BOOST_AUTO_TEST_CASE(a_guess_near_an_odd_or_even_mode_finds_it) {
  for (int mode = 1; mode <= 4; ++mode) {
    const double eigenvalue = std::pow(mode * pi, 2);
    run_expecting_success(make_pipeline(fmt::format(
        "domain = {{ x = [0, 1] }}\nequations = 'u_xx + k * u = 0'\nfit.k = {}\n"
        "conditions = [{{ on = 'edge', hold = 'u = 0' }}, {{ integral = 'u^2', equals = 1 }}]",
        0.9 * eigenvalue)));
    BOOST_TEST(get_constants().at(0) == eigenvalue, tt::tolerance(1e-5));
  }
}

BOOST_AUTO_TEST_CASE(eigenvalues_come_from_an_integral) {
  const std::string square = R"toml(domain = { x = [0, 1], y = [0, 1] }
equations = "u_xx + u_yy + lambda * u = 0"
conditions = [{ on = "edge", hold = "u = 0" }, { integral = "u^2", equals = 1 }]
fit = { lambda = 1 }
exact = "2 * sin(pi * x) * sin(pi * y)"
)toml";
  run_expecting_success(make_pipeline(square, "tolerance = 1e-6"));
  BOOST_TEST(get_constants().at(0) == 2 * pi * pi, tt::tolerance(1e-6));
  BOOST_TEST(get_summary_value("error") < 1e-6);
  run_expecting_success(make_pipeline(square + "within = { centre = [0.5, 0.5], radius = 0.5 }"));
  BOOST_TEST(get_constants().at(0) == std::pow(2.404825557695773 / 0.5, 2), tt::tolerance(1e-4));
  run_expecting_success(make_pipeline(
      square, "steps = 1500\nnetwork = '@net'\n[stage.net]\nuse = 'network.mlp'", "train.soap"));
  BOOST_TEST(get_constants().at(0) == 2 * pi * pi, tt::tolerance(0.002));
}

// The flux out of a plate with a hole is its area times the source.
BOOST_AUTO_TEST_CASE(integrals_have_the_measure_of_curved_boundaries) {
  run_expecting_success(make_pipeline(R"toml(domain = { x = [0, 2], y = [0, 1] }
remove = [{ name = "hole", centre = [1, 0.5], radius = 0.2 }]
equations = "u_xx + u_yy = q"
conditions = [{ on = ["edge", "hole"], hold = "u = 0" }, { integral = "u_n", on = ["edge", "hole"], equals = 3 }]
fit = { q = 1 }
)toml",
                                      "tolerance = 1e-3"));
  BOOST_TEST(get_constants().at(0) == 3 / (2 - pi * 0.04), tt::tolerance(1e-3));
}

BOOST_AUTO_TEST_CASE(invalid_measurements_are_reported_with_their_line) {
  const std::map<std::string, ExpectedError> errors_by_table{
      {"t,u\n0.5,1\n2.5,1\n",
       {.code = ErrorCode::out_of_range,
        .fields = {{"file", "m.csv"}, {"line", "3"}},
        .message_parts = {"t = 2.5"}}},
      {"t,u\n0.5,1\n1,nan\n",
       {.code = ErrorCode::invalid_number,
        .fields = {{"file", "m.csv"}, {"line", "3"}, {"column", "u"}, {"value", "nan"}}}},
      {"t,u\n0.5,1\n,1\n",
       {.code = ErrorCode::invalid_number,
        .fields = {{"file", "m.csv"}, {"line", "3"}, {"column", "t"}}}},
      {"t,temp\n0.5,1\n1,2\n",
       {.code = ErrorCode::unknown_name,
        .fields = {{"file", "m.csv"}},
        .message_parts = {"'temp'", "t, u, k"}}},
      {"t,u\n0.5,\n1,\n",
       {.code = ErrorCode::missing_value,
        .fields = {{"file", "m.csv"}},
        .message_parts = {"no value of any unknown"}}}};
  for (const auto& [table, expected] : errors_by_table) {
    write("m.csv", table);
    expect_validation_error(make_pipeline(measured_decay), expected);
  }
}

BOOST_AUTO_TEST_CASE(a_constant_that_cannot_be_fitted_is_a_validation_error) {
  expect_validation_error(
      make_pipeline(replace_first(simulated_decay, "k = 0.5", "k = { guess = 0, low = 0 }")),
      {.code = ErrorCode::out_of_range, .fields = {{"name", "k"}, {"value", "0"}}});
  expect_validation_error(
      make_pipeline(replace_first(simulated_decay, "k = 0.5", "k = 0.5, c = 1")),
      {.code = ErrorCode::ill_posed_problem,
       .message_parts = {"no equation or condition has 'c'"}});
  expect_validation_error(
      make_pipeline(replace_first(simulated_decay, "-k * u", "where(t > k, 0, -u)")),
      {.code = ErrorCode::ill_posed_problem, .message_parts = {"'k' is only in a comparison"}});
}

BOOST_AUTO_TEST_SUITE_END()
