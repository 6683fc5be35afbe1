#pragma once

#include <string>

#include <vector>

namespace strata {

/// "layer" for a count of 1, and else "layers".
std::string plural(std::size_t count, const std::string& noun);
/// "1 task", "2 tasks"
std::string counted(std::size_t count, const std::string& noun);
/// "a, b and c"
std::string listed(const std::vector<std::string>& words, const std::string& last_joint = " and ");

} // namespace strata
