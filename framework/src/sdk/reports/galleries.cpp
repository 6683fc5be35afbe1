#include "sdk/reports/galleries.hpp"
#include "sdk/reports/looks.hpp"

#include <strata/findings/plotting.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace strata {
namespace {

/// More lines than this in one panel are a blot, and slow to draw.
constexpr std::size_t most_overlaid = 100;

using Names = std::vector<std::string>;

/// An axis along which a stage's tasks differ.
struct Direction {
  std::string axis;
  Names choices; ///< By task: "0.3", or for values that move together "width=8".
  Names names;   ///< By task: "x=0.3".
};

std::vector<Direction> directions_of(const std::vector<Labelled<Value>>& items) {
  std::vector<Direction> directions;
  std::set<std::string> seen;
  for (const Label& label : items.front().labels) {
    if (!seen.insert(label.axis).second) {
      continue;
    }
    std::vector<Labels> along;
    along.reserve(items.size());
    for (const auto& item : items) {
      along.emplace_back(std::from_range, std::views::filter(item.labels, [&](const Label& each) {
                           return each.axis == label.axis;
                         }));
    }
    if (std::ranges::all_of(along, [&](const Labels& each) { return each == along.front(); })) {
      continue;
    }
    Direction& direction = directions.emplace_back(Direction{label.axis, {}, brief_names(along)});
    direction.choices = direction.names;
    for (std::size_t i = 0; i < along.size(); ++i) {
      if (label.column == label.axis) {
        direction.choices[i] = to_text(along[i].front().value);
      }
    }
  }
  return directions;
}

std::set<std::size_t> evenly_chosen(std::size_t count, std::size_t limit) {
  std::set<std::size_t> chosen;
  for (std::size_t k = 0; k < std::min(limit, count); ++k) {
    chosen.insert(count <= limit ? k : k * (count - 1) / std::max<std::size_t>(limit - 1, 1));
  }
  return chosen;
}

std::string joined(const std::string& first, const std::string& second) {
  return first + (first.empty() || second.empty() ? "" : ", ") + second;
}

/// One task's figure.
struct Drawn {
  std::size_t task;
  std::shared_ptr<const Figure> figure;
};

/// Figures of one name, and those that repeat within a task: they have one caption.
class Families {
public:
  void add(std::size_t task, const std::vector<std::shared_ptr<const Figure>>& figures) {
    std::map<std::string_view, std::string> name_by_caption;
    for (const auto& figure : figures) {
      const bool may_repeat = !figure->caption.empty() && !figure->overlay;
      const std::string name =
          may_repeat ? name_by_caption.try_emplace(figure->caption, figure->name).first->second
                     : figure->name;
      const std::size_t place =
          places_.try_emplace({name, figure->overlay}, all.size()).first->second;
      all.resize(places_.size());
      all[place].push_back({task, figure});
    }
  }

