#include "groups.hpp"

#include <strata/core/error.hpp>
#include <strata/io/arrays.hpp>

#include <boost/pending/disjoint_sets.hpp>
#include <fmt/format.h>

#include <numeric>
#include <unordered_map>

namespace probe {
namespace {

using namespace strata;

template <class Key> Groups by_key(const std::vector<Key>& keys) {
  std::unordered_map<Key, std::size_t> numbers;
  Groups groups;
  for (const Key& key : keys) {
    groups.of_input.push_back(numbers.try_emplace(key, numbers.size()).first->second);
  }
  groups.count = numbers.size();
  return groups;
}

std::vector<std::string> table_names(const std::filesystem::path& path, TableFormat format,
                                     std::size_t inputs) {
  CsvReader reader(path, {}, std::move(format));
  const std::vector<std::size_t> columns = reader.get_data_columns();
  if (columns.size() != 1) {
    reader.throw_error(
        ErrorCode::shape_mismatch,
        fmt::format("there are {} columns, and groups are one. Leave the others out with "
                    "`index` or, for names with spaces, give `separator = \",\"`.",
                    columns.size()),
        {{"value", std::to_string(columns.size())}, {"expected", "1"}});
  }
  const auto unclear = reader.take_ambiguous_line();
  std::vector<std::string> names;
  while (reader.read_row()) {
    if (is_missing(reader.get_text(columns[0]))) {
      reader.throw_error(ErrorCode::missing_value,
                         "the input has no group. Give it one of its own.",
                         {{"column", reader.header[columns[0]]}});
    }
    names.push_back(normalize_name(reader.get_text(columns[0])));
  }
  if (unclear && names.size() + 1 == inputs) {
    names.insert(names.begin(), normalize_name(unclear->at(columns[0])));
  }
  return names;
}

} // namespace

Groups separate(std::size_t inputs) {
  Groups groups{.of_input = std::vector<std::size_t>(inputs), .count = inputs};
  std::ranges::iota(groups.of_input, 0);
  return groups;
}

Groups read_groups(const std::filesystem::path& path, const TableFormat& format,
                   std::size_t inputs) {
  Groups groups = is_table_file(path)
                      ? by_key(table_names(path, format, inputs))
                      : by_key(open_arrays(path).get_single_array().read_finite_values());
  if (groups.of_input.size() != inputs) {
    throw Error(ErrorCode::shape_mismatch,
                fmt::format("{} has {} entries for {} inputs. Give each input one, in their order, "
                            "and say with `header` whether a table's first line is one.",
                            path.string(), groups.of_input.size(), inputs),
                {{"file", path.string()},
                 {"value", std::to_string(groups.of_input.size())},
                 {"expected", std::to_string(inputs)}});
  }
  return groups;
}

Groups joined(const Groups& a, const Groups& b) {
  boost::disjoint_sets_with_storage<> sets(a.count + b.count);
  for (std::size_t input = 0; input < a.of_input.size(); ++input) {
    sets.union_set(a.of_input[input], a.count + b.of_input[input]);
  }
  std::vector<std::size_t> roots;
  roots.reserve(a.of_input.size());
  for (const std::size_t group : a.of_input) {
    roots.push_back(sets.find_set(group));
  }
  return by_key(roots);
}

} // namespace probe
