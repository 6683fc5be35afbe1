#include <strata/core/error.hpp>
#include <strata/io/npz.hpp>

#include <fmt/format.h>
#include <zip.h>

#include <array>
#include <memory>

namespace strata {
namespace {

/// Returns the header of `matrix` in version 1.0 of the npy format: a magic string, a length, and a
/// dict that pads all three to a multiple of 64 bytes.
std::string format_npy_header(const NamedMatrix& matrix) {
  constexpr char header_bytes = 128 - 10;
  const auto header = fmt::format("{{'descr': '<f8', 'fortran_order': True, 'shape': ({}, {}), }}",
                                  matrix.row_count, matrix.values.size() / matrix.row_count);
  std::string bytes{'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, header_bytes, 0};
  return bytes + fmt::format("{:<{}}\n", header, header_bytes - 1);
}

void require_zip_success(bool succeeded) {
  if (!succeeded) {
    throw Error(ErrorCode::limit_exceeded,
                "The npz file could not be written: the process is probably out of memory.");
  }
}

} // namespace

std::string to_npz(std::vector<NamedMatrix> matrices) {
  constexpr zip_uint16_t dos_epoch_date =
      0x21; // A fixed date, 1980-01-01, makes the bytes reproducible.
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  require_zip_success(archive != nullptr);
  zip_source_keep(memory.get());
  std::vector<std::string> headers(matrices.size());
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    headers[i] = format_npy_header(matrices[i]);
    std::string& header = headers[i];
    std::vector<double>& values = matrices[i].values;
    const std::array<zip_buffer_fragment_t, 2> fragments{
        {{reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
         {reinterpret_cast<zip_uint8_t*>(values.data()), values.size() * sizeof(double)}}};
    zip_source_t* source =
        zip_source_buffer_fragment(archive.get(), fragments.data(), fragments.size(), 0);
    require_zip_success(
        zip_file_add(archive.get(), (matrices[i].name + ".npy").c_str(), source, 0) >= 0 &&
        zip_set_file_compression(archive.get(), i, ZIP_CM_STORE, 0) == 0 &&
        zip_file_set_dostime(archive.get(), i, 0, dos_epoch_date, 0) == 0);
  }
  require_zip_success(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
  matrices.clear();
  zip_stat_t status;
  require_zip_success(zip_source_stat(memory.get(), &status) == 0 &&
                      zip_source_open(memory.get()) == 0);
  std::string bytes(status.size, '\0');
  require_zip_success(zip_source_read(memory.get(), bytes.data(), bytes.size()) ==
                      std::ssize(bytes));
  zip_source_close(memory.get());
  return bytes;
}

} // namespace strata
