#pragma once

#include <strata/core/random.hpp>
#include <strata/graphs/graph.hpp>
#include <strata/io/csv.hpp>

#include <filesystem>

// Each of these fills its part of a task. Readers throw Error, with the file, the line and the
// cause.
namespace graphs {

/// A file, with how to read it if it is a table.
struct TableFile {
  std::filesystem::path path;
  strata::TableFormat format;
};

/// A file of arrays as `features` says how many vertices there are, which may be more than have
/// edges.
void read_edges(const TableFile& file, const std::optional<std::filesystem::path>& features,
                strata::GraphTask& task);
void read_features(const TableFile& file, strata::GraphTask& task);
/// It fills `train` and `test` too, if the file has a `split` column.
void read_labels(const TableFile& file, const strata::UnlabelledKey& unlabelled,
                 strata::GraphTask& task);

/// People whose friends are mostly about their own age, labelled by four age buckets.
void generate(std::size_t vertices, double degree, const strata::Random& random,
              strata::GraphTask& task);
/// Makes a share of the vertices rockstars, which is their one feature, and labels all by a rule.
void apply_rule(const std::string& rule, std::optional<double> share, const strata::Random& random,
                strata::GraphTask& task);

} // namespace graphs
