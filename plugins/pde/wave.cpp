#include <strata/pde.hpp>

namespace {

using strata::pi;

struct Wave : strata::Pde {
  static constexpr auto summary = "u_tt = c²·u_xx on a string with fixed ends, let go from rest.";
  static constexpr auto example = "speed = 2.0";
  double speed = 1;

  void declare(strata::Schema& schema) override {
    schema.add("speed", speed, "c, the speed at which waves travel along the string.").positive();
  }

  void define(strata::Equations& pde) const override {
    const auto [x, t] = pde.box({"x", 0, 1}, {"t", 0, 1});
    const auto u = pde.unknown("u");
    const auto shape = [](const strata::Expr& s) { return sin(pi * s) + sin(2 * pi * s) / 2; };
    pde.require(d(u, t, t) == speed * speed * d(u, x, x));
    pde.on("t.min").require(u == shape(x)).require(d(u, t) == 0);
    pde.on_all({"x.min", "x.max"}).require(u == 0);
    pde.exact(u, (shape(x - speed * t) + shape(x + speed * t)) / 2);
  }
};

} // namespace

STRATA_PLUGIN("pde.wave", Wave);
