#include <strata/pde.hpp>

namespace {

struct Burgers : strata::Pde {
  static constexpr auto summary = "u_t + u·u_x = ν·u_xx: a front that travels at a steady speed.";
  static constexpr auto example = "viscosity = 0.05";
  double viscosity = 0.1;
  double speed = 0.5;

  void declare(strata::Schema& schema) override {
    schema.add("viscosity", viscosity, "ν. The front is about 4ν thick.").positive();
    schema.add("speed", speed, "The speed of the front, which starts at x = 0.").within(-1, 1);
  }

  void define(strata::Equations& pde) const override {
    const auto [x, t] = pde.box({"x", -1, 1}, {"t", 0, 1});
    const auto u = pde.unknown("u");
    const auto front = speed - tanh((x - speed * t) / (2 * viscosity));
    pde.require(d(u, t) + u * d(u, x) == viscosity * d(u, x, x));
    pde.on_all({"t.min", "x.min", "x.max"}).require(u == front);
    pde.exact(u, front);
  }
};

} // namespace

STRATA_PLUGIN("pde.burgers", Burgers);
