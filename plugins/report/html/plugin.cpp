#include "assets.hpp"
#include "chunks.hpp"
#include "markup.hpp"

#include <strata/core/words.hpp>
#include <strata/reporter.hpp>

#include <boost/algorithm/hex.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace html {
namespace {

using namespace strata;

std::string folded(const std::string& summary, const std::string& content) {
  return content.empty() ? ""
                         : fmt::format("<details><summary>{}</summary>{}</details>\n",
                                       escaped(summary), content);
}

/// A few are shown, and many wait behind the first.
std::string findings(const std::vector<std::string>& verdicts) {
  constexpr std::size_t few = 4;
  if (verdicts.size() <= few) {
    return box("findings", paragraphs(verdicts));
  }
  return box("findings", paragraphs({verdicts.front()}) +
                             folded(fmt::format("{} more findings", verdicts.size() - 1),
                                    paragraphs({verdicts.begin() + 1, verdicts.end()})));
}

std::string verification_html(const Verification& checks) {
  if (checks.summary.empty()) {
    return "";
  }
  return fmt::format("<div id=\"verification\" class=\"{}\">{}</div>\n",
                     checks.is_sound ? "verified" : "unverified",
                     checks.details.empty() ? paragraphs({checks.summary})
                                            : folded(checks.summary, paragraphs(checks.details)));
}

/// Lays a document out. The text is in the markup, and the figures and tables in the chunks.
class Page {
public:
  Page(const Document& document, Restyling restyling)
      : document_(document), restyling_(std::move(restyling)) {}

  std::string text() {
    std::string body = opening();
    for (const Section& section : document_.sections) {
      body += evidence(section);
    }
    body += methods();
    return fmt::format(
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
        "style-src 'unsafe-inline'; script-src 'sha256-{}'\"><link rel=\"icon\" href=\"data:,\">"
        "<title>{}</title><style>{}</style></head>\n<body>"
        "<nav aria-label=\"Contents\"><ol>{}</ol></nav>\n<main>{}</main>\n{}"
        "<script type=\"module\">{}</script></body></html>\n",
        base64(boost::algorithm::unhex(std::string(script_hash))), escaped(document_.title), style,
        contents_, body, chunks_.elements(), script);
  }

private:
  std::string part(const std::string& id, const std::string& entry, const std::string& content) {
    contents_ += fmt::format("<li><a href=\"#{}\">{}</a></li>", id, prose(entry));
    return fmt::format("<section id=\"{}\">{}</section>\n", id, content);
  }

  std::string opening() {
    const Section& first = document_.sections.front();
    std::string content =
        fmt::format("<h1>{}</h1>", prose(document_.title)) +
        box("introduction", paragraphs({document_.introduction})) +
        "<noscript><p>The figures and tables need JavaScript. They need no network.</p></noscript>";
    content += box("fault", paragraphs(first.conclusions.faults));
    content += box("answer", paragraphs(document_.answer));
    if (!first.galleries.empty()) {
      content += box("figures lead", figure(first, first.galleries.front(), ""));
    }
    return part("answer", "The answer", content + verification_html(document_.verification));
  }

  std::string evidence(const Section& section) {
    const bool is_first = &section == document_.sections.data();

    std::string content = box("introduction", paragraphs({section.introduction}));
    content += is_first ? "" : box("fault", paragraphs(section.conclusions.faults));
    content += findings(section.findings);
    std::vector<std::string> controls = section.conclusions.controls;
    std::erase_if(controls,
                  [&](const std::string& each) { return !controls_.insert(each).second; });
    content += box("aside", paragraphs(controls));
    std::string figures;
    for (std::size_t i = is_first ? 1 : 0; i < section.galleries.size(); ++i) {
      figures += figure(section, section.galleries[i], section.title);
    }
    std::string tables;
    for (const Table& each : section.tables) {
      // The first is open if it is short and no sentence sums it up, or if it is all there is.
      constexpr std::size_t few_rows = 6;
      const bool speaks = each.rows.size() <= few_rows && section.conclusions.verdicts.empty();
      tables += table(each, section.stage + "-" + each.name,
                      tables.empty() &&
                          (speaks || (figures.empty() && each.rows.size() <= 2 * few_rows) ||
                           section.galleries.empty()));
    }
    content += box("figures", figures) + box("tables", tables);
    if (content.empty() && is_first) {
      return "";
    }
    return part(
        fmt::format("s{}", &section - document_.sections.data()), section.title,
        fmt::format("<h2>{}</h2>{}", prose(section.title),
                    content.empty() ? box("aside", "<p>It has nothing to show.</p>") : content));
  }

