#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace html {

std::string escaped(std::string_view text);
/// Escaped, with what is between backticks as code.
std::string prose(const std::string& text);
/// A paragraph for each that is not empty.
std::string paragraphs(const std::vector<std::string>& texts);
/// Nothing if it has no content.
std::string box(const char* kind, const std::string& content);
std::string base64(std::string_view bytes);

} // namespace html
