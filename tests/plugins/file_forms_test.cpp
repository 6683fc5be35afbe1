#include "support/plugin.hpp"
#include "support/workspace.hpp"

#include <strata/core/activations.hpp>
#include <strata/graphs/graph.hpp>
#include <strata/networks/problem.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

using namespace strata::test;
using strata::ErrorCode;

BOOST_FIXTURE_TEST_SUITE(file_forms, Workspace)

BOOST_AUTO_TEST_CASE(how_a_file_is_saved_does_not_change_the_training) {
  const std::string clean =
      "x,u,label\n0,1,a\n0.2,1.2,a\n0.4,1.5,a\n0.6,1.8,b\n0.8,2.2,b\n1,2.7,b\n";
  for (const std::string problem :
       {"use = 'data.table', path = 'd.csv'",
        "use = 'pde.expression', domain = { x = [0, 1] }, equations = 'u_x = u', conditions = [{ "
        "on = 'x.min', hold = 'u = 1' }], reference = 'd.csv'"}) {
    const auto summary = [&](const std::string& text) {
      write("d.csv", text);
      run_expecting_success(
          "[stage]\np = { " + problem +
          " }\nn = { use = 'network.mlp', width = 4 }\nt = { use = 'train.adam', problem = "
          "'@p', network = '@n', steps = 5 }\n");
      return read("results/p/t/summary.csv");
    };
    BOOST_TEST(summary(clean) == summary(boost::replace_all_copy(clean, "\n", "\r\n")));
    BOOST_TEST(summary(clean) != summary(replace_first(clean, "1.5", "1.9")));
  }
}

BOOST_AUTO_TEST_CASE(labels_that_may_be_one_class_are_rejected) {
  write("e.csv", "1,2\n2,3\n3,4\n4,5\n");
  for (const auto& [one, other] : std::map<std::string, std::string>{
           {"Wide", "wide"}, {"1", "1.0"}, {"\xC3\x89t\xC3\xA9", "\xC3\xA9t\xC3\xA9"}}) {
    write("d.csv", fmt::format("vertex,label\n1,{0}\n2,{1}\n3,x\n4,{0}\n5,x\n", one, other));
    for (const std::string stage :
         {"'data.table', path = 'd.csv'", "'data.graph', edges = 'e.csv', labels = 'd.csv'"}) {
      expect_validation_error(
          "stage.p = { use = " + stage + " }",
          {.code = ErrorCode::ambiguous_format, .fields = {{"name", one}, {"value", other}}});
    }
  }
}

BOOST_AUTO_TEST_CASE(a_stray_line_among_edges_is_no_vertex) {
  write("e.csv", "from,to\na,b\nb,c\nc,d\n3 rows\n");
  expect_validation_error("stage.p = { use = 'data.graph', edges = 'e.csv', rule = 'two_steps' }",
                          {.code = ErrorCode::missing_value,
                           .key = "edges",
                           .fields = {{"file", "e.csv"}, {"line", "5"}, {"value", "3 rows"}}});
}

BOOST_AUTO_TEST_CASE(a_table_has_no_index_among_its_features_and_no_class_of_missing_labels) {
  const auto rows = [](const std::string& header, const std::string& last) {
    std::string text = header + "\n";
    for (int i = 0; i < 24; ++i) {
      text += fmt::format("{},{},{}\n", i, i % 3 == 0 ? "True" : "False", i < 12 ? "oak" : "elm");
    }
    return text + last;
  };
  const auto problem = [&](const std::string& text, const strata::Setting& index = {}) {
    write("d.csv", text);
    Call call("data.table");
    if (!index.empty()) {
      call.set("index", index);
    }
    return call.set("path", directory / "d.csv").run<strata::Problem>();
  };
  const auto plain = problem(rows("Unnamed: 0,a,label", "24,True,NA\n25,True,\n"));
  BOOST_TEST(plain->input.size() == 1U);
  BOOST_TEST(plain->outputs == Strings({"class_elm", "class_oak"}));
  BOOST_TEST(plain->content.verdicts == Strings{"Rows without a label are left out: 2 of 26."});
  expect_error([&] { problem(rows("n,a,label", "")); },
               {.code = ErrorCode::ambiguous_format,
                .key = "path",
                .fields = {{"column", "n"}, {"key", "index"}}});
  BOOST_TEST(problem(rows("n,a,label", ""), {"n"})->input.size() == 1U);
  BOOST_TEST(problem(rows("n,a,label", ""), {false})->input.size() == 2U);
  write("d.csv", rows(",a,label", "24,True,oak.\n"));
  BOOST_TEST(contains(run_expecting_success("stage.p = { use = 'data.table', path = 'd.csv' }")
                          .get_stage("p")
                          .conclusions,
                      "'oak.'"));
}

