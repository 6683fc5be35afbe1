#include <strata/pde.hpp>

#include <cmath>

namespace {

using strata::pi;

struct Kovasznay : strata::Pde {
  static constexpr auto summary = "The steady Navier–Stokes flow behind a grid, after Kovasznay.";
  static constexpr auto example = "reynolds = 20";
  double reynolds = 40;

  void declare(strata::Schema& schema) override {
    schema.add("reynolds", reynolds, "The Reynolds number.").positive();
  }

  void define(strata::Equations& pde) const override {
    const auto [x, y] = pde.box({"x", -0.5, 1}, {"y", -0.5, 0.5});
    const auto u = pde.unknown("u");
    const auto v = pde.unknown("v");
    const auto p = pde.unknown("p");
    pde.require(u * d(u, x) + v * d(u, y) + d(p, x) == (d(u, x, x) + d(u, y, y)) / reynolds);
    pde.require(u * d(v, x) + v * d(v, y) + d(p, y) == (d(v, x, x) + d(v, y, y)) / reynolds);
    pde.require(d(u, x) + d(v, y) == 0);

    const double decay = reynolds / 2 - std::hypot(reynolds / 2, 2 * pi);
    const auto exact_u = 1 - exp(decay * x) * cos(2 * pi * y);
    const auto exact_v = decay / (2 * pi) * exp(decay * x) * sin(2 * pi * y);
    const auto exact_p = (1 - exp(2 * decay * x)) / 2;
    pde.on("edge").require(u == exact_u).require(v == exact_v);
    pde.on("x.max").require(p == exact_p);
    pde.exact(u, exact_u);
    pde.exact(v, exact_v);
    pde.exact(p, exact_p);
  }
};

} // namespace

STRATA_PLUGIN("pde.kovasznay", Kovasznay);
