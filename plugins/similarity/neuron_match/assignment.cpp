// Shortest augmenting paths, after Jonker and Volgenant. Each row has a price, and a column that
// is matched always has the row that is best for it after the prices.
#include "assignment.hpp"

#include <algorithm>

namespace neuron_match {
namespace {

constexpr std::size_t none = ~std::size_t{0};

class Assignment {
public:
  explicit Assignment(const arma::mat& gains)
      : gains_(gains), prices_(gains.n_rows), distances_(gains.n_rows), barriers_(gains.n_rows),
        column_of_(gains.n_rows, none), row_of_(gains.n_cols, none) {}

  double solve() {
    for (std::size_t column = 0; column < gains_.n_cols; ++column) {
      add(column);
    }
    double sum = 0;
    for (std::size_t column = 0; column < gains_.n_cols; ++column) {
      sum += gains_(row_of_[column], column);
    }
    return sum;
  }

private:
  /// A column on the search's way, and what reaching any row from it adds to that row's cost.
  struct Step {
    std::size_t column;
    double offset;
  };

  double cost(std::size_t row, const Step& step) const {
    return step.offset + prices_[row] - gains_.at(row, step.column);
  }

  /// Shortens the ways to the rows that are not settled, and returns the nearest of them.
  std::size_t relax(const Step& step) {
    const double* gains = gains_.colptr(step.column);
    for (std::size_t row = 0; row < gains_.n_rows; ++row) {
      distances_[row] =
          std::min(distances_[row], step.offset + prices_[row] - gains[row] + barriers_[row]);
    }
    return distances_.index_min();
  }

  // Dijkstra's search, from a new column to the nearest free row.
  void add(std::size_t column) {
    distances_.fill(HUGE_VAL);
    barriers_.zeros();
    std::vector<Step> steps{{column, 0}};
    std::vector<std::pair<std::size_t, double>>
        settled; // Row i is reached from one of steps 0 to i.
    while (true) {
      const std::size_t row = relax(steps.back());
      settled.emplace_back(row, distances_[row]);
      if (column_of_[row] == none) {
        break;
      }
      steps.push_back({column_of_[row], distances_[row] - cost(row, {column_of_[row], 0})});
      distances_[row] = barriers_[row] = HUGE_VAL;
    }
    // Back along the way, each row takes the column that it was reached from.
    for (std::size_t place = settled.size(); place > 0;) {
      const std::size_t row = settled[place - 1].first;
      const auto before = std::span(steps).first(place);
      const auto from =
          std::ranges::min_element(before, {}, [&](const Step& step) { return cost(row, step); });
      column_of_[row] = from->column;
      row_of_[from->column] = row;
      place = static_cast<std::size_t>(from - before.begin());
    }
    for (const auto& [row, distance] : settled) {
      prices_[row] += settled.back().second - distance;
    }
  }

  const arma::mat& gains_;
  arma::vec prices_, distances_;
  arma::vec barriers_; ///< Infinite at the settled rows, so that the loop over rows has no branch.
  std::vector<std::size_t> column_of_, row_of_;
};

} // namespace

double best_assignment(const arma::mat& gains) {
  return Assignment(gains).solve();
}

} // namespace neuron_match
