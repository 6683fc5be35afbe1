#pragma once

#include "sdk/pde/known_solution.hpp"

namespace strata {

/// The data of one PDE that the library `verification` needs, and that takes no solver to compute.
/// `pose` stores it in `Problem::verification_data`. All members are thread-safe.
class VerificationData {
public:
  /// `equations` are those of `Problem::equations`, which lack the `known_solution`.
  VerificationData(std::shared_ptr<const Equations> equations,
                   std::shared_ptr<const KnownSolution> known_solution,
                   std::string scaling_caption);

  const KnownSolution& get_known_solution() const { return *known_solution_; }
  /// Returns whether at least one unknown has an exact or a reference solution.
  bool has_known_unknown() const { return has_known_unknown_; }
  /// Returns whether the known solution alone can verify a network. That requires it for every
  /// unknown without a gauge freedom, and is never true of an inverse problem.
  bool is_fully_known() const { return is_fully_known_; }

  /// Returns the result of `diagnose_well_posedness`, which is computed on first use.
  const std::optional<ProblemDiagnostic>& get_well_posedness_diagnostic() const;
  /// Returns the same, but nothing if `is_fully_known`, since the known solution then determines
  /// which solution is meant. This is the value of `Problem::find_diagnostic`.
  std::optional<ProblemDiagnostic> find_diagnostic() const;

  /// Returns the sentences that state the scales of the unknowns and residuals. They begin with a
  /// space, to be appended to the caption of an assessment's first figure.
  const std::string& get_scaling_caption() const { return scaling_caption_; }

  /// Returns the problem's verifier, which the first call creates with `make_verifier`. Its type is
  /// erased so that this library does not depend on `verification`. The verifier must not own this
  /// object, or neither would be destroyed.
  std::shared_ptr<const void>
  get_verifier(const std::function<std::shared_ptr<const void>()>& make_verifier) const;

private:
  std::shared_ptr<const Equations> equations_;
  std::shared_ptr<const KnownSolution> known_solution_;
  std::string scaling_caption_;
  bool has_known_unknown_ = false;
  bool is_fully_known_ = false;
  mutable std::once_flag diagnostic_once_, verifier_once_;
  mutable std::optional<ProblemDiagnostic> diagnostic_;
  mutable std::shared_ptr<const void> verifier_;
};

} // namespace strata
