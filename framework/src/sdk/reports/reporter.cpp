#include "sdk/reports/galleries.hpp"
#include "sdk/reports/restyling.hpp"
#include "sdk/reports/summing_up.hpp"

#include <strata/findings/plotting.hpp>
#include <strata/reporter.hpp>

#include <algorithm>

namespace strata {
namespace {

/// Letters and digits, with one '-' for any run of anything else.
std::string slug(const std::string& text) {
  constexpr std::size_t longest = 120;
  std::string name;
  for (const unsigned char letter : text) {
    if (std::isalnum(letter) != 0 || letter == '_') {
      name += static_cast<char>(letter);
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  return name.substr(0, std::min(longest, name.find_last_not_of('-') + 1));
}

/// Gives out names that are safe for files, each once.
class FileNames {
public:
  std::string operator()(const std::string& text) {
    std::string name = slug(text);
    while (!taken_.insert(name).second) {
      name += '_';
    }
    return name;
  }

private:
  std::set<std::string> taken_;
};

/// A stage's conclusions and tables, and which of its tasks are in no doubt.
struct Judged {
  Section section;
  std::vector<Labelled<Value>> sound;
};

Judged judge(const Gathered<Value>& source, const Task& task, std::set<std::string>& in_doubt) {
  std::set<const Value*> doubted;
  const auto caveats_of = [&](const Value& value) {
    std::vector<TaskCaveat> caveats = task.caveats(value);
    for (const TaskCaveat& each : caveats) {
      doubted.insert(&value);
      if (!each.caveat.is_control) {
        in_doubt.insert(each.stage);
      }
    }
    return caveats;
  };
  Judged judged{.section = {.stage = source.stage,
                            .conclusions = conclude(source.items, caveats_of),
                            .tables = merge_all_tables(source.items),
                            .title = title_of(source.stage, source.title),
                            .introduction = source.note},
                .sound = source.items};
  std::erase_if(judged.section.tables, [](const Table& table) { return table.rows.empty(); });
  std::erase_if(judged.sound, [&](const auto& item) { return doubted.contains(item.value.get()); });
  return judged;
}

/// A stage that sums others up may quote them. Their own sections are the place for that.
void leave_to(const Section& later, Section& first) {
  std::set<std::string> said;
  for (const std::string& finding : later.findings) {
    said.insert_range(sentences_of(finding));
  }
  std::erase_if(first.findings, [&](const std::string& finding) { return said.contains(finding); });
}

} // namespace

std::vector<const Figure*> figures_of(const std::vector<Section>& sections) {
  std::vector<const Figure*> figures;
  for (const Section& section : sections) {
    for (const Figure& figure : section.figures) {
      figures.push_back(&figure);
    }
  }
  return figures;
}

void Reporter::declare(Schema& schema) {
  // The slot's own `store` leaves out the stages' titles, which only reporters may see.
  schema.input("show", show_, "The stages to show, in order. The first is the report's answer.")
      .store = [this](const std::vector<Gathered<Value>>& given) { show_ = given; };
  schema.add("name", name, "What it is called in the results folder.");
  schema
      .add("limit", limit_,
           shows_every_task() ? "It has no effect here, since selectors reach every task."
                              : "The most tasks of one stage whose figures are drawn.")
      .at_least(1);
}

void Reporter::declare_heading(Schema& schema) {
  schema.add("title", title_, "The report's heading, in place of the pipeline's `title`.");
  schema.add("note", note_, "A few lines under the heading, such as what was asked and why.");
}

void Reporter::declare_restyling(Schema& schema) {
  schema.add("labels", labels_,
             "Texts of the figures, as they are drawn, and what to write in their place: "
             "{ drop = \"Relative drop\" }.");
  schema.add("colour_range", colour_range_,
             "The ends of every map's colour scale, [0, 1], or of some by their label: "
             "{ u = [0, 1] }.");
}

std::vector<File> Reporter::write(const std::string& /*title*/,
                                  const std::vector<Section>& /*sections*/) const {
  throw Error("A reporter overrides `write` or `compose`.");
}

void Reporter::outline(Report& report) const {
  if (name.empty() || slug(name) != name) {
    throw ParameterError("name", "A report's name has only letters, digits, '_' and '-'.");
  }
  restyling();
  report.main_file = main_file();
  report.estimate.seconds = 0.3 * static_cast<double>(show_.size());
}

void Reporter::run(Report& report, Task& task) const {
  Document document{.title = title_.value_or(task.title()), .introduction = note_.value_or("")};
  const Restyling changes = restyling();
  FileNames figure_names;
  FileNames gallery_names;
  std::set<std::vector<std::string>> told;
  std::set<std::string> in_doubt;
  for (const Gathered<Value>& source : show_) {
    auto [section, sound] = judge(source, task, in_doubt);
    if (document.sections.empty()) {
      Answer answer = answer_of(sound, source.items.size());
      document.answer = std::move(answer.sentences);
      section.findings = std::move(answer.further);
    } else {
      section.findings = findings_of(sound, source.items.size(), section.conclusions);
      leave_to(section, document.sections.front());
    }
    if (auto& faults = section.conclusions.faults; !faults.empty() && !told.insert(faults).second) {
      faults = {"The same tasks are in doubt as above."};
    }
    collect_figures(source, limit_, shows_every_task(), section);
    for (Figure& figure : section.figures) {
      figure = prepared(std::move(figure), changes);
      figure.name = figure_names(source.stage + " " + figure.name);
    }
    for (Gallery& gallery : section.galleries) {
      gallery.name = gallery_names(source.stage + " " + gallery.name);
    }
    document.sections.push_back(std::move(section));
  }
  // After failures, the figure that has a text may be missing.
  const auto has_figures = [](const Section& section) { return !section.galleries.empty(); };
  if (in_doubt.empty() || std::ranges::all_of(document.sections, has_figures)) {
    require_matches(changes, document.sections);
  }
  const std::vector<StageUse> stages = task.stages();
  document.verification = verification_of(stages, in_doubt);
  add_methods(stages, document);
  report.content.files = compose(document);
}

} // namespace strata
