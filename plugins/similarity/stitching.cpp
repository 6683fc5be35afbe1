#include <strata/findings/transfer.hpp>
#include <strata/networks/splice.hpp>
#include <strata/verification/scoring.hpp>

#include <fmt/format.h>

namespace {

using namespace strata;

using ByTask = std::map<std::uint64_t, std::vector<Input<Model>>>;

ByTask by_task(const Gathered<Model>& models) {
  ByTask tasks;
  for (const auto& item : models.items) {
    tasks[item.value->problem->identity()].push_back(item.value);
  }
  return tasks;
}

AffineMap least_squares_map(const LayerSample& from, const LayerSample& to) {
  constexpr double ridge = 1e-12;
  arma::mat gram = from.centred.t() * from.centred;
  gram.diag() += ridge * arma::trace(gram) + std::numeric_limits<float>::min();
  return {from.means, arma::solve(gram, from.centred.t() * to.centred, arma::solve_opts::fast),
          to.means};
}

/// The model after `back`'s place, which is never `back` itself.
const Input<Model>& front_for(const std::vector<Input<Model>>& fronts, const Model& back,
                              std::size_t place) {
  const Input<Model>& next = fronts[(place + 1) % fronts.size()];
  return next->id() != back.id() ? next : fronts[(place + 2) % fronts.size()];
}

struct Stitching : Stage<LayerScores> {
  static constexpr auto summary =
      "Joins two networks at a layer, and scores the result. It trains nothing.";
  static constexpr auto details =
      "A layer of one network is mapped onto that of another by affine least squares, and the rest "
      "of the second runs on it. Each network of `onto` gets a front from every task in `of`. A "
      "layer's specificity is the mean error with other tasks' fronts, over that with another "
      "seed's of the same task. For classifiers it is the ratio of the losses. The table is that "
      "of "
      "`similarity.transfer`, and its 95% intervals need three seeds.";
  static constexpr auto example =
      "of = \"@trained\"\nonto = \"@trained[x=0.6]\"\nover = [\"x\", \"seed\"]";

  Gathered<Model> of, onto;
  LayerLimits limits;

  void declare(Schema& schema) override {
    schema.input("of", of, "The models that give the fronts, gathered over tasks and seeds.");
    schema.input("onto", onto, "Those that give the rest. By default, the same.").optional();
    limits.declare(schema, "specificity");
  }

  const Gathered<Model>& backs() const { return onto.items.empty() ? of : onto; }

  void outline(LayerScores& scores) const override {
    outline_transfer(limits, scores);
    scores.method = "stitching";
    scores.methods = {"Each layer of one network was mapped onto another's by affine least "
                      "squares, and the stitched network was scored (Lenc and Vedaldi 2015)."};
    scores.citations = {"Lenc, K. and Vedaldi, A. (2015). Understanding image representations by "
                        "measuring their equivariance and equivalence. CVPR."};
    const Model& first = *backs().items.front().value;
    at_key("of", [&] { first.require_layers(); });
    const std::size_t depth = first.architecture->depth();
    for (std::size_t layer = 1; layer <= depth; ++layer) {
      scores.layers.emplace_back(static_cast<std::int64_t>(layer));
    }
    for (const Gathered<Model>* side : {&of, &backs()}) {
      for (const auto& [labels, model] : side->items) {
        for (std::size_t layer = 1; layer <= depth; ++layer) {
          at_key("of", [&] { require_joinable(first, *model, layer); });
        }
        scores.subjects.push_back(model);
        scores.is_checked = scores.is_checked && model->is_checked;
      }
    }
    ByTask fronts = by_task(of);
    const bool has_others = fronts.size() > 1;
    for (const auto& [task, models] : by_task(backs())) {
      if (!has_others || fronts[task].size() < 2) {
        throw ParameterError("of", "Gather at least two tasks in `over`, and two seeds of each "
                                   "task that is stitched onto.");
      }
    }
    scores.estimate.seconds =
        0.002 * static_cast<double>(backs().items.size() * fronts.size() * depth);
  }

  static double badness(const Splice& splice, bool by_error, Task& task) {
    if (!by_error) {
      return splice.loss();
    }
    const Assessment assessment = assess_model(splice.get_model(), {.draws = false}, task);
    if (!assessment.error) {
      throw Error(fmt::format("A stitched network has no error to compare, since {}. {}",
                              assessment.cause, assessment.hint));
    }
    return *assessment.error;
  }

  void run(LayerScores& scores, Task& task) const override {
    const bool by_error = backs().items.front().value->problem->score_names.front() == "error";
    const ByTask fronts = by_task(of);
    std::vector<GraftResults> results(scores.layers.size());
    for (std::size_t layer = 1; layer <= results.size(); ++layer) {
      GraftResults& found = results[layer - 1];
      for (const auto& [own_task, models] : by_task(backs())) {
        std::vector<double>& own =
            (by_error ? found.selffer_errors : found.selffer_losses).emplace_back(models.size());
        std::vector<double>& others =
            (by_error ? found.transfer_errors : found.transfer_losses).emplace_back(models.size());
        const Batch points = points_to_fit(*models.front());
        for (std::size_t i = 0; i < models.size(); ++i) {
          task.progress(static_cast<double>(layer - 1) / static_cast<double>(results.size()));
          const LayerSample target(*models[i], layer, points);
          for (const auto& [fronts_task, candidates] : fronts) {
            const Input<Model>& front = front_for(candidates, *models[i], i);
            const AffineMap map = least_squares_map({*front, layer, points}, target);
            const double value = badness({front, layer, map, models[i]}, by_error, task);
            if (fronts_task == own_task) {
              own[i] = value;
            } else {
              others[i] += value / static_cast<double>(fronts.size() - 1);
            }
          }
        }
      }
    }
    score_transfer(results, task.caveats(scores).empty(), scores);
    Figure figure{"specificity", "Specificity of each layer, by stitching",
                  fmt::format("The {} of a network whose first layers come from another task, over "
                              "that with another seed's. Bands are 95% intervals.",
                              by_error ? "error" : "loss")};
    figure.panels.emplace_back(panel_by_layer({{"", &scores}}, "specificity")).title = "";
    scores.content.figures = {figure};
  }
};

} // namespace

STRATA_PLUGIN("similarity.stitching", Stitching);
