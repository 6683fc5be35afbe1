#include "made_up.hpp"

#include <boost/test/unit_test.hpp>

using namespace strata;
using namespace strata::test;

BOOST_AUTO_TEST_CASE(curves_are_compared_within_and_between_groups) {
  const auto pairs = std::make_shared<Pairs>();
  pairs->side_a = {{}};
  pairs->layers_a = {"first", "second"};
  Table table("pairs", {"layer_a", "layer_b", "value"}, {"name_b", "group_b"});
  for (const auto& [name, group, first, second] :
       {std::tuple("a", "tops", 0.0, 0.0), std::tuple("b", "tops", 0.0, 0.3),
        std::tuple("c", "", 0.9, 0.9), std::tuple("d", "shoes", 0.4, 0.0)}) {
    pairs->side_b.push_back({label("name", name), label("group", group)});
    table.add({name, group, "first", "labels", first});
    table.add({name, group, "second", "labels", second});
  }
  pairs->content.tables = {table};
  const auto made = Call("analysis.sensitivity")
                        .input("of", pairs)
                        .set("name", "name")
                        .set("group", "group")
                        .run();
  BOOST_TEST(number(made->table("summary"), 0, "ratio") == 0.3 / 0.45,
             boost::test_tools::tolerance(1e-12));
  // One of the three ways to pair two of three classes is the nearest.
  BOOST_TEST(number(made->table("summary"), 0, "p") == 1.0 / 3, boost::test_tools::tolerance(0.1));
  BOOST_TEST(made->content.verdicts.at(0).contains("are not shown to"));
}
