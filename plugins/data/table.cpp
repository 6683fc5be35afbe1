#include <strata/io/csv.hpp>
#include <strata/networks/examples.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <map>
#include <numeric>

namespace {

using namespace strata;

struct Rows {
  std::vector<std::string> feature_names;
  std::vector<double> features; ///< Raw, row by row.
  std::vector<std::string> labels;
  std::vector<bool> is_test;
  std::size_t unlabelled = 0; ///< These are left out.

  std::size_t get_width() const { return feature_names.size(); }
  std::span<const double> get_row(std::size_t i) const {
    return std::span(features).subspan(i * get_width(), get_width());
  }
};

/// The raw rows and their classes, from which examples are made for any model's preprocessing.
struct ClassifiedRows {
  Rows rows;
  std::vector<float> targets;

  Examples make_examples(const Preprocessing& preprocessing, bool is_test) const {
    const std::vector<std::string>& names = rows.feature_names;
    std::vector<std::size_t> columns(preprocessing.features.size());
    std::ranges::iota(columns, 0);
    if (preprocessing.features != names) {
      std::ranges::transform(preprocessing.features, columns.begin(), [&](const std::string& name) {
        return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
      });
    }
    Examples examples;
    for (std::size_t row = 0; row < targets.size(); ++row) {
      if (rows.is_test[row] != is_test) {
        continue;
      }
      ++examples.count;
      examples.targets.push_back(targets[row]);
      for (std::size_t i = 0; i < columns.size(); ++i) {
        // Adding 0 turns the -0 of a constant column into 0, whose bits are hashed.
        const double value = preprocessing.standardize(i, rows.get_row(row)[columns[i]]) + 0.0;
        examples.inputs.push_back(static_cast<float>(value));
      }
    }
    return examples;
  }
};

DataSet make_data_set(const std::shared_ptr<const ClassifiedRows>& table,
                      const Preprocessing& preprocessing) {
  return {.train = [table, preprocessing] { return table->make_examples(preprocessing, false); },
          .test = [table, preprocessing] { return table->make_examples(preprocessing, true); },
          .with_preprocessing =
              [table](const Preprocessing& other) { return make_data_set(table, other); }};
}

/// Holds out `test_share` of the distinct feature vectors. Rows with the same features stay
/// together, since a test row that repeats a training row measures only memorisation.
void split_rows(Rows& rows, double test_share) {
  const std::size_t row_count = rows.labels.size();
  std::vector<std::size_t> order(row_count);
  std::ranges::iota(order, 0);
  const auto is_less = [&](std::size_t a, std::size_t b) {
    return std::ranges::lexicographical_compare(rows.get_row(a), rows.get_row(b));
  };
  std::ranges::stable_sort(order, is_less);
  std::vector<std::size_t> first_occurrences(row_count);
  std::size_t group_count = 0;
  for (std::size_t i = 0; i < row_count; ++i) {
    const bool is_first = i == 0 || is_less(order[i - 1], order[i]);
    first_occurrences[order[i]] = is_first ? order[i] : first_occurrences[order[i - 1]];
    group_count += is_first ? 1 : 0;
  }
  for (std::size_t row = 0, group = 0; row < row_count; ++row) {
    if (first_occurrences[row] != row) {
      rows.is_test[row] = static_cast<bool>(rows.is_test[first_occurrences[row]]);
      continue;
    }
    rows.is_test[row] = static_cast<double>(Random(0).permuted(group++, group_count)) <
                        test_share * static_cast<double>(group_count);
  }
}

/// The mean and the reciprocal standard deviation of each feature over the training rows. A feature
/// that is constant there gets the factor 0.
Preprocessing fit_standardisation(const Rows& rows) {
  Preprocessing preprocessing{.features = rows.feature_names};
  const auto count = static_cast<double>(std::ranges::count(rows.is_test, false));
  for (std::size_t column = 0; column < rows.get_width(); ++column) {
    const auto compute_mean = [&](const auto& transform) {
      double sum = 0;
      for (std::size_t i = 0; i < rows.labels.size(); ++i) {
        sum += rows.is_test[i] ? 0 : transform(rows.get_row(i)[column]);
      }
      return sum / count;
    };
    const double mean = compute_mean([](double value) { return value; });
    const double deviation =
        std::sqrt(compute_mean([mean](double value) { return std::pow(value - mean, 2); }));
    constexpr double rounding = 1e-12;
    preprocessing.offsets.push_back(mean);
    preprocessing.factors.push_back(deviation > rounding * std::abs(mean) ? 1 / deviation : 0);
  }
  return preprocessing;
}

/// Sets the hashes of `problem`. Its identity covers only the standardised examples, however the
/// file spells them. Another table's model also depends on the names and the raw values.
void hash_problem(const ClassifiedRows& table, Problem& problem) {
  Random hash(0);
  for (const bool is_test : {false, true}) {
    const Examples examples = table.make_examples(problem.preprocessing, is_test);
    hash = hash.stream_of(examples.inputs).stream_of(examples.targets);
  }
  problem.mathematics = hash.bits(0);
  for (const auto* names : {&problem.preprocessing.features, &problem.outputs}) {
    for (const std::string& name : *names) {
      hash = hash.stream(name);
    }
  }
  problem.statement = hash.stream_of(table.rows.features).bits(0);
}

/// The problem, with what its reader has to say about the file.
struct TableProblem : Problem {
  std::vector<std::string> notes;
};

bool is_test_row(const CsvReader& reader, std::size_t split) {
  const std::string& part = reader.get_text(split);
  if (part != "train" && part != "test") {
    reader.throw_error(ErrorCode::out_of_range,
                       fmt::format(R"(the split '{}' is neither "train" nor "test".)", part),
                       {{"column", reader.header[split]}, {"value", part}});
  }
  return part == "test";
}

struct DataTable : Stage<TableProblem> {
  static constexpr auto summary = "Rows of a CSV file to classify.";
  static constexpr auto details =
      "Features are standardised by the training rows, and a model keeps that standardisation. The "
      "classes are the labels' distinct "
      "values, in alphabetical order, and rows without a label are left out. A column "
      "`split` with \"train\" and \"test\" chooses the rows; without one, a fixed random share is "
      "held out, and rows with the same features stay together. Models get an `accuracy` on the "
      "test rows.";
  static constexpr auto example = "path = \"flowers.csv\"\nlabel = \"species\"";

