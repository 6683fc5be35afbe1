#pragma once

#include <string_view>

/// The build makes these from the folder `page`, with embed.cmake.
namespace html {

extern const std::string_view style, script;
extern const std::string_view script_hash; ///< Its SHA-256, in hexadecimal.

} // namespace html
