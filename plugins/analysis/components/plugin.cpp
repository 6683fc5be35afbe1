#include "canonical.hpp"

#include <strata/core/parallel.hpp>
#include <strata/networks/model.hpp>

#include <fmt/format.h>

namespace components {
namespace {

using namespace strata;

constexpr std::size_t picture_side = 40;
constexpr std::size_t most_rebuilt = 32;

Cell whole(std::size_t number) {
  return static_cast<std::int64_t>(number);
}

/// Adds a point to the series of this name in a panel.
void extend(Panel& panel, const std::string& name, std::size_t x, double y) {
  auto series = std::ranges::find(panel.series, name, &Series::name);
  Series& line = series == panel.series.end() ? panel.series.emplace_back(Series{name}) : *series;
  line.x.push_back(static_cast<double>(x));
  line.y.push_back(y);
}

struct Components : Stage<Findings> {
  static constexpr auto summary = "Draws neurons and canonical components, and measures them.";
  static constexpr auto details =
      "`components` has each one's `score` (its correlation), its `frequency` (cycles for each "
      "unit "
      "of length) and its `linearity` (the share of its variance that is linear in the "
      "coordinates). `rebuilt` has what the first components leave unexplained of each network's "
      "output. `spans` has the `overlap` of the leading components of `of` with those of each "
      "network in `others`: the mean squared cosine of their principal angles.";
  static constexpr auto example = "of = \"@activations[x=0.3, seed=1]\"\n"
                                  "against = \"@activations[x=0.6, seed=1]\"";

  Input<Activations> of, against;
  Gathered<Activations> others;
  double ridge = 1e-6;
  std::size_t components = 6;
  std::size_t neurons = 2;

  void declare(Schema& schema) override {
    schema.input("of", of, "A network's activations on a grid.");
    schema.input("against", against, "A second network. Without it, `of` meets itself.").optional();
    schema.input("others", others, "Networks whose leading components may span the same space.")
        .optional();
    schema.add("ridge", ridge, "The soft cut, as in `similarity.svcca`.").within(1e-10, 1);
    schema.add("components", components, "Leading components to draw, and to compare by span.")
        .within(1, 64);
    schema.add("neurons", neurons, "Single neurons to draw beside them.").at_most(64);
  }

  void require_match(const Activations& other, const char* key) const {
    at_key(key, [&] {
      require_same_points(*of, other);
      for (const Layer& layer : of->layers) {
        if (other.find(layer.name) == nullptr) {
          throw Error(fmt::format("It has no layer {}, which `of` has.", to_text(layer.name)));
        }
      }
    });
  }

  void outline(Findings& findings) const override {
    if (!of->points || !of->points->is_drawable()) {
      throw ParameterError("of", "Components are drawn over the domain, so the activations must be "
                                 "sampled on a `grid` in one or two coordinates.");
    }
    require_match(against ? *against : *of, "against");
    for (const auto& other : others.items) {
      require_match(*other.value, "others");
    }

    findings.methods = {"Layers' leading components were drawn over the domain."};
    auto& tables = findings.content.tables;
    tables.push_back({"components", {"layer", "component", "score", "frequency", "linearity"}});
    tables.push_back({"rebuilt", {"layer", "component", "unexplained_a", "unexplained_b"}});
    if (!others.items.empty()) {
      tables.push_back({"spans", {"layer", "overlap"}, columns_of(others.items.front().labels)});
    }
    findings.estimate.seconds =
        0.1 * static_cast<double>(of->layers.size() * (others.items.size() + 2));
  }

  Whitened<float> whiten(const Activations& network, const Cell& layer) const {
    return whiten_softly(*network.find(layer), ridge);
  }

  Panel picture(const arma::vec& values, std::string title) const {
    Panel panel = draw(*of->points, {values.memptr(), values.size()}, "", picture_side);
    panel.title = std::move(title);
    if (panel.map) {
      panel.map->diverging = true;
    }
    return panel;
  }

