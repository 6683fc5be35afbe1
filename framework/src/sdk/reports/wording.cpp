#include <strata/findings/plotting.hpp>
#include <strata/reports/wording.hpp>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/tokenizer.hpp>
#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace strata {
namespace {

constexpr std::array acronyms{"cca", "cka",   "dft", "gcn", "mlp",
                              "pde", "pwcca", "rbf", "rsa", "svcca"};

/// A shorter first part makes a name a symbol with a subscript.
constexpr std::size_t shortest_word = 3;

bool is_lower(char letter) {
  return letter >= 'a' && letter <= 'z';
}

bool is_identifier(std::string_view name) {
  return !name.empty() && is_lower(name.front()) && name.back() != '.' &&
         std::ranges::all_of(name, [](char letter) {
           return is_lower(letter) || std::string_view("0123456789_.").contains(letter);
         });
}

bool has_side(const std::string& name) {
  return name.size() > 2 && (name.ends_with("_a") || name.ends_with("_b"));
}

/// The text that a column has in every row, if there is one.
std::optional<std::string> constant_text(const Table& table, const std::string& column) {
  const auto index = table.find(column);
  if (!index || table.rows.empty() || std::ranges::any_of(table.rows, [&](const auto& row) {
        return row[*index] != table.rows[0][*index];
      })) {
    return std::nullopt;
  }
  return to_text(table.rows[0][*index]);
}

/// "width" for `size.width`, unless that says too little, or could be another column.
std::string own_name(const Table& table, const std::string& column) {
  const std::string last = column.substr(column.find('.') + 1);
  const auto is_other = [&](const std::string& other) {
    return !other.starts_with(column) && (other == last || other.ends_with("." + last));
  };
  const bool is_vague = last.size() < shortest_word || last == "name" || last == "number";
  return is_vague || std::ranges::any_of(table.columns, is_other) ? column : last;
}

} // namespace

std::string in_words(const std::string& name) {
  if (!is_identifier(name)) {
    return name;
  }
  if (constexpr std::string_view delta = "delta_"; name.starts_with(delta)) {
    return "difference in " + in_words(name.substr(delta.size()));
  }
  if (name.find('_') < shortest_word && !name.contains('.') && !name.starts_with("on_")) {
    return name;
  }
  std::string words;
  for (const std::string& word : boost::tokenizer(name, boost::char_separator("_."))) {
    words += words.empty() ? "" : " ";
    words += std::ranges::contains(acronyms, word) ? boost::to_upper_copy(word) : word;
  }
  return words;
}

std::string as_heading(const std::string& name) {
  std::string words = in_words(name);
  const bool starts_with_word = words.size() > 1 && is_lower(words[0]) && is_lower(words[1]);
  if (starts_with_word) {
    words[0] = static_cast<char>(words[0] - 'a' + 'A');
  }
  return words;
}

std::string heading_of(const Table& table, const std::string& column) {
  if (table.display_names.contains(column)) {
    return as_heading(table.display_names.at(column));
  }
  if (!has_side(column)) {
    return as_heading(own_name(table, column));
  }
  const std::string stem = column.substr(0, column.size() - 2);
  const std::string side = column.substr(column.size() - 1);
  const std::string name = get_display_name(table, stem);
  const auto method = stem == "method" ? std::nullopt : constant_text(table, "method_" + side);
  if (method) {
    return as_heading(name) + ", by " + *method;
  }
  return as_heading(name == stem ? own_name(table, stem) : name) +
         (side == "a" ? " (first)" : " (second)");
}

std::string common_prefix(const std::vector<std::string>& names) {
  if (names.size() < 2) {
    return "";
  }
  std::string_view common = names.front();
  for (const std::string_view name : names) {
    // Each name keeps at least its last character.
    const std::string_view start = name.substr(0, name.size() - 1);
    common = common.substr(0, std::ranges::mismatch(common, start).in1 - common.begin());
  }
  const std::string prefix(common.substr(0, common.find_last_of("./_:") + 1));
  return prefix.find_first_not_of("0123456789.-") == std::string::npos ? "" : prefix;
}

std::vector<std::string> sentences_of(const std::string& text) {
  std::vector<std::string> sentences;
  std::size_t start = 0;
  for (std::size_t stop = text.find(". "); stop != std::string::npos;
       stop = text.find(". ", stop + 1)) {
    const char next = text[stop + 2];
    if ((next >= 'A' && next <= 'Z') || next == '`') {
      sentences.push_back(text.substr(start, stop + 1 - start));
      start = stop + 2;
    }
  }
  if (start < text.size()) {
    sentences.push_back(text.substr(start));
  }
  return sentences;
}

std::vector<std::string> split_at_code(const std::string& text) {
  std::vector<std::string> parts;
  std::size_t start = 0;
  while (true) {
    const std::size_t open = text.find('`', start);
    const std::size_t close = open == std::string::npos ? open : text.find('`', open + 1);
    if (close == std::string::npos) {
      parts.push_back(text.substr(start));
      return parts;
    }
    parts.push_back(text.substr(start, open - start));
    parts.push_back(text.substr(open + 1, close - open - 1));
    start = close + 1;
  }
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    utf8proc_int32_t character = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                         std::ssize(text), &character);
    const bool is_printable = length > 0 && character >= ' ';
    width += is_printable ? utf8proc_charwidth(character) : 1;
    text.remove_prefix(length > 0 ? length : 1);
  }
  return width;
}

} // namespace strata
