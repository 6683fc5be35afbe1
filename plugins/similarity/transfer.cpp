#include <strata/core/words.hpp>
#include <strata/findings/transfer.hpp>
#include <strata/networks/scoring.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace {

using namespace strata;

using Models = std::vector<const Model*>;

/// The models that took over the same number of layers.
struct Recipients {
  Models selffers, transfers;
};

/// For each donor task, the models of each replicate. Those that share a donor are one replicate,
/// unless the task has no other donor.
std::vector<std::vector<Models>> by_replicate(const Models& models) {
  std::map<std::uint64_t, std::map<std::uint64_t, Models>> by_task;
  for (const Model* model : models) {
    const Model& donor = *model->graft->donor;
    by_task[donor.problem->identity()][donor.id()].push_back(model);
  }
  std::vector<std::vector<Models>> strata;
  for (const auto& [task, by_donor] : by_task) {
    std::vector<Models>& replicates = strata.emplace_back();
    for (const auto& [donor, recipients] : by_donor) {
      if (by_donor.size() > 1) {
        replicates.push_back(recipients);
        continue;
      }
      for (const Model* recipient : recipients) {
        replicates.push_back({recipient});
      }
    }
  }
  return strata;
}

/// Each replicate's mean of a column of the summary. Empty if any model lacks it.
Strata column_of(const Models& models, const std::string& column) {
  Strata strata;
  for (const std::vector<Models>& replicates : by_replicate(models)) {
    std::vector<double>& means = strata.emplace_back();
    for (const Models& replicate : replicates) {
      double& mean = means.emplace_back();
      for (const Model* model : replicate) {
        const auto value = to_number(summary_cell(*model, column));
        if (!value) {
          return {};
        }
        mean += *value / static_cast<double>(replicate.size());
      }
    }
  }
  return strata;
}

struct TransferScores : LayerScores {
  /// How badly a transfer does is what is measured, so its own caveat ends here.
  bool supersedes(const Value& input) const override {
    const auto* model = dynamic_cast<const Model*>(&input);
    return model != nullptr && model->is_transfer();
  }
};

struct Transfer : Stage<TransferScores> {
  static constexpr auto summary = "Yosinski's baseline: how much worse another task's layers do.";
  static constexpr auto details =
      "A selffer's donor was trained on the recipient's own problem, and a transfer's on another. "
      "Layer n's specificity is the mean final loss of the transfers of n layers over that of the "
      "selffers. The table also has those means, and those of their `error_estimate`. The 95% "
      "intervals need three seeds. With only one donor for a task, they hold for that donor.";
  static constexpr auto example = "of = \"@retrained\"\nover = [\"donor\", \"copied\", \"seed\"]";

  Gathered<Model> of;
  LayerLimits limits = transfer_limits;

  void declare(Schema& schema) override {
    schema.input("of", of, "Models trained from grafts, gathered over donors, depths and seeds.");
    limits.declare(schema, "specificity");
  }

  std::map<std::size_t, Recipients> by_layer() const {
    std::map<std::size_t, Recipients> layers;
    const Model& first = *of.items.front().value;
    for (const auto& [labels, model] : of.items) {
      if (!model->graft) {
        throw ParameterError("of",
                             "These models have no donor. Train them from a `network.graft`.");
      }
      if (model->problem->substance() != first.problem->substance() ||
          model->graft->frozen != first.graft->frozen ||
          model->architecture->weights() != first.architecture->weights()) {
        throw ParameterError(
            "over", fmt::format("The model at {} differs from the first in its problem, its "
                                "size or its freezing. Leave that axis out of `over`.",
                                to_text(labels)));
      }
      Recipients& recipients = layers[model->graft->layers];
      (model->is_transfer() ? recipients.transfers : recipients.selffers).push_back(model.get());
    }
    return layers;
  }

  void outline(TransferScores& findings) const override {
    outline_transfer(limits, findings);
    findings.methods = {
        "After Yosinski et al. (2014), a layer's specificity by transfer is the mean final loss on "
        "layers from another task, over that on layers from the same task."};
    if (limits.are_given()) {
      findings.methods.emplace_back(
          "By that it was general if its whole 95% interval was under {general_under}, and "
          "specific if it was over {specific_over}.");
    }
    findings.citations = {"Yosinski, J., Clune, J., Bengio, Y. and Lipson, H. (2014). How "
                          "transferable are features in deep neural networks? NeurIPS."};
    std::size_t replicates = of.items.size();
    for (const auto& [layer, recipients] : by_layer()) {
      if (recipients.selffers.empty() || recipients.transfers.empty()) {
        throw ParameterError("of",
                             fmt::format("No model has {} from a donor that was trained on {} "
                                         "problem. Gather donors of both kinds in `over`.",
                                         counted(layer, "layer"),
                                         recipients.selffers.empty() ? "its own" : "another"));
      }
      findings.layers.emplace_back(static_cast<std::int64_t>(layer));
      for (const Models* models : {&recipients.selffers, &recipients.transfers}) {
        for (const std::vector<Models>& of_task : by_replicate(*models)) {
          replicates = std::min(replicates, of_task.size());
        }
      }
    }
    for (const auto& item : of.items) {
      findings.subjects.push_back(item.value->graft->donor);
      findings.is_checked = findings.is_checked && item.value->is_checked;
    }
    if (const std::size_t depth = of.items.front().value->architecture->depth();
        to_number(findings.layers.back()) < static_cast<double>(depth)) {
      findings.notes.push_back(fmt::format(
          "Layers after {} of the {} are not tested. Add them to the axis of the graft's "
          "`layers`, which the bases call `copied`.",
          to_text(findings.layers.back()), depth));
    }
    if (replicates < fewest_replicates) {
      findings.notes.push_back(
          fmt::format("With {} no layer can be decided. That takes at least {}.",
                      counted(replicates, "seed"), fewest_replicates));
    }
  }

  void run(TransferScores& findings, Task& task) const override {
    std::vector<GraftResults> results;
    for (const auto& [layer, recipients] : by_layer()) {
      results.push_back({.selffer_losses = column_of(recipients.selffers, "loss"),
                         .transfer_losses = column_of(recipients.transfers, "loss"),
                         .selffer_errors = column_of(recipients.selffers, "error_estimate"),
                         .transfer_errors = column_of(recipients.transfers, "error_estimate")});
    }
    score_transfer(results, task.caveats(findings).empty(), findings);
    Figure figure{"specificity", "Specificity of each layer, by transfer",
                  fmt::format("The first layers come from a donor and are {}. A selffer's donor "
                              "had the same task, and a transfer's another. Specificity is the "
                              "ratio of their mean losses. Bands are 95% intervals.",
                              of.items[0].value->graft->frozen ? "frozen" : "trained on")};
    figure.panels.emplace_back(panel_by_layer({{"", &findings}}, "specificity")).title = "";
    for (const std::string quantity : {"loss", "error"}) {
      Panel both = panel_by_layer({{"selffers", &findings}}, "selffer_" + quantity);
      both.series.push_back(
          panel_by_layer({{"transfers", &findings}}, "transfer_" + quantity).series[0]);
      both.title = "";
      both.y = {"final " + quantity, true};
      if (!both.series[0].x.empty()) {
        figure.panels.push_back(both);
      }
    }
    findings.content.figures = {figure};
  }
};

} // namespace

STRATA_PLUGIN("similarity.transfer", Transfer);
