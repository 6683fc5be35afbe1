// Validates and normalises UTF-8 text.
#pragma once

#include <string>

namespace strata {

/// Returns whether `text` is valid UTF-8 without a null character.
bool is_utf8_text(std::string_view text);
/// Converts `text` to Unicode's composed form (NFC), so that an é is the same bytes however it was
/// typed. Throws Error if `text` is not UTF-8.
void normalize_to_nfc(std::string& text);
/// Returns `text` under NFKC case folding, which is equal for texts that differ only in case.
/// Throws Error if `text` is not UTF-8.
std::string fold_case(const std::string& text);

} // namespace strata
