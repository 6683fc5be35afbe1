#pragma once

#include <strata/reports/document.hpp>
#include <strata/reports/drawing.hpp>

namespace strata {

/// The part of `prepared` that a figure cannot be drawn without: it checks the sizes, and gives
/// each map its `range`.
void make_drawable(Figure& figure, const Restyling& restyling = {});

/// Calls `visit` on each text that `labels` can replace.
void for_each_text(Figure& figure, const std::function<void(std::string&)>& visit);

/// Throws ParameterError, with the nearest text, at a key that no figure has.
void require_matches(const Restyling& restyling, const std::vector<Section>& sections);

} // namespace strata
