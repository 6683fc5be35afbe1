#include "pipeline/diagnostics.hpp"

#include <strata/core/table.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

namespace strata {
namespace {

constexpr std::size_t max_diagnostics_per_location = 3;
constexpr std::size_t max_diagnostics = 50;
constexpr std::size_t max_excerpt_columns = 160;

/// Returns `text` without its first `count` UTF-8 characters.
std::string_view skip_characters(std::string_view text, std::size_t count) {
  std::size_t at = 0;
  while (at < text.size() && (characters(text.substr(at, 1)) == 0 || count-- > 0)) {
    ++at;
  }
  return text.substr(at);
}

/// Returns the source text from the start of the line of `location` to its end.
std::string_view get_text_from_line(const SourceLocation& location) {
  std::string_view rest = location.source->text;
  for (std::size_t line = 1; line < location.line; ++line) {
    rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
  }
  return rest;
}

/// Returns the line of `location`, and a second line with carets under its range.
std::string format_excerpt(const SourceLocation& location) {
  std::string_view line = get_text_from_line(location);
  line = line.substr(0, line.find_first_of("\r\n"));
  const std::size_t skipped =
      location.column > max_excerpt_columns ? location.column - max_excerpt_columns / 2 : 0;
  line = skip_characters(line, skipped);
  const std::string shown = printable(
      std::string(line.substr(0, line.size() - skip_characters(line, max_excerpt_columns).size())));
  return fmt::format("{:>5} | {}\n      | {:{}}{:^<{}}", location.line, shown, "",
                     location.column - 1 - skipped, "",
                     std::min(location.length, max_excerpt_columns));
}

/// Sets the `stage` and the `key` of `diagnostic` from `key_path`, which may be null.
void set_stage_and_key(const KeyPath* key_path, Diagnostic& diagnostic) {
  std::vector<const KeyPath*> components;
  for (; key_path != nullptr; key_path = key_path->parent.get()) {
    components.insert(components.begin(), key_path);
  }
  const bool is_in_stage =
      components.size() >= 2 && components[0]->component == "stage" && !components[1]->is_index;
  if (is_in_stage) {
    diagnostic.stage = components[1]->component;
  }
  for (const KeyPath* path : std::span(components).subspan(is_in_stage ? 2 : 0)) {
    if (path->is_index) {
      diagnostic.key += '[' + path->component + ']';
    } else {
      diagnostic.key += (diagnostic.key.empty() ? "" : ".") + path->component;
    }
  }
}

/// Returns the text of a BadPipeline: the formatted `diagnostics`, or only their messages if they
/// have no locations.
std::string format_exception_text(const std::vector<Diagnostic>& diagnostics) {
  if (diagnostics.at(0).location) {
    return format_diagnostics(diagnostics);
  }
  return fmt::to_string(fmt::join(std::views::transform(diagnostics, &Diagnostic::message), "\n"));
}

/// Returns the file, the line and the column of `diagnostic`, which must have a location.
std::tuple<std::string_view, std::size_t, std::size_t> get_position(const Diagnostic& diagnostic) {
  const SourceLocation& location = diagnostic.location.value();
  return {location.source->name, location.line, location.column};
}

} // namespace

std::string printable(std::string text, std::string_view kept) {
  const auto steers = [kept](char letter) {
    return static_cast<unsigned char>(letter) < ' ' && !kept.contains(letter);
  };
  std::ranges::replace_if(text, steers, ' ');
  return text;
}

SourceLocation locate_offset(const SourceLocation& location, const std::string& text,
                             std::size_t offset) {
  constexpr std::size_t longest_opening = 5; // Three quotes and a line's end.
  const std::string_view rest = skip_characters(get_text_from_line(location), location.column - 1);
  const std::size_t start = rest.find(text, 1);
  if (start > longest_opening) {
    return location;
  }
  const std::string_view before = rest.substr(0, start + offset);
  const std::size_t lines = std::ranges::count(before, '\n');
  return {location.source, location.line + lines,
          (lines > 0 ? 1 : location.column) + characters(before.substr(before.rfind('\n') + 1)), 1,
          location.key_path};
}

BadPipeline::BadPipeline(std::vector<Diagnostic> diagnostics)
    : Error(diagnostics.at(0).code, format_exception_text(diagnostics), diagnostics.at(0).fields),
      diagnostics(std::move(diagnostics)) {}

BadPipeline BadPipeline::strip_locations() const {
  std::vector<Diagnostic> stripped;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (!std::ranges::contains(stripped, diagnostic.message, &Diagnostic::message)) {
      stripped.emplace_back(diagnostic).location.reset();
    }
  }
  std::ranges::sort(stripped, {}, &Diagnostic::message);
  return BadPipeline(std::move(stripped));
}

bool Diagnostics::SourceOrder::operator()(const Diagnostic& a, const Diagnostic& b) const {
  return get_position(a) != get_position(b) ? get_position(a) < get_position(b)
                                            : a.message < b.message;
}

void Diagnostics::add(Diagnostic diagnostic) {
  ++count_;
  const std::size_t count_at_location =
      std::ranges::count(diagnostics_, get_position(diagnostic), get_position);
  if (count_at_location < max_diagnostics_per_location && diagnostics_.size() < max_diagnostics) {
    diagnostic.message.erase(diagnostic.message.find_last_not_of(' ') + 1);
    diagnostics_.insert(std::move(diagnostic));
  }
}

void Diagnostics::add(const SourceLocation& location, const Error& error) {
  add(location, error.code, error.what(), error.fields);
}

void Diagnostics::add(const SourceLocation& location, ErrorCode code, const std::string& message,
                      ErrorFields fields) {
  Diagnostic diagnostic{
      .code = code, .message = message, .fields = std::move(fields), .location = location};
  set_stage_and_key(location.key_path.get(), diagnostic);
  add(std::move(diagnostic));
}

void Diagnostics::merge(Diagnostics other) {
  count_ += other.count_;
  if (diagnostics_.size() < max_diagnostics) {
    diagnostics_.merge(other.diagnostics_);
  }
}

void Diagnostics::raise() const {
  if (!diagnostics_.empty()) {
    throw BadPipeline(std::vector(diagnostics_.begin(), diagnostics_.end()));
  }
}

std::vector<Diagnostic> to_diagnostics(const std::exception& exception) {
  if (const auto* bad_pipeline = dynamic_cast<const BadPipeline*>(&exception)) {
    return bad_pipeline->diagnostics;
  }
  Diagnostic diagnostic{.message = exception.what()};
  if (const auto* error = dynamic_cast<const Error*>(&exception)) {
    diagnostic.code = error->code;
    diagnostic.fields = error->fields;
  }
  if (const auto* error = dynamic_cast<const ParameterError*>(&exception)) {
    diagnostic.key = error->key;
  }
  return {diagnostic};
}

std::string format_diagnostics(std::span<const Diagnostic> diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (const std::optional<SourceLocation>& location = diagnostic.location) {
      text += fmt::format("{}:{}:{}: error: {}\n{}\n", location->source->name, location->line,
                          location->column, diagnostic.message, format_excerpt(*location));
    } else {
      text += fmt::format("error: {}\n", diagnostic.message);
    }
  }
  return text;
}

ErrorCode parse_error_code(std::string_view name) {
  for (int value = 0; value <= std::to_underlying(ErrorCode::invalid_plugin); ++value) {
    if (const auto code = static_cast<ErrorCode>(value); to_string(code) == name) {
      return code;
    }
  }
  return ErrorCode::invalid_input;
}

} // namespace strata
