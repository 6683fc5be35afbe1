#pragma once

#include <strata/core/field.hpp>
#include <strata/networks/problem.hpp>

namespace strata {

/// A problem that knows a field at its test inputs.
class FieldTask : public Problem {
public:
  static constexpr const char* described = "a problem with a field, such as `data.field_task`";
  std::string description() const override { return described; }

  Layer field;
  FieldDomain domain;
};

} // namespace strata
