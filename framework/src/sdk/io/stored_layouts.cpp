#include <strata/core/error.hpp>
#include <strata/io/stored_layouts.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace strata {

StoredLayouts extract_stored_layouts(ArrayFile& file) {
  constexpr const char* array_name = "strata_layouts";
  const auto array = std::ranges::find(file.arrays, array_name, &StoredArray::name);
  if (array == file.arrays.end()) {
    return {};
  }
  std::string text;
  for (const double byte : array->read_finite_values()) {
    text.push_back(static_cast<char>(static_cast<std::uint8_t>(std::clamp(byte, 0.0, 255.0))));
  }
  const ErrorFields fields = array->get_error_fields();
  file.arrays.erase(array);
  StoredLayouts layouts;
  try {
    const auto document = nlohmann::json::parse(text);
    for (const auto& [name, entry] : document.items()) {
      StoredLayout& layout = layouts[name];
      entry.at("layout").get_to(layout.roles);
      if (entry.contains("mask")) {
        layout.mask_name = entry.at("mask").get<std::string>();
      }
    }
  } catch (const nlohmann::json::exception& error) {
    throw Error(ErrorCode::corrupt_file,
                fmt::format("The array '{}' is malformed: {}. Capture the layers again.",
                            array_name, error.what()),
                fields);
  }
  return layouts;
}

} // namespace strata
