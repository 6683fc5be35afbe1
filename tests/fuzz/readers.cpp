#include "fuzz/readers.hpp"
#include "pipeline/interpolation.hpp"
#include "pipeline/reference.hpp"
#include "runner/entry.hpp"

#include <strata/expression/symbol_table.hpp>
#include <strata/io/arrays.hpp>
#include <strata/model_io/saved_model.hpp>
#include <strata/pde.hpp>

#include <sys/mman.h>
#include <unistd.h>

namespace strata::test {
namespace {

void fuzz_reference(const std::string& text) {
  static const Node table = parse_document({"axes", R"([axes]
x = [0.0, 0.6]
measure = ['cca', 'cka']
size = { width = [8, 20], name = ['a, b', 'c'] })"});
  Diagnostics diagnostics;
  Axes axes(table, diagnostics);
  if (text.starts_with('@')) {
    parse_reference(text, axes, {{"trained", 0}, {"cca", 1}, {"cka", 2}});
    return;
  }
  std::set<std::size_t> used;
  find_axes(text, axes, used);
  for (const Assignment& assignment : axes.product(used)) {
    interpolate({text}, axes, assignment);
  }
}

/// Parses `text` as an equation. If it is valid, it is also differentiated, scaled and compiled.
void fuzz_formula(const std::string& text) {
  Equations pde;
  const auto [x, t] = pde.box({"x", 0, 1}, {"t", 0, 1});
  SymbolTable names;
  names.define_coordinate("x", x);
  names.define_coordinate("t", t);
  names.define("u", pde.unknown("u"));
  names.define("k", 0.1);
  pde.require(names.parse_equation(text));
  Problem problem;
  pose(pde, problem);
}

/// Writes `bytes` to a file in memory, and returns its path. The next call overwrites the file.
std::string write_memory_file(const std::string& bytes) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    throw std::runtime_error("The input cannot be written.");
  }
  return "/proc/self/fd/" + std::to_string(file);
}

/// Reads `bytes` as measurements or, if the first byte is 't', as a function's table.
void fuzz_data_file(const std::string& bytes) {
  Equations pde;
  const auto [x, t] = pde.box({"x", 0, 1}, {"t", 0, 1});
  const Expr u = pde.unknown("u");
  const std::string path = write_memory_file(bytes.substr(bytes.empty() ? 0 : 1));
  if (bytes.starts_with('t')) {
    pde.require(d(u, x, x) == pde.table("k", path));
  } else {
    pde.require(d(u, t) == d(u, x, x));
    pde.measurements(path);
  }
  Problem problem;
  pose(pde, problem);
}

void fuzz_edge_list(const std::string& bytes) {
  read_edge_list(write_memory_file(bytes), {}, [](const std::string&, const std::string&) {});
}

void fuzz_model_file(const std::string& bytes) {
  if (const auto saved = read_saved_model(open_arrays(write_memory_file(bytes)), nullptr)) {
    const Architecture network(saved->blueprint, {saved->coordinates.size()},
                               saved->outputs.size());
  }
}

void fuzz_axes_table(const std::string& text) {
  Diagnostics diagnostics;
  const Axes axes(parse_document({"axes", text}), diagnostics);
}

void fuzz_array_file(const std::string& bytes) {
  constexpr std::size_t max_value_count = 1 << 16;
  for (const StoredArray& array : open_arrays(write_memory_file(bytes)).arrays) {
    std::vector<std::string> roles{"points", "channels", "height", "width"};
    roles.resize(std::min(roles.size(), array.dimensions.size()));
    const Layer layer = array.make_layer(roles);
    if (array.size() <= max_value_count) {
      std::vector<double> values(array.size());
      layer.read(layer.points / 2, layer.points - layer.points / 2, values.data());
      array.read_finite_values();
    }
  }
}

/// Decodes `bytes` without the checksum, which no fuzzer could match, and checks the round trip.
void fuzz_cache_entry(const std::string& bytes) {
  if (const auto entry = decode_entry(bytes)) {
    const std::string encoded = encode_entry(entry->seconds, entry->content);
    if (encoded.size() > bytes.size() || !decode_entry(encoded)) {
      throw std::logic_error("An entry does not survive being stored again.");
    }
  }
}

template <void (*Read)(const std::string&)> void call_ignoring_errors(const std::string& bytes) {
  try {
    Read(bytes);
  } catch (const Error&) {
    return;
  }
}

} // namespace

const std::map<std::string, void (*)(const std::string&)>& readers() {
  static const std::map<std::string, void (*)(const std::string&)> all{
      {"references", call_ignoring_errors<fuzz_reference>},
      {"formulas", call_ignoring_errors<fuzz_formula>},
      {"arrays", call_ignoring_errors<fuzz_array_file>},
      {"data", call_ignoring_errors<fuzz_data_file>},
      {"edges", call_ignoring_errors<fuzz_edge_list>},
      {"models", call_ignoring_errors<fuzz_model_file>},
      {"axes", call_ignoring_errors<fuzz_axes_table>},
      {"entries", fuzz_cache_entry}};
  return all;
}

} // namespace strata::test
