#pragma once

#include "pipeline/document.hpp"

#include <strata/core/schema.hpp>

namespace strata {

/// A pipeline's `[slurm]` table. What it leaves out is the cluster's default.
struct SlurmSettings {
  std::optional<std::string> partition, account, time, memory;
  std::size_t cores = 1;
  double batch_seconds = 300;
  std::size_t array_size = 1000;

  /// `table` may be null.
  static SlurmSettings read(const Node* table, Diagnostics& diagnostics);

  /// Bound to this object's members.
  Schema schema();
  /// Throws Error if the value is not allowed.
  void set(const std::string& key, const Setting& value);
};

} // namespace strata
