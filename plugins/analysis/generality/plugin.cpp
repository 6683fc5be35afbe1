#include "layer.hpp"
#include "verdict.hpp"

#include <strata/core/parallel.hpp>
#include <strata/findings/pairs.hpp>
#include <strata/findings/scores.hpp>
#include <strata/stage.hpp>

namespace {

using namespace generality;

constexpr double unbounded = std::numeric_limits<double>::infinity();
/// From this share of the neurons on, the width may be what bounds a dimensionality.
constexpr double nearly_all = 0.9;

struct LayerGenerality : Stage<LayerScores> {
  static constexpr auto summary =
      "How general each layer is, from its similarity across tasks and replicates.";
  static constexpr auto details =
      "ρ is the measure's `sum` if it has one, else its `value`. ρ_self is a network against "
      "itself, and ρ_Δ the mean over pairs of networks whose tasks lie Δ apart, so ρ_0 is across "
      "replicates. The table `layers` has dimensionality = ρ_self (only with `sum`), "
      "reproducibility = ρ_0 / ρ_self, and specificity = the mean over Δ > 0 of |ρ_0 − ρ_Δ| / ρ_0. "
      "That is biased upwards, so verdicts rest on `drop`: the same with its sign, and without "
      "pairs "
      "of one replicate. `p` tests it by permuting the tasks. `at_width` marks a dimensionality of "
      "over 90% of the layer's neurons. If the measure compared each layer with its `untrained` "
      "form, that ρ over ρ_0 is `untrained_likeness`. The table `distances` has each ρ_Δ, and "
      "`order` the differences between layers' drops. For a distance, `drop` is its rise as a "
      "share of ρ_0, and there is no reproducibility.\n\n"
      "The measure must gather the task axes and exactly one more, the replicate. The 95% "
      "intervals come from a jackknife over replicates, and need at least three. Limits do not "
      "carry over between measures or families, so there are none by default.";
  static constexpr auto example = "of = \"@svcca\"\ntask = \"x\"";

  Input<Pairs> of;
  std::vector<std::string> task;
  LayerLimits limits;

  void declare(Schema& schema) override {
    schema.input("of", of, "A measure of all pairs of networks.");
    schema.add("task", task,
               "The gathered axes along which the task changes. By default, all but `seed`.");
    limits.declare(schema, "drop");
  }

  void outline(LayerScores& made) const override {
    if (!of->against_itself) {
      throw ParameterError("of", "Generality needs every network compared with every other and "
                                 "with itself. Remove the measure's `against`.");
    }
    const Design design(of->side_a, task);
    require_pairs(design);
    limits.check();
    made.method = of->method;
    made.layers = of->layers_a;
    made.limits = limits;
    made.judged = "drop";
    made.methods = {
        fmt::format("After Magill et al. (2018), a layer's drop is the share by which {} when two "
                    "networks' tasks differ, beside networks that differ only in their {}.",
                    of->is_distance ? "its distance grows" : "its similarity falls",
                    design.replicate_axis),
        "Its 95% intervals are from a jackknife over those replicates, and its p-values from "
        "permuting the tasks."};
    if (limits.are_given()) {
      made.methods.emplace_back("A layer was called general if the whole interval was under "
                                "{general_under}, and specific if it was over {specific_over}.");
    }
    made.citations = {"Magill, M., Qureshi, F. and de Haan, H. (2018). Neural networks trained to "
                      "solve differential equations learn general representations. NeurIPS."};
    made.is_checked = of->is_checked;
    made.subjects = of->subjects;
    const std::size_t needed = limits.are_given() ? fewest_replicates : seeds_for_p(design);
    if (design.replicates < needed) {
      made.notes.push_back(
          fmt::format("With {} values of '{}' no layer can be {}. That takes at least {}.",
                      design.replicates, design.replicate_axis,
                      limits.are_given() ? "decided" : "shown to depend on the task", needed));
    }

    made.add_table(
        "layers",
        {"dimensionality", "reproducibility", "specificity", "drop", "untrained_likeness"},
        {"p", "at_width", "depth", "method", "verdict"});
    made.table("layers").display_names = {{"at_width", "as wide as the layer"},
                                          {"untrained_likeness", "likeness to its untrained self"}};
    std::vector<std::string> columns{"layer"};
    for (const auto& column : design.columns) {
      columns.push_back("delta_" + column.name);
    }
    std::ranges::copy(interval_columns({"rho"}), std::back_inserter(columns));
    columns.emplace_back("method");
    made.content.tables.emplace_back("distances", columns).display_names = {{"rho", "ρ"}};
    made.content.tables.push_back(LayerOrder::table());
  }

