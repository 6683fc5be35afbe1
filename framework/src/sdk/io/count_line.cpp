#include "sdk/io/count_line.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <unordered_set>

namespace strata::csv {
namespace {

/// In a shorter list, a first edge often passes one of the looser tests by chance.
constexpr std::size_t min_rows_for_loose_match = 10;

/// Returns the non-negative integer in `text`, or nothing if it holds anything else.
std::optional<std::size_t> parse_count(const std::string& text) {
  std::size_t count = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, count);
  return result.ec == std::errc() && result.ptr == end ? std::optional(count) : std::nullopt;
}

struct VertexStatistics {
  std::size_t distinct_count = 0;
  std::size_t max_number = 0; ///< Among the vertices whose names are integers.
};

/// Returns the statistics of the vertices in all rows but the first of the edge list at `path`.
VertexStatistics compute_vertex_statistics(const std::filesystem::path& path,
                                           const TableFormat& format) {
  CsvReader reader(path, {}, format);
  reader.take_ambiguous_line();
  const auto columns = reader.get_data_columns();
  std::unordered_set<std::string> names;
  VertexStatistics statistics;
  reader.read_row();
  while (reader.read_row()) {
    for (const std::size_t column : columns) {
      const std::string name = normalize_name(reader.get_text(column));
      if (!name.empty() && names.insert(name).second) {
        statistics.max_number = std::max(statistics.max_number, parse_count(name).value_or(0));
      }
    }
  }
  statistics.distinct_count = names.size();
  return statistics;
}

} // namespace

void CountLineCheck::add_edge(const Endpoints& endpoints) {
  if (row_count_++ == 0) {
    const auto first = parse_count(endpoints[0]);
    const auto second = parse_count(endpoints[1]);
    if (first && second) {
      counts_ = {*first, *second};
    }
  } else if (counts_ && bounds_vertices_) {
    bounds_vertices_ = std::max(parse_count(endpoints[0]).value_or(0),
                                parse_count(endpoints[1]).value_or(0)) < std::ranges::max(*counts_);
  }
}

// A list may have each edge in both directions where the count has it once, or the reverse.
bool CountLineCheck::matches_edge_count(std::size_t count) const {
  const std::size_t edge_count = row_count_ - 1;
  return count == edge_count || (row_count_ >= min_rows_for_loose_match &&
                                 (2 * count == edge_count || count == 2 * edge_count));
}

bool CountLineCheck::may_have_count_line() const {
  return counts_ && row_count_ > 1 &&
         (bounds_vertices_ || matches_edge_count((*counts_)[0]) ||
          matches_edge_count((*counts_)[1]));
}

void CountLineCheck::require_no_count_line(const std::filesystem::path& path,
                                           const TableFormat& format) const {
  const VertexStatistics vertices = compute_vertex_statistics(path, format);
  const auto are_counts = [&](std::size_t vertex_count, std::size_t edge_count) {
    // Vertices without edges make the count larger than the list shows.
    const bool covers_vertices =
        vertex_count >= std::max(vertices.distinct_count, vertices.max_number);
    const bool is_exact = row_count_ >= min_rows_for_loose_match &&
                          (vertex_count == vertices.distinct_count ||
                           (covers_vertices && vertex_count <= vertices.max_number + 1));
    // The count of edges may be outdated, but then it names no vertex.
    return matches_edge_count(edge_count) ? is_exact || covers_vertices
                                          : is_exact && edge_count > vertices.max_number + 1;
  };
  const auto [first, second] = *counts_;
  const bool is_single_count = first == second && first > vertices.max_number &&
                               (first == vertices.distinct_count || first == row_count_ - 1);
  if (!is_single_count && !are_counts(first, second) && !are_counts(second, first)) {
    return;
  }
  CsvReader reader(path, {}, format);
  reader.take_ambiguous_line();
  reader.read_row();
  reader.throw_error(
      ErrorCode::ambiguous_format,
      fmt::format(
          "'{} {}' could be an edge, or the count of vertices and edges. {}", first, second,
          reader.has_header
              ? "Start the line with '#' to skip it or, if it is an edge, move it below another "
                "edge."
              : "Give `header = true` to skip the line, or `header = false` if it is an edge."),
      {{"value", fmt::format("{} {}", first, second)}, {"kind", "count line"}});
}

} // namespace strata::csv
