// What a model keeps of its training: its features, classes, standardisation, freezing and domain.
#include "support/plugin.hpp"
#include "support/workspace.hpp"

#include <strata/io/csv.hpp>
#include <strata/networks/problem.hpp>

#include <boost/algorithm/string.hpp>
#include <fmt/format.h>

#include <set>

using namespace strata::test;
using strata::ErrorCode;
using strata::Random;

namespace {

/// 90 rows of three classes. `row_format` takes height, mass, label and split. Only the training
/// rows depend on `training_shift`, which so changes the table's standardisation and no test row.
std::string make_table(const std::string& header, const std::string& row_format,
                       double training_shift = 0, double scale = 1) {
  std::string text = header + "\n";
  for (std::size_t row = 0; row < 90; ++row) {
    const bool is_test = row >= 60;
    const double height = 150 + 20 * static_cast<double>(row % 3) + 3 * Random(1).normal(row) +
                          (is_test ? 0 : training_shift);
    text += fmt::format(fmt::runtime(row_format + "\n"), scale * height, Random(2).normal(row),
                        "abc"[row % 3], is_test ? "test" : "train");
  }
  return text;
}

const std::string table_stages = R"([stage]
first = { use = 'data.table', path = 'first.csv' }
second = { use = 'data.table', path = 'second.csv' }
network = { use = 'network.mlp', width = 6, depth = 2 }
model = { use = 'train.adam', problem = '@first', network = '@network', steps = 200, learning_rate = 0.02 }
)";
const std::string evaluation_stage =
    "score = { use = 'analysis.evaluate', model = '@model', problem = '@second' }\n";
const std::string continuation_stage =
    "continued = { use = 'train.adam', problem = '@second', network = '@model', steps = 0 }\n";
const std::string graft_stages = R"(graft = { use = 'network.graft', donor = '@model', layers = 1 }
grafted = { use = 'train.adam', problem = '@second', network = '@graft', steps = 10 }
)";

struct TwoTables : Workspace {
  TwoTables() {
    write("first.csv", make_table("height,mass,label,split", "{},{},{},{}"));
    write("second.csv", make_table("label,mass,extra,height,split", "{2},{1},{1},{0},{3}", 40));
  }
};