BOOST_AUTO_TEST_CASE(a_graphs_labels_and_features_find_their_vertices) {
  write("e.csv", "1 2\n2 3\n3 0\n");
  const auto graph = [&](const std::string& labels, const std::string& features) {
    write("l.csv", labels);
    write("f.csv", features);
    return Call("data.graph")
        .set("edges", directory / "e.csv")
        .set("labels", directory / "l.csv")
        .set("features", directory / "f.csv")
        .outline<strata::Problem>()
        ->graph;
  };
  const std::string labels = "vertex,label,split\n3,a,train\n2,b,train\n1,NA,test\n0,b,test\n";
  const std::string features = "node,age\n3,8\n2,7\n1,6\n0,5\n";
  for (const std::string& text :
       Strings{labels, ",who,team,split\n0,3,a,train\n1,2,b,train\n2,1,,test\n3,0,b,test\n",
               "split,label,who\ntrain,a,3\ntrain,b,2\ntest,b,0\n",
               ",team,split\n3,a,train\n2,b,train\n0,b,test\n",
               "# id team split\n3.0 a train\n2.0 b train\n0.0 b test\n"}) {
    BOOST_TEST(graph(text, features)->labels == std::vector({1, -1, 1, 0}), text);
  }
  for (const std::string& text :
       Strings{features, ",age\n3,8\n2,7\n1,6\n0,5\n", "3 8\n2 7\n1 6\n0 5",
               "\"vertex\" \"age\"\n\"1\" 3 8\n\"2\" 2 7\n\"3\" 1 6\n\"4\" 0 5",
               ",node,age\n0,3,8\n1,2,7\n2,1,6\n3,0,5\n"}) {
    BOOST_TEST(graph(labels, text)->features->weights == std::vector<double>({5, 6, 7, 8}), text);
  }
  expect_error(
      [&] { graph(",label,who\n0,a,3\n1,b,2\n", features); },
      {.code = ErrorCode::missing_column, .key = "labels", .fields = {{"name", "vertex"}}});
  expect_error([&] { graph(labels, ",who,age\n0,3,8\n1,2,7\n2,1,6\n3,0,5\n"); },
               {.code = ErrorCode::ambiguous_format,
                .key = "features",
                .fields = {{"column", "who"}, {"key", "index"}}});
  expect_error([&] { graph("n,who,team\n0,3,a\n1,2,b\n", features); },
               {.code = ErrorCode::missing_column, .key = "labels", .fields = {{"name", "label"}}});
}

BOOST_AUTO_TEST_CASE(a_marker_among_vertex_labels_is_no_class_unless_the_key_says_so) {
  write("e.csv", "a,b\nb,c\nc,d\nd,e\ne,a\n");
  const auto read_labels = [&](const std::string& marker, const strata::Setting& unlabelled = {}) {
    write("l.csv", "vertex,label,split\na,0,train\nb,1,train\nc,1,test\nd," + marker +
                       ",train\ne,0,train\n");
    Call call("data.graph");
    if (!unlabelled.empty()) {
      call.set("unlabelled", unlabelled);
    }
    call.set("edges", directory / "e.csv").set("labels", directory / "l.csv");
    return call.outline<strata::Problem>()->graph;
  };
  for (const char* marker : {"None", "?", "NA"}) {
    BOOST_TEST(read_labels(marker)->labels == std::vector({0, 1, 1, -1, 0}));
    BOOST_TEST(read_labels(marker)->train == std::vector<strata::Vertex>({0, 1, 4}));
  }
  expect_error([&] { read_labels("-1"); }, {.code = ErrorCode::ambiguous_format,
                                            .key = "labels",
                                            .fields = {{"file", "l.csv"}, {"value", "-1"}}});
  BOOST_TEST(read_labels("-1.0", {std::int64_t{-1}})->classes == Strings({"0", "1"}));
  BOOST_TEST(read_labels("-1", {strata::Setting::List{}})->classes == Strings({"0", "1", "-1"}));
  expect_error([&] { read_labels("-1", {true}); },
               {.code = ErrorCode::type_mismatch, .key = "unlabelled"});
}

