#pragma once

#include <zlib.h>

#include <filesystem>
#include <memory>
#include <streambuf>
#include <vector>

namespace strata {

/// A stream buffer over a file, which it decompresses if it is gzipped. It throws Error, without
/// the path, if the file is unreadable, corrupt or truncated.
class GzipBuffer : public std::streambuf {
public:
  explicit GzipBuffer(const std::filesystem::path& path);

  bool is_gzipped() const { return gzdirect(file_.get()) == 0; }
  /// Returns the next `count` bytes, or all remaining bytes if there are fewer.
  std::string read_bytes(std::size_t count);

private:
  int_type underflow() override;

  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::vector<char> block_;
};

} // namespace strata
