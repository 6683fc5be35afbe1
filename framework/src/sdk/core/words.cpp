#include <strata/core/words.hpp>

namespace strata {

std::string plural(std::size_t count, const std::string& noun) {
  return count == 1 ? noun : noun + "s";
}

std::string counted(std::size_t count, const std::string& noun) {
  return std::to_string(count) + " " + plural(count, noun);
}

std::string listed(const std::vector<std::string>& words, const std::string& last_joint) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) {
      text += i + 1 == words.size() ? last_joint : ", ";
    }
    text += words[i];
  }
  return text;
}

} // namespace strata
