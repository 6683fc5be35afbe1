#include "support/workspace.hpp"

#include <strata/expression/symbol_table.hpp>

#include <cmath>

using namespace strata;
using namespace strata::test;

namespace {

/// Returns a pipeline that trains a small `network` on `problem`, the keys of pde.expression.
std::string make_pipeline(const std::string& problem,
                          const std::string& network = "width = 10\ndepth = 2") {
  return "[stage.problem]\nuse = 'pde.expression'\n" + problem +
         "\n[stage.network]\nuse = 'network.mlp'\n" + network +
         "\n[stage.solved]\nuse = 'train.gauss_newton'\nproblem = '@problem'\nnetwork = "
         "'@network'\n"
         "steps = 60\nwarmup = 500\ninterior_points = 256\nboundary_points = 64\n";
}

const std::string rod = R"toml(domain = { x = [0, 1] }
equations = ["u_xx = -sin(x)"]
conditions = [{ on = "edge", hold = "u = sin(x)" }]
)toml";

struct Formulas : Workspace {
  /// Solves `problem`, and returns the model's error against the known solution.
  double measure_error(const std::string& problem) const {
    run_expecting_success(make_pipeline(problem));
    return column("solved/summary", "error")[0];
  }
  /// Checks that `rod`'s pipeline, with `from` replaced by `to`, fails validation with `expected`.
  std::vector<ReportedError> expect_edit_error(const std::string& from, const std::string& to,
                                               const ExpectedError& expected) const {
    return expect_validation_error(replace_first(make_pipeline(rod), from, to), expected);
  }
  /// Also checks that it is the only error, and that it is at `expected_column` of the pipeline.
  void expect_error_at_column(const std::string& from, const std::string& to,
                              std::size_t expected_column, const ExpectedError& expected) const {
    const std::vector<ReportedError> errors = expect_edit_error(from, to, expected);
    BOOST_TEST_REQUIRE(errors.size() == 1U);
    BOOST_TEST(std::filesystem::path(errors[0].file).filename() == "bad.toml");
    BOOST_TEST(errors[0].column == expected_column);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(formulas, Formulas)

BOOST_AUTO_TEST_CASE(operators_bind_as_in_mathematics) {
  for (const auto& [text, value] :
       std::map<std::string, double>{{"-3^2", -9},
                                     {"2^3^2", 512},
                                     {"2**-1", 0.5},
                                     {"8 / 4 / 2", 1},
                                     {"1 - 2 - 3", -4},
                                     {"1 + 2 * 3 < 8", 1},
                                     {"where(2 <= 1, 5, .5e1 + max(1, 2))", 7},
                                     {"cos(pi)", -1},
                                     {"where(0.1 * 3 == 0.3, 1, 2) + (1 == 1.001)", 1},
                                     {"2 * -3", -6}}) {
    BOOST_TEST(SymbolTable().parse_formula(text).get_constant().value() == value, text);
  }
}

BOOST_AUTO_TEST_CASE(an_invalid_formula_has_an_error_code_and_an_offset) {
  SymbolTable symbols;
  symbols.define("k", 2);
  const std::vector<std::tuple<std::string, ErrorCode, std::size_t>> cases{
      {"k + q", ErrorCode::unknown_name, 4},
      {"1 + sinn(k)", ErrorCode::unknown_name, 4},
      {"(k + 1", ErrorCode::syntax_error, 6},
      {"2 * 1e999", ErrorCode::invalid_number, 4},
      {"-min(k)", ErrorCode::type_mismatch, 1},
      {"d(k, k)", ErrorCode::type_mismatch, 0},
      {std::string(5000, '('), ErrorCode::limit_exceeded, 200},
      {std::string(10001, '1'), ErrorCode::limit_exceeded, 0}};
  for (const auto& [text, code, offset] : cases) {
    const auto is_expected = [&](const FormulaError& error) {
      return error.code == code && error.offset == offset;
    };
    BOOST_TEST_INFO(text.substr(0, 20));
    BOOST_CHECK_EXCEPTION(symbols.parse_formula(text), FormulaError, is_expected);
  }
  expect_error([&] { symbols.define("k", 3); },
               {.code = ErrorCode::duplicate_name, .fields = {{"name", "k"}}});
}

BOOST_AUTO_TEST_CASE(a_formula_error_is_reported_at_its_column) {
  expect_error_at_column("-sin(x)", "-sin(y)", 27,
                         {.code = ErrorCode::unknown_name,
                          .key = "equations[0]",
                          .line = 4,
                          .fields = {{"name", "y"}}});
  expect_error_at_column("-sin(x)", "-sinn(x)", 23,
                         {.code = ErrorCode::unknown_name,
                          .line = 4,
                          .fields = {{"name", "sinn"}, {"suggestion", "sin"}}});
  expect_error_at_column("u = sin(x)", "u = 2 x", 44,
                         {.code = ErrorCode::syntax_error,
                          .key = "conditions[0].hold",
                          .line = 5,
                          .message_parts = {"A product needs its '*'"}});
  expect_error_at_column(
      "u_xx =", "u_xxxxx =", 15,
      {.code = ErrorCode::limit_exceeded, .line = 4, .fields = {{"limit", "4"}}});
  expect_error_at_column("u_xx = ", "u_xx + ", 29,
                         {.code = ErrorCode::syntax_error, .message_parts = {"Expected '='"}});
  expect_error_at_column(
      "-sin(x)", "−x", 22,
      {.code = ErrorCode::syntax_error, .fields = {{"value", "−"}, {"suggestion", "-"}}});
}

BOOST_AUTO_TEST_CASE(an_invalid_problem_is_rejected_with_its_cause) {
  expect_edit_error("\"edge\"", "\"x.mix\"",
                    {.code = ErrorCode::unknown_name,
                     .key = "conditions[0].on",
                     .line = 5,
                     .fields = {{"name", "x.mix"}}});
  expect_edit_error("hold =", "where = 'x > 2', hold =",
                    {.code = ErrorCode::out_of_range, .key = "conditions[0].where"});
  expect_edit_error(
      "[0, 1]", "[1, 1]",
      {.code = ErrorCode::out_of_range, .key = "domain.x", .fields = {{"name", "x"}}});
  expect_edit_error("width = 10", "activation = 'relu'",
                    {.stage = "solved", .message_parts = {"order 2", "relu"}});
  expect_edit_error("-sin(x)", "log(x - 0.5)",
                    {.code = ErrorCode::not_finite, .message_parts = {"at x = 0."}});
  expect_edit_error("u_xx", "u_n",
                    {.code = ErrorCode::type_mismatch,
                     .key = "equations[0]",
                     .message_parts = {"normal derivative"}});
  expect_edit_error("hold =", "wieght = 2, hold =",
                    {.code = ErrorCode::unknown_name,
                     .key = "conditions[0].wieght",
                     .fields = {{"suggestion", "weight"}}});
}

BOOST_AUTO_TEST_CASE(a_reference_needs_the_coordinates_and_an_unknown) {
  const std::string pipeline = make_pipeline(rod + "reference = 'reference.csv'");
  write("reference.csv", "t,u\n0,0\n");
  expect_validation_error(
      pipeline, {.code = ErrorCode::missing_column, .key = "reference", .fields = {{"name", "x"}}});
  write("reference.csv", "x,v\n0,0\n");
  expect_validation_error(
      pipeline, {.code = ErrorCode::missing_column, .key = "reference", .fields = {{"name", "u"}}});
  write("reference.csv", "x,u\n2,0\n");
  expect_validation_error(
      pipeline, {.code = ErrorCode::out_of_range, .key = "reference", .fields = {{"column", "x"}}});
}

BOOST_AUTO_TEST_CASE(a_formula_that_gives_nan_in_training_names_the_point) {
  const RunSummary summary =
      run_expecting_failure(make_pipeline(replace_first(rod, "-sin(x)", "sqrt(u - 0.3)")));
  BOOST_TEST(
      has_error(summary.failures,
                {.code = ErrorCode::not_finite, .stage = "solved", .message_parts = {"at x = "}}));
}

BOOST_AUTO_TEST_CASE(a_reference_gives_the_error) {
  write("reference.csv",
        "U;X\n" + replace_first(std::to_string(2 * std::sin(0.5)), ".", ",") + ";0,5\n");
  BOOST_TEST(measure_error(rod + "reference = 'reference.csv'") == 0.5,
             boost::test_tools::tolerance(1e-4));
}

BOOST_AUTO_TEST_CASE(physical_units_solve_as_well_as_plain_ones) {
  BOOST_TEST(measure_error(R"toml(domain = { x = [0, "L"] }
constants = { L = 2e-3, k = 400, h = 5e4, q = 1e9, slope = "q * L * (1 + h * L / (2 * k)) / (k + h * L)" }
unknowns = "T"
equations = "k * T_xx + q = 0"
conditions = [{ on = "x.min", hold = "T = 300" }, { on = "x.max", hold = "-k * T_n = h * (T - 300)" }]
exact = "300 + slope * x - q * x^2 / (2 * k)")toml") < 1e-7);
}

BOOST_AUTO_TEST_CASE(periodic_and_hard_conditions_hold_by_construction) {
  write("ends.csv", "x,t\n0,0.7\n2,0.7\n0.5,0\n");
  run_expecting_success(
      make_pipeline(R"toml(domain = { x = [0, 2], t = [0, 1] }
periodic = "x"
equations = "u_t + 0.5 * u_x = 0.01 * u_xx"
constrain = "sin(pi * x) + t * u"
exact = "exp(-0.01 * pi^2 * t) * sin(pi * (x - t / 2))")toml") +
      "[stage.ends]\nuse = 'sample.predict'\nmodel = '@solved'\npoints = 'ends.csv'");
  BOOST_TEST(column("solved/summary", "error")[0] < 1e-4);
  const auto u = column("ends/predictions", "u");
  BOOST_TEST(std::abs(u[0] - u[1]) < 1e-13);
  BOOST_TEST(std::abs(u[2] - 1) < 1e-13);
}

BOOST_AUTO_TEST_CASE(a_condition_holds_at_a_point_or_where_a_coordinate_has_a_value) {
  const std::string ends = R"toml(domain = { x = [0, 1] }
equations = "u_xx = -sin(x)"
exact = "sin(x)"
conditions = [{ at = 0.3, hold = "u = sin(0.3)" }, { on = "edge", where = "x == 1", hold = "u_x = cos(1)" }]
)toml";
  BOOST_TEST(measure_error(ends) < 1e-6);
  expect_validation_error(
      make_pipeline(replace_first(ends, "0.3,", "1.3,")),
      {.code = ErrorCode::out_of_range, .key = "conditions[0].at", .message_parts = {"(1.3)"}});
  expect_validation_error(make_pipeline(replace_first(ends, "0.3,", "[0, 1],")),
                          {.code = ErrorCode::shape_mismatch, .key = "conditions[0].at"});
}

BOOST_AUTO_TEST_CASE(a_discontinuous_flux_is_rejected_but_not_a_continuous_one) {
  expect_edit_error("u_xx =", "d(where(x > 0.5, 2, 1) * u_x, x) =",
                    {.stage = "solved", .message_parts = {"formula that jumps", "train.auto"}});
  expect_edit_error(
      "u_xx =", "d(where(u > 0.5, 2, 1) * u_x, x) =",
      {.code = ErrorCode::ill_posed_problem, .message_parts = {"where an unknown passes"}});
  expect_edit_error(
      "u_xx =", "d(where(x > 0.5, 2, 1), x) * u_x + u_xx =",
      {.code = ErrorCode::ill_posed_problem, .message_parts = {"multiplied by an unknown"}});
  for (const char* valid : {"d(max(x, 0.5) * u_x, x) =", "where(x > 0.5, 2, 1) * u_xx =",
                            "d(where(x > 2, 2, 1) * u_x, x) ="}) {
    write("p.toml", replace_first(make_pipeline(rod), "u_xx =", valid));
    BOOST_TEST(strata({"check", "p.toml"}).status == 0, valid);
  }
}

BOOST_AUTO_TEST_CASE(the_terms_losses_add_up_to_the_loss) {
  run_expecting_success(make_pipeline(rod));
  const auto terms = column("solved/terms", "loss");
  BOOST_TEST(terms.size() == 2U);
  BOOST_TEST(terms[0] + terms[1] == column("solved/summary", "loss")[0]);
}

BOOST_AUTO_TEST_CASE(a_fit_of_too_few_points_is_not_called_solved) {
  const std::string pipeline = make_pipeline(replace_first(rod, "-sin(x)", "900 * sin(30 * x)"));
  const RunSummary overfitted = run_expecting_success(
      pipeline, {"--set", "stage.solved.interior_points=3", "--set", "stage.solved.redraw=100"});
  BOOST_TEST(contains(overfitted.get_stage("solved").get_caveat(CaveatKind::unsolved).cause,
                      "it is wrong by"));
  BOOST_TEST(run_expecting_success(make_pipeline(rod)).get_stage("solved").caveats.empty());
  BOOST_TEST(read_text_column("solved/summary", "status").at(0) == "solved");
}

BOOST_AUTO_TEST_CASE(derivatives_that_exceed_the_node_limit_are_rejected) {
  const std::string nested_derivatives =
      read(STRATA_SOURCE "/tests/fuzz/inputs/formulas/endless_derivatives");
  expect_edit_error("u_xx = -sin(x)", nested_derivatives,
                    {.code = ErrorCode::limit_exceeded, .fields = {{"limit", "30000"}}});
}

BOOST_AUTO_TEST_SUITE_END()
