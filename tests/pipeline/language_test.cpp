#include "support/workspace.hpp"

using namespace strata::test;

namespace {

struct Language : Workspace {
  /// The table of the last of some echo stages, each given as its name and its keys.
  std::string table(const std::string& axes, const Strings& stages,
                    const Strings& options = {}) const {
    std::string pipeline = "[axes]\n" + axes;
    for (std::size_t i = 0; i < stages.size(); i += 2) {
      pipeline += "\n[stage." + stages[i] + "]\nuse = 'fake.echo'\n" + stages[i + 1];
    }
    run_expecting_success(pipeline, options);
    return read("results/p/" + stages[stages.size() - 2] + "/echo.csv");
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(language, Language)

BOOST_AUTO_TEST_CASE(ranges_include_both_ends_and_are_round) {
  BOOST_TEST(table("x = { from = -0.1, to = 0.3, step = 0.1 }", {"a", "say = 'at${x}'"}) ==
             "x,said\n-0.1,at-0.1\n0,at0\n0.1,at0.1\n0.2,at0.2\n0.3,at0.3\n");
  BOOST_TEST(table("n = { from = 10, to = 8, step = -1 }", {"a", "say = '$n'"}) ==
             "n,said\n8,8\n9,9\n10,10\n");
}

BOOST_AUTO_TEST_CASE(values_keep_their_types_at_any_depth) {
  BOOST_TEST(table("x = [2.0]\nb = [true]", {"a", "say = [['$x'], '$$x ${b}']"}) ==
             "x,b,said\n2,true,\"[[2.0], \"\"$x true\"\"]\"\n");
}

BOOST_AUTO_TEST_CASE(values_that_move_together_each_get_a_column) {
  BOOST_TEST(table("size = { width = [20, 8], steps = [1, 2] }", {"a", "say = '$size.steps'"}) ==
             "size.width,size.steps,said\n8,2,2\n20,1,1\n");
}

BOOST_AUTO_TEST_CASE(inputs_join_on_their_axes_in_any_order_of_stages) {
  BOOST_TEST(table("x = [1, 2]\ny = ['p', 'q']",
                   {"b", "say = '$y'\nof = '@a'", "a", "say = '$x'", "c", "of = ['@a', '@b']"}) ==
             "x,y,said\n1,p,(1)(p(1))\n1,q,(1)(q(1))\n2,p,(2)(p(2))\n2,q,(2)(q(2))\n");
}

BOOST_AUTO_TEST_CASE(pins_remove_axes_and_over_gathers_them) {
  const std::string axes = "x = [0.0, 0.5, 1.0]\ns = [1, 2]\nother = [0, 1]";
  const Strings source{"a", "say = '${x}/${s}'"};
  const auto with = [&](const std::string& keys) {
    return table(axes, {source[0], source[1], "b", keys});
  };
  BOOST_TEST(with("of = '@a[x=$other, s=2]'") == "other,said\n0,(0/2)\n1,(1/2)\n");
  BOOST_TEST(with("of = '@a[x=$other]'\nover = ['s', 'other']") == "said\n(0/1 1/1 0/2 1/2)\n");
  BOOST_TEST(
      with("say = '$other'\nof = '@a'\nover = 'x'\nonly = { s = 1, x = { to = '$other' } }") ==
      "s,other,said\n1,0,0(0/1)\n1,1,1(0/1 0.5/1 1/1)\n");
}

BOOST_AUTO_TEST_CASE(only_holds_for_what_follows) {
  BOOST_TEST(table("size = { w = [1, 2, 3] }",
                   {"a", "say = '$size.w'", "b", "of = '@a'\nonly = { size.w = [1, 3] }", "c",
                    "of = ['@a', '@b']"}) == "size.w,said\n1,(1)((1))\n3,(3)((3))\n");
}

BOOST_AUTO_TEST_CASE(an_axis_can_name_stages_whose_axes_differ) {
  BOOST_TEST(table("which = ['a', 'b']\nx = [1, 2]",
                   {"a", "say = '$x'", "b", "say = 'b'", "c", "of = '@${which}'"}) ==
             "which,x,said\na,1,(1)\na,2,(2)\nb,,(b)\n");
}

BOOST_AUTO_TEST_CASE(set_changes_and_adds_keys) {
  BOOST_TEST(table("x = { from = 1, to = 3, step = 2 }", {"a", ""},
                   {"--set", "axes.x={from=4,to=5}", "--set", "stage.a.say=plain ${x}"}) ==
             "x,said\n4,plain 4\n5,plain 5\n");
}

BOOST_AUTO_TEST_CASE(a_file_with_a_mark_and_windows_line_ends_is_the_same) {
  run_expecting_success("\xEF\xBB\xBF[stage.a]\r\nuse = 'fake.echo'\r\nsay = 1\r\n");
  BOOST_TEST(read("results/p/a/echo.csv") == "said\n1\n");
}

BOOST_AUTO_TEST_SUITE_END()
