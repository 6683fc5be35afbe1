#include "sdk/io/unicode.hpp"

#include <strata/core/error.hpp>

#include <utf8proc.h>

#include <memory>

namespace strata {
namespace {

/// Returns `text` transformed by utf8proc's function `mapping`. Throws Error if it is not UTF-8.
std::string apply_unicode_mapping(const std::string& text,
                                  utf8proc_uint8_t* (*mapping)(const utf8proc_uint8_t*)) {
  const std::unique_ptr<void, void (*)(void*)> result(
      mapping(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free);
  if (!result) {
    throw Error(ErrorCode::unsupported_format, "The text is not UTF-8.");
  }
  return static_cast<const char*>(result.get());
}

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const unsigned char byte : text) {
    bits |= byte;
  }
  return bits < 0x80;
}

} // namespace

bool is_utf8_text(std::string_view text) {
  if (text.contains('\0')) {
    return false;
  }
  // Without a buffer, utf8proc_decompose only validates the text and counts its code points.
  return is_ascii(text) ||
         utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                            std::ssize(text), nullptr, 0, UTF8PROC_STABLE) >= 0;
}

void normalize_to_nfc(std::string& text) {
  if (!is_ascii(text)) {
    text = apply_unicode_mapping(text, utf8proc_NFC);
  }
}

std::string fold_case(const std::string& text) {
  return apply_unicode_mapping(text, utf8proc_NFKC_Casefold);
}

} // namespace strata
