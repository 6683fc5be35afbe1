#include "made_up.hpp"

#include <regex>
#include <set>

using namespace strata;
using namespace strata::test;

namespace {

/// What poppler, and not gnuplot, makes of a PDF. Lengths are in points.
struct Printed {
  struct Word {
    std::string text;
    double left, top, right, bottom;
  };

  explicit Printed(const std::string& pdf) {
    const Workspace workspace;
    workspace.write("figure.pdf", pdf);
    const std::string boxes = workspace.execute({"pdftotext", "-bbox", "figure.pdf", "-"}).output;
    std::smatch page;
    BOOST_TEST_REQUIRE(
        std::regex_search(boxes, page, std::regex(R"re(width="(.*?)" height="(.*?)")re")));
    width = std::stod(page[1]);
    height = std::stod(page[2]);
    const std::regex word(R"re(xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)<)re");
    for (std::sregex_iterator each(boxes.begin(), boxes.end(), word), end; each != end; ++each) {
      words.push_back({(*each)[5], std::stod((*each)[1]), std::stod((*each)[2]),
                       std::stod((*each)[3]), std::stod((*each)[4])});
    }
  }

  const Word& word(const std::string& text) const {
    const auto found = std::ranges::find(words, text, &Word::text);
    BOOST_TEST_REQUIRE((found != words.end()), "there is no " << text);
    return *found;
  }

  void require_legible() const {
    constexpr double leading = 1; // A word's box is a little taller than its letters.
    for (const Word& a : words) {
      BOOST_TEST((a.left >= 0 && a.top >= 0 && a.right <= width && a.bottom <= height), a.text);
      const auto overlaps = [&](const Word& b) {
        return &a != &b && std::min(a.right, b.right) - std::max(a.left, b.left) > leading &&
               std::min(a.bottom, b.bottom) - std::max(a.top, b.top) > leading;
      };
      BOOST_TEST(std::ranges::none_of(words, overlaps), a.text << " runs into another word");
    }
  }

  double width = 0, height = 0;
  std::vector<Word> words;
};

Figure lines(const std::vector<std::string>& names) {
  Panel panel{"", {"step"}, {"transfer_loss"}};
  for (const std::string& name : names) {
    panel.series.push_back(
        {name, Series::Style::line, {1, 2}, {1, static_cast<double>(panel.series.size())}});
  }
  return {"lines", "Lines", "", {panel}};
}

Setting table_of(const std::string& key, Setting value) {
  return {Setting::Map{{key, std::move(value)}}};
}

} // namespace

BOOST_AUTO_TEST_SUITE(paper)

BOOST_AUTO_TEST_CASE(a_figure_has_the_size_and_the_type_that_are_asked_for) {
  for (const double size : {6.0, 10.0}) {
    const auto files = Call("report.figures")
                           .set("width", 8.5)
                           .set("height", 6.0)
                           .set("font_size", size)
                           .inputs("show", {showing({lines({"one", "two"})})})
                           .run()
                           ->content.files;
    const Printed printed(files.at(1).bytes);
    BOOST_TEST(std::abs(printed.width - 8.5 / 2.54 * 72) < 1);
    BOOST_TEST(std::abs(printed.height - 6 / 2.54 * 72) < 1);
    // In DejaVu Sans, the letters of "step" are 2.163 ems wide.
    const Printed::Word& word = printed.word("step");
    BOOST_TEST((word.right - word.left) / size == 2.163, boost::test_tools::tolerance(0.03));
    printed.require_legible();
  }
  BOOST_CHECK_THROW(render(layer_map(4), ImageFormat::svg, {.width = 2, .font_size = 20}), Error);
}

BOOST_AUTO_TEST_CASE(a_layer_map_is_large_and_square_and_no_label_is_clipped) {
  for (const std::size_t layers : {4, 24, 300}) {
    const Figure figure = prepared(layer_map(layers, ".self_attention.output_projection"));
    const Printed printed(render(figure, ImageFormat::pdf));
    printed.require_legible();
    BOOST_TEST(std::ranges::count(printed.words, "0.self_attention.output_projection",
                                  &Printed::Word::text) == 2);
    BOOST_TEST(std::ranges::count(printed.words, "(model.layers.*)", &Printed::Word::text) == 2);
    const std::string svg = render(figure, ImageFormat::svg);
    std::smatch image;
    const std::string tag = svg.substr(svg.find("<image "), 200);
    BOOST_TEST_REQUIRE(std::regex_search(tag, image, std::regex("width='(.*?)' height='(.*?)'")));
    BOOST_TEST(std::stod(image[1]) > 340);
    BOOST_TEST(std::abs(std::stod(image[1]) - std::stod(image[2])) < 2);
  }
}

