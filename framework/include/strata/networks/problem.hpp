#pragma once

#include <strata/core/points.hpp>
#include <strata/core/schema.hpp>
#include <strata/core/task.hpp>
#include <strata/networks/architecture.hpp>
#include <strata/networks/term.hpp>

#include <functional>

namespace strata {

struct DataSetVariants;
struct GraphTask;
class Equations;
class VerificationData;

/// A network's outputs at a batch: a row for each output.
using Predictor = std::function<std::vector<double>(const Batch&)>;

/// The error that a PDE's network must meet, and the evidence that may show that it does.
struct VerificationOptions {
  double error_limit = 0.05; ///< Relative to the solution's spread.
  bool verify = true;        ///< Whether to compute a reference solution if none is known.
  /// The solver's own error estimate. With `verify`, the reference solution may refute it.
  std::optional<double> own_estimate;
  bool draws = true; ///< Whether the assessment has figures.

  /// Declares the parameters `error_limit` and `verify`.
  void declare(Schema& schema);
  /// Declares only `error_limit`.
  void declare_limit(Schema& schema);
};

/// How well a network solves a problem, apart from its loss.
struct Assessment {
  std::vector<Cell> scores; ///< One for each of the problem's `score_names`.
  Status status = Status::unverified;
  std::string cause;              ///< Unless it is solved: "the error is 12%, and the limit 5%".
  std::string hint;               ///< Empty if the training is the cause.
  std::optional<double> error;    ///< Relative to the solution's spread, measured or estimated.
  std::optional<double> accuracy; ///< Of a classifier, on the test set.
  bool has_faded = false;         ///< The network varies far less than the solution does.
  std::vector<Figure> figures;
  /// If not null, a drawable grid on which the first figure gets a map of the residual too.
  std::shared_ptr<const Points> picture;
  std::vector<std::vector<Cell>> constants; ///< Rows of the table `constants`.
  std::vector<std::string> verdicts;        ///< Conclusions about the fitted unknowns.
};

/// Why a problem, as it is stated, has no unique solution to verify a network against.
struct ProblemDiagnostic {
  std::string cause; ///< "the equations are of order 1 in t, but no condition holds at its ends"
  std::string hint;
  bool is_proven = false; ///< Whether the solution is certainly not unique.
};

/// How a data stage turns raw values into a network's inputs: (raw − offset) · factor. It is empty
/// for a problem that does not say, such as a PDE.
struct Preprocessing {
  std::vector<std::string> features; ///< The inputs' names. Images have none.
  /// One of each for every feature, one for all pixels, or none if nothing is scaled.
  std::vector<double> offsets, factors;
  std::vector<std::string> layout; ///< The dimensions of the array that held the images.
  bool normalizes_rows = false;    ///< Each row is divided by the sum of its absolute values.

  double standardize(std::size_t feature, double raw) const {
    return factors.empty() ? raw : (raw - offsets[feature]) * factors[feature];
  }
  bool operator==(const Preprocessing&) const = default;
};

/// What a network is trained on. It is whole in its outline, and reads any data on demand.
class Problem : public Value {
public:
  static constexpr std::optional<Kind> static_kind = Kind::problem;
  static constexpr const char* described = "a problem";
  Kind kind() const override { return Kind::problem; }
  std::string description() const override { return described; }

  /// The highest derivative that any term needs.
  std::size_t order() const;

  std::uint64_t substance() const override { return statement.value_or(id()); }
  /// Two problems with one identity are the same mathematics, so a donor of one is no transfer on
  /// the other. It leaves out names, spelling, weights of terms and any known solution.
  std::uint64_t identity() const { return mathematics.value_or(substance()); }

  /// A hash of all that training sees, to the last bit. A plugin sets it if its parameters hold
  /// more than that, such as a known solution or the spelling of a file.
  std::optional<std::uint64_t> statement;
  std::optional<std::uint64_t> mathematics; ///< See `identity`.

  Shape input;
  std::vector<Coordinate> coordinates; ///< Empty if the inputs are not coordinates.
  Preprocessing preprocessing;         ///< Its batches hold the inputs after this.
  std::vector<std::string> outputs;
  bool has_constants = false; ///< Some of them are fitted constants, which get a table.
  std::vector<std::shared_ptr<const Term>> terms;
  Adapters adapters;
  double batch_bytes = 0; ///< What a training's batches hold besides their rows: a copy of a graph.
  std::shared_ptr<const GraphTask> graph;     ///< If its points are a graph's vertices.
  std::shared_ptr<const Equations> equations; ///< Of a PDE, less any known solution.
  std::shared_ptr<DataSetVariants> variants;  ///< Of a data set, for `match_problem`.
  /// Why no single smooth network can be trained on it, and what to do, if that is so.
  std::optional<std::string> needs_pieces;

  /// A grid with this many points a side, or else the problem's usual test points. A data set's
  /// have a row of targets for each output, as their batch's data.
  std::function<std::shared_ptr<const Points>(std::optional<std::size_t> side,
                                              std::optional<std::size_t> first)>
      sample;

  std::vector<std::string> score_names; ///< Columns of a model's summary: "error", "accuracy".
  std::map<std::string, std::string> score_display_names; ///< For `Table::display_names`.
  /// Scores predictions on a data set. It is null for a PDE, so call `assess_predictions`.
  std::function<Assessment(const Predictor&, const VerificationOptions&, Task&)> assess;
  /// Of a PDE: what the library `verification` needs to assess its networks.
  std::shared_ptr<const VerificationData> verification_data;
  /// Returns the reason why the problem's networks will be unverified, if any. It may be null.
  std::function<std::optional<ProblemDiagnostic>()> find_diagnostic;
};

} // namespace strata
