// Plugins that break the promises of their kinds.
#include <strata/reporter.hpp>
#include <strata/trainer.hpp>

namespace fake {

struct Trainer : strata::Trainer {
  static constexpr auto summary = "Goes nowhere, and differently each time.";
  static constexpr auto example = "undeclared = 1";
  Trainer() : strata::Trainer(10, {}) {}

  void train(strata::Training& training) const override {
    static int runs = 0;
    std::vector<double> weights = training.start;
    weights[0] += 1e-9 * ++runs;
    for (std::size_t step = 1; step <= steps; ++step) {
      training.record<double>(step, 1, weights);
    }
  }
};

struct Network : strata::NetworkPlugin {
  static constexpr auto summary = "Needs a key that its example does not give.";
  std::size_t width = 0;

  void declare(strata::Schema& schema) override {
    schema.add("width", width, "Neurons.").required();
  }
  void define(strata::Blueprint& net) const override {
    net.output(net.layer(net.dense(strata::Blueprint::input(), width)));
  }
};

struct Reporter : strata::Reporter {
  static constexpr auto summary = "Writes raw text into the wrong file.";
  Reporter() : strata::Reporter("page", ".html") {}

  std::vector<strata::File> write(const std::string& /*title*/,
                                  const std::vector<strata::Section>& sections) const override {
    return {{"other.html", sections[0].conclusions.verdicts.at(0)}};
  }
};

} // namespace fake

STRATA_PLUGIN("fake.careless", fake::CARELESS);
