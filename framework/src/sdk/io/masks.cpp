#include <strata/core/error.hpp>
#include <strata/io/masks.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <set>

namespace strata {
namespace {

using Dimensions = std::vector<std::size_t>;

/// Returns `dimensions` without those of size 1.
Dimensions squeeze_dimensions(Dimensions dimensions) {
  std::erase(dimensions, 1);
  return dimensions;
}

/// Returns whether each of the `size` lines of the square mask `values` has exactly one run of
/// ones. The strides select its rows or its columns as the lines.
bool has_contiguous_lines(const std::vector<double>& values, std::size_t size,
                          std::size_t line_stride, std::size_t element_stride) {
  for (std::size_t line = 0; line < size; ++line) {
    std::size_t run_count = 0;
    double previous = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const double value = values[line * line_stride + i * element_stride];
      run_count += value > previous ? 1 : 0;
      previous = value;
    }
    if (run_count != 1) {
      return false;
    }
  }
  return true;
}

/// Returns whether the square mask `array`, with these `values`, is tokens × inputs and not inputs
/// × tokens. The sequences are its rows or its columns, whichever each have exactly one run of
/// ones. If both or neither do, returns false for a mask that is symmetric or has a column of
/// zeros, and throws Error for any other.
bool is_square_mask_transposed(const StoredArray& array, const std::vector<double>& values) {
  const std::size_t size = array.dimensions[0];
  const bool has_contiguous_columns = has_contiguous_lines(values, size, 1, size);
  if (has_contiguous_lines(values, size, size, 1) != has_contiguous_columns) {
    return has_contiguous_columns;
  }
  bool is_symmetric = true;
  for (std::size_t column = 0; column < size; ++column) {
    bool is_empty = true;
    for (std::size_t row = 0; row < size; ++row) {
      is_symmetric = is_symmetric && values[row * size + column] == values[column * size + row];
      is_empty = is_empty && values[row * size + column] == 0;
    }
    if (is_empty) {
      return false; // As an input, this column would have no token.
    }
  }
  if (!is_symmetric) {
    throw Error(ErrorCode::ambiguous_format,
                fmt::format("The mask is [{0} × {0}], and could be inputs × tokens or tokens × "
                            "inputs. Give it as inputs × tokens × 1, as in `mask[:, :, None]`.",
                            size),
                array.get_error_fields());
  }
  return false;
}

/// Returns whether the mask `array`, with these `values`, is tokens × inputs and not inputs ×
/// tokens. Throws Error if it matches `layer` in neither orientation, or if the orientation is
/// ambiguous.
bool is_mask_transposed(const StoredArray& array, const std::vector<double>& values,
                        const Layer& layer) {
  if (layer.has_tokens && layer.points == layer.positions() &&
      array.dimensions == Dimensions{layer.points, layer.points}) {
    return is_square_mask_transposed(array, values);
  }
  if (const Dimensions& dimensions = array.dimensions;
      dimensions.size() == 4 &&
      Dimensions{dimensions[0], dimensions[1] * dimensions[2], dimensions[3]} ==
          Dimensions{layer.points, layer.shape.height, layer.shape.width}) {
    return false; // The layer's height includes its depth.
  }
  const Dimensions actual = squeeze_dimensions(array.dimensions);
  const Dimensions expected =
      squeeze_dimensions({layer.points, layer.shape.height, layer.shape.width});
  if (actual == expected) {
    return false;
  }
  if (layer.has_tokens && actual == squeeze_dimensions({layer.positions(), layer.points})) {
    return true;
  }
  ErrorFields fields = array.get_error_fields();
  fields["value"] = fmt::to_string(fmt::join(array.dimensions, " × "));
  fields["expected"] = fmt::to_string(fmt::join(expected, " × "));
  throw Error(ErrorCode::shape_mismatch,
              fmt::format("The mask is [{}], and layer {} needs [{}]: an entry for each {}.",
                          fields.at("value"), to_text(layer.name), fields.at("expected"),
                          layer.has_tokens ? "token of each sequence" : "position of each image"),
              fields);
}

/// Hashes of the token vectors of some sequences, by where in a sequence they occur.
struct TokenHashes {
  std::set<std::uint64_t> repeated_at_end; ///< At either end: decoders are padded on the left.
  std::set<std::uint64_t> in_interior;

