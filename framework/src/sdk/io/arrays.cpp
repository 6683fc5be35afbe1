// Detects an array file's format and opens it. The formats of one array are read here.
#include "sdk/io/formats.hpp"
#include "sdk/io/gzip.hpp"
#include "sdk/io/in_memory_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace strata {
namespace {

namespace fs = std::filesystem;

enum class FileFormat { npy, npz, safetensors, pickle, idx, table };

/// Returns the format of a file whose first bytes, after any gzip decompression, are `prefix`.
FileFormat detect_file_format(const std::string& prefix) {
  if (prefix.starts_with("\x93NUMPY")) {
    return FileFormat::npy;
  }
  if (prefix.starts_with("PK\3\4")) {
    return FileFormat::npz;
  }
  // Eight bytes hold the length of the JSON that follows.
  if (prefix.size() > 8 && prefix[7] == 0 && prefix[8] == '{') {
    return FileFormat::safetensors;
  }
  if (prefix.starts_with('\x80')) {
    return FileFormat::pickle;
  }
  return prefix.size() > 3 && prefix[0] == 0 && prefix[1] == 0 ? FileFormat::idx
                                                               : FileFormat::table;
}

/// Parses the IDX header in `prefix`: two zero bytes, a type, the rank, and then the dimensions as
/// big-endian 32-bit integers.
ArrayHeader parse_idx_header(const std::string& prefix) {
  constexpr std::size_t word_size = 4;
  static const std::map<char, ElementType> types{{8, {'u', 1}},        {9, {'i', 1}},
                                                 {11, {'i', 2, true}}, {12, {'i', 4, true}},
                                                 {13, {'f', 4, true}}, {14, {'f', 8, true}}};
  const std::size_t rank = static_cast<unsigned char>(prefix[3]);
  const std::size_t offset = word_size * (1 + rank);
  if (!types.contains(prefix[2]) || prefix.size() < offset) {
    throw Error(ErrorCode::unsupported_format,
                "it is in no format that strata reads: npy, npz, safetensors, IDX or CSV.");
  }
  ArrayHeader header{.type = types.at(prefix[2]), .offset = offset};
  for (std::size_t dimension = 1; dimension <= rank; ++dimension) {
    std::size_t size = 0;
    for (const char byte : std::string_view(prefix).substr(word_size * dimension, word_size)) {
      size = 256 * size + static_cast<unsigned char>(byte);
    }
    header.dimensions.push_back(size);
  }
  return header;
}

/// Reads the data columns of the text table at `path` into an array of rows × columns.
StoredArray open_table(const fs::path& path, const TableFormat& format) {
  CsvReader reader(path, {}, format);
  const std::vector<std::size_t> columns = reader.get_data_columns();
  std::vector<double> values;
  while (reader.read_row()) {
    for (const std::size_t column : columns) {
      values.push_back(reader.parse_number(column));
    }
  }
  reader.require_no_index_column(columns, values);
  const ArrayHeader header{.dimensions = {values.size() / columns.size(), columns.size()}};
  return header.make_array("", make_memory_source(std::move(values)));
}

/// Opens the file at `path`, or returns nothing if it is a text table.
std::optional<ArrayFile> open_binary_file(const fs::path& path) {
  GzipBuffer file(path);
  const std::string prefix = file.read_bytes(max_npy_header_bytes);
  const FileFormat format = detect_file_format(prefix);
  if (format == FileFormat::table) {
    return std::nullopt;
  }
  if (format == FileFormat::pickle) {
    throw make_pickle_error();
  }
  if (format == FileFormat::npy || format == FileFormat::idx) {
    const ArrayHeader header =
        format == FileFormat::npy ? parse_npy_header(prefix) : parse_idx_header(prefix);
    ByteSource source = file.is_gzipped() ? make_gzip_source(path, header.compute_file_size())
                                          : make_file_source(path);
    return ArrayFile{{header.make_array("", std::move(source))}};
  }
  if (file.is_gzipped()) {
    throw Error(ErrorCode::unsupported_format,
                "an npz or safetensors file cannot be read through gzip. Unpack it with gunzip.");
  }
  return format == FileFormat::npz ? open_npz(path) : open_safetensors(path);
}

/// Returns the error of the unreadable `array`, with its name, and with `subject` before that name.
Error make_unreadable_array_error(const ArrayFile::UnreadableArray& array,
                                  std::string_view subject) {
  Error error(array.error,
              fmt::format("{}'{}' cannot be read: {}", subject, array.name, array.error.what()));
  error.fields["name"] = array.name;
  return error;
}

/// Returns `error` with the field "file", if the arrays of `file` were read from a path.
Error add_file_field(const ArrayFile& file, Error error) {
  if (!file.arrays.empty() && !file.arrays[0].path.empty()) {
    error.fields["file"] = file.arrays[0].path.string();
  }
  return error;
}

/// Implements `open_arrays` for a `path` in the file system, but does not set the arrays' paths.
ArrayFile open_array_file(const fs::path& path, const TableFormat& format) {
  try {
    if (auto file = open_binary_file(path)) {
      if (file->arrays.empty()) {
        throw file->unreadable.empty() ? Error(ErrorCode::missing_value, "it holds no array.")
                                       : make_unreadable_array_error(file->unreadable[0], "");
      }
      return std::move(*file);
    }
  } catch (const Error& error) {
    throw add_file_context(path, error);
  }
  return {{open_table(path, format)}};
}

} // namespace

