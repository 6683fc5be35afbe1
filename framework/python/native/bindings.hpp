// The parts of the module strata._native. strata/_native.pyi has their signatures.
#pragma once

#include "convert.hpp"

#include <strata/core/value.hpp>

namespace strata::python {

void bind_runs(nb::module_& module);
void bind_figures(nb::module_& module);
void bind_models(nb::module_& module);

/// The figures of a stage's tasks, as data.
class Figures {
public:
  void add(const Labels& labels, std::vector<Figure> figures);
  /// As a report would choose and combine them.
  std::vector<Figure> chosen() const;

private:
  std::vector<Labelled<Value>> items_;
};

} // namespace strata::python
