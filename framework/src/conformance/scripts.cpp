// A script's general stage promises only what it declares, and that the cache may stand in for it.
#include "conformance/checks.hpp"

#include <algorithm>

namespace strata {
namespace {

void require_repeatable(const Subject& subject) {
  const Content first = call(subject.plugin, subject.parameters)->content;
  const Content second = call(subject.plugin, subject.parameters)->content;
  if (first.checkpoints != second.checkpoints ||
      !std::ranges::equal(first.tables, second.tables, {}, &Table::rows, &Table::rows)) {
    throw Error("Two runs differ. Seed its random numbers from a parameter.");
  }
}

} // namespace

std::vector<Check> script_checks(const Subject& subject) {
  return {{"it makes what it declares, and the same again",
           [subject] { require_repeatable(subject); }}};
}

} // namespace strata
