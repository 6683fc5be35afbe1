#include <strata/stage.hpp>
#include <strata/verification/scoring.hpp>

namespace {

using namespace strata;

struct Evaluate : Stage<Findings> {
  static constexpr auto summary = "Scores a model on any problem, without training it.";
  static constexpr auto details =
      "`summary` is as a trainer's. The `loss` covers the problem's equations and conditions, but "
      "not its periodic or hard ones, which only a network that was trained on it has built in. A "
      "data set's test examples get the model's own standardisation, and their features and "
      "classes are matched by name.";
  static constexpr auto example = "model = \"@trained[x=0.0]\"\nproblem = \"@problem\"";

  Input<Model> model;
  Input<Problem> problem;
  VerificationOptions verification_options;

  void declare(Schema& schema) override {
    schema.input("model", model, "The trained network.");
    schema.input("problem", problem, "What to score it on.");
    verification_options.declare(schema);
  }

  void outline(Findings& findings) const override {
    at_key("model", [&] { require_fit(*model, *match_problem(*model, problem)); });
    add_score_tables(*problem, findings);
    findings.methods = {
        "Trained networks were scored on a further problem, without more training."};
    findings.estimate.seconds = 0.05;
  }

  void run(Findings& findings, Task& task) const override {
    score_model(*model, *match_problem(*model, problem), verification_options, task, findings);
  }
};

} // namespace

STRATA_PLUGIN("analysis.evaluate", Evaluate);