  std::filesystem::path path;
  std::string label = "label";
  std::vector<std::string> features;
  double test_share = 0.2;
  UnlabelledKey unlabelled;
  TableKeys table_keys;

  void declare(Schema& schema) override {
    schema.add("path", path, "The file. Without a header, its columns are \"column 1\" and so on.")
        .required();
    schema.add("label", label, "The name of the column of classes.");
    schema.add("features", features,
               "The columns of numbers to use. By default, all the others that have a name and "
               "are no index.");
    schema
        .add("test_share", test_share,
             "Without a `split` column, the share of distinct rows to hold out.")
        .within(0.01, 0.99);
    unlabelled.declare(schema);
    table_keys.declare(schema, {"path"});
  }

  static std::size_t column_named(const CsvReader& reader, const std::string& name) {
    const auto column = reader.find_column(name);
    if (!column) {
      reader.throw_error(make_unknown_name_error(fmt::format("there is no column '{}'.", name),
                                                 name, reader.header));
    }
    return *column;
  }

  std::vector<std::size_t> feature_columns(const CsvReader& reader) const {
    std::vector<std::size_t> columns;
    if (features.empty()) {
      columns = reader.get_data_columns();
    }
    for (const std::string& name : features) {
      columns.push_back(column_named(reader, name));
    }
    const std::size_t classes = column_named(reader, label);
    const auto split = reader.find_column("split");
    std::erase_if(columns, [&](std::size_t column) {
      return column == classes || column == split || reader.header[column].empty();
    });
    if (columns.empty()) {
      reader.throw_error(ErrorCode::missing_column,
                         "there is no column of features beside the labels.");
    }
    return columns;
  }

