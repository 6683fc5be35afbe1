#pragma once

#include <strata/core/figure.hpp>

namespace strata {

/// Throws Error, with a font to install, unless the system has `family`, and some font for each of
/// the figure's characters.
void require_fonts(const Figure& figure, const std::string& family);

} // namespace strata
