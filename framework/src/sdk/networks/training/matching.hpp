#pragma once

#include <strata/networks/examples.hpp>

#include <mutex>

namespace strata {

/// A data set, and the problems that present it with other models' preprocessing and classes.
struct DataSetVariants {
  DataSet data;
  Input<Problem> source; ///< If this data set is itself a variant, the problem that it came from.
  std::mutex mutex;
  /// The tasks of a sweep share each variant, and so one copy of its examples.
  std::vector<std::weak_ptr<const Problem>> problems;
};

/// Whether both specify a preprocessing, and the two give one raw example different inputs.
bool has_conflicting_preprocessing(const Problem& first, const Problem& second);

} // namespace strata