  void run(LayerScores& made, Task& runner) const override {
    const Design design(of->side_a, task);
    const std::vector<LayerStudy> studies = read_pairs(design);
    std::vector<Evidence> evidence(studies.size());
    parallel_for(studies.size(), [&](std::size_t i) {
      runner.progress(0);
      evidence[i] = {.drop = studies[i].drop(),
                     .p = studies[i].p_value(of->are_independent),
                     .untrained_likeness = studies[i].untrained_likeness().reading()};
    });
    const bool may_judge = runner.caveats(made).empty();
    std::vector<Jackknifed> drops;
    for (std::size_t i = 0; i < studies.size(); ++i) {
      add_rows(made, design, made.layers[i], studies[i], evidence[i], may_judge);
      drops.push_back(evidence[i].drop);
    }
    const LayerOrder order(made.layers, drops);
    order.fill(made.table("order"), of->method);
    const std::string intervals = fmt::format(
        " Bands are 95% intervals from a jackknife over the {} values of {}{}.", design.replicates,
        design.replicate_axis, design.replicates > 2 ? "" : "; most need at least three");
    made.content.figures = {summaries_figure(made), distance_figure(made, design)};
    for (Figure& figure : made.content.figures) {
      figure.caption += intervals;
    }
    if (may_judge) {
      made.content.verdicts = {
          verdict(made, evidence, order, design.replicates, seeds_for_p(design), of->is_distance)};
    }
  }

private:
  std::size_t seeds_for_p(const Design& design) const {
    return replicates_needed(design.tasks, of->layers_a.size(), of->are_independent);
  }

  void require_pairs(const Design& design) const {
    if (design.networks() == design.tasks || design.replicates < 2) {
      throw ParameterError(
          "of", fmt::format("No task has more than one value of '{0}', and generality is measured "
                            "against the similarity of replicates. Give '{0}' at least two values, "
                            "or three for intervals.",
                            design.replicate_axis));
    }
    if (design.tasks < 2) {
      throw ParameterError("task", fmt::format("There is only one task to compare. Give '{}' at "
                                               "least two values.",
                                               design.columns.front().name));
    }
  }

  std::vector<LayerStudy> read_pairs(const Design& design) const {
    of->require_all_values();
    std::vector<LayerStudy> studies(of->layers_a.size(), LayerStudy(design, of->is_distance));
    std::map<Cell, std::size_t> places;
    for (const Cell& layer : of->layers_a) {
      places.emplace(layer, places.size());
    }
    const auto rho_of = [has_sum = of->has_sum()](const Pairs::Entry& entry) {
      return has_sum ? entry.sum.value_or(NAN) : entry.value;
    };
    of->for_each([&](const Pairs::Entry& entry) {
      if (entry.layer_a == entry.layer_b && places.contains(entry.layer_a)) {
        studies[places[entry.layer_a]].set(entry.a, entry.b, rho_of(entry));
      }
    });
    of->for_each_untrained([&](const Pairs::Entry& entry) {
      studies[places.at(entry.layer_a)].set_untrained(entry.a, rho_of(entry));
    });
    return studies;
  }

