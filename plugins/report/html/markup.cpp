#include "markup.hpp"

#include <strata/reports/wording.hpp>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <fmt/format.h>

namespace html {

std::string escaped(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    const bool is_markup = std::string_view("<>&\"'").contains(letter);
    out += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return out;
}

std::string prose(const std::string& text) {
  std::string out;
  bool is_code = false;
  for (const std::string& part : strata::split_at_code(text)) {
    out += is_code ? "<code>" + escaped(part) + "</code>" : escaped(part);
    is_code = !is_code;
  }
  return out;
}

std::string paragraphs(const std::vector<std::string>& texts) {
  std::string out;
  for (const std::string& text : texts) {
    out += text.empty() ? "" : "<p>" + prose(text) + "</p>";
  }
  return out;
}

std::string box(const char* kind, const std::string& content) {
  return content.empty() ? "" : fmt::format("<div class=\"{}\">{}</div>\n", kind, content);
}

std::string base64(std::string_view bytes) {
  namespace iterators = boost::archive::iterators;
  using Digits =
      iterators::base64_from_binary<iterators::transform_width<std::string_view::iterator, 6, 8>>;
  std::string text(Digits(bytes.begin()), Digits(bytes.end()));
  return text.append((3 - bytes.size() % 3) % 3, '=');
}

} // namespace html
