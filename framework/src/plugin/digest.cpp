#include "plugin/digest.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include <charconv>
#include <fstream>

namespace strata {

Digest Digest::of(std::string_view bytes) {
  const auto hash = XXH3_128bits(bytes.data(), bytes.size());
  return {{hash.high64, hash.low64}};
}

Digest Digest::of_file(const std::filesystem::path& path) {
  std::error_code ignored;
  std::ifstream file;
  if (std::filesystem::is_regular_file(path, ignored)) {
    file.open(path, std::ios::binary);
  }
  if (!file.is_open()) {
    throw Error(ErrorCode::unreadable_file,
                fmt::format("There is no file {} that can be read.", path.string()));
  }
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  std::string buffer(1 << 16, '\0');
  while (file.read(buffer.data(), std::ssize(buffer)).gcount() > 0) {
    XXH3_128bits_update(&state, buffer.data(), file.gcount());
  }
  const auto hash = XXH3_128bits_digest(&state);
  return {{hash.high64, hash.low64}};
}

Digest Digest::from_hex(std::string_view text) {
  constexpr std::size_t digits = 16; // Of a word, and the base.
  Digest digest;
  if (text.size() == 2 * digits) {
    for (std::size_t word = 0; word < 2; ++word) {
      const std::string_view part = text.substr(word * digits, digits);
      std::from_chars(part.data(), part.data() + part.size(), digest.words[word], digits);
    }
  }
  if (digest.hex() != text) {
    throw Error(fmt::format("'{}' is no key of the cache.", text));
  }
  return digest;
}

std::string Digest::hex() const {
  return fmt::format("{:016x}{:016x}", words[0], words[1]);
}

} // namespace strata