BOOST_AUTO_TEST_CASE(a_marker_among_the_classes_of_a_field_is_no_class) {
  const auto count_classes = [&](const std::string& text, const strata::Setting& unlabelled = {}) {
    write("c.csv", text);
    Call call("data.field");
    if (!unlabelled.empty()) {
      call.set("unlabelled", unlabelled);
    }
    call.set("path", directory / "c.csv").set("domain", "classes");
    return call.outline<strata::Activations>()->layers[0].shape.features;
  };
  BOOST_TEST(count_classes("y\n1\n-1\n1\n") == 2U);
  expect_error([&] { count_classes("y\n1\n-1\n0\n"); }, {.code = ErrorCode::ambiguous_format,
                                                         .key = "path",
                                                         .fields = {{"value", "-1"}},
                                                         .message_parts = {"`unlabelled"}});
  BOOST_TEST(count_classes("y\n1\n-1\n0\n", {strata::Setting::List{}}) == 3U);
  expect_error([&] { count_classes("y\n1\n-1\n0\n", {std::int64_t{-1}}); },
               {.code = ErrorCode::missing_value, .key = "path", .fields = {{"value", "-1"}}});
  BOOST_TEST(count_classes("a,b\n1,-100\n0,-1\n", {std::int64_t{-1}}) == 2U);
}

BOOST_AUTO_TEST_CASE(copies_of_a_vertex_are_on_one_side_of_the_split) {
  constexpr int ring_size = 40;
  std::string edges = "from,to\n";
  std::string features = "vertex,age\n";
  std::string labels = "vertex,label\n";
  for (int vertex = 0; vertex < 5 * ring_size; ++vertex) {
    const int original = vertex % ring_size;
    edges += fmt::format("{},{}\n", vertex, vertex - original + (original + 1) % ring_size);
    features += fmt::format("{},{}.5\n", vertex, original);
    labels += fmt::format("{},{}\n", vertex, original % 2);
  }
  write("e.csv", edges);
  write("f.csv", features);
  write("l.csv", labels);
  const auto graph = Call("data.graph")
                         .set("edges", directory / "e.csv")
                         .set("features", directory / "f.csv")
                         .set("labels", directory / "l.csv")
                         .outline<strata::Problem>()
                         ->graph;
  std::map<int, int> test_copy_counts;
  for (const strata::Vertex vertex : graph->test) {
    ++test_copy_counts[static_cast<int>(vertex) % ring_size];
  }
  BOOST_TEST(!test_copy_counts.empty());
  for (const auto& [original, count] : test_copy_counts) {
    BOOST_TEST(count == 5, "vertex " << original);
  }
}

BOOST_AUTO_TEST_CASE(keys_resolve_a_file_in_a_pipeline_and_in_compare) {
  write("e.csv", "0,1\n1,2\n2,3\n");
  write("l.csv", "who,label,split\n1,a,train\n2,b,train\n3,a,test\n");
  const std::string graph = "stage.g = { use = 'data.graph', edges = 'e.csv', labels = 'l.csv'";
  expect_validation_error(
      graph + " }",
      {.code = ErrorCode::ambiguous_format,
       .key = "edges",
       .fields = {{"file", "e.csv"}, {"line", "1"}, {"value", "0,1"}, {"key", "header"}}});
  expect_validation_error(graph + ", header = { edge = false } }",
                          {.code = ErrorCode::unknown_name,
                           .key = "header",
                           .fields = {{"name", "edge"}, {"suggestion", "edges"}}});
  run_expecting_success(graph + ", header = { edges = false } }");
  BOOST_TEST(column("g/summary", "edges")[0] == 3);
  run_expecting_success(graph + ", header = true }");
  BOOST_TEST(column("g/summary", "edges")[0] == 2);

  std::string plain;
  std::string numbered = "id|a|b\n";
  for (int i = 0; i < 30; ++i) {
    plain += fmt::format("{}.5 {}\n", i * i % 7, i % 4);
    numbered += fmt::format("{}|{},5|{}\n", i, i * i % 7, i % 4);
  }
  write("a.txt", plain);
  write("b.txt", numbered);
  Strings arguments{"compare",     "a.txt", "b.txt",       "--out", "results/c",
                    "--separator", "space", "--separator", "|"};
  expect_command_error(arguments, {.code = ErrorCode::ambiguous_format,
                                   .fields = {{"file", "b.txt"}, {"column", "id"}}});
  arguments.insert(arguments.end(), {"--index", "false", "--index", "id"});
  BOOST_TEST_REQUIRE(strata(arguments).status == 0);
  BOOST_TEST(column("../c/cka/pairs", "value")[0] == 1, boost::test_tools::tolerance(1e-6));
}

