#pragma once

#include "runner/files.hpp"

#include <vector>

namespace strata::test {

/// The code blocks in one language on a page of the manual, such as "pipelines".
inline std::vector<std::string> examples(const std::string& page, const std::string& language) {
  const std::string text = read_file(STRATA_SOURCE "/docs/" + page + ".md").value();
  const std::string fence = "```" + language + "\n";
  std::vector<std::string> blocks;
  for (std::size_t at = 0; (at = text.find(fence, at)) != std::string::npos;) {
    at += fence.size();
    blocks.push_back(text.substr(at, text.find("```", at) - at));
  }
  return blocks;
}

} // namespace strata::test
