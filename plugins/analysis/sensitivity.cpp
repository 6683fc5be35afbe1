#include <strata/core/random.hpp>
#include <strata/findings/pairs.hpp>
#include <strata/findings/statistics.hpp>
#include <strata/numerics/statistics.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace {

using namespace strata;

std::string label_text(const Labels& labels, const std::string& column) {
  return to_text(std::ranges::find(labels, column, &Label::column)->value);
}

struct Sensitivity : Stage<Findings> {
  static constexpr auto summary =
      "How well each layer knows each class, and whether like classes go together.";
  static constexpr auto details =
      "A class's curve is its similarity with each layer. `summary` has the mean Euclidean "
      "distance "
      "between the curves of classes `within` a group and `between` groups, and their `ratio`. `p` "
      "is the share of random regroupings with as low a ratio.";
  static constexpr auto example =
      "of = \"@against_labels\"\nname = \"class.name\"\ngroup = \"class.group\"";

  Input<Pairs> of;
  std::string name, group;

  void declare(Schema& schema) override {
    schema.input("of", of,
                 "A measure of one network's layers, `against` classes that are gathered.");
    schema.add("name", name, "The gathered column that names a class.").required();
    schema.add("group", group, "The one that names its group. Classes with \"\" there are in none.")
        .required();
  }

  void outline(Findings& made) const override {
    if (of->side_a.size() != 1) {
      throw ParameterError("of", "The measure's side a must be one network.");
    }
    const auto columns = columns_of(of->side_b[0]);
    for (const auto& [key, column] : {std::pair("name", name), std::pair("group", group)}) {
      if (!std::ranges::contains(columns, column)) {
        throw ParameterError(key,
                             fmt::format("The measure's `against` is not gathered over '{}'. {}",
                                         column, suggest(column, columns)));
      }
    }
    made.methods = {"Classes' curves of similarity through the layers were compared within and "
                    "between groups, and tested against random regroupings."};
    made.content.tables.push_back({"summary", {"within", "between", "ratio", "p", "method"}});
  }

  static double distance(const Series& a, const Series& b) {
    double sum = 0;
    for (std::size_t i = 0; i < a.y.size(); ++i) {
      sum += std::pow(a.y[i] - b.y.at(i), 2);
    }
    return std::sqrt(sum);
  }

  struct Separation {
    double within = 0, between = 0;
    double ratio() const { return within / between; }
  };

  /// `groups` has each curve's.
  static Separation separation(const std::vector<Series>& curves,
                               const std::vector<std::string>& groups) {
    std::vector<double> within;
    std::vector<double> between;
    for (std::size_t a = 0; a < groups.size(); ++a) {
      for (std::size_t b = a + 1; b < groups.size(); ++b) {
        (groups[a] == groups[b] ? within : between).push_back(distance(curves[a], curves[b]));
      }
    }
    if (within.empty() || between.empty() || compute_mean(between) == 0) {
      throw Error("It needs two groups whose curves differ, and two classes in one of them.");
    }
    return {.within = compute_mean(within), .between = compute_mean(between)};
  }

  static double p_value(const std::vector<Series>& curves, const std::vector<std::string>& groups) {
    constexpr std::size_t trials = 1999;
    const double observed = separation(curves, groups).ratio();
    std::size_t as_low = 1;
    for (std::size_t trial = 0; trial < trials; ++trial) {
      std::vector<std::string> dealt;
      for (const std::size_t place : Random(trial).permutation(groups.size())) {
        dealt.push_back(groups[place]);
      }
      as_low += separation(curves, dealt).ratio() <= observed + 1e-12 ? 1 : 0;
    }
    return static_cast<double>(as_low) / (trials + 1);
  }

  void run(Findings& made, Task& /*task*/) const override {
    of->require_all_values();
    const Places layers(of->layers_a);
    Panel panel{"", layers.axis("layer"), {of->method}};
    std::vector<std::string> groups;
    for (const Labels& labels : of->side_b) {
      panel.series.push_back({label_text(labels, name)});
      groups.push_back(label_text(labels, group));
    }
    of->for_each([&](const Pairs::Entry& entry) {
      add_point(panel.series[entry.b], layers(entry.layer_a), {entry.value});
    });
    std::vector<Series> curves;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (!groups[i].empty()) {
        curves.push_back(panel.series[i]);
      }
    }
    std::erase(groups, "");
    const Separation found = separation(curves, groups);
    const double p = p_value(curves, groups);
    made.table("summary").add({found.within, found.between, found.ratio(), p, of->method});
    made.content.figures = {{"curves",
                             "Sensitivity to each class, through the layers",
                             of->is_distance ? "Each line is one class. Less is more alike."
                                             : "Each line is one class.",
                             {panel}}};
    made.content.verdicts = {fmt::format(
        "By {}, in this network, the curves of classes in one group {} nearer together than those "
        "of different groups (ratio {:.2f}, p = {:.2g}).",
        of->method, p <= significance ? "lie" : "are not shown to lie", found.ratio(), p)};
  }
};

} // namespace

STRATA_PLUGIN("analysis.sensitivity", Sensitivity);
