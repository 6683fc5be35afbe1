#include "sdk/reports/looks.hpp"

#include <strata/core/words.hpp>
#include <strata/reports/drawing.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace strata {
namespace {

/// Okabe and Ito's colours, which readers with any colour vision tell apart, and three of Tol's.
constexpr std::array<const char*, colour_count> colours{"#0072B2", "#E69F00", "#009E73", "#D55E00",
                                                        "#CC79A7", "#56B4E9", "#000000", "#999933",
                                                        "#882255", "#888888"};
constexpr const char* grey = "#888888";
constexpr std::size_t most_looks = colour_count * dash_count;

/// Names in the order in which they first came.
class Numbering {
public:
  std::size_t operator()(const std::string& name) {
    return places_.try_emplace(name, places_.size()).first->second;
  }
  std::size_t size() const { return places_.size(); }

private:
  std::map<std::string, std::size_t> places_;
};

/// The series of a panel that look alike.
struct Groups {
  explicit Groups(const Panel& panel) : merges_seeds(names_of(panel).size() > colour_count) {
    for (const Series& series : panel.series) {
      if (is_result(series) && series.shades.empty()) {
        order(of(series));
        members[of(series)].insert(series.name);
      }
    }
  }

  std::string of(const Series& series) const {
    return merges_seeds ? without_seed(series.name) : series.name;
  }

  std::string entry(const std::string& group) const {
    const std::size_t seeds = members.at(group).size();
    if (seeds == 1) {
      return members.size() > 1 ? group : "";
    }
    return group.empty() ? counted(seeds, "seed") : fmt::format("{} ({} seeds)", group, seeds);
  }

  bool merges_seeds;
  Numbering order;
  std::map<std::string, std::set<std::string>> members;
};

/// `places` numbers the groups, for this panel or for the whole figure.
std::vector<Look> panel_looks(const Panel& panel, const Groups& groups, Numbering& places) {
  std::vector<Look> looks;
  looks.reserve(panel.series.size());
  std::set<std::string> listed;
  for (const Series& series : panel.series) {
    Look& look = looks.emplace_back(Look{grey});
    if (!is_result(series) || !series.shades.empty() || groups.members.size() > most_looks) {
      continue;
    }
    const std::string group = groups.of(series);
    const std::size_t place = places(group);
    look.colour = colours.at(place % colour_count);
    look.dash = place / colour_count;
    look.mark = (place + look.dash) % mark_count;
    if (!series.x.empty() && listed.insert(group).second) {
      look.legend = groups.entry(group);
    }
  }
  return looks;
}

} // namespace

bool is_result(const Series& series) {
  return series.style != Series::Style::guide && series.style != Series::Style::links;
}

std::vector<std::string> names_of(const Panel& panel) {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const Series& series : panel.series) {
    if (is_result(series) && seen.insert(series.name).second) {
      names.push_back(series.name);
    }
  }
  return names;
}

std::string without_seed(const std::string& name) {
  const std::string padded = ", " + name + ", ";
  const std::size_t start = padded.find(fmt::format(", {}=", replicate_axis));
  if (start == std::string::npos) {
    return name;
  }
  const std::string rest = padded.substr(0, start) + padded.substr(padded.find(", ", start + 1));
  return rest.size() > 4 ? rest.substr(2, rest.size() - 4) : "";
}

std::vector<std::vector<Look>> looks_of(const Figure& figure) {
  std::vector<Groups> groups(figure.panels.begin(), figure.panels.end());
  std::set<std::string> all;
  for (const Groups& each : groups) {
    if (each.members.size() > 1) {
      all.insert_range(keys_of(each.members));
    }
  }
  // While the colours last, a name keeps its own in all panels.
  Numbering shared;
  std::vector<std::vector<Look>> looks;
  looks.reserve(groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const bool shares = groups[i].members.size() > 1 && all.size() <= colour_count;
    looks.push_back(panel_looks(figure.panels[i], groups[i], shares ? shared : groups[i].order));
  }
  return looks;
}

} // namespace strata