  std::vector<std::vector<Drawn>> all;

private:
  std::map<std::pair<std::string, bool>, std::size_t> places_;
};

/// From the titles "Fields of layer 1" and "Fields of layer 2", a selector "layer" of 1 and 2.
void add_selector_of_titles(Gallery& gallery) {
  std::string_view start = gallery.views.front().figure->title;
  std::string_view end = start;
  for (const Gallery::View& view : gallery.views) {
    const std::string& title = view.figure->title;
    start = start.substr(0, std::ranges::mismatch(start, title).in1 - start.begin());
    end = end.substr(
        end.rend() -
        std::ranges::mismatch(end | std::views::reverse, title | std::views::reverse).in1);
  }
  const bool are_same = start.size() == gallery.views.front().figure->title.size() && start == end;
  start = start.substr(0, start.rfind(' ') + 1);
  end = end.substr(std::min(end.find(' '), end.size()));
  const std::string_view lead = start.substr(0, start.find_last_not_of(' ') + 1);
  const std::string noun(lead.substr(lead.rfind(' ') + 1));
  gallery.selectors.push_back(are_same || noun.empty() ? "figure" : noun);
  for (Gallery::View& view : gallery.views) {
    const std::string& title = view.figure->title;
    const bool has_middle = !are_same && title.size() > start.size() + end.size();
    view.choices.push_back(
        has_middle ? title.substr(start.size(), title.size() - start.size() - end.size())
                   : view.figure->name);
  }
}

Gallery side_by_side(const std::vector<Drawn>& family, const std::vector<Direction>& directions) {
  Gallery gallery{family.front().figure->name,
                  {std::from_range, std::views::transform(directions, &Direction::axis)}};
  for (const auto& [task, figure] : family) {
    Gallery::View& view = gallery.views.emplace_back(Gallery::View{.figure = figure});
    for (const Direction& direction : directions) {
      view.choices.push_back(direction.choices[task]);
    }
  }
  if (std::ranges::adjacent_find(family, {}, &Drawn::task) != family.end()) {
    add_selector_of_titles(gallery);
  }
  return gallery;
}

/// By direction: whether its tasks are drawn together. Seeds are, and as many more as there are
/// colours for. The first always is.
std::vector<bool> drawn_together(const std::vector<Direction>& directions) {
  std::vector<bool> together;
  together.reserve(directions.size());
  std::size_t colours = 1;
  for (const Direction& direction : directions) {
    const std::size_t values =
        direction.axis == replicate_axis ? 1 : std::set(std::from_range, direction.choices).size();
    together.push_back(colours == 1 || values == 1 || colours * values <= colour_count);
    colours *= together.back() ? values : 1;
  }
  return together;
}

/// Each series is named after its task, by `name_of`.
Figure overlay(std::span<const Drawn> parts,
               const std::function<std::string(std::size_t)>& name_of) {
  Figure shared = *parts.front().figure;
  for (Panel& panel : shared.panels) {
    panel.series.clear();
  }
  for (const auto& [task, figure] : parts) {
    shared.panels.resize(std::max(shared.panels.size(), figure->panels.size()));
    for (std::size_t i = 0; i < figure->panels.size(); ++i) {
      for (Series series : figure->panels[i].series) {
        series.name = joined(series.name, name_of(task));
        shared.panels[i].series.push_back(std::move(series));
      }
    }
  }
  return shared;
}

Gallery overlaid(const std::vector<Drawn>& family, const std::vector<Direction>& directions) {
  const std::vector<bool> together = drawn_together(directions);
  const auto name_of = [&](std::size_t task) {
    std::string name;
    for (std::size_t i = 0; i < directions.size(); ++i) {
      name = together[i] ? joined(name, directions[i].names[task]) : name;
    }
    return name;
  };
  Gallery gallery{family.front().figure->name};
  std::map<Names, std::size_t> places;
  std::vector<std::pair<Names, std::vector<Drawn>>> groups;
  for (const Drawn& each : family) {
    Names choices;
    for (std::size_t i = 0; i < directions.size(); ++i) {
      if (!together[i]) {
        choices.push_back(directions[i].choices[each.task]);
      }
    }
    const auto [place, is_new] = places.try_emplace(choices, groups.size());
    if (is_new) {
      groups.push_back({choices, {}});
    }
    groups[place->second].second.push_back(each);
  }
  for (std::size_t i = 0; i < directions.size(); ++i) {
    if (!together[i]) {
      gallery.selectors.push_back(directions[i].axis);
    }
  }
  const bool is_crowded = std::ranges::any_of(
      groups, [](const auto& group) { return group.second.size() > most_overlaid; });
  if (is_crowded) {
    gallery.selectors.emplace_back("tasks");
  }
  for (const auto& [choices, parts] : groups) {
    for (std::size_t first = 0; first < parts.size(); first += most_overlaid) {
      const std::size_t count = std::min(most_overlaid, parts.size() - first);
      Gallery::View& view = gallery.views.emplace_back(
          choices,
          std::make_shared<Figure>(overlay(std::span(parts).subspan(first, count), name_of)));
      if (is_crowded) {
        view.choices.push_back(fmt::format("{} to {}", first + 1, first + count));
      }
    }
  }
  return gallery;
}

/// A view as a figure that stands alone.
Figure named(Figure figure, const std::string& where) {
  figure.name += " " + where;
  figure.title += where.empty() ? "" : " (" + where + ")";
  return figure;
}

std::vector<std::shared_ptr<const Figure>> figures_of(const Input<Value>& value, bool draws) {
  std::vector<std::shared_ptr<const Figure>> figures;
  figures.reserve(value->content.figures.size());
  for (const Figure& figure : value->content.figures) {
    if (draws || figure.overlay) {
      figures.emplace_back(value, &figure);
    }
  }
  if (draws && value->draw_on_demand) {
    for (Figure& figure : value->draw_on_demand()) {
      figures.push_back(std::make_shared<Figure>(std::move(figure)));
    }
  }
  return figures;
}

void add_overlays(const Gallery& gallery, std::size_t limit, Section& section) {
  for (const std::size_t index : evenly_chosen(gallery.views.size(), limit)) {
    const Gallery::View& view = gallery.views[index];
    std::string where;
    for (const auto& [selector, choice] : std::views::zip(gallery.selectors, view.choices)) {
      where = joined(where, choice.contains('=') ? choice : fmt::format("{}={}", selector, choice));
    }
    section.figures.push_back(named(*view.figure, where));
  }
}

} // namespace

void collect_figures(const Gathered<Value>& source, std::size_t limit, bool of_every_task,
                     Section& section) {
  const std::size_t count = source.items.size();
  if (count == 0) {
    return;
  }
  const std::set<std::size_t> chosen = evenly_chosen(count, limit);
  Families families;
  for (std::size_t task = 0; task < count; ++task) {
    families.add(task,
                 figures_of(source.items[task].value, of_every_task || chosen.contains(task)));
  }
  std::ranges::stable_partition(families.all,
                                [](const auto& family) { return !family.front().figure->overlay; });
  const std::vector<Direction> directions = directions_of(source.items);
  const Names names = brief_names(source.items);
  bool is_sampled = false;
  for (const std::vector<Drawn>& family : families.all) {
    if (family.front().figure->overlay) {
      const Gallery& gallery = section.galleries.emplace_back(overlaid(family, directions));
      add_overlays(gallery, limit, section);
      is_sampled |= gallery.views.size() > limit;
      continue;
    }
    section.galleries.push_back(side_by_side(family, directions));
    for (const auto& [task, figure] : family) {
      if (chosen.contains(task)) {
        section.figures.push_back(named(*figure, names[task]));
      }
    }
    is_sampled |= count > limit;
  }
  if (is_sampled) {
    section.note = fmt::format("Figures are shown for {} of the {} tasks, evenly chosen. The "
                               "reporter's `limit` sets how many.",
                               limit, count);
  }
}

} // namespace strata
