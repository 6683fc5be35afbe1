#pragma once

#include <strata/network.hpp>
#include <strata/networks/parameters.hpp>
#include <strata/networks/problem.hpp>

namespace strata {

/// A network with weights. It serves wherever a network does, and training then goes on from it.
class Model : public Network {
public:
  static constexpr std::optional<Kind> static_kind = Kind::model;
  static constexpr const char* described = "a model";
  Kind kind() const override { return Kind::model; }
  std::string description() const override { return described; }
  bool supersedes(const Value& input) const override;

  /// Sets `architecture`, and `parameters` to its blocks.
  void set_architecture(std::shared_ptr<const Architecture> built);
  /// The architecture that the weights fit. It is `architecture`, but for a model in pieces.
  std::shared_ptr<const Architecture> trained_architecture() const;
  bool is_in_pieces() const { return assemble != nullptr; }
  /// Throws Error, with a hint, if it is in pieces.
  void require_layers() const;

  /// The index of the checkpoint at a share of training. If there is none, it blames the key `at`.
  std::size_t checkpoint_at(double share) const;
  /// All weights, free and fixed.
  std::vector<double> weights(std::size_t checkpoint) const;
  std::vector<double> weights() const { return weights(checkpoints); }
  /// Where its training starts. The models that its blocks come from must have their content.
  std::vector<double> starting_weights() const;
  /// Whether each block goes back, through any number of models, to a random start that is known.
  bool knows_untrained_weights() const;
  /// Those starts. It needs only outlines.
  std::vector<double> untrained_weights() const;

  /// The outputs at a batch: a row for each.
  std::vector<double> predict(const Batch& batch, std::size_t checkpoint) const;
  std::vector<double> predict(const Batch& batch) const { return predict(batch, checkpoints); }
  /// Whether it has layers from a network that was trained on another problem.
  bool is_transfer() const;
  /// Whether its caveat is that of a donor which is not in the pipeline, as a loaded model's can
  /// be.
  bool has_donors_caveat() const;

  Input<Problem> problem;
  /// Of a model that solves many problems at once: which those are. Its outputs are each one's in
  /// turn, named by `member_output`, and its own `problem` is only a place to sample in.
  std::vector<Labels> members;
  std::shared_ptr<const Architecture> architecture;
  Parameters parameters;
  Input<Model> predecessor;    ///< The model whose training it goes on with, if any.
  std::size_t checkpoints = 0; ///< Evenly spaced through training. The start is one more.
  bool has_history = false;    ///< If not, as for a loaded model, only its last weights are known.
  bool is_checked = true;      ///< If not, it or its donor came from a file that has no status.
  /// If not, as for a PyTorch state without a problem, its coordinates' ranges are placeholders.
  bool has_domain = true;
  /// Of a model in pieces, whose size only training decides: its architecture for `content.pieces`.
  /// `architecture` then has no pieces, and tells only its inputs, outputs and derivatives.
  std::function<std::shared_ptr<const Architecture>(const std::vector<double>&)> assemble;
};

/// "u[12]", for the twelfth member.
inline std::string member_output(const std::string& unknown, std::size_t member) {
  return unknown + "[" + std::to_string(member + 1) + "]";
}

/// `problem` with the model's own features, in their order, and with its standardisation. That is
/// `problem` itself unless it is another data set. Throws Error if the features do not match.
Input<Problem> match_features(const Model& model, const Input<Problem>& problem);
/// The same, with the model's own classes too. Call it before a model meets any problem but its
/// own.
Input<Problem> match_problem(const Model& model, const Input<Problem>& problem);

/// Throws Error unless the model has the problem's inputs and outputs, and its derivatives.
void require_fit(const Model& model, const Problem& problem);

} // namespace strata