Error add_file_context(const fs::path& path, const Error& cause) {
  Error error(cause, fmt::format("{}: {}", path.string(), cause.what()));
  error.fields["file"] = path.string();
  return error;
}

Error make_pickle_error() {
  return {
      ErrorCode::unsupported_format,
      "it holds a pickle, which is never run. Save plain arrays, by numpy.savez or safetensors.",
      {{"value", "pickle"}}};
}

double ArrayHeader::compute_file_size() const {
  return static_cast<double>(offset) + std::accumulate(dimensions.begin(), dimensions.end(),
                                                       static_cast<double>(type.item_size),
                                                       std::multiplies());
}

StoredArray ArrayHeader::make_array(std::string name, ByteSource source) const {
  return {std::move(name), dimensions, type, std::move(source), offset, is_column_major};
}

const StoredArray& ArrayFile::at(const std::string& name) const {
  std::vector<std::string> names;
  for (const StoredArray& array : arrays) {
    if (array.name == name) {
      return array;
    }
    names.push_back(array.name);
  }
  const auto member = std::ranges::find(unreadable, name, &UnreadableArray::name);
  if (member != unreadable.end()) {
    throw add_file_field(*this, make_unreadable_array_error(*member, "The array "));
  }
  throw add_file_field(*this, make_unknown_name_error(
                                  fmt::format("The file has no array '{}'.", name), name, names));
}

const std::vector<StoredArray>& ArrayFile::get_all_arrays() const {
  for (const UnreadableArray& member : unreadable) {
    if (!member.is_text) {
      throw add_file_field(*this, make_unreadable_array_error(member, "The array "));
    }
  }
  return arrays;
}

const StoredArray& ArrayFile::get_single_array() const {
  if (get_all_arrays().size() != 1) {
    throw add_file_field(
        *this,
        Error(ErrorCode::ambiguous_format,
              fmt::format("The file holds {} arrays, '{}' and '{}' among them. Save the one that "
                          "is meant by itself, with numpy.save.",
                          arrays.size(), arrays.at(0).name, arrays.at(1).name),
              {{"value", std::to_string(arrays.size())}, {"expected", "1"}}));
  }
  return arrays[0];
}

bool is_table_file(const fs::path& path) {
  if (find_in_memory_file(path)) {
    return false;
  }
  try {
    return detect_file_format(GzipBuffer(path).read_bytes(max_npy_header_bytes)) ==
           FileFormat::table;
  } catch (const Error& error) {
    throw add_file_context(path, error);
  }
}

ArrayFile open_arrays(const fs::path& path, const TableFormat& format) {
  if (const auto entry = find_in_memory_file(path)) {
    return entry->file;
  }
  ArrayFile file = open_array_file(path, format);
  for (StoredArray& array : file.arrays) {
    array.path = path;
  }
  return file;
}

} // namespace strata
