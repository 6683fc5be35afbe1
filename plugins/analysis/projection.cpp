#include <strata/findings/plotting.hpp>
#include <strata/networks/splice.hpp>
#include <strata/numerics/pca.hpp>
#include <strata/verification/scoring.hpp>

#include <fmt/format.h>

#include <set>

namespace {

using namespace strata;

/// The principal directions from the largest down, each scaled by 1 / √(λ + ε).
arma::mat whitening(const LayerSample& layer, double ridge) {
  const arma::mat gram = layer.centred.t() * layer.centred;
  auto [variances, directions] = compute_principal_components(gram);
  const double softening = ridge * gram.diag().max() + std::numeric_limits<float>::min();
  directions.each_row() /= arma::sqrt(variances + softening).t();
  return directions;
}

/// What a regression on the layer's parts along these directions gives back of it.
arma::mat projection(const LayerSample& layer, const arma::mat& directions) {
  return directions * (arma::pinv(layer.centred * directions) * layer.centred);
}

struct Projection : Stage<Findings> {
  static constexpr auto summary =
      "Keeps or removes a layer's leading components, and scores what is left.";
  static constexpr auto details =
      "After Raghu et al. (2017). Components are ranked by variance or, with `against`, by SVCCA "
      "with the same layer of that network. Nothing is retrained, and the layer keeps its mean. "
      "`scores` has a row for each `layer` and number of `components`, with the error, or a "
      "classifier's accuracy, "
      "when only those are `kept`, and when they are `removed`.";
  static constexpr auto example = "model = \"@trained[seed=1]\"\nagainst = \"@trained[seed=2]\"";

  Input<Model> model, against;
  std::vector<std::size_t> layers, components;
  double ridge = 1e-6;

  void declare(Schema& schema) override {
    schema.input("model", model, "The trained network.");
    schema.input("against", against, "Another, to rank the components by SVCCA.").optional();
    schema.add("layers", layers, "The hidden layers to try, one at a time. By default, all.")
        .at_least(1);
    schema
        .add("components", components, "How many to keep or remove. By default 1, 2, 4 and so on.")
        .at_least(1);
    schema.add("ridge", ridge, "As in `similarity.svcca`.").positive();
  }

  std::set<std::size_t> chosen_layers() const {
    std::set<std::size_t> chosen(std::from_range, layers);
    for (std::size_t layer = 1; layers.empty() && layer <= model->architecture->depth(); ++layer) {
      chosen.insert(layer);
    }
    return chosen;
  }

  /// More than a layer has count as all.
  std::set<std::size_t> counts_up_to(std::size_t width) const {
    std::set<std::size_t> counts;
    for (const std::size_t count : components) {
      counts.insert(std::min(count, width));
    }
    for (std::size_t count = 1; components.empty() && count < 2 * width; count *= 2) {
      counts.insert(std::min(count, width));
    }
    return counts;
  }

  void outline(Findings& made) const override {
    at_key("model", [&] { model->require_layers(); });
    for (const std::size_t layer : chosen_layers()) {
      at_key(layers.empty() ? "model" : "layers",
             [&] { require_joinable(against ? *against : *model, *model, layer); });
    }
    made.content.tables.push_back({"scores", {"layer", "components", "kept", "removed"}});
    made.estimate.seconds = 0.2;
  }

  arma::mat ranked_directions(const LayerSample& own, std::size_t layer,
                              const Batch& points) const {
    arma::mat directions = whitening(own, ridge);
    if (against) {
      const LayerSample other(*against, layer, points);
      arma::mat left;
      arma::vec correlations;
      arma::mat right;
      if (!arma::svd(left, correlations, right,
                     directions.t() * (own.centred.t() * other.centred) * whitening(other, ridge),
                     "std")) {
        throw Error(ErrorCode::not_finite,
                    "The singular value decomposition of the two layers' cross-covariance failed.");
      }
      directions *= left;
    }
    return directions;
  }

  void run(Findings& made, Task& task) const override {
    const Batch points = points_to_fit(*model);
    const std::string& score_name = model->problem->score_names.front();
    const bool is_error = score_name == "error";
    std::vector<Panel> panels{{"Only these are kept", {"components", true}, {score_name, is_error}},
                              {"These are removed", {"components", true}, {score_name, is_error}}};
    for (const std::size_t layer : chosen_layers()) {
      const LayerSample own(*model, layer, points);
      const arma::mat directions = ranked_directions(own, layer, points);
      for (Panel& panel : panels) {
        panel.series.push_back({fmt::format("layer {}", layer)});
      }
      for (const std::size_t count : counts_up_to(own.centred.n_cols)) {
        task.progress(static_cast<double>(layer - 1) /
                      static_cast<double>(model->architecture->depth()));
        const arma::mat kept = projection(own, directions.head_cols(count));
        const std::array<arma::mat, 2> maps{kept, arma::eye(arma::size(kept)) - kept};
        std::vector<Cell> row{static_cast<std::int64_t>(layer), static_cast<std::int64_t>(count)};
        for (std::size_t i = 0; i < maps.size(); ++i) {
          const Splice splice(model, layer, {own.means, maps.at(i), own.means}, model);
          const Assessment assessment = assess_model(splice.get_model(), {.draws = false}, task);
          row.push_back(assessment.error ? Cell(*assessment.error) : assessment.scores.front());
          add_point(panels[i].series.back(), static_cast<double>(count), {to_number(row.back())});
        }
        made.table("scores").add(row);
      }
    }
    made.content.figures = {{"projection", "What a layer's leading components do",
                             fmt::format("They are ranked by {}. One layer is changed at a time.",
                                         against ? "SVCCA with another network" : "variance"),
                             panels}};
  }
};

} // namespace

STRATA_PLUGIN("analysis.projection", Projection);
