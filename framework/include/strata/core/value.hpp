#pragma once

#include <strata/core/figure.hpp>
#include <strata/core/memo.hpp>
#include <strata/core/status.hpp>
#include <strata/core/table.hpp>

#include <cstdint>
#include <memory>

namespace strata {

enum class Kind { problem, network, model, activations, findings, report };

/// "problem", "network", ...
std::string name_of(Kind kind);

struct File {
  std::string name; ///< A relative path.
  std::string bytes;
};

/// The reason for a Caveat.
enum class CaveatKind {
  unsolved,       ///< A network fails its problem, or its score is under the minimum.
  unverified,     ///< Nothing shows that a network solves its problem.
  untrained,      ///< A network took no training steps.
  partly_trained, ///< A network is sampled before the end of its training.
  shuffled,       ///< The points of the activations are permuted.
  inherited,      ///< A loaded model has layers of a donor that had a caveat.
  task_failed,    ///< The task that should have made the value failed.
};

/// The enumerator's name.
std::string to_string(CaveatKind kind);

/// Why no conclusion may be drawn from a value, or from anything that is made of it.
struct Caveat {
  std::string cause;       ///< "error 12%, over the limit of 5%"
  std::string hint;        ///< "Raise `steps`, or the network's `width`."
  bool is_control = false; ///< It is intended, as for an untrained network, and is no error.
  CaveatKind kind = CaveatKind::unsolved;
};

/// How the solver of a model terminated. Scoring reads it from the cache.
struct Termination {
  TerminationReason reason = TerminationReason::converged;
  double error_estimate = 1;
  std::string error_location; ///< A clause that says where the error is largest. It may be empty.
  std::optional<Caveat> data_misfit; ///< Set if the equations do not fit the measurements.
};

using Weights = std::variant<std::vector<float>, std::vector<double>>;

/// A value's numbers: all that a task computes, and all that the cache stores.
struct Content {
  std::vector<Table> tables; ///< An outline has their columns and no rows.
  std::vector<Figure> figures;
  std::vector<File> files;
  std::vector<Weights> checkpoints;
  std::vector<double>
      pieces; ///< Of a model in pieces: where they lie, which only training decides.
  std::vector<std::string> verdicts; ///< Conclusions, as sentences. Not shown under a caveat.
  std::optional<Caveat> caveat;
  std::optional<Termination> termination; ///< Of a model that an adaptive solver made.
  /// Of a scored model: one for each problem that it solves.
  std::vector<VerificationResult> verification_results;
};

/// What the scheduler plans with.
struct Estimate {
  double seconds = 0;
  double bytes = 0;
};

/// What a task makes. Planning creates it as an outline, and running the task or reading the cache
/// then fills its `content` in place.
///
/// Problems, networks and activations are views: they may keep their inputs and read those inputs'
/// content on demand. So the runner keeps an input's content for as long as such a view of it is in
/// use. Any other value may keep an input too, but after its own task only that input's outline,
/// tables and caveat are sure to be there.
///
/// An input asks for a class of value, and takes that class and those derived from it. A class that
/// inputs may ask for has its own `described` and `description`.
class Value {
public:
  static constexpr std::optional<Kind> static_kind = std::nullopt;
  static constexpr const char* described = "any value";

  // Defined in the library, since the members' code is slow to compile in every plugin.
  Value();
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;
  virtual ~Value();
  virtual Kind kind() const = 0;
  /// For messages: "a problem", "the pairs of a similarity measure".
  virtual std::string description() const { return described; }

  /// A hash of the task that makes it: its plugin's name, its parameters and its inputs'
  /// substances. It is the same on every machine and in every build, and is set before `outline`.
  std::uint64_t id() const { return id_; }
  /// What stands for the value in the ids of all that is made from it, and seeds their random
  /// streams. It is the id, unless that depends on more than they can see.
  virtual std::uint64_t substance() const { return id(); }
  /// Whether this value takes the place of that input, as a model does of the one whose training it
  /// goes on with. The input's own caveat then ends here, but not those behind it.
  virtual bool supersedes(const Value& /*input*/) const { return false; }

  /// Throws, with the nearest name, if there is no such table.
  Table& table(std::string_view name);
  const Table& table(std::string_view name) const;

  /// For an outline: something large to make on first use, which `release` frees.
  template <class T> std::shared_ptr<Memo<T>> memo(std::function<T()> make) {
    auto made = std::make_shared<Memo<T>>(std::move(make));
    forgetters_.emplace_back([made] { made->forget(); });
    return made;
  }
  /// For the runner, after the last use: frees the figures, the files and the weights.
  void release();

  Estimate estimate;
  std::vector<std::string>
      notes; ///< For the outline: what to tell the user before any work starts.
  /// For the outline: what the task does, as sentences for a paper's methods, and their sources.
  std::vector<std::string> methods, citations;
  /// For the outline: figures that are drawn only if a report shows them.
  std::function<std::vector<Figure>()> draw_on_demand;
  Content content;

private:
  friend class AnyStage;
  std::uint64_t id_ = 0;
  std::vector<std::function<void()>> forgetters_;
};

/// Tables and figures. `Pairs` and `LayerScores` are findings that other stages know how to read.
class Findings : public Value {
public:
  static constexpr std::optional<Kind> static_kind = Kind::findings;
  static constexpr const char* described = "findings";
  Kind kind() const override { return Kind::findings; }
  std::string description() const override { return "other findings"; }
};

/// Files whose names are relative to the results folder.
/// A stage that makes a report gathers every axis.
class Report : public Value {
public:
  static constexpr std::optional<Kind> static_kind = Kind::report;
  static constexpr const char* described = "a report";
  Kind kind() const override { return Kind::report; }
  std::string description() const override { return described; }

  std::string main_file; ///< The one to open, named in the outline.
};

/// An input of one value.
template <class T> using Input = std::shared_ptr<const T>;

template <class T> struct Labelled {
  Labels labels;
  Input<T> value;
};

/// An input of all the values along the axes in `over`, in the axes' order; one value without it.
/// Every item has the same label columns.
template <class T> struct Gathered {
  std::string stage; ///< Told to reporters only, since no other task may depend on a stage's name.
  std::vector<Labelled<T>> items;
  std::string title, note; ///< The stage's own, for reporters too.
};

} // namespace strata