  /// Hashes the tokens of `count` sequences of `layer`, from the index `first`.
  void add_sequences(const Layer& layer, std::size_t first, std::size_t count) {
    std::vector<double> values(count * layer.neurons());
    layer.read(first, count, values.data());
    const std::size_t token_count = layer.positions();
    for (std::size_t point = 0; point < count; ++point) {
      std::vector<std::uint64_t> hashes(token_count);
      for (std::size_t neuron = 0; neuron < layer.neurons(); ++neuron) {
        const double value = values[neuron * count + point] + 0.0; // Adding 0 converts -0 to 0.
        std::uint64_t& hash = hashes[neuron % token_count];
        hash = Random(hash).bits(std::bit_cast<std::uint64_t>(value));
      }
      add_sequence(hashes);
    }
  }

  /// Records the token `hashes` of one sequence, and removes their consecutive duplicates.
  void add_sequence(std::vector<std::uint64_t>& hashes) {
    if (hashes.front() == hashes[1]) {
      repeated_at_end.insert(hashes.front());
    }
    if (hashes.back() == hashes[hashes.size() - 2]) {
      repeated_at_end.insert(hashes.back());
    }
    hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
    for (std::size_t i = 1; i + 1 < hashes.size(); ++i) {
      in_interior.insert(hashes[i]);
    }
  }
};

} // namespace

std::shared_ptr<const Mask> read_mask(const StoredArray& array, const Layer& layer) {
  constexpr const char* convention = "A mask has 1 at real tokens and 0 at padding";
  const std::vector<double> values = array.read_finite_values();
  const auto invalid_entry =
      std::ranges::find_if(values, [](double value) { return value != 0 && value != 1; });
  if (invalid_entry != values.end()) {
    ErrorFields fields = array.get_error_fields();
    fields["value"] = fmt::to_string(*invalid_entry);
    throw Error(ErrorCode::out_of_range,
                fmt::format("Entry {} of the mask is {}. {}.", invalid_entry - values.begin() + 1,
                            *invalid_entry, convention),
                fields);
  }
  if (!std::ranges::contains(values, 1)) {
    throw Error(ErrorCode::missing_value, fmt::format("The mask has only zeros. {}.", convention),
                array.get_error_fields());
  }
  const bool is_tokens_by_inputs = is_mask_transposed(array, values, layer);
  auto mask = std::make_shared<Mask>();
  for (std::size_t point = 0; point < layer.points; ++point) {
    for (std::uint32_t position = 0; position < layer.positions(); ++position) {
      if (values[is_tokens_by_inputs ? position * layer.points + point
                                     : point * layer.positions() + position] == 1) {
        mask->kept.push_back(position);
      }
    }
    if (mask->kept.size() == mask->starts.back()) {
      ErrorFields fields = array.get_error_fields();
      fields["input"] = std::to_string(point + 1);
      throw Error(
          ErrorCode::missing_value,
          fmt::format("The mask excludes all of input {} (counting from 1). {}, so invert one "
                      "that marks the padding, as PyTorch's `key_padding_mask` does.",
                      point + 1, convention),
          fields);
    }
    mask->starts.push_back(mask->kept.size());
  }
  return mask;
}

// Sequences are often sorted by length, so this samples both ends of the file.
bool is_likely_padded(const Layer& layer) {
  constexpr std::size_t max_sequence_count = 32;
  constexpr std::size_t max_value_count = 1 << 21;
  if (!layer.has_tokens || layer.positions() < 2) {
    return false;
  }
  const std::size_t count = std::clamp<std::size_t>(max_value_count / layer.neurons(), 1,
                                                    std::min(max_sequence_count, layer.points));
  TokenHashes hashes;
  hashes.add_sequences(layer, 0, count);
  if (const std::size_t first = std::max(count, layer.points - count); first < layer.points) {
    hashes.add_sequences(layer, first, layer.points - first);
  }
  // A vector that also occurs between other tokens, as the zeros after a ReLU do, is data.
  return !std::ranges::includes(hashes.in_interior, hashes.repeated_at_end);
}

} // namespace strata
