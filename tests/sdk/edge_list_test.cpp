#include "csv_fixture.hpp"

using namespace strata;
using namespace strata::test;

BOOST_FIXTURE_TEST_SUITE(edge_lists, CsvFile)

BOOST_AUTO_TEST_CASE(an_edge_list_has_its_own_edges_whoever_wrote_it) {
  for (const char* text :
       {"# Directed graph: a.txt\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n0\t1\n1\t2\n",
        "% sym unweighted\n% 2 3 3\n0 1 \n1 2 \n", "0 1\n1 2\n", "from,to\n0,1.0\n1,2.0\n",
        ",0,1\n0,0,1\n1,1,2\n", "\"a\" \"b\"\n\"1\" 0 1\n\"2\" 1 2\n", "0,1\n0,1\n1,2\n",
        "0.0e+00 1.0e+00\n1.0e+00 2.0e+00\n"}) {
    BOOST_TEST(read_edges(text) == "0-1 1-2", text << " gives " << read_edges(text));
  }
  BOOST_TEST(read_edges("ada,bo\nbo,cy\n") == "ada-bo bo-cy");
  BOOST_TEST(read_edges("from,to\n0,\uff11\n1,2\n") == "0-1 1-2");
  BOOST_TEST(read_edges("Source,Target\nada,bo\n") == "ada-bo");
  BOOST_TEST(read_edges("gus,\nada,bo\nada,cy\n") == "ada-bo ada-cy gus-gus");
  BOOST_TEST(read_edges("ada,bo\ncy,di\n", {.header = false}) == "ada-bo cy-di");
  BOOST_TEST(read_edges("0 1\n1\t2\n", {.separator = ' '}) == "0-1 1-2");
  expect_error([&] { read_edges("from,to\na,b\nfrom,to\n", {.header = true}); },
               {.code = ErrorCode::duplicate_name, .fields = {{"line", "3"}}});
  BOOST_TEST(read_edges("0,5,6\n1,6,7\n", {.index = true}) == "5-6 6-7");
  for (const char* text : {"ada,bo\ncy,di\n", "0,1\n1,2\n", "node1,node2\nnode3,node4\n"}) {
    expect_error([&] { read_edges(text); }, {.code = ErrorCode::ambiguous_format,
                                             .fields = {{"line", "1"}, {"key", "header"}}});
  }
  expect_edges_error("0,5,6\n1,6,7\n", ErrorCode::shape_mismatch, 1,
                     {{"value", "3"}, {"expected", "2"}, {"key", "index"}});
  expect_edges_error("% bip unweighted\n1 1\n1 2\n", ErrorCode::unsupported_format, 1);
  expect_edges_error("from,to\na,b\n#ai,#ml\n", ErrorCode::ambiguous_format, 3,
                     {{"value", "#ai,#ml"}});
  expect_edges_error("from,to\na,b\nc,NA\n", ErrorCode::ambiguous_format, 3,
                     {{"column", "to"}, {"value", "NA"}});
}

BOOST_AUTO_TEST_CASE(an_error_of_the_edge_callback_keeps_its_code_and_gets_the_line) {
  std::ofstream(path) << "from,to\n1,2\n2,9\n";
  const auto add_edge = [](const std::string& /*from*/, const std::string& to) {
    if (to == "9") {
      throw Error(ErrorCode::out_of_range, "The vertex exceeds the limit.", {{"value", to}});
    }
  };
  expect_error([&] { read_edge_list(path, {}, add_edge); },
               {.code = ErrorCode::out_of_range,
                .fields = {{"file", path.string()}, {"line", "3"}, {"value", "9"}}});
}

BOOST_AUTO_TEST_CASE(a_line_of_counts_is_not_taken_for_data) {
  std::string ring;
  std::string sparse_ring;
  for (int i = 0; i < 20; ++i) {
    ring += fmt::format("{0} {1}\n{0} {2}\n", i, (i + 1) % 20, (i + 2) % 20);
    sparse_ring += fmt::format("{} {}\n", 100 * i, 100 * ((i + 1) % 20));
  }
  for (const std::string counts : {"20 40\n", "40 20\n", "25 40\n", "20 80\n", "20 43\n"}) {
    expect_edges_error(counts + ring, ErrorCode::ambiguous_format, 1, {{"kind", "count line"}});
    BOOST_TEST(read_edges(counts + ring, {.header = true}) == read_edges(ring));
    BOOST_TEST(read_edges(counts + ring, {.header = false}) == read_edges(ring + counts));
  }
  for (const std::string counts : {"20\n", "20 20 40\n", "from to\n20 40\n", "nodes 19\n"}) {
    BOOST_TEST_INFO(counts);
    expect_error([&] { read_edges(counts + ring); }, {.fields = {{"file", path.string()}}});
  }
  expect_edges_error("20 20\n" + sparse_ring, ErrorCode::ambiguous_format, 1,
                     {{"kind", "count line"}});
  for (const std::string edge : {"20 3\n", "7 40\n", "19 5\n"}) {
    BOOST_TEST(read_edges(edge + ring) == read_edges(ring + edge), edge);
  }
  expect_array_error("40 2\n" + ring, ErrorCode::ambiguous_format, 1,
                     {{"value", "40 2"}, {"key", "header"}});
  expect_edges_error("from,to\n1,2\n2,None\n", ErrorCode::ambiguous_format, 3,
                     {{"column", "to"}, {"value", "None"}});
  expect_edges_error("from,to\na,b\nb,#REF!\n", ErrorCode::ambiguous_format, 3,
                     {{"column", "to"}, {"value", "#REF!"}});
}

BOOST_AUTO_TEST_SUITE_END()