  Rows read() const {
    std::vector<std::string> required = features;
    required.push_back(label);
    CsvReader reader(path, required, table_keys.get_format("path"));
    const auto split = reader.find_column("split");
    const std::size_t classes = column_named(reader, label);
    const std::vector<std::size_t> columns = feature_columns(reader);
    Rows rows;
    for (const std::size_t column : columns) {
      rows.feature_names.push_back(reader.header[column]);
    }
    // Which labels are markers is known only at the end, and a row without a label may hold
    // anything. So the first error of each label waits until then.
    std::map<std::string, std::exception_ptr> errors;
    while (reader.read_row()) {
      if (reader.is_row_truncated() && reader.get_text(classes).empty()) {
        reader.throw_error(ErrorCode::missing_value,
                           "the line stops before its label. Complete it, or remove it.",
                           {{"column", reader.header[classes]}});
      }
      const std::string& name = rows.labels.emplace_back(reader.get_text(classes));
      rows.is_test.push_back(false);
      if (!errors.contains(name)) {
        try {
          rows.is_test.back() = split && is_test_row(reader, *split);
          for (const std::size_t column : columns) {
            rows.features.push_back(reader.parse_number(column));
          }
        } catch (const Error&) {
          errors[name] = std::current_exception();
        }
      }
      rows.features.resize(rows.labels.size() * columns.size());
    }
    rows = select_labelled(std::move(rows), errors);
    if (features.empty()) {
      reader.require_no_index_column(columns, rows.features);
    }
    if (!split) {
      split_rows(rows, test_share);
    }
    return rows;
  }

  /// Drops the rows without a label, and rethrows the error of any label that is a class.
  Rows select_labelled(Rows rows, const std::map<std::string, std::exception_ptr>& errors) const {
    std::vector<bool> is_unlabelled;
    try {
      is_unlabelled = unlabelled.find_rows(rows.labels);
    } catch (const ParameterError&) {
      throw;
    } catch (const Error& error) {
      ErrorFields fields = error.fields;
      fields["file"] = path.string();
      throw Error(error.code, fmt::format("{}: {}", path.string(), error.what()), fields);
    }
    std::size_t count = 0;
    for (std::size_t row = 0; row < is_unlabelled.size(); ++row) {
      if (is_unlabelled[row]) {
        continue;
      }
      if (const auto error = errors.find(rows.labels[row]); error != errors.end()) {
        std::rethrow_exception(error->second);
      }
      if (count < row) {
        std::ranges::copy(rows.get_row(row), &rows.features[count * rows.get_width()]);
        rows.labels[count] = rows.labels[row];
        rows.is_test[count] = static_cast<bool>(rows.is_test[row]);
      }
      ++count;
    }
    rows.unlabelled = is_unlabelled.size() - count;
    rows.features.resize(count * rows.get_width());
    rows.labels.resize(count);
    rows.is_test.resize(count);
    return rows;
  }

  static std::vector<std::string> notes_on(const Rows& rows) {
    std::vector<std::string> notes;
    if (rows.unlabelled > 0) {
      notes.push_back(fmt::format("Rows without a label are left out: {} of {}.", rows.unlabelled,
                                  rows.unlabelled + rows.labels.size()));
    }
    if (const auto note = describe_singleton_classes(rows.labels)) {
      notes.push_back(*note);
    }
    return notes;
  }

  void outline(TableProblem& problem) const override {
    const auto table = std::make_shared<ClassifiedRows>();
    Rows& rows = table->rows;
    at_key("path", [&] { rows = read(); });
    problem.notes = notes_on(rows);
    std::map<std::string, float> classes;
    for (const std::string& name : rows.labels) {
      classes[name];
    }
    at_key("label", [&] { require_distinct_classes(keys_of(classes)); });
    for (auto& [name, index] : classes) {
      index = static_cast<float>(problem.outputs.size());
      problem.outputs.push_back("class_" + name);
    }
    for (const std::string& name : rows.labels) {
      table->targets.push_back(classes[name]);
    }
    const auto test_count = static_cast<std::size_t>(std::ranges::count(rows.is_test, true));
    const std::size_t train_count = rows.labels.size() - test_count;
    if (classes.size() < 2 || classes.size() > train_count / 2 || test_count == 0) {
      throw ParameterError(
          "label",
          fmt::format(
              "There are {} classes, {} training rows and {} test rows. A task needs at least "
              "two classes, two training rows a class, and a test row.",
              classes.size(), train_count, test_count));
    }
    problem.input = {rows.get_width()};
    problem.preprocessing = fit_standardisation(rows);
    rows.labels = std::vector<std::string>(); // The problem keeps `table`, which has `targets`.
    hash_problem(*table, problem);
    pose(make_data_set(table, problem.preprocessing), problem);
  }

  void run(TableProblem& problem, Task& /*task*/) const override {
    problem.content.verdicts = problem.notes;
  }
};

} // namespace

STRATA_PLUGIN("data.table", DataTable);
