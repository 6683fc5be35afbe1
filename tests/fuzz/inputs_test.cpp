#include "fuzz/readers.hpp"
#include "runner/files.hpp"

#include <boost/test/unit_test.hpp>

// inputs/READER holds the fuzzer's seed corpus, and every failing input that it has found.
BOOST_AUTO_TEST_CASE(no_corpus_input_crashes_its_reader) {
  for (const auto& [name, read] : strata::test::readers()) {
    for (const auto& file :
         std::filesystem::directory_iterator(STRATA_SOURCE "/tests/fuzz/inputs/" + name)) {
      BOOST_TEST_INFO(file.path());
      BOOST_CHECK_NO_THROW(read(strata::read_file(file).value()));
    }
  }
}
