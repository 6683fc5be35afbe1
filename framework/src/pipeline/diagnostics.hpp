#pragma once

#include <strata/core/error.hpp>

#include <memory>
#include <set>

namespace strata {

/// A pipeline file, or the text of one `--set`.
struct Source {
  std::string name, text;
  std::shared_ptr<const Source> base; ///< The pipeline that it extends, once that has been read.
  std::size_t depth = 0;              ///< How many `extends` lead to it.
};

/// The path from a document's root to a value, as a linked list that starts at its last component.
struct KeyPath {
  std::shared_ptr<const KeyPath> parent; ///< Null for a top-level key.
  std::string component;                 ///< A table's key, or a list's index.
  bool is_index = false;
};

/// A range of characters in a Source. Lines and columns count from 1.
struct SourceLocation {
  std::shared_ptr<const Source> source;
  std::size_t line = 1, column = 1, length = 1;
  std::shared_ptr<const KeyPath> key_path; ///< Of the value there. Null for the whole document.
};

/// One error in a pipeline or a command line.
struct Diagnostic {
  ErrorCode code = ErrorCode::invalid_input;
  std::string message;
  ErrorFields fields;
  std::string stage; ///< Empty for an error outside any stage.
  /// The path within `stage`, such as "conditions[1].hold", or without a stage the path from the
  /// root, such as "axes.seed". It may be empty.
  std::string key;
  std::optional<SourceLocation> location;
};

/// All the errors in a pipeline. Its own code and fields are those of the first.
class BadPipeline : public Error {
public:
  /// `diagnostics` must not be empty.
  explicit BadPipeline(std::vector<Diagnostic> diagnostics);

  /// Returns a copy with one diagnostic for each distinct message, and without locations. It is for
  /// a generated pipeline, whose text the user never sees.
  BadPipeline strip_locations() const;

  std::vector<Diagnostic> diagnostics;
};

/// Collects the errors of a pipeline, so that all are reported at once.
class Diagnostics {
public:
  /// Adds `diagnostic`, which must have a location. A sweep can report one location many times, so
  /// only the first few diagnostics at each are kept.
  void add(Diagnostic diagnostic);
  /// Adds `error`, with the stage and the key of `location`.
  void add(const SourceLocation& location, const Error& error);
  void add(const SourceLocation& location, ErrorCode code, const std::string& message,
           ErrorFields fields = {});
  /// Moves the diagnostics of `other` into this collection.
  void merge(Diagnostics other);
  /// How many times `add` was called.
  std::size_t count() const { return count_; }
  /// Throws BadPipeline if there is any diagnostic.
  void raise() const;

private:
  /// Orders diagnostics by file, line, column and message.
  struct SourceOrder {
    bool operator()(const Diagnostic& a, const Diagnostic& b) const;
  };

  std::set<Diagnostic, SourceOrder> diagnostics_;
  std::size_t count_ = 0;
};

/// Returns the diagnostics of a BadPipeline, or one without a location for any other `exception`.
std::vector<Diagnostic> to_diagnostics(const std::exception& exception);

/// Returns "FILE:LINE:COLUMN: error: MESSAGE" and a source excerpt for each of `diagnostics`, or
/// "error: MESSAGE" for one without a location.
std::string format_diagnostics(std::span<const Diagnostic> diagnostics);

/// The inverse of `to_string(ErrorCode)`. Returns `invalid_input` for an unknown `name`.
ErrorCode parse_error_code(std::string_view name);

/// With a space for each control character but those in `kept`, so that no user's text steers a
/// terminal.
std::string printable(std::string text, std::string_view kept = "");

/// Returns the location `offset` bytes into `text`, which is the string value at `location`. If the
/// source spells that string with escapes, returns `location` itself.
SourceLocation locate_offset(const SourceLocation& location, const std::string& text,
                             std::size_t offset);

} // namespace strata