  void add_rows(LayerScores& made, const Design& design, const Cell& layer, const LayerStudy& study,
                const Evidence& evidence, bool may_judge) const {
    const Interval possible_rho = of->has_sum() ? Interval{0, unbounded} : of->range;
    const Reading dimensionality = of->has_sum() ? study.self().reading(possible_rho) : Reading();
    std::vector<Cell> row{layer};
    dimensionality.append_to(row);
    study.reproducibility().reading({possible_rho.low, 1}).append_to(row);
    study.specificity().reading({0, unbounded}).append_to(row);
    evidence.drop.reading().append_to(row);
    evidence.untrained_likeness.append_to(row);
    row.push_back(evidence.p ? Cell(*evidence.p) : Cell());
    Cell& at_width = row.emplace_back();
    if (dimensionality.value && of->widths.contains(layer)) {
      at_width = *dimensionality.value > nearly_all * static_cast<double>(of->widths.at(layer));
    }
    row.insert(row.end(), {depth_of(of->depths_a, layer), of->method});
    row.push_back(may_judge && limits.are_given() ? Cell(to_string(evidence.classify(limits)))
                                                  : Cell());
    made.table("layers").add(row);

    for (std::size_t distance = 0; distance < design.distances.size(); ++distance) {
      row = design.cells(design.distances[distance]);
      row.insert(row.begin(), layer);
      study.at_distance(distance).reading(possible_rho).append_to(row);
      row.emplace_back(of->method);
      made.table("distances").add(row);
    }
  }

  Figure summaries_figure(const LayerScores& made) const {
    Figure figure{"summaries", fmt::format("Generality of each layer, by {}", made.method),
                  "The drop is the share of the similarity that is lost when the task changes. "
                  "Reproducibility is the similarity of replicates, as a share of a layer's with "
                  "itself."};
    std::vector<std::string> columns{"drop", "reproducibility"};
    if (of->is_distance) {
      columns.pop_back();
      figure.caption = "The measure is a distance. The drop is the share by which it grows when "
                       "the task changes.";
    }
    if (of->has_sum()) {
      columns.emplace_back("dimensionality");
      figure.caption += " Dimensionality is a layer's summed correlation with itself.";
      const Table& layers = made.table("layers");
      std::vector<Cell> full;
      for (const auto& row : layers.rows) {
        if (row[layers.index("at_width")] == Cell(true)) {
          full.push_back(row.front());
        }
      }
      figure.caption += full.empty() ? "" : " In " + name_layers(full) + " it has hit the width.";
    }
    for (const std::string& column : columns) {
      figure.panels.emplace_back(panel_by_layer({{"", &made}}, column)).title = "";
    }
    return figure;
  }

  Figure distance_figure(const LayerScores& made, const Design& design) const {
    const Table& table = made.table("distances");
    const auto joined = [&](const auto& row) {
      std::string text = to_short_text(row[1]);
      for (std::size_t i = 1; i < design.columns.size(); ++i) {
        text += ", " + to_short_text(row[1 + i]);
      }
      return text;
    };
    std::vector<Cell> distances;
    distances.reserve(table.rows.size());
    for (const auto& row : table.rows) {
      distances.push_back(design.columns.size() == 1 ? row[1] : Cell{joined(row)});
    }
    const Places places(distances);
    Panel panel{
        "", places.axis(joined(table.columns)), {of->is_distance ? "distance ρ" : "similarity ρ"}};
    for (std::size_t i = 0; i < table.rows.size(); ++i) {
      if (i == 0 || table.rows[i][0] != table.rows[i - 1][0]) {
        panel.series.push_back({"layer " + to_text(table.rows[i][0])});
      }
      add_point(panel.series.back(), places(distances[i]), read(table, table.rows[i], "rho"));
    }
    return {"distances",
            fmt::format("{} against the distance between tasks, by {}",
                        of->is_distance ? "Layers' distance" : "Similarity", made.method),
            "The mean over pairs of different networks. The line of a general layer is flat.",
            {panel}};
  }
};

} // namespace

STRATA_PLUGIN("analysis.generality", LayerGenerality);
