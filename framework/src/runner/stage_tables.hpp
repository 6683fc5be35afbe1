#pragma once

#include "runner/files.hpp"

#include <strata/core/value.hpp>

namespace strata {

/// The tables of a stage's tasks, merged by name, with the tasks' axes in front. A merged table is
/// a copy, so one is made only on request.
class StageTables {
public:
  explicit StageTables(std::vector<Labelled<Value>> items);

  /// The merged tables without their rows.
  const std::vector<Table>& headers() const { return headers_; }
  std::size_t rows(const std::string& name) const;
  Table merged(const std::string& name) const;
  /// The text of `to_csv(merged(name))`, made a few thousand rows at a time.
  void write_csv(const std::string& name, const Append& append) const;

private:
  std::vector<Labelled<Value>> items_;
  std::vector<Table> headers_;
};

} // namespace strata
