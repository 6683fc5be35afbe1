#include <strata/pde.hpp>

#include <cmath>

namespace {

using namespace strata;

/// The loss u², with half of its true derivative.
class HalvedAdjoint : public Term {
public:
  void draw(const Random& /*random*/, std::uint64_t /*step*/, std::size_t /*points*/,
            Batch& batch) const override {
    batch = {1, {0.5}};
  }
  double loss(const Outputs<float>& outputs) const override { return square(outputs); }
  double loss(const Outputs<double>& outputs) const override { return square(outputs); }

private:
  template <class T> static double square(const Outputs<T>& outputs) {
    const T value = *outputs.values.at(0);
    if (outputs.adjoint) {
      std::fill_n(outputs.adjoint.at(0), outputs.adjoint.points, T{0});
      *outputs.adjoint.at(0) = value;
    }
    return value * value;
  }
};

struct FaultyProblem : Pde {
  static constexpr auto summary = "u″ = −u.";
  std::string fault = "none";

  void declare(Schema& schema) override { schema.add("fault", fault, "How to go wrong."); }

  void define(Equations& pde) const override {
    const Expr x = pde.interval({"x", 0, 1});
    const Expr u = pde.unknown("u");
    pde.require(d(u, x, x) == -u);
    pde.on("edge").require(u == sin(x) + (fault == "condition" ? 1e-4 : 0));
    pde.exact(u, fault == "given" ? given([](double at) { return at * std::sin(1); })
                                  : sin(fault == "solution" ? 1.001 * x : x));
  }

  void outline(Problem& problem) const override {
    Pde::outline(problem);
    if (fault == "gradient") {
      problem.terms.push_back(std::make_shared<HalvedAdjoint>());
    }
  }
};

} // namespace

STRATA_PLUGIN("fake.problem", FaultyProblem);
