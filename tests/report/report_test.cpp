#include "made_up.hpp"

using namespace strata;
using namespace strata::test;

BOOST_AUTO_TEST_CASE(gnuplot_draws_text_as_it_is_written) {
  const Workspace workspace;
  for (const std::string text : {"`echo ran`", "100% %s %n", "a_b^c @x \\"}) {
    const Figure figure = findings(text)->content.figures[1];
    // The title, both axes and a tick.
    BOOST_TEST(occurrences(render(figure, ImageFormat::svg), ">" + text + "</t") == 4, text);
    workspace.write("figure.pdf", render(figure, ImageFormat::pdf));
    BOOST_TEST(occurrences(workspace.execute({"pdftotext", "figure.pdf", "-"}).output, text) == 4,
               text);
  }
}

BOOST_AUTO_TEST_CASE(a_text_longer_than_gnuplots_lines_stays_whole) {
  std::string text = "a";
  while (text.size() < 5000) {
    text += " ρ\\ b#"; // Seven bytes, so that a line comes to end at each of them.
  }
  const Figure figure{"long", "", "", {{text, {}, {}, {{"", Series::Style::line, {1}, {1}}}}}};
  BOOST_TEST(contains(render(figure, ImageFormat::svg), ">" + text + "</t"));
}

BOOST_AUTO_TEST_CASE(figures_with_next_to_nothing_are_drawn) {
  Panel contours{"", {}, {}, {}, wave(6)};
  contours.map->contours = true;
  contours.map->values[3] = std::nanf("");
  Panel flat = contours;
  flat.map->values.assign(36, 0);
  const Figure figure{"odd",
                      "",
                      "",
                      {{},
                       {"", {}, {}, {}, wave(1)},
                       contours,
                       flat,
                       {"", {"", true}, {"", true}, {{"", Series::Style::line, {0}, {-1}}}},
                       {"", {}, {}, {{"", Series::Style::line, {3}, {1e-300}}}}}};
  BOOST_TEST(occurrences(render(figure, ImageFormat::svg), "<image ") == 3);
  BOOST_TEST(render(figure, ImageFormat::pdf).starts_with("%PDF"));
}

BOOST_AUTO_TEST_CASE(a_figures_numbers_are_tidy) {
  const Panel line{"a", {"", false, {}, {{1, "first"}}}, {}, {{"s", {}, {1, 2}, {0.5, 0.25}}}};
  const Panel map{"b", {}, {}, {}, HeatMap{"u", 2, 1, {0, 1}, {5, 5}, {0.1F, std::nanf("")}}};
  BOOST_TEST(to_csv(figure_data({"f", "", "", {line, map}})) ==
             "panel,series,x,y,low,high,value\n1: a,s,first,0.5,,,\n1: a,s,2,0.25,,,\n2: "
             "b,u,0,5,,,0.1\n2: b,u,1,5,,,\n");
}

BOOST_AUTO_TEST_CASE(a_task_in_doubt_has_no_verdict) {
  const Gathered<Value> stage = sweep(3);
  for (const char* name : {"report.html", "report.markdown"}) {
    Call plugin(name);
    plugin.task.known_caveats = {
        {stage.items[0].value.get(), {{"nets", {label("x", 0.5)}, {"error 12%", "Raise steps."}}}},
        {stage.items[1].value.get(), {{"control", {}, {"untrained", "Never shown.", true}}}}};
    const std::string text = plugin.inputs("show", {stage}).run()->content.files.back().bytes;
    BOOST_TEST(occurrences(text, "Verdict: ") == 1);
    BOOST_TEST(occurrences(text, "x=0, seed=2: Verdict: plain") == 1);
    BOOST_TEST(text.find("Raise steps.") < text.find("Verdict: "));
    BOOST_TEST(occurrences(text, "is a control: untrained") == 1);
    BOOST_TEST(occurrences(text, "Never shown.") == 0);
    BOOST_TEST(occurrences(text, "0.1, 0.2") == (text.starts_with("#") ? 3U : 0U));
  }
}

BOOST_AUTO_TEST_CASE(a_static_report_samples_a_large_sweep) {
  const auto files = report("report.markdown", sweep(500));
  const std::string& page = files.back().bytes;
  BOOST_TEST(occurrences(page, "](report-figures/trained-both-") == 2 * 8U);
  BOOST_TEST(contains(page, "shown for 8 of the 500 tasks"));
  BOOST_TEST(contains(page, "The first 40 of 500 rows"));
}

BOOST_AUTO_TEST_CASE(the_same_input_gives_the_same_bytes) {
  for (const char* name : {"report.html", "report.figures", "report.markdown"}) {
    const auto first = report(name, sweep(1));
    BOOST_TEST(std::ranges::equal(first, report(name, sweep(1)), {}, &File::bytes, &File::bytes),
               name);
    for (const File& file : first) {
      BOOST_TEST(occurrences(file.bytes, "CreationDate") == 0U);
    }
  }
}

BOOST_AUTO_TEST_CASE(files_have_safe_and_distinct_names) {
  const auto files = report("report.figures", {"../s",
                                               {{{label("k", "a/b")}, findings("plain")},
                                                {{label("k", "a?b")}, findings("plain")}}});
  BOOST_TEST(files.at(0).name == "figures/s-both-k-a-b.svg");
  BOOST_TEST(files.at(4).name == "figures/s-both-k-a-b_.pdf");
  for (const char* name : {"../up", "/root", ""}) {
    BOOST_CHECK_EXCEPTION(Call("report.html").set("name", name).outline(), ParameterError,
                          is_error_at("name", "only letters"));
  }
}

BOOST_AUTO_TEST_CASE(markdown_links_to_its_files_and_keeps_text_as_text) {
  const auto files = report("report.markdown", {"s", {{{}, findings("<i>|*a*\n[b](c)")}}});
  BOOST_TEST(contains(files.back().bytes, R"(| \<i\>\|\*a\* \[b\](c) |)"));
  BOOST_TEST(files.size() == 5U);
  for (std::size_t i = 0; i + 1 < files.size(); ++i) {
    BOOST_TEST(contains(files.back().bytes, "](" + files[i].name + ")"));
  }
}
