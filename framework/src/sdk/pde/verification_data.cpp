#include "sdk/pde/verification_data.hpp"

#include "sdk/pde/structure.hpp"
#include "sdk/pde/well_posedness.hpp"

#include <strata/core/assert.hpp>

namespace strata {

VerificationData::VerificationData(std::shared_ptr<const Equations> equations,
                                   std::shared_ptr<const KnownSolution> known_solution,
                                   std::string scaling_caption)
    : equations_(std::move(equations)), known_solution_(std::move(known_solution)),
      scaling_caption_(std::move(scaling_caption)) {
  STRATA_ASSERT(equations_ && known_solution_);
  // An unknown with a gauge freedom, such as a pressure, is as accurate as those that it balances.
  const auto gauge_axes = find_gauge_axes(*equations_);
  bool are_all_known = true;
  for (std::size_t index = 0; index < equations_->unknowns.size(); ++index) {
    const bool is_known = known_solution_->is_known(index);
    has_known_unknown_ = has_known_unknown_ || is_known;
    are_all_known = are_all_known && (is_known || gauge_axes[index]);
  }
  // In an inverse problem, noise moves the best fit away from the known solution.
  is_fully_known_ = are_all_known && has_known_unknown_ && !equations_->is_inverse();
}

const std::optional<ProblemDiagnostic>& VerificationData::get_well_posedness_diagnostic() const {
  std::call_once(diagnostic_once_, [this] { diagnostic_ = diagnose_well_posedness(*equations_); });
  return diagnostic_;
}

std::optional<ProblemDiagnostic> VerificationData::find_diagnostic() const {
  return is_fully_known_ ? std::nullopt : get_well_posedness_diagnostic();
}

std::shared_ptr<const void> VerificationData::get_verifier(
    const std::function<std::shared_ptr<const void>()>& make_verifier) const {
  std::call_once(verifier_once_, [&] { verifier_ = make_verifier(); });
  return verifier_;
}

} // namespace strata
