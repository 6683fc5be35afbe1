#include "sdk/core/process.hpp"
#include "sdk/reports/gnuplot/fonts.hpp"
#include "sdk/reports/gnuplot/panel_script.hpp"
#include "sdk/reports/restyling.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

constexpr double points_per_inch = 72;
constexpr double pixels_per_inch = 96;
constexpr double points_per_centimetre = points_per_inch / 2.54;

/// A figure's panels in a grid of equal cells.
struct Page {
  Page(const Figure& figure, const std::vector<std::vector<Look>>& looks, const Paper& paper) {
    const std::size_t count = std::max<std::size_t>(figure.panels.size(), 1);
    const std::size_t usual = count == 4 ? 2 : (count % 4 == 0 ? 4 : 3);
    columns = std::min(count, paper.columns.value_or(figure.columns > 0 ? figure.columns : usual));
    rows = (count + columns - 1) / columns;
    const auto ems = [&](double centimetres, std::size_t cells) {
      return centimetres * points_per_centimetre / paper.font_size / static_cast<double>(cells);
    };
    for (std::size_t i = 0; i < figure.panels.size(); ++i) {
      const Panel& panel = figure.panels[i];
      const Size plot = PanelLayout::usual_plot(panel, count == 1);
      Size whole = PanelLayout(panel, looks[i], plot).whole();
      if (paper.width) { // The plot keeps its shape.
        const double width = ems(*paper.width, columns);
        const double across = PanelLayout::within(panel, looks[i], {width, 10 * width}).plot.width;
        whole = {width, PanelLayout(panel, looks[i], {across, across * plot.height / plot.width})
                            .whole()
                            .height};
      }
      cell = {std::max(cell.width, whole.width), std::max(cell.height, whole.height)};
    }
    cell.height = paper.height ? ems(*paper.height, rows) : cell.height;
  }

  Size size() const {
    return {cell.width * static_cast<double>(columns), cell.height * static_cast<double>(rows)};
  }

  std::size_t columns, rows;
  Size cell{1, 1};
};

std::string terminal(ImageFormat format, const Size& size, const Paper& paper) {
  const double em = paper.font_size / points_per_inch;
  if (format == ImageFormat::svg) {
    return fmt::format(
        "set terminal svg size {:.0f},{:.0f} noenhanced font {} background 'white'\n",
        size.width * em * pixels_per_inch, size.height * em * pixels_per_inch,
        literal(fmt::format("{},{:.2f}", paper.font, em * pixels_per_inch)));
  }
  // gnuplot hands the size to Pango, whose points are 4/3 of a PDF's.
  return fmt::format("set terminal pdfcairo size {:.4f},{:.4f} noenhanced fontscale 0.75 font {} "
                     "linewidth 1.3 pointscale 0.9\n",
                     size.width * em, size.height * em,
                     literal(fmt::format("{},{:.2f}", paper.font, paper.font_size)));
}

std::string run_gnuplot(const Figure& figure, const std::string& script) {
  // gnuplot reads its standard input a byte at a time, unless it is named as a file.
  // Since 1.17.6, cairo compresses a PDF's date out of reach, unless it is told to compress
  // nothing.
  Finished result = run_program("gnuplot", {"--default-settings", "/dev/stdin"},
                                "set encoding utf8\n" + script, {"CAIRO_DEBUG_PDF=1"});
  if (result.status != 0) {
    throw Error(fmt::format("gnuplot could not draw '{}': {}", figure.title, result.errors));
  }
  return std::move(result.output);
}

/// Browsers would blur a heat map's cells.
std::string with_crisp_cells(std::string svg) {
  boost::replace_all(svg, "<image ", "<image style='image-rendering:pixelated' ");
  return svg;
}

/// So that one figure always has the same bytes. Spaces keep the file's offsets right.
std::string without_date(std::string pdf) {
  if (const std::size_t start = pdf.rfind("/CreationDate ("); start != std::string::npos) {
    const std::size_t length = pdf.find(')', start) + 1 - start;
    pdf.replace(start, length, length, ' ');
  }
  return pdf;
}

/// gnuplot 6.0.5 takes what lies beyond a line's first 1,024 bytes for a new command. So long lines
/// are continued with a backslash, which may stand anywhere, even within quotes.
std::string folded(const std::string& commands) {
  constexpr std::size_t longest = 500;
  std::string text;
  std::size_t length = 0;
  for (const char letter : commands) {
    length = letter == '\n' ? 0 : length + 1;
    if (length > longest) {
      text += "\\\n";
      length = 1;
    }
    text += letter;
  }
  return text;
}

std::string script_of(const Figure& figure, const std::vector<std::vector<Look>>& looks,
                      ImageFormat format, const Paper& paper) {
  const Page page(figure, looks, paper);
  std::string data;
  std::string plots;
  for (std::size_t i = 0; i < figure.panels.size(); ++i) {
    const PanelLayout layout = PanelLayout::within(figure.panels[i], looks[i], page.cell);
    constexpr double slack = 1;
    if ((paper.width || paper.height) && (layout.whole().width > page.cell.width + slack ||
                                          layout.whole().height > page.cell.height + slack)) {
      const double width = layout.whole().width * static_cast<double>(page.columns) *
                           paper.font_size / points_per_centimetre;
      throw Error(fmt::format(
          "The labels of '{}' do not fit. With {} in a row it needs a `width` of at least {:.0f}. "
          "Give a larger `width` or `height`, a smaller `font_size`, or fewer `columns`.",
          figure.title, page.columns, std::ceil(width)));
    }
    const std::size_t column = i % page.columns;
    const std::size_t rows_from_bottom = page.rows - i / page.columns;
    const Placement place{.page = page.size(),
                          .left = page.cell.width * static_cast<double>(column) + layout.left,
                          .bottom = page.cell.height * static_cast<double>(rows_from_bottom) -
                                    layout.top - layout.plot.height};
    const PanelScript panel = panel_script(figure.panels[i], looks[i], layout, place, i);
    data += panel.data;
    plots += panel.plot;
  }
  return fmt::format("{}{}set multiplot\n{}unset multiplot\n",
                     folded(terminal(format, page.size(), paper)), data, folded(plots));
}

} // namespace

void Paper::declare(Schema& schema) {
  schema.add("width", width, "Of each figure, in centimetres. By default, about 10 for each panel.")
      .within(2, 200);
  schema.add("height", height, "Likewise. By default the plots keep their shape.").within(2, 200);
  schema.add("columns", columns, "Panels in a row.").within(1, 100);
  schema.add("font_size", font_size, "In points.").within(4, 72);
  schema.add("font", font, "An installed font's family.");
}

std::string render(const Figure& figure, ImageFormat format, const Paper& paper) {
  Figure drawable = figure;
  make_drawable(drawable);
  if (format == ImageFormat::pdf) {
    require_fonts(drawable, paper.font);
  }
  std::string image = run_gnuplot(figure, script_of(drawable, looks_of(drawable), format, paper));
  return format == ImageFormat::svg ? with_crisp_cells(std::move(image))
                                    : without_date(std::move(image));
}

} // namespace strata
