// Reads npz, which is a zip of npy files.
#include "sdk/io/formats.hpp"

#include <fmt/format.h>
#include <zip.h>

namespace strata {
namespace {

std::shared_ptr<zip_t> open_zip(const std::filesystem::path& path) {
  zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  if (archive == nullptr) {
    throw Error(ErrorCode::corrupt_file,
                "it is a zip that is corrupt or truncated. Write or copy it again.",
                {{"file", path.string()}});
  }
  return {archive, zip_discard};
}

Error make_corrupt_member_error(const std::filesystem::path& path) {
  return {ErrorCode::corrupt_file,
          fmt::format("A member of {} is corrupt. Write it again.", path.string()),
          {{"file", path.string()}}};
}

/// Returns a reader of the member `index` of the archive at `path`. A compressed member can only be
/// read from its start.
ByteSource::Reader open_member_reader(const std::filesystem::path& path, std::size_t index) {
  const auto archive = open_zip(path);
  zip_file_t* handle = zip_fopen_index(archive.get(), index, 0);
  if (handle == nullptr) {
    throw make_corrupt_member_error(path);
  }
  const std::shared_ptr<zip_file_t> member(handle,
                                           [archive](zip_file_t* file) { zip_fclose(file); });
  return [member, path](std::size_t offset, std::size_t count, char* destination) {
    const bool is_positioned =
        offset == 0 || zip_fseek(member.get(), static_cast<zip_int64_t>(offset), SEEK_SET) == 0;
    if (!is_positioned ||
        zip_fread(member.get(), destination, count) != static_cast<zip_int64_t>(count)) {
      throw make_corrupt_member_error(path);
    }
  };
}

/// Returns the first `count` bytes of the member `index` of the archive at `path`.
std::string read_member_prefix(const std::filesystem::path& path, std::size_t index,
                               std::size_t count) {
  std::string bytes(count, '\0');
  open_member_reader(path, index)(0, count, bytes.data());
  return bytes;
}

ByteSource make_member_source(const std::filesystem::path& path, const zip_stat_t& member) {
  const std::size_t index = member.index;
  const std::size_t size = member.size;
  if (member.comp_method != ZIP_CM_STORE) {
    return make_inflated_source(path, static_cast<double>(size), [path, index, size] {
      return read_member_prefix(path, index, size);
    });
  }
  return {.size = std::min<std::size_t>(size, file_size(path)),
          .open_reader = [path, index] { return open_member_reader(path, index); }};
}

/// Adds the npy `member` of the archive at `path` to `file`, as an array or as unreadable.
void add_member(const std::filesystem::path& path, const zip_stat_t& member, ArrayFile& file) {
  const std::string name = std::filesystem::path(member.name).replace_extension();
  try {
    const std::size_t prefix_size = std::min<std::size_t>(member.size, max_npy_header_bytes);
    const ArrayHeader header =
        parse_npy_header(read_member_prefix(path, member.index, prefix_size));
    file.arrays.push_back(header.make_array(name, make_member_source(path, member)));
  } catch (const TextArrayError& error) {
    file.unreadable.push_back({.name = name, .error = error, .is_text = true});
  } catch (const Error& error) {
    file.unreadable.push_back({.name = name, .error = error});
  }
}

} // namespace

ArrayFile open_npz(const std::filesystem::path& path) {
  const auto archive = open_zip(path);
  ArrayFile file;
  bool has_pickle = false;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), index, 0, &member) != 0) {
      throw Error(ErrorCode::corrupt_file, "it is a zip that is corrupt. Write or copy it again.");
    }
    const std::string_view name = member.name;
    has_pickle = has_pickle || name.ends_with(".pkl");
    if (name.ends_with(".npy")) {
      add_member(path, member, file);
    }
  }
  if (file.arrays.empty() && file.unreadable.empty()) {
    throw has_pickle
        ? make_pickle_error()
        : Error(ErrorCode::unsupported_format, "it is a zip without npy arrays. Unpack it or, if "
                                               "it is a spreadsheet, save it as CSV.");
  }
  return file;
}

} // namespace strata
