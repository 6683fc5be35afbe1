#include <strata/pde.hpp>

namespace {

using strata::pi;

struct Helmholtz : strata::Pde {
  static constexpr auto summary = "Δu + k²u = 0 on a square, with a plane wave on its edge.";
  static constexpr auto details =
      "The solution is unique unless k² is (m² + n²)·π²/4 for whole m and n.";
  static constexpr auto example = "angle = 30";
  double k = 3;
  double angle = 0;

  void declare(strata::Schema& schema) override {
    schema.add("k", k, "The wave number.").positive();
    schema.add("angle", angle, "The direction of the wave, in degrees.");
  }

  void define(strata::Equations& pde) const override {
    const auto [x, y] = pde.box({"x", -1, 1}, {"y", -1, 1});
    const auto u = pde.unknown("u");
    const strata::Expr radians = angle * pi / 180;
    const auto wave = sin(k * (x * cos(radians) + y * sin(radians)));
    pde.require(d(u, x, x) + d(u, y, y) + k * k * u == 0);
    pde.on("edge").require(u == wave);
    pde.exact(u, wave);
  }
};

} // namespace

STRATA_PLUGIN("pde.helmholtz", Helmholtz);
