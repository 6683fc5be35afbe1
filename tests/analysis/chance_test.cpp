#include "made_up.hpp"

#include <boost/test/unit_test.hpp>

using namespace strata;
using namespace strata::test;

namespace {

/// One layer of a against layers of b, each with its value.
std::shared_ptr<Pairs> against(const std::vector<std::pair<std::string, double>>& values) {
  auto made = std::make_shared<Pairs>();
  made->side_a = made->side_b = {{}};
  made->layers_a = {"h"};
  made->crosses_layers = true;
  made->add_table(false);
  for (const auto& [layer, value] : values) {
    made->layers_b.emplace_back(layer);
    made->add({.layer_a = "h", .layer_b = layer, .value = value});
  }
  return made;
}

} // namespace

BOOST_AUTO_TEST_CASE(chance_is_joined_by_layer_and_not_by_row) {
  const auto real = against({{"first", 0.9}, {"second", 0.8}});
  const auto made = Call("analysis.chance")
                        .input("of", real)
                        .input("shuffled", against({{"second", 0.2}, {"first", 0.1}}))
                        .run();
  BOOST_TEST(number(made->table("pairs"), 0, "chance") == 0.1);
  BOOST_TEST(number(made->table("pairs"), 1, "chance") == 0.2);
  BOOST_CHECK_EXCEPTION(Call("analysis.chance")
                            .input("of", real)
                            .input("shuffled", against({{"first", 0.1}, {"third", 0.2}}))
                            .outline(),
                        ParameterError, is_error_at("shuffled", "same networks and layers"));
}

BOOST_AUTO_TEST_CASE(many_layers_are_summed_up_and_not_listed) {
  // Each layer matches its own, but for the last, which is nearest to the first, and below chance.
  const auto pairs = [](bool is_shuffled) {
    auto made = std::make_shared<Pairs>();
    made->method = "CKA";
    made->side_a = made->side_b = {{}};
    made->crosses_layers = true;
    made->add_table(false);
    for (std::int64_t a = 1; a <= 24; ++a) {
      made->layers_a.emplace_back(a);
      for (std::int64_t b = 1; b <= 24; ++b) {
        const double peak = a == 24 ? 0.2 : 0.9;
        const double value = b == (a == 24 ? 1 : a) ? peak : 0.1;
        made->add({.layer_a = a, .layer_b = b, .value = is_shuffled ? 0.25 : value});
      }
    }
    made->layers_b = made->layers_a;
    return made;
  };
  const auto made =
      Call("analysis.chance").input("of", pairs(false)).input("shuffled", pairs(true)).run();
  BOOST_TEST(made->content.verdicts.at(0) ==
             "By CKA, on these points, the best match in b beats chance for 23 of a's 24 layers, "
             "at 0.2 to 0.9. For 23 of the 24 it lies at the same depth, to within a tenth. The "
             "weakest is 24 → 1 (0.2, chance 0.25).");
}
