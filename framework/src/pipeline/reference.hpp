#pragma once

#include "pipeline/axes.hpp"

#include <map>

namespace strata {

/// "@stage[x=0.6, seed=$other]"
struct Reference {
  struct Pin {
    std::string name;
    AxisColumn column;
    Setting value;
    std::optional<AxisColumn> other; ///< In place of the value.
  };
  /// The stage that the reference names at some values of the axes in its name.
  struct Target {
    Assignment at;
    std::size_t stage;
  };

  std::string input; ///< The key that it is given to.
  SourceLocation location;
  std::vector<Target> targets;
  std::vector<Pin> pins;
};

/// `stages` has each stage's index by name. Throws Error.
Reference parse_reference(const std::string& text, Axes& axes,
                          const std::map<std::string, std::size_t>& stages);

} // namespace strata
