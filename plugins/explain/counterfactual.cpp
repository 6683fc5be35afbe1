#include <strata/graphs/explainer.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace {

using namespace strata;

struct Counterfactual : VertexExplainer {
  static constexpr auto summary =
      "A few edits to a vertex's real neighbourhood that change its class.";
  static constexpr auto details =
      "An edit removes an edge that the model sees, or joins the vertex to another that it sees. "
      "The search is greedy, so fewer edits may exist.";
  static constexpr auto example = "model = \"@trained\"\ncount = 100";

  std::size_t most_edits = 20;

  void declare(Schema& schema) override {
    VertexExplainer::declare(schema);
    schema.add("edits", most_edits, "The most edits to try for a vertex.").within(1, 1000);
  }

  void outline(Findings& findings) const override {
    findings.estimate.seconds = 0.01 * static_cast<double>(vertices().size());
    findings.methods = {"For each chosen vertex, up to {edits} edges were added or removed "
                        "greedily, until its class changed."};
    findings.content.tables = {{"summary", {"flipped", "median_edits"}},
                               {"vertices", {"vertex", "class", "new_class", "edits"}},
                               {"edits", {"vertex", "edit", "action", "from", "to", "confidence"}}};
  }

  /// An edge that could be added is given weight 0, which has a slope all the same.
  std::vector<Change> possible_edits(Motif motif, MotifScorer& scorer, const Edits& done) const {
    const auto joined = std::ranges::count(motif.edges, 0, &Edge::first);
    for (auto other = static_cast<Vertex>(joined + 1); other < motif.vertices; ++other) {
      motif.edges.emplace_back(0, other);
      motif.weights.push_back(0);
    }
    MotifScorer::Gradient derivatives;
    scorer.score(motif, &derivatives);
    std::vector<Change> changes;
    for (std::size_t i = 0; i < motif.edges.size(); ++i) {
      const Edge edge =
          std::minmax(motif.origins[motif.edges[i].first], motif.origins[motif.edges[i].second]);
      if (!done.contains(edge)) {
        changes.push_back({{edge}, (1 - 2 * motif.weights[i]) * derivatives.edges[i]});
      }
    }
    return changes;
  }

  /// The number of edits, if they changed the class.
  std::optional<std::size_t> explain(Vertex vertex, Findings& findings) const {
    const GraphTask& task = graph();
    MotifScorer scorer = scorer_at(vertex);
    Edits edits;
    Motif motif = neighbourhood(task, vertex, reach());
    std::size_t now = scorer.target.index;
    while (now == scorer.target.index && edits.size() < most_edits) {
      auto changes = possible_edits(motif, scorer, edits);
      if (changes.empty()) {
        break;
      }
      const Change made = apply_strongest(std::move(changes), vertex, scorer, edits);
      const auto [a, b] = *made.edges.begin();
      const bool existed = std::ranges::binary_search(neighbours(*task.edges, a), b);
      findings.table("edits").add({task.name(vertex), static_cast<std::int64_t>(edits.size()),
                                   existed ? "remove" : "add", task.name(a), task.name(b),
                                   confidence(made.effect)});
      motif = neighbourhood(task, vertex, reach(), edits);
      now = scorer.predicted_class(motif);
    }
    findings.table("vertices")
        .add({task.name(vertex), task.classes[scorer.target.index], task.classes[now],
              static_cast<std::int64_t>(edits.size())});
    return now == scorer.target.index ? std::nullopt : std::optional(edits.size());
  }

  void run(Findings& findings, Task& task) const override {
    const auto chosen = vertices();
    const auto total = static_cast<double>(chosen.size());
    std::vector<double> needed;
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      task.progress(static_cast<double>(i) / total);
      if (const auto edits = explain(chosen[i], findings)) {
        needed.push_back(static_cast<double>(*edits));
      }
    }
    std::ranges::sort(needed);
    const std::size_t count = needed.size();
    findings.table("summary").add(
        {static_cast<double>(count) / total,
         count > 0 ? Cell((needed[count / 2] + needed[(count - 1) / 2]) / 2) : Cell()});
    findings.content.verdicts = {fmt::format(
        "{} of {} vertices change their class within {} edits to the edges around them.", count,
        chosen.size(), most_edits)};
    if (count > 0) {
      findings.content.verdicts.front() +=
          fmt::format(" For half of those, {} or fewer are enough.", needed[(count - 1) / 2]);
    }
    Series flipped;
    for (std::size_t edits = 0; edits <= most_edits; ++edits) {
      flipped.x.push_back(static_cast<double>(edits));
      flipped.y.push_back(
          static_cast<double>(std::ranges::upper_bound(needed, flipped.x.back()) - needed.begin()) /
          total);
    }
    findings.content.figures = {
        {"flipped",
         "Edits that change a class",
         "The share of the vertices whose class has changed after each number of edits.",
         {{"", {"edits"}, {"share changed"}, {flipped}}}}};
  }
};

} // namespace

STRATA_PLUGIN("explain.counterfactual", Counterfactual);
