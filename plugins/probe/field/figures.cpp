#include "figures.hpp"

#include <fmt/format.h>

namespace probe {
namespace {

using namespace strata;
using Style = Series::Style;

std::vector<double> listed(const arma::vec& values) {
  return {values.begin(), values.end()};
}

/// Functions over the domain: lines in one panel, or on a grid a heat map each.
void add_functions(Figure& figure, const Field& field, const std::string& title,
                   const std::vector<std::pair<std::string, arma::vec>>& functions) {
  const Shape& shape = field.layers[0].shape;
  const auto& z = field.domain.positions;
  Panel lines{title, {field.domain.name}, {"value"}};
  for (const auto& [name, values] : functions) {
    if (shape.width > 1) {
      const HeatMap map{"value",
                        shape.width,
                        shape.height,
                        {0, static_cast<double>(shape.width - 1)},
                        {0, static_cast<double>(shape.height - 1)},
                        {values.begin(), values.end()}};
      figure.panels.push_back({fmt::format("{}: {}", title, name), {"column"}, {"row"}, {}, map});
    } else {
      lines.series.push_back({name,
                              !field.domain.neighbours.empty() && std::ranges::is_sorted(z)
                                  ? Style::line
                                  : Style::points,
                              z, listed(values)});
    }
  }
  if (!lines.series.empty()) {
    figure.panels.push_back(std::move(lines));
  }
}

Panel embedding_panel(const FieldDomain& domain, arma::mat embedding) {
  embedding.resize(embedding.n_rows, 2);
  const Series points{.style = Style::points,
                      .x = listed(embedding.col(0)),
                      .y = listed(embedding.col(1)),
                      .shades = domain.positions,
                      .shade_label = domain.name};
  return {
      "Embedding of the domain", {"along basis function 1"}, {"along basis function 2"}, {points}};
}

} // namespace

Figure recovered_figure(const std::string& layer, const Field& field, const Layer& values,
                        const arma::mat& activations, const Targets& targets, const Fit& fit) {
  Figure figure{"recovered_" + layer, "Fields read from layer " + layer,
                fmt::format("For three {} that the probe was not fitted on.",
                            values.token ? "tokens" : "inputs")};
  const arma::uvec& held_out = targets.inputs[test];
  for (std::size_t i = 0; i < 3; ++i) {
    const arma::uword point = held_out[(2 * i + 1) * held_out.size() / 6];
    const Token token = values.token ? values.token(point) : Token{point};
    std::string title = fmt::format("Input {}", token.input + 1);
    if (values.token) {
      title += fmt::format(", token {}", token.position + 1);
    }
    add_functions(
        figure, field, title,
        {{"true", read_finite(values, point, 1).t()},
         {"recovered", ((activations.row(point) - fit.mean) * fit.weights + targets.mean).t()}});
  }
  return figure;
}

Figure geometry_figure(const std::string& layer, const Field& field, const Fit& fit,
                       const Topology& topology) {
  Figure figure{"geometry_" + layer, "How layer " + layer + " holds the field",
                "The whitened embedding is coloured by " + field.domain.name +
                    ". In its persistence diagram, what lies above the dashed line counts. A "
                    "continuous field gives even an untrained network the right topology, so only "
                    "R² shows what was learned."};
  figure.panels.push_back(embedding_panel(field.domain, fit.embedding));
  Panel diagram{"Persistence",
                {"birth (share of the diameter)"},
                {"death"},
                {{"components", Style::points},
                 {"loops", Style::points},
                 {"", Style::guide, {0, 1 - lasting}, {lasting, 1}}}};
  for (const Bar& bar : topology.bars) {
    diagram.series[bar.dimension].x.push_back(bar.birth);
    diagram.series[bar.dimension].y.push_back(bar.death);
  }
  figure.panels.push_back(diagram);
  std::vector<std::pair<std::string, arma::vec>> functions;
  for (std::size_t k = 0; k < std::min<std::size_t>(4, fit.basis.n_cols); ++k) {
    functions.emplace_back(fmt::format("k = {}", k + 1), fit.basis.col(k));
  }
  add_functions(figure, field, "Basis functions", functions);
  const arma::uword shown = std::min<arma::uword>(20, fit.shares.size());
  const auto ks = listed(arma::linspace(1, static_cast<double>(shown), shown));
  figure.panels.push_back({"Spectrum",
                           {"k"},
                           {"share", true},
                           {{"", Style::line_and_points, ks, listed(fit.shares.head(shown))}}});
  figure.panels.push_back({"R² from the first k",
                           {"k"},
                           {"R²"},
                           {{"", Style::line_and_points, ks, listed(fit.partial_r2.head(shown))}}});
  return figure;
}

} // namespace probe