/// Whether the last cell of each row of a CSV text is empty, as "." for a value and "-" for none.
std::string mark_empty_rows(const std::string& text) {
  Strings lines;
  boost::split(lines, boost::trim_copy(text), boost::is_any_of("\n"));
  std::string marks;
  for (const std::string& line : std::span(lines).subspan(1)) {
    marks += line.ends_with(',') ? '-' : '.';
  }
  return marks;
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(model_inputs, Workspace)

BOOST_FIXTURE_TEST_CASE(a_second_table_gets_the_models_standardisation_and_column_order,
                        TwoTables) {
  run_expecting_success(table_stages + evaluation_stage + continuation_stage + graft_stages + R"(
donor_layer = { use = 'sample.activations', model = '@model', layers = [1], save = true }
graft_layer = { use = 'sample.activations', model = '@grafted', layers = [1], save = true }
scratch = { use = 'train.adam', problem = '@second', network = '@network', steps = 10 }
scratch_layer = { use = 'sample.activations', model = '@scratch', layers = [1] }
cka = { use = 'similarity.cka', of = '@graft_layer', against = '@scratch_layer' })");
  const double expected_loss = column("model/summary", "loss").at(0);
  BOOST_TEST(column("model/summary", "accuracy").at(0) > 0.9);
  BOOST_TEST(column("score/summary", "loss").at(0) == expected_loss);
  BOOST_TEST(column("continued/summary", "loss").at(0) == expected_loss);
  BOOST_TEST((read("results/p/graft_layer/activations.npz") ==
              read("results/p/donor_layer/activations.npz")));

  write("kept.safetensors", read("results/p/continued/model.safetensors"));
  run_expecting_success(R"([stage]
second = { use = 'data.table', path = 'second.csv' }
loaded = { use = 'data.model', path = 'kept.safetensors', problem = '@second' }
model = { use = 'data.model', path = 'kept.safetensors' }
)" + evaluation_stage);
  BOOST_TEST(column("loaded/summary", "loss").at(0) == expected_loss);
  BOOST_TEST(column("score/summary", "loss").at(0) == expected_loss);
}

BOOST_FIXTURE_TEST_CASE(a_second_table_may_lack_some_of_the_models_classes, TwoTables) {
  write("second.csv", boost::replace_all_copy(read("first.csv"), ",a,", ",NA,"));
  run_expecting_success(table_stages + evaluation_stage);
  BOOST_TEST(column("score/summary", "accuracy").at(0) > 0.9);
}

BOOST_FIXTURE_TEST_CASE(unknown_features_and_classes_are_rejected, TwoTables) {
  write("second.csv", make_table("length,mass,label,split", "{},{},{},{}"));
  for (const std::string& stages : {evaluation_stage, continuation_stage, graft_stages}) {
    expect_validation_error(table_stages + stages,
                            {.message_parts = {"its feature 'height'", "'length', 'mass'"}});
  }
  write("second.csv", boost::replace_all_copy(read("first.csv"), ",a,", ",d,"));
  for (const std::string& stages : {evaluation_stage, continuation_stage}) {
    expect_validation_error(table_stages + stages,
                            {.message_parts = {"'class_a'", "'class_d'", "`network.graft`"}});
  }
  run_expecting_success(table_stages + graft_stages);
}

BOOST_FIXTURE_TEST_CASE(a_change_of_units_invalidates_the_cache_of_further_training, TwoTables) {
  const auto train_further = [&](double scale) {
    write("second.csv", make_table("height,mass,label,split", "{},{},{},{}", 0, scale));
    run_expecting_success(table_stages +
                          replace_first(continuation_stage, "steps = 0", "steps = 5"));
    return read("results/p/continued/model.safetensors");
  };
  const std::string original = train_further(1);
  const std::string doubled = train_further(2);
  // The standardised tables are equal to the last bit. The files end with the output's bias.
  BOOST_TEST((original.substr(original.size() - 12) != doubled.substr(doubled.size() - 12)));
}

BOOST_AUTO_TEST_CASE(rows_with_the_same_features_are_on_one_side_of_the_split) {
  constexpr std::size_t distinct_count = 50;
  std::string text = "x,y,label\n";
  for (std::size_t row = 0; row < 400; ++row) {
    const std::size_t group = row < distinct_count ? row : Random(1).bits(row) % distinct_count;
    text += fmt::format("{},{},{}\n", Random(2).normal(group), Random(3).normal(group), row % 2);
  }
  write("d.csv", text);
  const auto problem =
      Call("data.table").set("path", directory / "d.csv").outline<strata::Problem>();
  const auto collect_first_features = [](const strata::Batch& batch) {
    return std::set<double>(std::from_range, std::span(batch.inputs).first(batch.points));
  };
  strata::Batch training;
  problem->terms[0]->draw(Random(0), 0, 400, training);
  std::set<double> values = collect_first_features(training);
  BOOST_TEST(values.size() == 40U);
  const std::set<double> test_values = collect_first_features(problem->sample({}, {})->batch);
  BOOST_TEST(test_values.size() == 10U);
  values.insert(test_values.begin(), test_values.end());
  BOOST_TEST(values.size() == distinct_count);
}

BOOST_AUTO_TEST_CASE(a_marker_of_a_missing_label_is_no_class) {
  const std::string table = make_table("height,mass,label,split", "{},{},{},{}");
  write("d.csv", table + "?,?,?,?\n");
  const auto problem = Call("data.table").set("path", directory / "d.csv").run<strata::Problem>();
  BOOST_TEST(problem->outputs == Strings({"class_a", "class_b", "class_c"}));
  BOOST_TEST(problem->content.verdicts == Strings{"Rows without a label are left out: 1 of 91."});
  write("d.csv", table + "tall,1,a,test\n");
  expect_validation_error(
      "stage.p = { use = 'data.table', path = 'd.csv' }",
      {.code = ErrorCode::invalid_number,
       .key = "path",
       .fields = {{"file", "d.csv"}, {"line", "92"}, {"column", "height"}, {"value", "tall"}}});

  BOOST_TEST_REQUIRE(
      execute({python_program, "-c",
               "import numpy as np; np.save('x', np.arange(120.0).reshape(30, 2, 2))\n"
               "np.save('y', np.arange(30) % 3 - 1)"})
          .status == 0);
  Call images("data.images");
  images.set("images", directory / "x.npy").set("test_images", directory / "x.npy");
  images.set("labels", directory / "y.npy").set("test_labels", directory / "y.npy");
  expect_error([&] { images.outline(); },
               {.code = ErrorCode::ambiguous_format, .key = "labels", .fields = {{"value", "-1"}}});
  images.set("unlabelled", strata::Setting{strata::Setting::List{{-1}}});
  const auto labelled = images.outline<strata::Problem>();
  BOOST_TEST(labelled->outputs == Strings({"class_0", "class_1"}));
  BOOST_TEST(labelled->sample({}, {})->batch.points == 20U);
}

BOOST_AUTO_TEST_CASE(a_saved_graft_stays_frozen_until_it_is_thawed) {
  const std::string problem = "[stage]\np = { use = 'pde.heat' }\n";
  const std::string train = "use = 'train.adam', problem = '@p', steps = 5, verify = false";
  const std::string sample = "use = 'sample.activations', grid = 3, layers = [1], save = true";
  run_expecting_success(problem +
                        fmt::format(R"(network = {{ use = 'network.mlp', width = 4, depth = 2 }}
donor = {{ {0}, network = '@network' }}
graft = {{ use = 'network.graft', donor = '@donor', layers = 1 }}
model = {{ {0}, network = '@graft' }}
layer = {{ {1}, model = '@donor' }})",
                                    train, sample));
  const std::string donor_layer = read("results/p/layer/activations.npz");
  for (const bool thaw : {false, false, true}) {
    write("kept.safetensors", read("results/p/model/model.safetensors"));
    run_expecting_success(
        problem + fmt::format(R"(loaded = {{ use = 'data.model', path = 'kept.safetensors' }}
model = {{ {}, network = '@loaded', thaw = {} }}
layer = {{ {}, model = '@model' }})",
                              train, thaw, sample));
    BOOST_TEST((read("results/p/layer/activations.npz") != donor_layer) == thaw);
  }
}

