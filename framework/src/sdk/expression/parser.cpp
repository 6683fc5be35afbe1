// Parses formulas, by recursive descent over this grammar:
//   comparison = sum [("<" | "<=" | ">" | ">=" | "==") sum]
//   sum        = product {("+" | "-") product}
//   product    = signed {("*" | "/") signed}
//   signed     = ("+" | "-") signed | atom [("^" | "**") signed]
//   atom       = number | name ["(" comparison {"," comparison} ")"] | "(" comparison ")"
#include "sdk/expression/functions.hpp"

#include <strata/core/words.hpp>
#include <strata/expression/symbol_table.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace strata {
namespace {

constexpr std::size_t max_text_length = 10000;
constexpr std::size_t max_nesting_depth = 200;

bool is_decimal_digit(char character) {
  return character >= '0' && character <= '9';
}

/// Bytes beyond ASCII count as letters, so that ν and θ are names.
bool is_identifier_start(char character) {
  return ((character | 0x20) >= 'a' && (character | 0x20) <= 'z') || (character & 0x80) != 0;
}

bool is_identifier_part(char character) {
  return is_identifier_start(character) || is_decimal_digit(character) || character == '_';
}

/// Typographic symbols in text that is pasted from a paper, and their ASCII equivalents.
const std::map<std::string_view, std::string_view> typographic_symbols{
    {"−", "-"}, {"–", "-"}, {"×", "*"}, {"·", "*"}, {"²", "^2"}, {"³", "^3"}, {"\xC2\xA0", " "}};

/// Each `parse_` function consumes one rule of the grammar, and throws FormulaError if it cannot.
class Parser {
public:
  Parser(const SymbolTable& symbols, std::string_view text) : symbols_(symbols), text_(text) {
    if (text.size() > max_text_length) {
      throw FormulaError(0,
                         Error(ErrorCode::limit_exceeded,
                               fmt::format("A formula has at most {} characters. Name its parts in "
                                           "`constants`.",
                                           max_text_length),
                               {{"limit", std::to_string(max_text_length)}}));
    }
    for (const auto& [token, ascii] : typographic_symbols) {
      if (const std::size_t offset = text.find(token); offset != std::string_view::npos) {
        throw FormulaError(
            offset,
            Error(ErrorCode::syntax_error, fmt::format("Write '{}' for '{}'.", ascii, token),
                  {{"value", std::string(token)}, {"suggestion", std::string(ascii)}}));
      }
    }
  }

  Expr parse_comparison() {
    const Expr left = parse_inequality();
    return consume("==") ? equal(left, parse_sum()) : left;
  }

  /// Parses a comparison other than "==", which is what one side of an equation can be.
  Expr parse_inequality() {
    const Expr left = parse_sum();
    if (consume("<=")) {
      return left <= parse_sum();
    }
    if (consume(">=")) {
      return left >= parse_sum();
    }
    if (consume("<")) {
      return left < parse_sum();
    }
    return consume(">") ? left > parse_sum() : left;
  }

  /// Advances past `token` if it comes next, and returns whether it did.
  bool consume(std::string_view token) {
    skip_whitespace();
    const bool is_next = text_.substr(offset_).starts_with(token);
    offset_ += is_next ? token.size() : 0;
    return is_next;
  }

  /// Throws a syntax error that says that `expected_text` should be at the current offset.
  [[noreturn]] void throw_expected_error(std::string_view expected_text) {
    skip_whitespace();
    const bool lacks_operator = is_identifier_part(peek()) || peek() == '(';
    throw FormulaError(offset_,
                       Error(ErrorCode::syntax_error,
                             fmt::format("Expected {} {}.{}", expected_text,
                                         offset_ == text_.size() ? "at the formula's end" : "here",
                                         lacks_operator ? " A product needs its '*'." : "")));
  }

  void require_end() {
    skip_whitespace();
    if (offset_ != text_.size()) {
      throw_expected_error("an operator, or the end,");
    }
  }

private:
  char peek() const { return offset_ < text_.size() ? text_[offset_] : '\0'; }
  void skip_whitespace() {
    offset_ = std::min(text_.find_first_not_of(" \t\r\n", offset_), text_.size());
  }

  Expr parse_sum() {
    Expr result = parse_product();
    while (true) {
      if (consume("+")) {
        result = result + parse_product();
      } else if (consume("-")) {
        result = result - parse_product();
      } else {
        return result;
      }
    }
  }

