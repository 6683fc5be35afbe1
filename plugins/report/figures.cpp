#include <strata/core/parallel.hpp>
#include <strata/reporter.hpp>

namespace {

using namespace strata;

struct Figures : Reporter {
  static constexpr auto summary =
      "Each figure as SVG and PDF for a paper, with its numbers as CSV.";
  static constexpr auto details =
      "The files go into one folder, with their titles and captions in captions.csv. The images "
      "have no title of their own. A PDF holds its fonts, and one that is missing is named.";
  static constexpr auto example = "show = [\"@agreement\", \"@svcca\"]\nwidth = 17\nfont_size = 8";

  Paper paper;

  Figures() : Reporter("figures", "/captions.csv") {}

  void declare(Schema& schema) override {
    Reporter::declare(schema);
    paper.declare(schema);
    declare_restyling(schema);
  }

  std::vector<File> write(const std::string& /*title*/,
                          const std::vector<Section>& sections) const override {
    const auto figures = figures_of(sections);
    std::vector<File> files(3 * figures.size());
    parallel_for(figures.size(), [&](std::size_t i) {
      const std::string stem = name + "/" + figures[i]->name;
      files[3 * i] = {stem + ".svg", render(*figures[i], ImageFormat::svg, paper)};
      files[3 * i + 1] = {stem + ".pdf", render(*figures[i], ImageFormat::pdf, paper)};
      files[3 * i + 2] = {stem + ".csv", to_csv(figure_data(*figures[i]))};
    });
    Table captions("captions", {"figure", "title", "caption"});
    for (const Figure* figure : figures) {
      captions.add({figure->name, figure->title, figure->caption});
    }
    files.push_back({main_file(), to_csv(captions)});
    return files;
  }
};

} // namespace

STRATA_PLUGIN("report.figures", Figures);