BOOST_AUTO_TEST_CASE(a_prediction_outside_the_domain_is_empty_before_and_after_saving) {
  // Inside; in the hole; on its rim, to rounding; beyond the wall; on the wall; after the last
  // time; at that time, to rounding.
  write("points.csv", "x,y,t\n0.7,0,0\n0.1,0.1,0.5\n0.35355,0.35355,0.5\n0.9,0.9,0.5\n0.5,1,0.5\n"
                      "0.7,0,3.15\n0.7,0,3.1416\n");
  const std::string prediction =
      "[stage.values]\nuse = 'sample.predict'\nmodel = '@model'\npoints = 'points.csv'\n"
      "formulas = { slope = 'u_x' }\n"
      "[stage.grid]\nuse = 'sample.predict'\nmodel = '@model'\ngrid = 7\n";
  run_expecting_success(R"([stage.problem]
use = 'pde.expression'
domain = { x = [-1, 1], y = [-1, 1], t = [0, 3.141592653589793] }
within = { vertices = [[-1, -1], [1, -1], [1, 0.5], [0.5, 1], [-1, 1]] }
remove = [{ name = 'hole', centre = [0, 0], radius = 0.5 }]
equations = 'u_t = 1'
conditions = [{ on = 't.min', hold = 'u = x' }]
[stage.network]
use = 'network.mlp'
[stage.model]
use = 'train.adam'
problem = '@problem'
network = '@network'
steps = 0
)" + prediction);
  const auto expected = files("results/p");
  BOOST_TEST(mark_empty_rows(expected.at("values/predictions.csv")) == ".-.-.-.");
  BOOST_TEST(contains(expected.at("values/predictions.csv"), "\n0.1,0.1,0.5,,\n"));
  write("kept.safetensors", expected.at("model/model.safetensors"));
  run_expecting_success("[stage.model]\nuse = 'data.model'\npath = 'kept.safetensors'\n" +
                        prediction);
  BOOST_TEST(read("results/p/values/predictions.csv") == expected.at("values/predictions.csv"));
  BOOST_TEST(read("results/p/grid/predictions.csv") == expected.at("grid/predictions.csv"));
}

BOOST_AUTO_TEST_CASE(a_file_of_format_1_has_its_box_and_its_period) {
  const std::string pipeline = "[stage]\nmodel = { use = 'data.model', path = '" STRATA_SOURCE
                               "/tests/plugins/format_1/model.safetensors' }\n"
                               "values = { use = 'sample.predict', model = '@model', points = "
                               "'points.csv' }";
  write("points.csv", "x,t\n30,1\n430,1\n-170,1\n");
  run_expecting_success(pipeline);
  const std::vector<double> values = column("values/predictions", "u");
  BOOST_TEST(values == std::vector(3, values.at(0)), boost::test_tools::per_element());
  write("points.csv", "x,t\n30,5\n30,5.1\n");
  run_expecting_success(pipeline);
  BOOST_TEST(mark_empty_rows(read("results/p/values/predictions.csv")) == ".-");
}

BOOST_AUTO_TEST_CASE(a_classifier_of_each_format_still_gives_its_outputs) {
  const std::string source_directory = STRATA_SOURCE "/tests/plugins/";
  write("table.csv", read(source_directory + "format_2/table.csv"));
  const std::vector<double> expected =
      strata::read_columns(source_directory + "format_2/logits.csv", {"class_b"}).front();
  for (const char* format : {"format_2", "format_3"}) {
    run_expecting_success(fmt::format(R"([stage]
table = {{ use = 'data.table', path = 'table.csv' }}
model = {{ use = 'data.model', path = '{}{}/classifier.safetensors', problem = '@table' }}
values = {{ use = 'sample.predict', model = '@model' }})",
                                      source_directory, format));
    BOOST_TEST(column("values/predictions", "class_b") == expected,
               boost::test_tools::tolerance(1e-12) << boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_SUITE_END()
