// These write pages whose numbers are known. browse.py then uses each as a reader would.
#include "made_up.hpp"

using namespace strata;
using namespace strata::test;

namespace {

struct Browser : Workspace {
  void browse(const char* scenario, const std::string& page) const {
    write("page.html", page);
    const Finished result =
        execute({python_program, STRATA_SOURCE "/tests/report/browse.py", scenario});
    BOOST_TEST(result.status == 0, result.errors);
  }
};

/// Task `n` has the score 1 + n / 10,000, and a map of n + column + row / 100.
Gathered<Value> numbered(std::int64_t tasks, std::int64_t seeds, std::size_t side) {
  Gathered<Value> stage{"numbered"};
  for (std::int64_t n = 0; n < tasks; ++n) {
    const auto number = static_cast<double>(n);
    const auto last = static_cast<double>(side - 1);
    HeatMap map{"height", side, side, {0, last}, {0, last}};
    for (std::size_t row = 0; row < side; ++row) {
      for (std::size_t column = 0; column < side; ++column) {
        map.values.push_back(static_cast<float>(number + static_cast<double>(column) +
                                                static_cast<double>(row) / 100));
      }
    }
    map.values[1] = NAN;
    map.contours = true;
    const Series line{"=line",        Series::Style::line_and_points,
                      {1, 2, 3},      {number, 0.25, 7},
                      {-1, 0.125, 6}, {50, 0.5, 8}};
    const auto made = std::make_shared<Findings>();
    made->content.figures = {
        {"pair",
         "A pair",
         "Of `both` kinds.",
         {{"map", {"across"}, {"up"}, {}, map}, {"line", {"step"}, {"loss"}, {line}}}},
        {"curve", "Curves", "", {{"", {"step"}, {"loss"}, {line}}}, 0, true}};
    for (const std::string layer : {"1", "2"}) {
      made->content.figures.push_back({"of_" + layer,
                                       "Inside layer " + layer,
                                       "One for each layer.",
                                       {{"", {"step"}, {"loss " + layer}, {line}}}});
    }
    made->content.tables.emplace_back("scores", Strings{"final_score"})
        .add({n == 2 ? Cell() : Cell(1 + number / 1e4)});
    stage.items.push_back({{label("x", n / seeds), label("seed", n % seeds)}, made});
  }
  return stage;
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(browser, Browser)

BOOST_AUTO_TEST_CASE(selectors_hover_sorting_and_csv_links_work) {
  Gathered<Value> stage = numbered(23, 4, 5); // The last x has no last seed.
  const std::string page = report("report.html", stage).at(0).bytes;
  write("expected.csv", to_csv(figure_data(stage.items[22].value->content.figures[0])));
  browse("explore", page);
}

BOOST_AUTO_TEST_CASE(text_stays_text) {
  const Strings texts{"<b id=\"made\">bold</b>",
                      "</script><script>document.title = 1</script>",
                      "\"'); x = 1; //",
                      "<!-- datum.x + 1",
                      "__proto__",
                      "100% %s ${1}",
                      "&#x; &amp; ]]> --",
                      "a \\ 層 ρ"};
  Gathered<Value> stage{texts[0], {}, texts[1], texts[0]};
  std::string list;
  for (const std::string& text : texts) {
    stage.items.push_back({{label("name of", text)}, findings(text)});
    list += text + '\n';
  }
  stage.items.push_back({{label("name of", "\xff\n")}, findings("\xff\n")});
  write("texts.txt", list);
  Call plugin("report.html");
  plugin.task.pipeline_title = texts[0];
  browse("read_texts", plugin.inputs("show", {stage}).run()->content.files.at(0).bytes);
}

BOOST_AUTO_TEST_CASE(a_large_sweep_stays_small_and_every_task_is_reached) {
  const std::string page = report("report.html", numbered(500, 250, 50)).at(0).bytes;
  BOOST_TEST(page.size() < 2'000'000U);
  browse("reach_the_last", page);
}

BOOST_AUTO_TEST_CASE(layer_maps_and_odd_figures_are_drawn_whole) {
  Panel flat{"", {}, {}, {}, wave(1)};
  Series shaded{"\U000323AF", Series::Style::points, {1, 2}, {1, 2}, {}, {}, {0, 5}, "angle"};
  const Figure odd{"odd",
                   "",
                   "",
                   {{},
                    flat,
                    {"\U000323AF", {}, {}, {shaded}},
                    {"", {"", true}, {"", true}, {{"", Series::Style::line, {0}, {-1}}}},
                    {"", {}, {}, {{"", Series::Style::line, {3}, {1e-300}}}}}};
  Call plugin("report.html");
  plugin.inputs("show", {showing({layer_map(4)}), showing({layer_map(24)}),
                         showing({layer_map(300)}), showing({odd})});
  browse("measure_maps", plugin.run()->content.files.at(0).bytes);
}

BOOST_AUTO_TEST_SUITE_END()