  Expr parse_product() {
    Expr result = parse_signed();
    while (true) {
      if (consume("*")) {
        result = result * parse_signed();
      } else if (consume("/")) {
        result = result / parse_signed();
      } else {
        return result;
      }
    }
  }

  Expr parse_signed() {
    if (++depth_ > max_nesting_depth) {
      throw FormulaError(offset_,
                         Error(ErrorCode::limit_exceeded,
                               fmt::format("A formula nests at most {} deep.", max_nesting_depth),
                               {{"limit", std::to_string(max_nesting_depth)}}));
    }
    Expr value;
    if (consume("-")) {
      value = -parse_signed();
    } else if (consume("+")) {
      value = parse_signed();
    } else {
      value = parse_atom();
      value = consume("^") || consume("**") ? pow(value, parse_signed()) : value;
    }
    --depth_;
    return value;
  }

  Expr parse_atom() {
    if (consume("(")) {
      Expr inner = parse_comparison();
      require_closing_parenthesis();
      return inner;
    }
    const std::size_t start = offset_;
    if (is_decimal_digit(peek()) || peek() == '.') {
      double number = 0;
      const auto [end, status] =
          std::from_chars(&text_[offset_], text_.data() + text_.size(), number);
      if (status != std::errc()) {
        throw FormulaError(start, Error(ErrorCode::invalid_number,
                                        "This is not a number that a double can hold."));
      }
      offset_ = end - text_.data();
      return number;
    }
    if (!is_identifier_start(peek())) {
      throw_expected_error("a number, a name or '('");
    }
    while (is_identifier_part(peek())) {
      ++offset_;
    }
    const std::string name(text_.substr(start, offset_ - start));
    std::vector<Expr> arguments;
    if (consume("(")) {
      do {
        arguments.push_back(parse_comparison());
      } while (consume(","));
      require_closing_parenthesis();
    }
    try {
      return arguments.empty() ? symbols_.lookup(name) : apply_function(name, arguments);
    } catch (const Error& error) {
      throw FormulaError(start, error);
    }
  }

  void require_closing_parenthesis() {
    if (!consume(")")) {
      throw_expected_error("')'");
    }
  }

  /// Returns the derivative operator, the built-in function or the table `name` applied to
  /// `arguments`.
  Expr apply_function(const std::string& name, const std::vector<Expr>& arguments) const {
    if (name == "d" && arguments.size() > 1 && arguments.size() <= max_order + 1) {
      Expr derivative = arguments[0];
      for (const Expr& coordinate : std::span(arguments).subspan(1)) {
        derivative = d(derivative, coordinate);
      }
      return derivative;
    }
    if (name == "d") {
      throw Error(ErrorCode::type_mismatch,
                  "'d' takes a formula and one to four coordinates, as in d(k * u_x, x).",
                  {{"name", name}});
    }
    std::vector<std::string> names;
    for (const BuiltinFunction& function : get_builtin_functions()) {
      if (function.name == name && function.argument_count == arguments.size()) {
        return function.apply(arguments);
      }
      if (function.name == name) {
        throw Error(ErrorCode::type_mismatch,
                    fmt::format("'{}' takes {}, not {}.", name,
                                counted(function.argument_count, "argument"), arguments.size()),
                    {{"name", name}, {"expected", std::to_string(function.argument_count)}});
      }
      names.push_back(function.name);
    }
    if (symbols_.contains(name) && symbols_.lookup(name)->spline) {
      return table_at(symbols_.lookup(name), arguments);
    }
    const Error error =
        make_unknown_name_error(fmt::format("There is no function '{}'.", name), name, names);
    throw Error(error, fmt::format("{} A product needs its '*'.", error.what()));
  }

  const SymbolTable& symbols_;
  std::string_view text_;
  std::size_t offset_ = 0, depth_ = 0;
};

} // namespace

bool is_identifier(std::string_view text) {
  return !text.empty() && is_identifier_start(text[0]) &&
         std::ranges::all_of(text, is_identifier_part);
}

Expr SymbolTable::parse_formula(std::string_view text) const {
  Parser parser(*this, text);
  Expr formula = parser.parse_comparison();
  parser.require_end();
  return formula;
}

Equation SymbolTable::parse_equation(std::string_view text) const {
  Parser parser(*this, text);
  const Expr left = parser.parse_inequality();
  if (!parser.consume("==") && !parser.consume("=")) {
    parser.throw_expected_error("'='");
  }
  const Expr right = parser.parse_inequality();
  parser.require_end();
  return left == right;
}

} // namespace strata
