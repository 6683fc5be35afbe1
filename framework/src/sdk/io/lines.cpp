#include "sdk/io/lines.hpp"
#include "sdk/io/fields.hpp"
#include "sdk/io/unicode.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>

namespace strata::csv {
namespace {

constexpr std::size_t max_text_bytes = 1 << 30;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Returns whether a quoted field is open at the end of `text`. `is_quoted` says whether one is
/// open at its start. A quotation mark opens one only at the start of a field, so that in 5" is an
/// ordinary character.
bool ends_in_quotes(std::string_view text, bool is_quoted) {
  constexpr std::string_view field_delimiters = ",; \t";
  for (auto index = text.find('"'); index != std::string_view::npos;
       index = text.find('"', index + 1)) {
    if (!is_quoted) {
      is_quoted = index == 0 || field_delimiters.contains(text[index - 1]);
    } else if (text.substr(index).starts_with("\"\"")) {
      ++index;
    } else {
      is_quoted = false;
    }
  }
  return is_quoted;
}

} // namespace

void throw_at_line(const std::filesystem::path& path, std::size_t line_number, const Error& cause) {
  const std::string line = std::to_string(std::max<std::size_t>(line_number, 1));
  ErrorFields fields = cause.fields;
  fields["file"] = path.string();
  fields["line"] = line;
  throw Error(cause.code, fmt::format("{}:{}: {}", path.string(), line, cause.what()), fields);
}

void throw_ambiguous_line(const std::filesystem::path& path, const Line& line,
                          const std::string& key, std::string_view predicate) {
  const std::string excerpt(get_excerpt(line.text));
  ErrorFields fields{{"value", excerpt}};
  if (!key.empty()) {
    fields["key"] = key;
  }
  throw_at_line(
      path, line.number,
      Error(ErrorCode::ambiguous_format, fmt::format("'{}' {}", excerpt, predicate), fields));
}

LineReader::LineReader(std::filesystem::path path) : path_(std::move(path)) {
  try {
    buffer_ = std::make_unique<GzipBuffer>(path_);
  } catch (const Error& error) {
    throw_at_line(path_, 1, error);
  }
  stream_.rdbuf(buffer_.get());
  stream_.exceptions(std::ios::badbit); // Otherwise getline suppresses the buffer's exceptions.
}

bool LineReader::read_block() {
  block_offset_ = 0;
  block_.clear();
  try {
    std::getline(stream_, block_);
  } catch (const Error& error) {
    throw_at_line(path_, line_number_, error);
  }
  byte_count_ += block_.size() + 1;
  if (byte_count_ > max_text_bytes) {
    throw_at_line(path_, line_number_,
                  Error(ErrorCode::limit_exceeded,
                        "the text is over the limit of 1 GiB. Save it with numpy.save.",
                        {{"limit", std::to_string(max_text_bytes)}}));
  }
  return !stream_.fail();
}

bool LineReader::read_physical_line(std::string& text) {
  if (block_offset_ >= block_.size() && !read_block()) {
    return false;
  }
  const std::size_t end = std::min(block_.find('\r', block_offset_), block_.size());
  text.assign(block_, block_offset_, end - block_offset_);
  block_offset_ = end + 1;
  ++line_number_;
  if (line_number_ == 1 && text.starts_with(byte_order_mark)) {
    text.erase(0, byte_order_mark.size());
  }
  if (!is_utf8_text(text)) {
    throw_at_line(
        path_, line_number_,
        Error(ErrorCode::unsupported_format, "this is not UTF-8 text. Save it as \"CSV UTF-8\"."));
  }
  normalize_to_nfc(text);
  return true;
}

bool LineReader::read_line(Line& line) {
  if (!read_physical_line(line.text)) {
    return false;
  }
  bool is_quoted = !parse_comment(line.text) && ends_in_quotes(line.text, false);
  while (is_quoted) {
    std::string continuation;
    if (!read_physical_line(continuation)) {
      const std::string excerpt(get_excerpt(line.text));
      throw_at_line(path_, line_number_,
                    Error(ErrorCode::corrupt_file,
                          fmt::format("a quotation mark in '{}' is never closed.", excerpt),
                          {{"value", excerpt}}));
    }
    line.text += ' ' + continuation;
    is_quoted = ends_in_quotes(continuation, true);
  }
  line.number = line_number_;
  return true;
}

} // namespace strata::csv
