#include "sdk/similarity/pair_writer.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace strata {
namespace {

/// The places of one network's members in a side.
auto of_network(const std::vector<Member>& side, std::size_t network) {
  const auto found = std::ranges::equal_range(side, network, {}, &Member::network);
  const auto first = static_cast<std::size_t>(found.begin() - side.begin());
  return std::views::iota(first, first + found.size());
}

/// The rows of the table `pairs`, from the matrices.
class PairWriter {
public:
  PairWriter(const std::vector<SimilarityMatrix>& matrices, DrawCounts draws, Pairs& findings)
      : matrices_(matrices), draws_(draws), findings_(findings) {}

  /// Rows go by network a, network b, and then the layers.
  void write() {
    std::size_t rows = 0;
    for (const SimilarityMatrix& matrix : matrices_) {
      rows += matrix.entries.size();
    }
    findings_.table("pairs").rows.reserve(rows);
    const std::vector<double> p_values = find_p_values();
    auto next_p = p_values.begin();
    for_each_pair([&](const SimilarityMatrix& matrix, std::size_t i, std::size_t j) {
      const Similarity& found = matrix.entries[i * matrix.b.size() + j];
      const std::span<const double> drawn = drawn_of(matrix, i, j);
      Pairs::Entry entry{.a = matrix.a[i].network,
                         .b = matrix.b[j].network,
                         .layer_a = matrix.a[i].layer.name,
                         .layer_b = matrix.b[j].layer.name,
                         .value = found.value,
                         .sum = found.sum,
                         .resampled = drawn.first(draws_.resamples)};
      if (draws_.resamples > 0 && !std::isnan(found.value)) {
        // A measure that leaves its declared range would get an interval that is cut at its value.
        constexpr double rounding = 1e-6;
        const auto [least, most] = findings_.range;
        const bool keeps_range = least - rounding <= found.value && found.value <= most + rounding;
        entry.interval =
            interval_from_halves(found.value, entry.resampled, findings_.get_distinct_input_count(),
                                 keeps_range ? findings_.range : Interval{-HUGE_VAL, HUGE_VAL});
      }
      if (is_tested(matrix, i, j)) {
        entry.p = *next_p++;
      }
      if (draws_.has_chance && !std::isnan(found.value)) {
        entry.chance = drawn.back();
      }
      findings_.add(entry);
    });
  }

private:
  template <class Visit> void for_each_pair(const Visit& visit) const {
    for (std::size_t a = 0; a < findings_.side_a.size(); ++a) {
      for (std::size_t b = 0; b < findings_.side_b.size(); ++b) {
        for (const SimilarityMatrix& matrix : matrices_) {
          for (const auto [i, j] :
               std::views::cartesian_product(of_network(matrix.a, a), of_network(matrix.b, b))) {
            visit(matrix, i, j);
          }
        }
      }
    }
  }

  std::span<const double> drawn_of(const SimilarityMatrix& matrix, std::size_t i,
                                   std::size_t j) const {
    return std::span(matrix.drawn)
        .subspan((i * matrix.b.size() + j) * draws_.total(), draws_.total());
  }

  bool is_tested(const SimilarityMatrix& matrix, std::size_t i, std::size_t j) const {
    return draws_.permutations > 0 && !(findings_.against_itself && i == j) &&
           !std::isnan(matrix.entries[i * matrix.b.size() + j].value);
  }

  std::vector<double> find_p_values() const {
    std::vector<std::vector<double>> statistics;
    for_each_pair([&](const SimilarityMatrix& matrix, std::size_t i, std::size_t j) {
      if (!is_tested(matrix, i, j)) {
        return;
      }
      std::vector<double> values{matrix.entries[i * matrix.b.size() + j].value};
      values.append_range(drawn_of(matrix, i, j).subspan(draws_.resamples, draws_.permutations));
      if (findings_.is_distance) {
        std::ranges::transform(values, values.begin(), std::negate());
      }
      statistics.push_back(std::move(values));
    });
    return corrected_p_values(statistics);
  }

  const std::vector<SimilarityMatrix>& matrices_;
  DrawCounts draws_;
  Pairs& findings_;
};

} // namespace

void write_pairs(const std::vector<SimilarityMatrix>& matrices, DrawCounts draws, Pairs& findings) {
  PairWriter(matrices, draws, findings).write();
}

} // namespace strata
