#include <strata/networks/pool.hpp>

#include <strata/core/words.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace {

using namespace strata;

struct PoolNetwork : Stage<Pool> {
  static constexpr auto summary =
      "Layers of many trained networks, side by side as fixed features.";
  static constexpr auto details =
      "A linear output on top is all that a trainer moves. Give it to `train.least_squares`. The "
      "models may be rough, since what is solved on them is judged afresh.";
  static constexpr auto example = "of = \"@trained\"\nover = [\"x\", \"y\"]\nlayers = [3, 4]";

  Gathered<Model> of;
  std::vector<std::size_t> layers;

  void declare(Schema& schema) override {
    schema.input("of", of, "Models on one domain, gathered `over` their axes.");
    schema.add("layers", layers, "The hidden layers to take. By default, the last two.")
        .at_least(1);
  }

  std::set<std::size_t> chosen_layers() const {
    const std::size_t last = of.items.front().value->architecture->depth();
    if (layers.empty()) {
      return {std::max<std::size_t>(last, 2) - 1, std::max<std::size_t>(last, 1)};
    }
    return {std::from_range, layers};
  }

  void outline(Pool& pool) const override {
    const Labelled<Model>& first = of.items.front();
    pool.layers.assign_range(chosen_layers());
    for (const auto& [labels, model] : of.items) {
      at_key("of", [&] { model->require_layers(); });
      const std::string name = labels.empty() ? "The model" : "The model at " + to_text(labels);
      if (const std::size_t depth = model->architecture->depth(); pool.layers.back() > depth) {
        throw ParameterError("layers", Error(ErrorCode::out_of_range,
                                             fmt::format("{} has no layer {}, only 1 to {}.", name,
                                                         pool.layers.back(), depth)));
      }
      if (const auto difference = difference_in_inputs(
              *model, *first.value->problem, first.value->architecture->adapters.encoder.get())) {
        throw ParameterError("of",
                             Error(ErrorCode::shape_mismatch,
                                   fmt::format("{} and that at {} have different domains: {}.",
                                               name, to_text(first.labels), *difference)));
      }
      pool.donors.push_back(model);
    }
    pool.assemble();
    pool.methods = {fmt::format("The neurons of {} {} of {} were pooled as fixed features.",
                                plural(pool.layers.size(), "layer"), fmt::join(pool.layers, ", "),
                                counted(of.items.size(), "network"))};
  }
};

} // namespace

STRATA_PLUGIN("network.pool", PoolNetwork);
