#pragma once

#include "pipeline/axes.hpp"

namespace strata {

/// The axis that all of `text` names, as "$x" or "${x}" do.
std::optional<std::string> whole_axis(std::string_view text);

/// Adds the axes that a value uses, at any depth, to `used`, and reports the unknown ones.
void find_axes(const Node& node, Axes& axes, std::set<std::size_t>& used, Diagnostics& diagnostics);
/// The same for text. Throws Error.
void find_axes(const std::string& text, Axes& axes, std::set<std::size_t>& used);

/// "$x" becomes the axis's value with its own type, and "${x}" its text. "$$" is a "$".
Setting interpolate(const Setting& value, const Axes& axes, const Assignment& at);

} // namespace strata