BOOST_AUTO_TEST_CASE(arrays_are_numbers_or_are_left_alone) {
  const auto result = execute({python_program, "-c", R"(
import gzip, json, numpy as np
h = np.array([[1, 0], [0, 0], [1, 1]]); np.save('bool', h > 0); np.save('bytes', np.array([b'a', b'b']))
np.savez_compressed('named', names=np.array([b'cat', b'dog']), h=h); np.savez('odd', h=h, z=1j * h, o=np.array([{}]))
packed = gzip.compress(open('bool.npy', 'rb').read())
open('bool.gz', 'wb').write(packed); open('cut.gz', 'wb').write(packed[:-5])
open('table.gz', 'wb').write(gzip.compress(b'a,b\n1,0\n0,0\n1,1\n'))
open('npz.gz', 'wb').write(gzip.compress(open('odd.npz', 'rb').read()))
head = json.dumps({'__metadata__': None, 'h': {'dtype': 'BOOL', 'shape': [3, 2], 'data_offsets': [0, 6]},
                   'q': {'dtype': 'F8_E4M3', 'shape': [1], 'data_offsets': [6, 7]}}).encode()
open('s.safetensors', 'wb').write(len(head).to_bytes(8, 'little') + head + (h > 0).tobytes() + b'0'))"});
  BOOST_TEST_REQUIRE(result.status == 0, result.errors);
  const auto values = [&](const std::string& name, const Strings& layers = {}) {
    const auto activations = Call("data.arrays")
                                 .set("path", directory / name)
                                 .set("layers", layers)
                                 .outline<strata::Activations>();
    BOOST_TEST_REQUIRE(activations->layers.size() == 1U);
    std::vector<double> read(6);
    activations->layers[0].read(0, 3, read.data());
    return read;
  };
  const std::vector<double> clean{1, 0, 1, 0, 0, 1};
  for (const char* name : {"bool.npy", "bool.gz", "table.gz", "named.npz"}) {
    BOOST_TEST(values(name) == clean, name);
  }
  BOOST_TEST(values("odd.npz", {"h"}) == clean);
  BOOST_TEST(values("s.safetensors", {"h"}) == clean);
  expect_error([&] { values("named.npz", {"names"}); },
               {.code = ErrorCode::unsupported_format,
                .key = "layers",
                .fields = {{"file", "named.npz"}, {"name", "names"}},
                .message_parts = {"holds text"}});
  const auto expect_path_error = [&](const std::string& name, ErrorCode code,
                                     const Strings& message_parts) {
    expect_error(
        [&] { values(name); },
        {.code = code, .key = "path", .fields = {{"file", name}}, .message_parts = message_parts});
  };
  expect_path_error("bytes.npy", ErrorCode::unsupported_format, {"holds text"});
  expect_path_error("odd.npz", ErrorCode::unsupported_format, {"`layers`"});
  expect_path_error("cut.gz", ErrorCode::corrupt_file, {});
  expect_path_error("npz.gz", ErrorCode::unsupported_format, {"gunzip"});
  // A header of 128 bytes, and six numbers of eight.
  BOOST_TEST(Call("data.arrays").set("path", directory / "named.npz").outline()->estimate.bytes ==
             176);
}

BOOST_AUTO_TEST_CASE(bool_images_are_zeros_and_ones) {
  execute({python_program, "-c",
           "import numpy as np; x = np.random.default_rng(0).random((40, 3, 3)) < 0.5\n"
           "np.save('bool', x); np.save('real', 1.0 * x); np.save('y', x[:, 0, 0])"});
  const auto inputs = [&](const std::string& name) {
    Call call("data.images");
    call.set("images", directory / name).set("test_images", directory / name);
    call.set("labels", directory / "y.npy").set("test_labels", directory / "y.npy");
    return call.outline<strata::Problem>()->sample({}, {})->batch.inputs;
  };
  BOOST_TEST(inputs("bool.npy") == inputs("real.npy"));
}

BOOST_AUTO_TEST_CASE(a_files_text_cannot_control_the_terminal) {
  write("d.csv", "x,label\n\x1b[2J,a\n");
  const auto result = run("stage.p = { use = 'data.table', path = 'd.csv' }");
  BOOST_TEST(result.status == 2);
  BOOST_TEST(contains(result.errors, "' [2J' in the column 'x'"));
  const auto check_result = strata({"check", "p.toml"});
  BOOST_TEST(check_result.status == 2);
  BOOST_TEST(contains(check_result.errors, "' [2J' in the column 'x'"));
}

BOOST_AUTO_TEST_SUITE_END()
