#include <strata/networks/model.hpp>

#include <fmt/format.h>

namespace {

struct GraftNetwork : strata::Stage<strata::Network> {
  static constexpr auto summary = "A trained network's first layers, with the rest made afresh.";
  static constexpr auto details =
      "The new network has the donor's architecture. Its fresh layers share no starting weights "
      "with the donor's. Train it, and give the models to `similarity.transfer`.";
  static constexpr auto example =
      "donor = \"@trained[x=$donor]\"\nlayers = \"$copied\"\nfreeze = true";

  strata::Input<strata::Model> donor;
  std::size_t layers = 1;
  bool freeze = true;

  void declare(strata::Schema& schema) override {
    schema.input("donor", donor, "The trained network to copy from.");
    schema.add("layers", layers, "How many hidden layers to copy.").at_least(1).required();
    schema.add(
        "freeze", freeze,
        "Whether training leaves the copied layers as they are. A later trainer can `thaw` them.");
  }

  void outline(strata::Network& network) const override {
    strata::at_key("donor", [&] { donor->require_layers(); });
    const std::size_t depth = donor->architecture->depth();
    if (layers > depth) {
      throw strata::ParameterError(
          "layers",
          strata::Error(strata::ErrorCode::out_of_range,
                        fmt::format("Cannot copy {} layers: the donor has {} hidden layers. In a "
                                    "pipeline that extends a base, set the axis `copied`.",
                                    layers, depth)));
    }
    network.methods = {fmt::format(
        "A trained network's first {{layers}} layers were copied into a fresh one, and {}.",
        freeze ? "frozen" : "left free")};
    network.blueprint = donor->blueprint;
    network.graft = {.donor = donor, .layers = layers, .frozen = freeze};
  }
};

} // namespace

STRATA_PLUGIN("network.graft", GraftNetwork);
