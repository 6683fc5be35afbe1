#include <strata/graphs/explainer.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

namespace {

using namespace strata;

/// The shares of a change in the score.
struct Attribution {
  std::vector<double> parts;
  double change = 0;

  double sum() const { return std::reduce(parts.begin(), parts.end()); }
};

/// A stretch of the line from the baseline to the real values, with the scores at its ends.
struct Stretch {
  double start = 0, end = 0, score_at_start = 0, score_at_end = 0;
  double score_at_middle = 0;
  double missed = 0; ///< By the midpoint rule, of the score's change.

  bool operator<(const Stretch& other) const { return std::abs(missed) < std::abs(other.missed); }
};

/// Integrates the gradient along the line from `baseline` to `values`, which are the motif's own,
/// by the midpoint rule. The stretch that misses most of its change is halved, until the parts add
/// up to the whole change within 1%.
Attribution integrate(const Motif& motif, std::vector<double>& values,
                      std::vector<double> MotifScorer::Gradient::* gradient,
                      const std::vector<double>& baseline, MotifScorer& scorer) {
  constexpr int first_stretches = 32;
  constexpr std::size_t most_stretches = 1 << 14;
  const std::vector<double> real = values;
  MotifScorer::Gradient derivatives;
  const auto score_at = [&](double share, MotifScorer::Gradient* slopes = nullptr) {
    std::ranges::transform(baseline, real, values.begin(),
                           [share](double from, double to) { return std::lerp(from, to, share); });
    return scorer.score(motif, slopes);
  };
  const double at_baseline = score_at(0);
  Attribution found{std::vector<double>(real.size()), score_at(1) - at_baseline};
  // With a sign of −1 it takes a stretch out again, which spares keeping each one's parts.
  const auto add = [&](Stretch stretch, double sign) {
    stretch.score_at_middle = score_at(std::midpoint(stretch.start, stretch.end), &derivatives);
    stretch.missed = stretch.score_at_end - stretch.score_at_start;
    for (std::size_t i = 0; i < real.size(); ++i) {
      const double part =
          (derivatives.*gradient)[i] * (real[i] - baseline[i]) * (stretch.end - stretch.start);
      found.parts[i] += sign * part;
      stretch.missed -= part;
    }
    return stretch;
  };
  std::priority_queue<Stretch> stretches;
  Stretch last{.score_at_end = at_baseline};
  for (int i = 1; i <= first_stretches; ++i) {
    const double end = static_cast<double>(i) / first_stretches;
    last = add({last.end, end, last.score_at_end, score_at(end)}, 1);
    stretches.push(last);
  }
  while (!(std::abs(found.sum() - found.change) <= 0.01 * std::abs(found.change) + 1e-4)) {
    if (stretches.size() == most_stretches) {
      throw Error(
          fmt::format("The attributions add up to {:.3g}, but the output changes by {:.3g}.",
                      found.sum(), found.change));
    }
    const Stretch worst = add(stretches.top(), -1);
    stretches.pop();
    const double middle = std::midpoint(worst.start, worst.end);
    stretches.push(add({worst.start, middle, worst.score_at_start, worst.score_at_middle}, 1));
    stretches.push(add({middle, worst.end, worst.score_at_middle, worst.score_at_end}, 1));
  }
  values = real;
  return found;
}

struct Attribute : VertexExplainer {
  static constexpr auto summary =
      "Which vertices, features and edges led to a prediction, by integrated gradients.";
  static constexpr auto details =
      "It shares out the predicted class's log-odds: among vertices and among features against "
      "every vertex having the mean features, and among edges against there being none.";
  static constexpr auto example = "model = \"@trained\"\nvertices = [\"ada\"]";

  std::size_t top = 10;

  void declare(Schema& schema) override {
    VertexExplainer::declare(schema);
    schema.add("top", top, "How many of the largest vertices, features and edges to list.")
        .at_least(1);
  }