BOOST_AUTO_TEST_CASE(labels_and_colour_ranges_are_replaced_or_the_key_is_blamed) {
  const auto draw = [](const char* key, const Setting& value) {
    return Call("report.figures")
        .set(key, value)
        .inputs("show", {showing({lines({"one", "two"}), layer_map(4)})})
        .run()
        ->content.files;
  };
  const auto renamed = draw("labels", table_of("transfer loss", {"my_loss"}));
  BOOST_TEST(contains(renamed.at(0).bytes, ">my_loss<"));
  const Setting wide{Setting::List{{std::int64_t{-40}}, {40.0}}};
  for (const Setting& range : {wide, table_of("u", wide)}) {
    BOOST_TEST(contains(draw("colour_range", range).at(3).bytes, ">-40<"));
  }
  BOOST_CHECK_EXCEPTION(draw("labels", table_of("stepp", {"a"})), ParameterError,
                        is_error_at("labels", "'step'"));
  BOOST_CHECK_EXCEPTION(draw("labels", {"step"}), ParameterError, is_error_at("labels", "a table"));
  BOOST_CHECK_EXCEPTION(draw("colour_range", table_of("v", wide)), ParameterError,
                        is_error_at("colour_range", "'u'"));
  BOOST_CHECK_EXCEPTION(draw("colour_range", {Setting::List{{1.0}, {0.0}}}), ParameterError,
                        is_error_at("colour_range", "rising"));
}

BOOST_AUTO_TEST_CASE(a_name_is_drawn_or_the_missing_font_is_named) {
  Printed(render(lines({"слой", "στρώμα"}), ImageFormat::pdf)).word("στρώμα");
  const auto says = [](const char* words) {
    return [words](const Error& error) { return std::string(error.what()).contains(words); };
  };
  // Debian has no font for this ideograph.
  BOOST_CHECK_EXCEPTION(render(lines({"a", "\U000323AF"}), ImageFormat::pdf), Error,
                        says("Noto Sans CJK"));
  BOOST_CHECK_EXCEPTION(render(lines({"a"}), ImageFormat::pdf, {.font = "No-Such Sans"}), Error,
                        says("'No-Such Sans' is not installed"));
}

BOOST_AUTO_TEST_CASE(a_pdf_holds_no_date_even_in_a_compressed_part) {
  const Workspace workspace;
  workspace.write("figure.pdf", render(lines({"a"}), ImageFormat::pdf));
  const Finished described = workspace.execute({"pdfinfo", "figure.pdf"});
  BOOST_TEST(described.errors == "");
  BOOST_TEST(contains(described.output, "Producer:"));
  BOOST_TEST(occurrences(described.output, "Date:") == 0U, described.output);
}

BOOST_AUTO_TEST_CASE(series_that_differ_never_look_alike) {
  for (std::size_t count = 2; count <= 40; ++count) {
    std::vector<std::string> names;
    names.reserve(count);
    for (std::size_t i = 0; i < count; ++i) {
      names.push_back("way" + std::to_string(i));
    }
    std::set<std::pair<std::string, std::size_t>> as_lines;
    std::set<std::pair<std::string, std::size_t>> as_points;
    std::set<std::string> entries;
    const auto looks = looks_of(prepared(lines(names)));
    for (const Look& look : looks.at(0)) {
      as_lines.emplace(look.colour, look.dash);
      as_points.emplace(look.colour, look.mark);
      entries.insert(look.legend);
    }
    if (count % 12 == 4) {
      const Printed printed(render(lines(names), ImageFormat::pdf, {.width = 6}));
      printed.word(names.back());
      printed.require_legible();
    }
    BOOST_TEST((as_lines.size() == count && as_points.size() == count && entries.size() == count));
  }
}

BOOST_AUTO_TEST_CASE(tasks_that_differ_in_any_column_have_their_own_legend_entry) {
  Gathered<Value> stage{"trained"};
  for (const char* aggregation : {"mean", "sum"}) {
    for (std::int64_t seed = 0; seed < 7; ++seed) {
      stage.items.push_back({{{"case", "case.rule", "friends"},
                              {"case", "case.aggregation", aggregation},
                              label("seed", seed)},
                             findings("")});
    }
  }
  const auto files = report("report.figures", stage);
  const std::string& svg = std::ranges::find(files, "figures/trained-loss.svg", &File::name)->bytes;
  BOOST_TEST(contains(svg, ">rule=friends, aggregation=mean (7 seeds)<"));
  BOOST_TEST(contains(svg, ">rule=friends, aggregation=sum (7 seeds)<"));
}

BOOST_AUTO_TEST_CASE(many_numbered_series_get_a_colour_scale) {
  std::vector<std::string> names;
  for (int layer = 1; layer <= 24; ++layer) {
    names.push_back("layer " + std::to_string(layer));
  }
  const Figure figure = prepared(lines(names));
  const auto scale = colour_scale(figure.panels[0]).value();
  BOOST_TEST((scale.label == "layer" && scale.range.low == 1 && scale.range.high == 24));
  Printed(render(figure, ImageFormat::pdf)).require_legible();
}

BOOST_AUTO_TEST_CASE(panels_of_one_quantity_share_its_scale_and_a_lone_bar_is_a_sentence) {
  const auto map = [](const char* label, float high) {
    return Panel{"", {}, {}, {}, HeatMap{label, 2, 1, {0, 1}, {0, 0}, {0, high}}};
  };
  const Panel bar{"",
                  {"feature", false, {}, {{0, "age"}}},
                  {"log-odds"},
                  {{"", Series::Style::bars, {0}, {1.5}}}};
  const Figure figure =
      prepared({"f", "", "Shares.", {map("u", 1), map("u", 3), map("error", 2), bar}});
  BOOST_TEST_REQUIRE(figure.panels.size() == 3U);
  BOOST_TEST(figure.panels[0].map->range->high == 3);
  BOOST_TEST(figure.panels[2].map->range->high == 2);
  BOOST_TEST(figure.caption == "Shares. Feature age: log-odds 1.5.");
}

BOOST_AUTO_TEST_SUITE_END()
