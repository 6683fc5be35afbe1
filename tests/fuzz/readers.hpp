#pragma once

#include <map>
#include <string>

namespace strata::test {

/// Each parser that strata has of its own, fed any bytes. An Error is its proper answer to bad ones
/// and is caught. Whatever else comes out is a fault.
const std::map<std::string, void (*)(const std::string& bytes)>& readers();

} // namespace strata::test