  Figure pictures(const Layer& layer, const Canonical& found) const {
    const std::string name = to_text(layer.name);
    Figure figure{"layer_" + name, "Neurons and components of layer " + name,
                  "Single neurons of the first network, if any are shown, then the leading "
                  "canonical components with their scores. Components have variance 1."};
    const arma::mat values = to_matrix(layer);
    for (std::size_t i = 0; i < std::min(neurons, layer.neurons()); ++i) {
      figure.panels.push_back(picture(values.col(i), fmt::format("Neuron {}", i + 1)));
    }
    for (std::size_t k = 0; k < std::min<std::size_t>(components, found.scores.size()); ++k) {
      figure.panels.push_back(picture(found.functions.col(k),
                                      fmt::format("Component {}: {:.4f}", k + 1, found.scores[k])));
    }
    return figure;
  }

  /// Points × outputs of the network that some activations come from.
  static arma::mat outputs(const Activations& network) {
    const Batch& batch = network.points->batch;
    arma::mat values(network.model->predict(batch));
    values.reshape(batch.points, values.size() / batch.points);
    return values;
  }

  void measure(const Cell& layer, const Canonical& found, Findings& findings,
               Figure& curves) const {
    const Points& points = *of->points;
    const arma::mat coordinates(points.batch.inputs.data(), points.batch.points, points.grid->axes);
    const Activations& b = against ? *against : *of;
    const bool has_outputs = of->model && b.model;
    const auto remainders = [&](const Activations& network) -> arma::vec {
      const arma::vec left = arma::sum(unexplained(found.functions, outputs(network)), 1);
      return left[0] > 0 ? arma::vec(arma::sqrt(left / left[0])) : left;
    };
    const arma::vec left_a = has_outputs ? remainders(*of) : arma::vec();
    const arma::vec left_b = has_outputs && against ? remainders(b) : left_a;
    const arma::mat nonlinear = unexplained(coordinates, found.functions);
    const std::string name = "layer " + to_text(layer);
    for (std::size_t k = 1; k <= found.scores.size(); ++k) {
      const arma::vec function = found.functions.col(k - 1);
      const double frequency = spatial_frequency(points, function);
      findings.table("components")
          .add({layer, whole(k), found.scores[k - 1], frequency,
                1 - nonlinear(nonlinear.n_rows - 1, k - 1) / nonlinear(0, k - 1)});
      extend(curves.panels[0], name, k, found.scores[k - 1]);
      extend(curves.panels[1], name, k, frequency);
      if (has_outputs) {
        findings.table("rebuilt").add({layer, whole(k), left_a[k], left_b[k]});
        extend(curves.panels[2], name, k, std::max(left_a[k], left_b[k]));
      }
    }
  }

  void compare_spans(Findings& findings, Task& task) const {
    const auto leading = [this](const Activations& network, const Cell& layer) {
      const auto whitened = whiten(network, layer);
      return canonical(whitened, whitened, components).functions;
    };
    for (const Layer& layer : of->layers) {
      const arma::mat own = leading(*of, layer.name);
      std::vector<double> overlaps(others.items.size());
      parallel_for(overlaps.size(), [&](std::size_t i) {
        task.progress(0.5);
        overlaps[i] = span_overlap(own, leading(*others.items[i].value, layer.name));
      });
      for (std::size_t i = 0; i < overlaps.size(); ++i) {
        if (others.items[i].value != of) {
          auto row = cells_of(others.items[i].labels);
          row.insert(row.end(), {layer.name, overlaps[i]});
          findings.table("spans").add(row);
        }
      }
    }
  }

  void run(Findings& findings, Task& task) const override {
    Figure curves{"measures", "The components, one by one",
                  "Each component's score and spatial frequency, and what the components up to it "
                  "leave unexplained of the networks' solutions (the worse of the two)."};
    curves.panels = {
        {"Score", {"component"}, {"correlation"}},
        {"Frequency", {"component"}, {"cycles per unit length"}},
        {"Rebuilding the solutions", {"components used"}, {"relative residual", true}}};
    for (const Layer& layer : of->layers) {
      task.progress(0);
      const auto a = whiten(*of, layer.name);
      const std::size_t most = std::max(components, most_rebuilt);
      const Canonical found =
          against ? canonical(a, whiten(*against, layer.name), most) : canonical(a, a, most);
      findings.content.figures.push_back(pictures(layer, found));
      measure(layer.name, found, findings, curves);
    }
    std::erase_if(curves.panels, [](const Panel& panel) { return panel.series.empty(); });
    findings.content.figures.push_back(std::move(curves));
    if (!others.items.empty()) {
      compare_spans(findings, task);
    }
  }
};

} // namespace
} // namespace components

STRATA_PLUGIN("analysis.components", components::Components);
