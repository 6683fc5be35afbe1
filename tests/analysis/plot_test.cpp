#include "made_up.hpp"

#include <strata/findings/plotting.hpp>

#include <boost/test/unit_test.hpp>

using namespace strata;
using namespace strata::test;

namespace {

using Names = std::vector<std::string>;

Call plot(const std::string& x, const Names& y = {"specificity"}) {
  const auto item = [](double width, const char* kind, const std::vector<double>& values) {
    return Labelled<Value>{{label("width", width), label("kind", kind)}, scores("", {}, values)};
  };
  Call plugin("analysis.plot");
  plugin.gather("of",
                {item(20, "tanh", {10, 0}), item(8, "tanh", {20, 40}), item(8, "sine", {30, 100})});
  plugin.set("x", x).set("y", y);
  return plugin;
}

} // namespace

BOOST_AUTO_TEST_SUITE(plots)

BOOST_AUTO_TEST_CASE(rows_on_one_point_become_their_median_and_range) {
  const auto made = plot("width").run();
  BOOST_TEST(to_csv(made->table("points")) ==
             "width,specificity,specificity_low,specificity_high\n20,5,0,10\n8,35,20,100\n");
  const Figure& figure = made->content.figures.at(0);
  BOOST_TEST(figure.panels.at(0).series.at(0).x == (std::vector{8.0, 20.0}));
  BOOST_TEST(figure.caption.contains("median"));
}

BOOST_AUTO_TEST_CASE(names_get_ticks_and_intervals_become_bands) {
  const Figure figure = plot("kind").set("by", Names{"width", "layer"}).run()->content.figures[0];
  const Panel& panel = figure.panels.at(0);
  BOOST_TEST(panel.x.ticks.at(1).label == "sine");
  BOOST_TEST(panel.series.at(2).name == "width=8, layer=1");
  BOOST_TEST(panel.series.at(2).low == (std::vector{18.0, 27.0}));
  BOOST_TEST(figure.caption.ends_with("are the source's intervals."));
}

BOOST_AUTO_TEST_CASE(a_few_names_are_listed_unranked_and_numbers_are_not) {
  BOOST_TEST(
      plot("kind").run()->content.verdicts ==
      Names{"In this run `specificity` is 15 (0 to 40) for tanh and 65 (30 to 100) for sine."});
  BOOST_TEST(plot("width").run()->content.verdicts.empty());
}

BOOST_AUTO_TEST_CASE(the_layers_that_are_most_often_highest_and_lowest_are_named) {
  // The layers' medians are 15 and 20 for tanh, and 30 and 100 for sine.
  const Names said = plot("layer").set("by", Names{"kind"}).run()->content.verdicts;
  BOOST_TEST_REQUIRE(said.size() == 2U);
  BOOST_TEST(said[0].starts_with("In this run `specificity` is highest in layer 2 for 2 of the 2 "
                                 "values of `kind`, at 20 to 100"),
             said[0]);
  BOOST_TEST(said[1].starts_with("In this run `specificity` is lowest in layer 1 for 2 of the 2 "
                                 "values of `kind`, at 15 to 30"),
             said[1]);
}

BOOST_AUTO_TEST_CASE(names_keep_only_the_columns_that_tell_an_axiss_values_apart) {
  const auto at = [](const char* rule, double depth, double width) {
    return Labels{{"case", "case.rule", rule},
                  {"case", "case.depth", depth},
                  {"case", "case.width", width},
                  label("seed", 1.0)};
  };
  BOOST_TEST(brief_names(std::vector{at("a", 1, 8), at("b", 2, 8)}) ==
             (Names{"rule=a, seed=1", "rule=b, seed=1"}));
  BOOST_TEST(brief_names(std::vector{at("a", 1, 8), at("a", 1, 9)}).at(1) ==
             "rule=a, width=9, seed=1");
}

BOOST_AUTO_TEST_CASE(the_caption_counts_what_a_log_scale_hides) {
  const auto made = plot("width").set("by", Names{"layer"}).set("log_y", true).run();
  BOOST_TEST(made->content.figures.at(0).caption.ends_with("cannot show them: 1."));
  BOOST_TEST(made->table("points").rows.size() == 4);
}

BOOST_AUTO_TEST_CASE(the_outline_suggests_the_nearest_name) {
  BOOST_CHECK_EXCEPTION(plot("widht").outline(), ParameterError, is_error_at("x", "mean 'width'"));
  BOOST_CHECK_EXCEPTION(plot("width", {"specifity"}).outline(), ParameterError,
                        is_error_at("y", "mean 'specificity'"));
  BOOST_CHECK_EXCEPTION(plot("width").set("by", Names{"width"}).outline(), ParameterError,
                        is_error_at("by", "twice"));
  BOOST_CHECK_EXCEPTION(plot("width").set("table", "layer").outline(), ParameterError,
                        is_error_at("table", "mean 'layers'"));
}

BOOST_AUTO_TEST_SUITE_END()
