#include <strata/core/parallel.hpp>
#include <strata/reporter.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace {

using namespace strata;

std::string escaped(const std::string& text) {
  std::string out;
  for (const char letter : text) {
    const bool starts_list = out.empty() && (letter == '-' || letter == '+');
    if (starts_list || std::string_view("\\`*_[]<>#|!&~$").contains(letter)) {
      out += '\\';
    }
    out += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return out;
}

/// A name between backticks stays code. Anything else there could hold markup for a lax reader.
std::string prose(const std::string& text) {
  std::string out;
  bool is_code = false;
  for (const std::string& part : split_at_code(text)) {
    const bool is_name = !part.empty() && std::ranges::all_of(part, [](unsigned char letter) {
      return std::isalnum(letter) != 0 ||
             std::string_view("_.= ").contains(static_cast<char>(letter));
    });
    out += is_code && is_name ? '`' + part + '`' : escaped(part);
    is_code = !is_code;
  }
  return out;
}

std::string paragraphs(const std::vector<std::string>& sentences) {
  std::string text;
  for (const std::string& sentence : sentences) {
    text += sentence.empty() ? "" : prose(sentence) + "\n\n";
  }
  return text;
}

std::string table_text(const Table& table) {
  const TextTable text = for_reading(table, 40);
  std::string out = fmt::format("Table: {}\n\n", escaped(in_words(table.name)));
  for (const auto& line : text.lines) {
    const bool is_header = &line == text.lines.data();
    std::string rule;
    for (const std::string& cell : line) {
      out += "| " + escaped(is_header ? heading_of(table, cell) : cell) + ' ';
      rule += "|---";
    }
    out += "|\n" + (is_header ? rule + "|\n" : "");
  }
  return out + '\n' + paragraphs({text.note});
}

struct Markdown : Reporter {
  static constexpr auto summary =
      "A Markdown page, with its figures as SVG and CSV in a folder beside it.";
  static constexpr auto example = R"(show = ["@agreement", "@svcca"])";

  Paper paper;

  Markdown() : Reporter("report", ".md") {}

  void declare(Schema& schema) override {
    Reporter::declare(schema);
    declare_heading(schema);
    paper.declare(schema);
    declare_restyling(schema);
  }

  std::string stem(const Figure& figure) const { return name + "-figures/" + figure.name; }

  std::string figures_text(std::span<const Figure> figures) const {
    std::string text;
    for (const Figure& figure : figures) {
      text += fmt::format("![{0}]({1}.svg)\n\n**{0}.** {2} [CSV]({1}.csv)\n\n",
                          escaped(figure.title), stem(figure), prose(figure.caption));
    }
    return text;
  }

  std::string page_text(const Document& document) const {
    const Section& first = document.sections.front();
    const auto lead = std::span(first.figures).first(first.figures.empty() ? 0 : 1);
    std::string page =
        fmt::format("# {}\n\n", prose(document.title)) + paragraphs({document.introduction}) +
        paragraphs(first.conclusions.faults) + paragraphs(document.answer) + figures_text(lead) +
        paragraphs({document.verification.summary}) + paragraphs(document.verification.details);
    for (const Section& section : document.sections) {
      const bool is_first = &section == &first;

      page += fmt::format("## {}\n\n", prose(section.title)) + paragraphs({section.introduction});
      page +=
          (is_first ? "" : paragraphs(section.conclusions.faults)) + paragraphs(section.findings);
      page += paragraphs(section.conclusions.controls) +
              figures_text(std::span(section.figures).subspan(is_first ? lead.size() : 0)) +
              paragraphs({section.note});
      for (const Table& table : section.tables) {
        page += table_text(table);
      }
    }
    if (!document.methods.empty()) {
      page += "## Methods\n\n" + paragraphs({document.methods}) + paragraphs(document.citations);
    }
    return page;
  }

  std::vector<File> compose(const Document& document) const override {
    const auto figures = figures_of(document.sections);
    std::vector<File> files(2 * figures.size());
    parallel_for(figures.size(), [&](std::size_t i) {
      files[2 * i] = {stem(*figures[i]) + ".svg", render(*figures[i], ImageFormat::svg, paper)};
      files[2 * i + 1] = {stem(*figures[i]) + ".csv", to_csv(figure_data(*figures[i]))};
    });
    files.push_back({main_file(), page_text(document)});
    return files;
  }
};

} // namespace

STRATA_PLUGIN("report.markdown", Markdown);
