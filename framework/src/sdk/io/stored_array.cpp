// Decodes the elements of a StoredArray, and maps its dimensions to the axes of a layer.
#include "sdk/io/formats.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <ranges>

namespace strata {
namespace {

/// Converts IEEE half precision, whose `bits` are a sign, five of exponent and ten of fraction.
/// Shifted into a float's fields, they give a number 2¹¹² times too small.
double decode_float16(std::uint16_t bits) {
  const double magnitude =
      std::bit_cast<float>(static_cast<std::uint32_t>(bits & 0x7FFF) << 13) * 0x1p112;
  constexpr double infinity_magnitude = 65536; // The largest exponent, with no fraction.
  if (magnitude >= infinity_magnitude) {
    return magnitude == infinity_magnitude ? INFINITY : NAN;
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

double decode_bool(std::uint8_t byte) {
  return byte != 0 ? 1 : 0;
}

double decode_bfloat16(std::uint16_t bits) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16);
}

template <class Stored> double cast_to_double(Stored value) {
  return static_cast<double>(value);
}

/// Converts `count` elements, which are `stride` elements apart in `input`, to contiguous `output`.
template <class Stored, double (*Convert)(Stored) = cast_to_double<Stored>>
void decode_elements(const char* input, std::size_t stride, std::size_t count, double* output) {
  for (std::size_t i = 0; i < count; ++i) {
    Stored value;
    std::memcpy(&value, input + i * stride * sizeof value, sizeof value);
    output[i] = Convert(value);
  }
}

/// The conversion of one element type, and that type's machine epsilon.
struct Decoder {
  void (*decode_elements)(const char*, std::size_t, std::size_t, double*);
  double epsilon = std::numeric_limits<double>::epsilon();
};

const std::map<std::pair<char, std::size_t>, Decoder> decoders{
    {{'f', 8}, {decode_elements<double>}},
    {{'f', 4}, {decode_elements<float>, 0x1p-23}},
    {{'f', 2}, {decode_elements<std::uint16_t, decode_float16>, 0x1p-10}},
    {{'V', 2}, {decode_elements<std::uint16_t, decode_bfloat16>, 0x1p-7}},
    {{'i', 8}, {decode_elements<std::int64_t>}},
    {{'i', 4}, {decode_elements<std::int32_t>}},
    {{'i', 2}, {decode_elements<std::int16_t>}},
    {{'i', 1}, {decode_elements<std::int8_t>}},
    {{'u', 8}, {decode_elements<std::uint64_t>}},
    {{'u', 4}, {decode_elements<std::uint32_t>}},
    {{'u', 2}, {decode_elements<std::uint16_t>}},
    {{'u', 1}, {decode_elements<std::uint8_t>}},
    {{'b', 1}, {decode_elements<std::uint8_t, decode_bool>}}};

constexpr std::size_t max_rank = 8;

/// Reverses the byte order of each element of `buffer`.
void swap_bytes(std::string& buffer, std::size_t element_bytes) {
  for (std::size_t i = 0; i < buffer.size(); i += element_bytes) {
    std::reverse(&buffer[i], &buffer[i + element_bytes]);
  }
}

enum Axis { points_axis, features_axis, depth_axis, height_axis, width_axis };
/// For each axis of a layer, the array's dimensions that it consists of.
using Axes = std::array<std::vector<std::size_t>, 5>;

/// Returns the axes that `roles` describes, or nothing unless it names the points, and names no
/// axis but the features twice.
std::optional<Axes> assign_axes(const std::vector<std::string>& roles) {
  static const std::map<std::string, Axis> axes_by_role{
      {"points", points_axis}, {"neurons", features_axis}, {"channels", features_axis},
      {"height", height_axis}, {"tokens", height_axis},    {"width", width_axis},
      {"depth", depth_axis}};
  Axes axes;
  for (std::size_t dimension = 0; dimension < roles.size(); ++dimension) {
    const auto role = axes_by_role.find(roles[dimension]);
    if (role == axes_by_role.end() ||
        (role->second != features_axis && !axes.at(role->second).empty())) {
      return std::nullopt;
    }
    axes.at(role->second).push_back(dimension);
  }
  return axes[points_axis].empty() ? std::nullopt : std::optional(axes);
}

} // namespace

const std::vector<std::string>& get_dimension_roles() {
  static const std::vector<std::string> roles{"points", "neurons", "channels", "height",
                                              "tokens", "width",   "depth"};
  return roles;
}

StoredArray::StoredArray(std::string name, std::vector<std::size_t> dimensions, ElementType type,
                         ByteSource source, std::size_t offset, bool is_column_major)
    : name(std::move(name)), dimensions(std::move(dimensions)), type(type),
      source_(std::move(source)), offset_(offset), is_column_major_(is_column_major) {
  if (!decoders.contains({type.kind, type.item_size})) {
    const std::string descriptor = fmt::format("{}{}", type.kind, type.item_size);
    throw Error(
        ErrorCode::unsupported_format,
        fmt::format("its type '{}' is not a real number type. Save it as float32.", descriptor),
        {{"value", descriptor}});
  }
  const double data_bytes = std::accumulate(this->dimensions.begin(), this->dimensions.end(),
                                            static_cast<double>(type.item_size), std::multiplies());
  if (data_bytes == 0) {
    throw Error(ErrorCode::missing_value,
                fmt::format("it is empty: its shape is [{}].", fmt::join(this->dimensions, " × ")));
  }
  if (this->dimensions.size() > max_rank) {
    throw Error(
        ErrorCode::limit_exceeded,
        fmt::format("it has {} dimensions, and the limit is {}.", this->dimensions.size(),
                    max_rank),
        {{"value", std::to_string(this->dimensions.size())}, {"limit", std::to_string(max_rank)}});
  }
  const double required_bytes = data_bytes + static_cast<double>(offset);
  if (required_bytes > static_cast<double>(source_.size)) {
    throw Error(
        ErrorCode::corrupt_file,
        fmt::format(
            "it is truncated: {} values need {:.0f} bytes, and it has {}. Write or copy it again.",
            fmt::join(this->dimensions, " × "), required_bytes, source_.size),
        {{"value", std::to_string(source_.size)},
         {"expected", fmt::format("{:.0f}", required_bytes)}});
  }
}

ErrorFields StoredArray::get_error_fields() const {
  ErrorFields fields{{"file", path.string()}, {"name", name}};
  std::erase_if(fields, [](const auto& field) { return field.second.empty(); });
  return fields;
}

std::size_t StoredArray::size() const {
  return std::accumulate(dimensions.begin(), dimensions.end(), std::size_t{1}, std::multiplies());
}

std::vector<std::size_t> StoredArray::get_storage_order() const {
  std::vector<std::size_t> order(dimensions.size());
  std::ranges::iota(order, 0);
  if (is_column_major_) {
    std::ranges::reverse(order);
  }
  return order;
}

std::vector<std::size_t>
StoredArray::compute_neuron_indices(std::size_t point_dimension,
                                    const std::vector<std::size_t>& strides) const {
  std::vector<std::size_t> indices{0};
  for (const std::size_t dimension : get_storage_order()) {
    const std::size_t count = dimension == point_dimension ? 1 : dimensions[dimension];
    std::vector<std::size_t> extended_indices;
    extended_indices.reserve(indices.size() * count);
    for (const std::size_t index : indices) {
      for (std::size_t i = 0; i < count; ++i) {
        extended_indices.push_back(index + i * strides[dimension]);
      }
    }
    indices = std::move(extended_indices);
  }
  return indices;
}

// The storage is outer × points × inner, so a range of points is one read per outer index.
void StoredArray::read_points(std::size_t point_dimension,
                              const std::vector<std::size_t>& neuron_indices,
                              std::size_t first_point, std::size_t point_count,
                              double* output) const {
  const auto order = get_storage_order();
  std::size_t inner_size = 1;
  for (auto it = std::ranges::find(order, point_dimension) + 1; it != order.end(); ++it) {
    inner_size *= dimensions[*it];
  }
  constexpr std::size_t cache_value_count = 1 << 15;
  constexpr std::size_t min_chunk_size = 64;
  const std::size_t max_chunk_size =
      std::min(point_count, std::max(cache_value_count / inner_size, min_chunk_size));
  std::string buffer(max_chunk_size * inner_size * type.item_size, '\0');
  const auto reader = source_.open_reader();
  const auto convert = decoders.at({type.kind, type.item_size}).decode_elements;
  for (std::size_t outer = 0; outer < neuron_indices.size() / inner_size; ++outer) {
    for (std::size_t chunk_start = 0; chunk_start < point_count; chunk_start += max_chunk_size) {
      const std::size_t chunk_size = std::min(max_chunk_size, point_count - chunk_start);
      reader(offset_ + (outer * dimensions[point_dimension] + first_point + chunk_start) *
                           inner_size * type.item_size,
             chunk_size * inner_size * type.item_size, buffer.data());
      if (type.is_big_endian) {
        swap_bytes(buffer, type.item_size);
      }
      for (std::size_t i = 0; i < inner_size; ++i) {
        convert(&buffer[i * type.item_size], inner_size, chunk_size,
                output + neuron_indices[outer * inner_size + i] * point_count + chunk_start);
      }
    }
  }
}

Layer StoredArray::make_layer(const std::vector<std::string>& roles) const {
  const std::optional<Axes> axes = assign_axes(roles);
  if (!axes || roles.size() != dimensions.size()) {
    throw Error(roles.empty() ? ErrorCode::layout_required : ErrorCode::shape_mismatch,
                fmt::format("The layout [{}] does not fit an array of {}. Name each dimension "
                            "once, one of them \"points\".",
                            fmt::join(roles, ", "), fmt::join(dimensions, " × ")),
                get_error_fields());
  }
  std::array<std::size_t, 5> extents{1, 1, 1, 1, 1};
  std::vector<std::size_t> strides(dimensions.size());
  std::size_t stride = 1;
  for (const Axis axis : {width_axis, height_axis, depth_axis, features_axis}) {
    for (const std::size_t dimension : axes->at(axis) | std::views::reverse) {
      extents.at(axis) *= dimensions[dimension];
      strides[dimension] = stride;
      stride *= dimensions[dimension];
    }
  }
  const std::size_t point_dimension = axes->at(points_axis).front();
  Layer layer{.name = name,
              .shape = {extents[features_axis], extents[depth_axis] * extents[height_axis],
                        extents[width_axis]},
              .points = dimensions[point_dimension],
              .epsilon = decoders.at({type.kind, type.item_size}).epsilon,
              .has_tokens = std::ranges::contains(roles, "tokens")};
  layer.read = [array = *this, point_dimension, strides](std::size_t first_point,
                                                         std::size_t point_count, double* output) {
    array.read_points(point_dimension, array.compute_neuron_indices(point_dimension, strides),
                      first_point, point_count, output);
  };
  return layer;
}

std::vector<double> StoredArray::read_finite_values() const {
  StoredArray view = *this;
  if (dimensions.empty() || !is_column_major_) {
    view.dimensions = {size()}; // Row-major storage is read as one contiguous range.
  }
  // The last dimension serves as the points, so its values are adjacent in the output.
  const std::size_t last_dimension = view.dimensions.size() - 1;
  std::vector<std::size_t> strides(view.dimensions.size());
  std::size_t stride = 1;
  for (std::size_t dimension = last_dimension; dimension > 0; --dimension) {
    strides[dimension - 1] = stride;
    stride *= view.dimensions[dimension - 1];
  }
  std::vector<double> values(size());
  view.read_points(last_dimension, view.compute_neuron_indices(last_dimension, strides), 0,
                   view.dimensions[last_dimension], values.data());
  if (const auto non_finite =
          std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
      non_finite != values.end()) {
    ErrorFields fields = get_error_fields();
    fields["value"] = fmt::to_string(*non_finite);
    throw Error(ErrorCode::not_finite,
                fmt::format("Entry {} of the array '{}' is {}.", non_finite - values.begin() + 1,
                            name, *non_finite),
                fields);
  }
  return values;
}

} // namespace strata
