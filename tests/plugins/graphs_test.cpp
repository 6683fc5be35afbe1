#include "support/workspace.hpp"

using namespace strata::test;
using strata::ErrorCode;

namespace {

struct Graphs : Workspace {
  /// `logits(A, X)` is the network in results/p/trained, from its definition, in dense NumPy.
  std::string python(const std::string& code) const {
    const auto result = execute({python_program, "-c", R"(
import csv, glob, json, numpy as np
rng = np.random.default_rng(0); n = 60
A = np.triu(rng.random((n, n)) < 0.06, 1) * 1.0; A += A.T
X = rng.normal(size=(n, 3)) * (rng.random((n, 3)) < 0.7)
def rows(name): return list(csv.DictReader(open(f'results/p/{name}.csv')))
def logits(A, X):
    raw = open(glob.glob('results/p/trained/*.safetensors')[0], 'rb').read()
    size = int.from_bytes(raw[:8], 'little'); head = json.loads(raw[8:8 + size])
    def tensor(name):
        return np.frombuffer(raw[8 + size:][slice(*head[name]['data_offsets'])], 'f4').reshape(head[name]['shape'])
    A = A + np.eye(n); d = A.sum(1, keepdims=True)
    for node in json.loads(head['__metadata__']['strata_network'])['nodes'][1:]:
        mix = {'symmetric': A / np.sqrt(d * d.T), 'mean': A / d, 'sum': A, 'none': np.eye(n)}[node['aggregation']]
        name = node['name']; Z = mix @ X @ tensor(name + '.weight') + tensor(name + '.bias')
        if name + '.self_weight' in head: Z += X @ tensor(name + '.self_weight')
        X = np.maximum(Z, 0) if node['activation'] == 'relu' else Z
    return X
def chance(A, v, c): e = np.exp(logits(A, X)[v]); return e[int(c)] / e.sum()
)" + code});
    BOOST_TEST_REQUIRE(result.status == 0, result.errors);
    return result.output;
  }

  static std::string pipeline(const std::string& graph, const std::string& network,
                              const std::string& more = "", int steps = 60) {
    return "[stage]\ngraph = { use = 'data.graph', " + graph + " }\nnet = { use = 'network.gcn', " +
           network +
           " }\ntrained = { use = 'train.adam', problem = '@graph', network = '@net', "
           "learning_rate = 0.01, schedule = 'constant', steps = " +
           std::to_string(steps) + " }\n" + more;
  }

  static std::string explain(const std::string& name, const std::string& more) {
    return name + " = { use = 'explain." + name + "', model = '@trained', " + more + " }\n";
  }

  void write_friends() const {
    write("e.csv", "from,to\nada,bo\nbo,cy\ncy,di\ndi,ed\ned,flo\ngus,\n");
    write("l.csv", "who,team,split\nada,x,train\nbo,x,test\ncy,x,train\ndi,y,train\ned,y,test\nflo,"
                   "y,train\ngus,y,\n");
  }

  const std::string friends = "edges = 'e.csv', labels = 'l.csv'";
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(graphs, Graphs)

BOOST_AUTO_TEST_CASE(outputs_and_explanations_agree_with_the_dense_definition) {
  python("np.save('e', np.argwhere(A)); np.save('x', X); np.save('y', (A @ X).argmax(1))");
  for (const char* network :
       {"dropout = 0.3", "aggregation = 'mean', self_weights = true, width = 19",
        "aggregation = 'sum', head = true, depth = 2"}) {
    run_expecting_success(
        pipeline("edges = 'e.npy', features = 'x.npy', labels = 'y.npy'", network,
                 "out = { use = 'sample.activations', model = '@trained', layers = ['output'], "
                 "save = true }\n" +
                     explain("counterfactual", "count = 8") + explain("ablate", "count = 3") +
                     explain("attribute", "count = 4")));
    BOOST_TEST(column("counterfactual/summary", "flipped")[0] > 0);
    BOOST_TEST(std::stod(python(R"(
worst = abs(np.load(glob.glob('results/p/out/*.npz')[0])['output'] - logits(A, X)).max()
for r in rows('counterfactual/vertices'):
    B = A.copy(); v = int(r['vertex'])
    for e in rows('counterfactual/edits'):
        if e['vertex'] == r['vertex']:
            a, b = int(e['from']), int(e['to']); B[a, b] = B[b, a] = e['action'] == 'add'
            worst = max(worst, abs(chance(B, v, r['class']) - float(e['confidence'])))
    assert (logits(A, X)[v].argmax(), logits(B, X)[v].argmax()) == (int(r['class']), int(r['new_class']))
for r in rows('ablate/removals'):
    if r['removed']: B[int(r['removed'])] = B[:, int(r['removed'])] = 0
    else: B = A.copy()
    worst = max(worst, abs(chance(B, int(r['vertex']), r['class']) - float(r['confidence'])))
for r in rows('attribute/totals'):
    v, c = int(r['vertex']), int(r['class'])
    def odds(X): z = logits(A, X)[v]; return z[c] - np.logaddexp.reduce(np.delete(z, c))
    assert np.isclose(float(r['features_sum']), odds(X) - odds(0 * X + X.mean(0)), 0.01, 1e-4)
    assert np.isclose(float(r['edges_sum']), float(r['edges_change']), 0.01, 1e-4)
print(worst))")) < 1e-9,
               network);
  }
}

// Each copy of the small graph must give that graph's own outputs.
BOOST_AUTO_TEST_CASE(a_graph_that_cores_share_agrees_with_the_dense_definition) {
  python("np.save('e', np.concatenate([np.argwhere(A) + n * i for i in range(600)]))\n"
         "np.save('x', np.tile(X, (600, 1))); np.save('y', np.tile((A @ X).argmax(1), 600))");
  run_expecting_success(
      pipeline("edges = 'e.npy', features = 'x.npy', labels = 'y.npy'", "width = 19",
               "out = { use = 'sample.activations', model = '@trained', layers = ['output'], "
               "save = true }\n",
               3));
  BOOST_TEST(std::stod(python("found = np.load(glob.glob('results/p/out/*.npz')[0])['output']\n"
                              "print(abs(found - np.tile(logits(A, X), (600, 1))).max())")) < 1e-5);
}

// Nearly all of a hub's change comes while its edges' weights are under 1 / its degree.
BOOST_AUTO_TEST_CASE(attributions_add_up_at_a_hub) {
  python("np.save('e', [[0, i] for i in range(1, 20000)]); x = rng.normal(size=(20000, 3))\n"
         "np.save('x', x); np.save('y', x.argmax(1))");
  run_expecting_success(pipeline("edges = 'e.npy', features = 'x.npy', labels = 'y.npy'",
                                 "aggregation = 'mean'", explain("attribute", "vertices = [0]"),
                                 20));
  BOOST_TEST(column("attribute/totals", "edges_sum") == column("attribute/totals", "edges_change"),
             boost::test_tools::tolerance(0.011) << boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(under_sums_the_examples_show_three_rockstar_friends) {
  run_expecting_success(
      pipeline("rule = 'three_friends', vertices = 1000",
               "aggregation = 'sum', self_weights = true, head = true",
               explain("visualize", "restarts = 20") +
                   "neuron = { use = 'explain.visualize', model = '@trained', layer = 1, "
                   "neuron = 2, restarts = 3 }\n"
                   "report = { use = 'report.figures', show = ['@visualize', '@neuron'] }\n",
               600));
  BOOST_TEST(column("trained/summary", "auc")[0] > 0.99);
  BOOST_TEST(column("visualize/summary", "obeying")[0] >= 0.9);
  BOOST_TEST(column("visualize/examples", "count")[0] >= 5);
  BOOST_TEST(contains(read("results/p/visualize/examples.csv"),
                      "0~1 0~2 0~3,\"plain; rockstar; rockstar; rockstar"));
  BOOST_TEST(std::ranges::any_of(files("results/p"), [](const auto& file) {
    return file.first.ends_with(".svg") && bool(contains(file.second, "target: plain"));
  }));
}

BOOST_AUTO_TEST_CASE(a_probe_reads_a_graph_s_own_features_from_its_inputs) {
  python("np.save('e', np.argwhere(A)); np.save('x', X); np.save('y', (A @ X).argmax(1))");
  run_expecting_success(
      pipeline("edges = 'e.npy', features = 'x.npy', labels = 'y.npy'", "width = 8",
               "layers = { use = 'sample.activations', model = '@trained' }\n"
               "field = { use = 'data.field', path = 'x.npy' }\n"
               "probe = { use = 'probe.field', of = '@layers', field = '@field' }\n"));
  BOOST_TEST(column("probe/summary", "r2_inputs")[0] > 0.999);
}

BOOST_AUTO_TEST_CASE(every_spelling_of_a_graph_gives_the_same_training) {
  write_friends();
  run_expecting_success(pipeline(friends, "width = 4"));
  const std::string clean = read("results/p/trained/summary.csv");
  BOOST_TEST(column("graph/summary", "vertices")[0] == 7);
  BOOST_TEST(column("graph/summary", "edges")[0] == 5);
  BOOST_TEST(column("trained/summary", "neighbour_majority")[0] == 1);
  for (const char* text :
       {"bo,ada\nada,bo\nbo,cy\ngus,gus\ncy,di\ndi,ed\ned,flo\nbo,cy\ncy,cy\n",
        "\xEF\xBB\xBF"
        "Friends\r\n\r\nA;B\r\nflo;ed\r\ngus;\r\nada;bo\r\nbo;cy\r\ncy;di\r\ndi;ed"}) {
    write("e.csv", text);
    run_expecting_success(pipeline(friends, "width = 4"));
    BOOST_TEST(read("results/p/trained/summary.csv") == clean, text);
  }
}

BOOST_AUTO_TEST_CASE(a_test_vertex_s_label_never_reaches_the_network) {
  write_friends();
  run_expecting_success(pipeline(friends, "width = 4", explain("attribute", "vertices = ['cy']")));
  const std::string attributions = read("results/p/attribute/attributions.csv");
  BOOST_TEST(contains(attributions, "bo (plain)"));
  BOOST_TEST(contains(attributions, "cy (plain)"));
  BOOST_TEST(contains(attributions, "ada (label x)"));
}

BOOST_AUTO_TEST_CASE(what_does_not_exist_is_rejected) {
  write_friends();
  expect_validation_error(pipeline(friends, "width = 4", explain("visualize", "class = 'z'")),
                          {.stage = "visualize", .key = "class", .message_parts = {"'z'", "x, y"}});
  expect_validation_error(
      pipeline(friends, "width = 4", explain("visualize", "layer = 1, neuron = 5")),
      {.stage = "visualize", .key = "neuron", .message_parts = {"1 to 4"}});
  expect_validation_error(pipeline(friends, "width = 4", explain("ablate", "vertices = ['zed']")),
                          {.stage = "ablate", .key = "vertices", .message_parts = {"'zed'"}});
  expect_validation_error(
      replace_first(pipeline("seed = 1", "width = 4"), "'data.graph', seed = 1", "'pde.poisson'"),
      {.stage = "trained", .message_parts = {"has no graph"}});
  write("f.csv", "who,age\nada,3\nzed,4\n");
  expect_validation_error(pipeline(friends + ", features = 'f.csv'", "width = 4"),
                          {.code = ErrorCode::unknown_name,
                           .key = "features",
                           .fields = {{"file", "f.csv"}, {"line", "3"}, {"name", "zed"}}});
  write("l.csv", "who,team\nada,x\nbo,y\nada,y\n");
  expect_validation_error(pipeline(friends, "width = 4"),
                          {.code = ErrorCode::duplicate_name,
                           .key = "labels",
                           .fields = {{"file", "l.csv"}, {"line", "4"}, {"name", "ada"}}});
  write("e.csv", "a,b,weight\n1,2,0.5\n");
  expect_validation_error(pipeline(friends, "width = 4"),
                          {.code = ErrorCode::shape_mismatch,
                           .key = "edges",
                           .fields = {{"value", "3"}, {"expected", "2"}}});
}

BOOST_AUTO_TEST_SUITE_END()
