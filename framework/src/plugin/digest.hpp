#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>

namespace strata {

/// A 128-bit hash.
struct Digest {
  std::array<std::uint64_t, 2> words{};

  static Digest of(std::string_view bytes);
  /// Throws Error if the file cannot be read.
  static Digest of_file(const std::filesystem::path& path);

  /// Throws Error unless it is the text of `hex`.
  static Digest from_hex(std::string_view text);

  std::string hex() const;
  bool operator<(const Digest& other) const { return words < other.words; }
};

} // namespace strata