  std::string methods() {
    if (document_.parameters.rows.empty()) {
      return "";
    }
    return part("methods", "Methods",
                "<h2>Methods</h2>" + box("methods", paragraphs({document_.methods})) +
                    box("references", paragraphs(document_.citations)) +
                    box("tables", table(document_.parameters, "parameters", false)));
  }

  /// It repeats neither its section's heading nor an earlier figure's caption.
  std::string figure(const Section& section, const Gallery& gallery, const std::string& heading) {
    const std::size_t number = ++figures_;
    const auto prepare = [restyling = restyling_, heading,
                          earlier = captions_](const Figure& given) {
      Figure made = prepared(given, restyling);
      if (const auto same = earlier.find(made.caption); same != earlier.end()) {
        made.caption = fmt::format("As in figure {}.", same->second);
      }
      if (made.title == heading) {
        made.title.clear();
      }
      return made;
    };
    const Figure first = prepare(*gallery.views.front().figure);
    if (!first.caption.empty()) {
      captions_.emplace(first.caption, number);
    }
    const std::size_t steps = steps_for(gallery);
    const bool has_map = std::ranges::any_of(first.panels, [](auto& panel) { return !!panel.map; });
    return fmt::format(
        "<figure data-chunk=\"{}\" data-section=\"{}\" style=\"--panels: {}; --each: {}px\"><div "
        "class=\"selectors\"></div>"
        "<div class=\"panels\"></div><figcaption><b>Figure {}. <span class=\"title\">{}</span></b> "
        "<span class=\"caption\">{}</span> {}<a class=\"csv\">CSV</a></figcaption></figure>\n",
        chunks_.add(gallery, prepare), &section - document_.sections.data(),
        std::max<std::size_t>(first.panels.size(), 1), has_map ? 180 : 236, number,
        prose(first.title.empty() ? "" : first.title + "."), prose(first.caption),
        steps > 0 && has_map ? fmt::format("Maps are rounded to 1/{} of their span. ", steps) : "");
  }

  std::string table(const Table& shown, const std::string& file, bool is_open) {
    const std::string cut =
        shown.rows.size() > most_rows
            ? fmt::format("The page has the first {} rows. {}.csv, with the results, has them all.",
                          most_rows, shown.name)
            : "";
    return fmt::format(
        "<details data-chunk=\"{}\"{}><summary>Table: {} ({})</summary>{}</details>\n",
        chunks_.add(shown, file), is_open ? " open" : "", escaped(in_words(shown.name)),
        counted(shown.rows.size(), "row"), box("aside", paragraphs({cut})));
  }

  const Document& document_;
  Restyling restyling_;
  Chunks chunks_;
  std::string contents_;
  std::size_t figures_ = 0;
  std::set<std::string> controls_;              ///< Those that have been told of.
  std::map<std::string, std::size_t> captions_; ///< With the first figure that has each.
};

struct Html : Reporter {
  static constexpr auto summary = "One HTML file that needs no network, and opens with the answer.";
  static constexpr auto details =
      "Selectors reach every task's figures, values show on hover and by the arrow keys, and "
      "tables "
      "sort. Each figure and table has a link to its numbers as CSV, held in the file. It ends "
      "with the methods.";
  static constexpr auto example = R"(show = ["@agreement", "@svcca", "@trained"])";

  Html() : Reporter("report", ".html") {}

  void declare(Schema& schema) override {
    Reporter::declare(schema);
    declare_heading(schema);
    declare_restyling(schema);
  }

  bool shows_every_task() const override { return true; }

  std::vector<File> compose(const Document& document) const override {
    return {{main_file(), Page(document, restyling()).text()}};
  }
};

} // namespace
} // namespace html

STRATA_PLUGIN("report.html", html::Html);
