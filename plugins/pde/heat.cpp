#include <strata/pde.hpp>

namespace {

using strata::pi;

struct Heat : strata::Pde {
  static constexpr auto summary = "u_t = k·u_xx on a rod with cold ends, from two sine modes.";
  static constexpr auto example = "diffusivity = 0.1";
  double diffusivity = 0.05;

  void declare(strata::Schema& schema) override {
    schema.add("diffusivity", diffusivity, "k. The larger it is, the sooner the rod cools.")
        .positive();
  }

  void define(strata::Equations& pde) const override {
    const auto [x, t] = pde.box({"x", 0, 1}, {"t", 0, 1});
    const auto u = pde.unknown("u");
    const auto mode = [&, x = x, t = t](double n) {
      return sin(n * pi * x) * exp(-diffusivity * n * n * pi * pi * t);
    };
    pde.require(d(u, t) == diffusivity * d(u, x, x));
    pde.on("t.min").require(u == sin(pi * x) + sin(3 * pi * x) / 2);
    pde.on_all({"x.min", "x.max"}).require(u == 0);
    pde.exact(u, mode(1) + mode(3) / 2);
  }
};

} // namespace

STRATA_PLUGIN("pde.heat", Heat);