  void outline(Findings& findings) const override {
    findings.estimate.seconds = 0.05 * static_cast<double>(vertices().size());
    findings.methods = {
        "The log-odds of each chosen vertex's class were shared out among vertices, features and "
        "edges by integrated gradients (Sundararajan et al. 2017)."};
    findings.citations = {"Sundararajan, M., Taly, A. and Yan, Q. (2017). Axiomatic attribution "
                          "for deep networks. ICML."};
    findings.content.tables = {
        {"totals",
         {"vertex", "class", "features_change", "features_sum", "edges_change", "edges_sum"}},
        {"attributions", {"vertex", "kind", "rank", "name", "attribution"}}};
  }

  std::vector<double> mean_features() const {
    const SparseGraph& features = *graph().features;
    std::vector<double> means(graph().feature_names.size());
    for (std::size_t i = 0; i < features.weights.size(); ++i) {
      means[features.neighbours[i]] +=
          features.weights[i] / static_cast<double>(graph().vertices());
    }
    return means;
  }

  /// Adds the parts that are largest in size to the table, and draws them.
  template <class Name>
  Panel list(Vertex vertex, const std::string& kind, const std::vector<double>& parts,
             const Name& name, Table& table) const {
    std::vector<std::size_t> order(parts.size());
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::size_t i) { return std::abs(parts[i]); });
    Panel panel{"", {kind}, {"log-odds"}, {{"", Series::Style::bars}}};
    for (std::size_t rank = 0; rank < std::min(top, order.size()); ++rank) {
      table.add({graph().name(vertex), kind, static_cast<std::int64_t>(rank + 1), name(order[rank]),
                 parts[order[rank]]});
      if (rank < 10) {
        panel.x.ticks.push_back({static_cast<double>(rank), name(order[rank])});
        panel.series[0].x.push_back(static_cast<double>(rank));
        panel.series[0].y.push_back(parts[order[rank]]);
      }
    }
    return panel;
  }

  std::vector<Panel> explain(Vertex vertex, const std::vector<double>& means,
                             Findings& findings) const {
    const GraphTask& task = graph();
    MotifScorer scorer = scorer_at(vertex);
    Motif motif = neighbourhood(task, vertex, reach());
    std::vector<double> average;
    for (const double mean : means) {
      average.insert(average.end(), motif.vertices, mean);
    }
    using Gradient = MotifScorer::Gradient;
    const auto features = integrate(motif, motif.features, &Gradient::features, average, scorer);
    const auto edges = integrate(motif, motif.weights, &Gradient::edges,
                                 std::vector<double>(motif.edges.size()), scorer);
    findings.table("totals").add({task.name(vertex), task.classes[scorer.target.index],
                                  features.change, features.sum(), edges.change, edges.sum()});
    std::vector<double> by_vertex(motif.vertices);
    std::vector<double> by_feature(means.size());
    for (std::size_t i = 0; i < features.parts.size(); ++i) {
      by_vertex[i % motif.vertices] += features.parts[i];
      by_feature[i / motif.vertices] += features.parts[i];
    }
    const auto name = [&](std::size_t i) { return task.name(motif.origins[i]); };
    Table& table = findings.table("attributions");
    return {
        list(
            vertex, "vertex", by_vertex,
            [&](std::size_t i) { return fmt::format("{} ({})", name(i), kind_of(motif, i, task)); },
            table),
        list(
            vertex, "feature", by_feature, [&](std::size_t i) { return task.feature_names[i]; },
            table),
        list(
            vertex, "edge", edges.parts,
            [&](std::size_t i) {
              return name(motif.edges[i].first) + "~" + name(motif.edges[i].second);
            },
            table)};
  }

  void run(Findings& findings, Task& task) const override {
    const auto chosen = vertices();
    const auto means = mean_features();
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      task.progress(static_cast<double>(i) / static_cast<double>(chosen.size()));
      auto panels = explain(chosen[i], means, findings);
      if (i == 0) {
        findings.content.figures = {
            {"attribution", "What led to the class of vertex " + graph().name(chosen[0]),
             "The largest shares of the log-odds. The table has the other vertices.",
             std::move(panels)}};
      }
    }
  }
};

} // namespace

STRATA_PLUGIN("explain.attribute", Attribute);
