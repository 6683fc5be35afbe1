// Parses the header of an npy file, which is a Python literal of a dict.
#include "sdk/io/formats.hpp"

#include <fmt/format.h>

#include <charconv>

namespace strata {
namespace {

[[noreturn]] void throw_corrupt_header_error() {
  throw Error(ErrorCode::corrupt_file,
              "its header is corrupt or truncated. Write or copy it again.");
}

/// Parses the tokens of a Python literal, with any whitespace between them.
class LiteralParser {
public:
  explicit LiteralParser(std::string_view text) : text_(text) {}

  /// Consumes `token` and returns true if it comes next.
  bool accept(std::string_view token) {
    skip_whitespace();
    const bool is_next = text_.starts_with(token);
    text_.remove_prefix(is_next ? token.size() : 0);
    return is_next;
  }

  /// Consumes `token`. Throws Error if it does not come next.
  void expect(std::string_view token) {
    if (!accept(token)) {
      throw_corrupt_header_error();
    }
  }

  /// Calls `parse_item` for each item up to `closing`. The last item may have a comma after it.
  template <class ParseItem> void parse_items(std::string_view closing, ParseItem parse_item) {
    while (!accept(closing)) {
      parse_item();
      if (!accept(",")) {
        expect(closing);
        return;
      }
    }
  }

  std::string_view parse_string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") {
      expect(quote);
    }
    const std::string_view value = text_.substr(0, text_.find(quote));
    text_.remove_prefix(value.size());
    expect(quote);
    return value;
  }

  bool parse_bool() {
    if (accept("True")) {
      return true;
    }
    expect("False");
    return false;
  }

  std::vector<std::size_t> parse_shape() {
    std::vector<std::size_t> shape;
    expect("(");
    parse_items(")", [&] {
      skip_whitespace();
      const auto [end, error] =
          std::from_chars(text_.data(), text_.data() + text_.size(), shape.emplace_back());
      if (error != std::errc()) {
        throw_corrupt_header_error();
      }
      text_.remove_prefix(end - text_.data());
      accept("L"); // Python 2's suffix of a long integer.
    });
    return shape;
  }

private:
  void skip_whitespace() {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size()));
  }

  std::string_view text_;
};

/// Parses a type descriptor from `parser`. One such as "<f4" has an optional byte order, the kind,
/// and the size in bytes.
ElementType parse_element_type(LiteralParser& parser) {
  if (parser.accept("[") || parser.accept("(")) {
    throw Error(ErrorCode::unsupported_format,
                "it holds records, and not a plain array of numbers.");
  }
  const std::string_view descriptor = parser.parse_string();
  const std::string_view code =
      descriptor.substr(std::min(descriptor.find_first_not_of("<>|="), descriptor.size()));
  if (code.starts_with('O')) {
    throw make_pickle_error();
  }
  if (code.starts_with('S') || code.starts_with('U')) {
    throw TextArrayError();
  }
  if (code.starts_with("M8") || code.starts_with("m8")) {
    throw Error(ErrorCode::unsupported_format,
                "it holds dates or durations. Save elapsed times as numbers.");
  }
  std::size_t size = 0;
  const char* end = code.data() + code.size();
  if (code.size() < 2 || std::from_chars(code.data() + 1, end, size).ptr != end) {
    throw Error(
        ErrorCode::unsupported_format,
        fmt::format("its type '{:.20}' is not a real number type. Save it as float32.", descriptor),
        {{"value", fmt::format("{:.20}", descriptor)}});
  }
  return {.kind = code[0], .item_size = size, .is_big_endian = descriptor.starts_with('>')};
}

} // namespace

// After six magic bytes and two of the version comes the header's length, little-endian: two bytes
// in version 1, and four in later ones.
ArrayHeader parse_npy_header(const std::string& prefix) {
  constexpr std::size_t length_offset = 8;
  if (prefix.size() < 12 || !prefix.starts_with("\x93NUMPY")) {
    throw Error(ErrorCode::corrupt_file, "it is not an npy array, or is truncated.");
  }
  const std::size_t start = prefix[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = start; i > length_offset; --i) {
    length = 256 * length + static_cast<unsigned char>(prefix[i - 1]);
  }
  std::optional<ElementType> type;
  std::optional<bool> is_column_major;
  std::optional<std::vector<std::size_t>> shape;
  LiteralParser parser(std::string_view(prefix).substr(start, length));
  parser.expect("{");
  parser.parse_items("}", [&] {
    const std::string_view key = parser.parse_string();
    parser.expect(":");
    if (key == "descr") {
      type = parse_element_type(parser);
    } else if (key == "fortran_order") {
      is_column_major = parser.parse_bool();
    } else if (key == "shape") {
      shape = parser.parse_shape();
    } else {
      throw_corrupt_header_error();
    }
  });
  if (!type || !is_column_major.has_value() || !shape) {
    throw_corrupt_header_error();
  }
  return {.dimensions = *shape,
          .type = *type,
          .offset = start + length,
          .is_column_major = *is_column_major};
}

} // namespace strata
