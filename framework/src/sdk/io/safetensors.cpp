// Reads safetensors: the length of a JSON header, that header, and then the tensors' bytes.
#include "sdk/io/formats.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cstring>

namespace strata {
namespace {

const std::map<std::string, ElementType> safetensors_types{
    {"F64", {'f', 8}}, {"F32", {'f', 4}}, {"F16", {'f', 2}}, {"BF16", {'V', 2}}, {"I64", {'i', 8}},
    {"I32", {'i', 4}}, {"I16", {'i', 2}}, {"I8", {'i', 1}},  {"U64", {'u', 8}},  {"U32", {'u', 4}},
    {"U16", {'u', 2}}, {"U8", {'u', 1}},  {"BOOL", {'b', 1}}};

/// Returns whether `a` precedes `b`, with runs of digits compared as numbers.
bool is_less_in_natural_order(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

/// Returns the tensor `name` that the header entry `item` describes. The tensors start at
/// `data_offset` in `source`.
StoredArray open_tensor(const std::string& name, const nlohmann::json& item,
                        const ByteSource& source, std::size_t data_offset) {
  const std::string type = item.at("dtype");
  if (!safetensors_types.contains(type)) {
    throw Error(ErrorCode::unsupported_format,
                fmt::format("it is of the type {}. Save it as float32.", type), {{"value", type}});
  }
  const std::size_t begin = item.at("data_offsets").at(0);
  return {name, item.at("shape"), safetensors_types.at(type), source,
          data_offset + std::min(begin, source.size)};
}

} // namespace

ArrayFile open_safetensors(const std::filesystem::path& path) {
  constexpr std::uint64_t max_header_bytes = 1 << 24;
  const ByteSource source = make_file_source(path);
  const ByteSource::Reader read = source.open_reader();
  std::uint64_t length = 0;
  read(0, sizeof length, reinterpret_cast<char*>(&length));
  std::string header(std::min(length, max_header_bytes), '\0');
  read(sizeof length, header.size(), header.data());
  ArrayFile file;
  std::vector<std::string> order; // The format stores no order, so `strata.capture` lists it.
  try {
    auto json = nlohmann::json::parse(header);
    if (const auto& metadata = json["__metadata__"]; !metadata.is_null()) {
      metadata.get_to(file.metadata);
    }
    json.erase("__metadata__");
    if (const auto order_entry = file.metadata.find("strata_order");
        order_entry != file.metadata.end()) {
      nlohmann::json::parse(order_entry->second).get_to(order);
    }
    for (const auto& [name, item] : json.items()) {
      try {
        file.arrays.push_back(open_tensor(name, item, source, sizeof length + length));
      } catch (const Error& error) {
        file.unreadable.push_back({.name = name, .error = error});
      }
    }
  } catch (const nlohmann::json::exception& error) {
    throw Error(ErrorCode::corrupt_file, fmt::format("its header is corrupt: {}", error.what()));
  }
  std::ranges::sort(file.arrays, is_less_in_natural_order, &StoredArray::name);
  std::ranges::stable_sort(file.arrays, {}, [&](const StoredArray& array) {
    return std::ranges::find(order, array.name) - order.begin();
  });
  return file;
}

} // namespace strata
