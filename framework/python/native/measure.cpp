// A function of two arrays as a measure.
#include "plugins.hpp"

#include <strata/measure.hpp>

#include <nanobind/stl/pair.h>

namespace strata::python {
namespace {

MeasureTraits traits_of(nb::handle traits) {
  static const std::map<std::string, Invariance> invariances{
      {"none", Invariance::none},
      {"permutation", Invariance::permutation},
      {"rotation", Invariance::rotation},
      {"mixing", Invariance::mixing}};
  const auto [low, high] = attribute<std::pair<double, double>>(traits, "range");
  return {.method = attribute<std::string>(traits, "method"),
          .symmetric = attribute<bool>(traits, "symmetric"),
          .range = {low, high},
          .invariance = invariances.at(attribute<std::string>(traits, "invariance")),
          .ignores_scale = attribute<bool>(traits, "ignores_scale"),
          .ignores_shift = attribute<bool>(traits, "ignores_shift"),
          .most_points = attribute<std::optional<std::size_t>>(traits, "most_points"),
          .is_distance = attribute<bool>(traits, "is_distance")};
}

class FunctionMeasure : public Measure<arma::mat>, public TracedStage {
public:
  FunctionMeasure(Host& host, nb::handle description, Arguments arguments, MeasureTraits traits)
      : host_(host), description_(description), arguments_(std::move(arguments)),
        traits_(std::move(traits)) {}

  void declare(Schema& schema) override {
    Measure::declare(schema);
    arguments_.declare(schema);
  }

  MeasureTraits traits() const override { return traits_; }
  arma::mat prepare(const Layer& layer) const override { return to_matrix(layer); }

  /// The function gets copies, which it may change or keep.
  Similarity compare(const arma::mat& a, const arma::mat& b) const override {
    std::vector<double> first(a.begin(), a.end());
    std::vector<double> second(b.begin(), b.end());
    double value = 0;
    host_.ask([&] {
      value = nb::cast<double>(description_.attr("compare")(
          to_python(std::move(first), a.n_rows, a.n_cols),
          to_python(std::move(second), b.n_rows, b.n_cols), arguments_.given()));
    });
    return value;
  }

  std::string get_trace() const override {
    std::string trace;
    host_.ask(
        [&] { trace = nb::cast<std::string>(description_.attr("get_trace")(arguments_.given())); });
    return trace;
  }

  bool is_trace_current(const std::string& trace) const override {
    return validate_trace(host_, description_, arguments_, trace);
  }

private:
  Host& host_;
  nb::handle description_;
  Arguments arguments_;
  MeasureTraits traits_;
};

} // namespace

StageMaker measure_maker(Host& host, nb::handle description) {
  return [&host, description, arguments = Arguments(description),
          traits = traits_of(description.attr("traits"))] {
    return std::make_unique<FunctionMeasure>(host, description, arguments, traits);
  };
}

} // namespace strata::python
