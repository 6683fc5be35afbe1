#include "sdk/reports/gnuplot/fonts.hpp"
#include "sdk/core/process.hpp"
#include "sdk/reports/restyling.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <set>

namespace strata {
namespace {

/// Whether fontconfig, which finds the fonts of a PDF, has one that fits the pattern.
bool has_font(const std::string& pattern) {
  return !run_program("fc-list", {"--format=.", "--", pattern}).output.empty();
}

std::string pattern_for(const std::u32string& characters) {
  std::string pattern = ":charset=";
  for (const char32_t character : characters) {
    pattern += fmt::format("{:x} ", static_cast<std::uint32_t>(character));
  }
  return pattern;
}

const char* font_for(char32_t character) {
  const auto within = [character](char32_t low, char32_t high) {
    return character >= low && character <= high;
  };
  if (within(0x1F300, 0x1FAFF)) {
    return "Noto Color Emoji (Debian's fonts-noto-color-emoji)";
  }
  if (within(0x1100, 0x11FF) || within(0x2E80, 0x9FFF) || within(0xAC00, 0xD7AF) ||
      within(0x20000, 0x323AF)) {
    return "Noto Sans CJK (Debian's fonts-noto-cjk)";
  }
  return "the Noto Sans of its script (Debian's fonts-noto-core)";
}

/// Those beyond ASCII that leave a mark.
std::u32string characters_of(Figure figure) {
  std::set<char32_t> found;
  figure.title.clear(); // An image has none.
  for_each_text(figure, [&](const std::string& text) {
    for (const char32_t character : boost::locale::conv::utf_to_utf<char32_t>(text)) {
      if (character > U'~' && utf8proc_charwidth(static_cast<utf8proc_int32_t>(character)) > 0) {
        found.insert(character);
      }
    }
  });
  return {found.begin(), found.end()};
}

} // namespace

void require_fonts(const Figure& figure, const std::string& family) {
  std::string escaped;
  for (const char letter : family) {
    escaped += std::string_view("\\-:,").contains(letter) ? std::string{'\\', letter}
                                                          : std::string{letter};
  }
  if (family != Paper().font && !has_font(escaped)) {
    throw Error(fmt::format("The font '{}' is not installed. `fc-list : family` lists those that "
                            "are.",
                            family));
  }
  const std::u32string characters = characters_of(figure);
  if (characters.empty() || has_font(pattern_for(characters))) {
    return;
  }
  for (const char32_t character : characters) {
    if (!has_font(pattern_for({character}))) {
      throw Error(fmt::format(
          "No installed font has '{}' (U+{:04X}), which the figure '{}' needs. Install {}, or give "
          "the text another name with `labels`.",
          boost::locale::conv::utf_to_utf<char>(std::u32string{character}),
          static_cast<std::uint32_t>(character), figure.title, font_for(character)));
    }
  }
}

} // namespace strata
