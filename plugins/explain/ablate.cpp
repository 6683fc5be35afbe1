#include <strata/graphs/explainer.hpp>

#include <algorithm>

namespace {

using namespace strata;

struct Ablate : VertexExplainer {
  static constexpr auto summary =
      "Removes the vertices around a real one, one by one, and plots the confidence.";
  static constexpr auto details = "Each time it removes the vertex that it finds to lower the "
                                  "confidence in the predicted class most.";
  static constexpr auto example = "model = \"@trained\"\ncount = 5";

  std::size_t removals = 10;

  void declare(Schema& schema) override {
    VertexExplainer::declare(schema);
    schema.add("removals", removals, "The most vertices to remove.").within(1, 1000);
  }

  void outline(Findings& findings) const override {
    findings.estimate.seconds = 0.02 * static_cast<double>(vertices().size());
    findings.methods = {"Around each chosen vertex, up to {removals} others were removed in turn, "
                        "each time the one that lowered the confidence most."};
    findings.content.tables = {{"removals", {"vertex", "class", "step", "removed", "confidence"}}};
  }

  std::vector<Change> possible_removals(const Motif& motif, MotifScorer& scorer) const {
    MotifScorer::Gradient derivatives;
    scorer.score(motif, &derivatives);
    std::vector<Change> changes(motif.vertices);
    for (std::size_t i = 0; i < motif.edges.size(); ++i) {
      changes[motif.edges[i].first].effect -= derivatives.edges[i];
      changes[motif.edges[i].second].effect -= derivatives.edges[i];
    }
    for (std::size_t i = 1; i < motif.vertices; ++i) {
      changes[i].vertex = motif.origins[i];
      for (const Vertex other : neighbours(*graph().edges, motif.origins[i])) {
        changes[i].edges.insert(std::minmax(motif.origins[i], other));
      }
    }
    changes.erase(changes.begin());
    return changes;
  }

  Series explain(Vertex vertex, Table& table) const {
    const GraphTask& task = graph();
    MotifScorer scorer = scorer_at(vertex);
    Series curve{task.name(vertex)};
    const auto record = [&](const Cell& removed, double score) {
      table.add({curve.name, task.classes[scorer.target.index],
                 static_cast<std::int64_t>(curve.x.size()), removed, confidence(score)});
      curve.x.push_back(static_cast<double>(curve.x.size()));
      curve.y.push_back(confidence(score));
    };
    Edits edits;
    Motif motif = neighbourhood(task, vertex, reach());
    record({}, scorer.score(motif));
    while (curve.x.size() <= removals && motif.vertices > 1) {
      const Change made = apply_strongest(possible_removals(motif, scorer), vertex, scorer, edits);
      record(task.name(made.vertex), made.effect);
      motif = neighbourhood(task, vertex, reach(), edits);
    }
    return curve;
  }

  void run(Findings& findings, Task& task) const override {
    const auto chosen = vertices();
    Panel panel{"", {"vertices removed"}, {"confidence"}};
    for (const Vertex vertex : chosen) {
      task.progress(static_cast<double>(panel.series.size()) / static_cast<double>(chosen.size()));
      panel.series.push_back(explain(vertex, findings.table("removals")));
      panel.series.back().name.insert(0, "vertex ");
    }
    panel.series.resize(std::min<std::size_t>(panel.series.size(), 10));
    findings.content.figures = {{"ablation",
                                 "Confidence as vertices are removed",
                                 "A line for each of up to ten vertices: the confidence in its "
                                 "predicted class, as those around it are removed.",
                                 {panel}}};
  }
};

} // namespace

STRATA_PLUGIN("explain.ablate", Ablate);
