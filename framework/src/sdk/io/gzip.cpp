#include "sdk/io/gzip.hpp"

#include <strata/core/error.hpp>

namespace strata {
namespace {

constexpr unsigned block_bytes = 1 << 16;

} // namespace

GzipBuffer::GzipBuffer(const std::filesystem::path& path)
    : file_(gzopen(path.c_str(), "rb"), gzclose), block_(block_bytes) {
  if (!file_) {
    throw Error(ErrorCode::unreadable_file, "the file cannot be read.");
  }
}

GzipBuffer::int_type GzipBuffer::underflow() {
  const int count = gzread(file_.get(), block_.data(), block_bytes);
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) {
    throw Error(ErrorCode::unreadable_file, "the file cannot be read.");
  }
  if (status != Z_OK) {
    throw Error(ErrorCode::corrupt_file,
                "the gzip file is corrupt or truncated. Write or copy it again.");
  }
  setg(block_.data(), block_.data(), block_.data() + count);
  return count > 0 ? traits_type::to_int_type(block_[0]) : traits_type::eof();
}

std::string GzipBuffer::read_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(sgetn(bytes.data(), std::ssize(bytes)));
  sgetc(); // zlib tests the checksum only on reaching the end.
  return bytes;
}

} // namespace strata
