// libFuzzer's entry. STRATA_FUZZ names the reader.
#include "fuzz/readers.hpp"

#include <cstdint>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto read = strata::test::readers().at(std::getenv("STRATA_FUZZ"));
  read({data, data + size});
  return 0;
}
