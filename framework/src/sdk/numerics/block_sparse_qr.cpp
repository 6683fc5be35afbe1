#include "sdk/numerics/block_sparse_qr.hpp"

#include "sdk/numerics/householder.hpp"

#include <strata/core/assert.hpp>
#include <strata/core/parallel.hpp>

#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

namespace strata {
namespace {

/// Returns the floating-point operations of merging `row_count` rows into a triangular factor.
double count_merge_flops(std::size_t row_count, std::size_t column_count) {
  return 2 * static_cast<double>(row_count) * std::pow(column_count, 2);
}

/// Overwrites `r_factor` with the R factor of itself stacked on `rows`. A wide matrix is processed
/// in panels, whose reflectors idle cores can help to apply.
void merge_rows(arma::mat& r_factor, arma::mat rows) {
  constexpr std::size_t wide_panel_width = 128;
  const std::size_t column_count = rows.n_cols;
  const std::size_t panel_width =
      column_count <= 2 * reflector_band_width ? column_count : wide_panel_width;
  const MatrixView<double> top = make_view(r_factor);
  const MatrixView<double> bottom = make_view(rows);
  for (std::size_t first = 0; first < column_count; first += panel_width) {
    const std::size_t width = std::min(panel_width, column_count - first);
    const MatrixView<double> panel = bottom.get_block(0, first, arma::size(rows.n_rows, width));
    const arma::mat t_factors =
        compute_reflectors(top.get_block(first, first, arma::size(width, width)), panel);
    if (const std::size_t end = first + width; end < column_count) {
      apply_reflectors(panel.as_const(), t_factors,
                       top.get_block(first, end, arma::size(width, column_count - end)),
                       bottom.get_block(0, end, arma::size(rows.n_rows, column_count - end)));
    }
  }
}

} // namespace

BlockSparseQr::BlockSparseQr(std::size_t block_count, std::size_t block_size, double ridge,
                             double max_entry_count, std::size_t rhs_count)
    : block_size_(block_size), rhs_count_(rhs_count), residual_factor_(rhs_count, rhs_count),
      max_entry_count_(max_entry_count), pivots_(block_count), pending_indices_(block_count) {
  if (static_cast<double>(block_count) * std::pow(block_size, 2) > max_entry_count / 2) {
    throw SizeLimitExceeded();
  }
  for (Pivot& pivot : pivots_) {
    pivot.r_factor = ridge * arma::eye(block_size_ + rhs_count_, block_size_ + rhs_count_);
    pivot.r_factor.tail_rows(rhs_count_).zeros();
  }
}

void BlockSparseQr::add_block_rows(std::size_t block, arma::mat rows) {
  if (rows.empty()) {
    return;
  }
  STRATA_ASSERT(block < pivots_.size() && rows.n_cols == block_size_ + rhs_count_);
  pivots_[block].flop_count += count_merge_flops(rows.n_rows, rows.n_cols);
  merge_rows(pivots_[block].r_factor, std::move(rows));
}

void BlockSparseQr::add_coupling(Coupling coupling) {
  STRATA_ASSERT(coupling.blocks.size() == coupling.matrices.size());
  InterfaceRows rows;
  for (std::size_t side = 0; side < coupling.blocks.size(); ++side) {
    arma::mat& matrix = coupling.matrices[side];
    rows.interfaces.push_back(interfaces_.size());
    // The interface is the rows' combinations or the block's unknowns, whichever are fewer.
    if (matrix.n_rows < block_size_) {
      rows.matrix = arma::join_rows(rows.matrix, arma::eye(matrix.n_rows, matrix.n_rows));
      interfaces_.push_back({coupling.blocks[side], std::move(matrix)});
    } else {
      rows.matrix = arma::join_rows(rows.matrix, matrix);
      interfaces_.push_back({coupling.blocks[side], arma::eye(block_size_, block_size_)});
    }
  }
  rows.matrix = arma::join_rows(rows.matrix, coupling.rhs);
  add_pending_rows(std::move(rows));
}

void BlockSparseQr::add_pending_rows(InterfaceRows rows) {
  if (rows.interfaces.empty()) {
    if (!rows.matrix.empty()) {
      merge_rows(residual_factor_, std::move(rows.matrix));
    }
    return;
  }
  for (const std::size_t interface : rows.interfaces) {
    pending_indices_[interfaces_[interface].block].push_back(pending_rows_.size());
  }
  pending_rows_.push_back(std::move(rows));
}

std::vector<std::size_t> BlockSparseQr::find_front(std::size_t block) const {
  std::set<std::size_t> front;
  for (const std::size_t index : pending_indices_[block]) {
    for (const std::size_t interface : pending_rows_[index].interfaces) {
      if (interfaces_[interface].block != block) {
        front.insert(interface);
      }
    }
  }
  return {front.begin(), front.end()};
}

std::size_t BlockSparseQr::count_columns(const std::vector<std::size_t>& interfaces) const {
  std::size_t count = 0;
  for (const std::size_t interface : interfaces) {
    count += interfaces_[interface].combinations.n_rows;
  }
  return count;
}

std::vector<std::size_t>
BlockSparseQr::select_blocks(const std::vector<std::size_t>& remaining_blocks) const {
  std::multimap<std::size_t, std::size_t> blocks_by_width;
  for (const std::size_t block : remaining_blocks) {
    blocks_by_width.emplace(count_columns(find_front(block)), block);
  }
  const std::size_t min_width = blocks_by_width.begin()->first;
  const std::size_t max_width = std::max(min_width + min_width / 4, block_size_ / 2);
  std::vector<std::size_t> selected;
  std::set<std::size_t> neighbors;
  for (const auto& [width, block] : blocks_by_width) {
    if (width <= max_width && !neighbors.contains(block)) {
      selected.push_back(block);
      for (const std::size_t interface : find_front(block)) {
        neighbors.insert(interfaces_[interface].block);
      }
    }
  }
  return selected;
}

BlockSparseQr::InterfaceRows BlockSparseQr::eliminate_block(std::size_t block,
                                                            std::vector<InterfaceRows> row_groups) {
  Pivot& pivot = pivots_[block];
  const std::vector<std::size_t>& front = pivot.off_diagonal.interfaces;
  const std::size_t column_count = count_columns(front) + rhs_count_;
  pivot.off_diagonal.matrix.zeros(block_size_, column_count);
  pivot.off_diagonal.matrix.tail_cols(rhs_count_) =
      pivot.r_factor.submat(0, block_size_, arma::size(block_size_, rhs_count_));
  std::size_t row_count = 0;
  for (const InterfaceRows& group : row_groups) {
    row_count += group.matrix.n_rows;
  }
  if (row_count == 0) {
    return {};
  }
  std::map<std::size_t, std::size_t> first_columns; // By interface.
  std::size_t next_column = 0;
  for (const std::size_t interface : front) {
    first_columns[interface] =
        std::exchange(next_column, next_column + interfaces_[interface].combinations.n_rows);
  }

  // Assemble the frontal matrix: the block's own columns, and those of the front.
  arma::mat block_columns(row_count, block_size_);
  InterfaceRows remainder{front, arma::mat(row_count, column_count)};
  std::size_t first_row = 0;
  for (InterfaceRows& group : row_groups) {
    const arma::span row_range(first_row, first_row + group.matrix.n_rows - 1);
    std::size_t column = 0;
    for (const std::size_t interface : group.interfaces) {
      const arma::mat& combinations = interfaces_[interface].combinations;
      const auto entries = group.matrix.cols(column, column + combinations.n_rows - 1);
      if (interfaces_[interface].block == block) {
        block_columns.rows(row_range) += entries * combinations;
      } else {
        remainder.matrix.submat(first_row, first_columns.at(interface), arma::size(entries)) =
            entries;
      }
      column += combinations.n_rows;
    }
    remainder.matrix(row_range, arma::span(column_count - rhs_count_, column_count - 1)) =
        group.matrix.tail_cols(rhs_count_);
    first_row += group.matrix.n_rows;
    group.matrix.reset();
  }

  const arma::mat t_factors =
      compute_reflectors(make_view(pivot.r_factor), make_view(block_columns));
  apply_reflectors(make_view(block_columns).as_const(), t_factors,
                   make_view(pivot.off_diagonal.matrix), make_view(remainder.matrix));
  block_columns.reset();
  pivot.flop_count += 2 * count_merge_flops(row_count, block_size_) +
                      4 * static_cast<double>(row_count * block_size_ * column_count);
  // A tall remainder is replaced by its R factor, which gives the same least-squares problem.
  if (!front.empty() && row_count > column_count + column_count / 2) {
    arma::mat r_factor(column_count, column_count);
    merge_rows(r_factor, std::move(remainder.matrix));
    remainder.matrix = std::move(r_factor);
    pivot.flop_count += count_merge_flops(row_count, column_count);
  }
  return remainder;
}

arma::mat BlockSparseQr::solve() {
  std::vector<std::size_t> remaining_blocks(pivots_.size());
  std::ranges::iota(remaining_blocks, 0);
  std::vector<std::size_t> elimination_order;
  std::size_t factor_entry_count = pivots_.size() * block_size_ * block_size_;
  for (const Interface& interface : interfaces_) {
    factor_entry_count += interface.combinations.size();
  }
  while (!remaining_blocks.empty()) {
    const std::vector<std::size_t> selected = select_blocks(remaining_blocks);
    std::vector<std::vector<InterfaceRows>> row_groups(selected.size());
    std::size_t pending_entry_count = 0;
    for (const InterfaceRows& group : pending_rows_) {
      pending_entry_count += group.matrix.size();
    }
    for (std::size_t i = 0; i < selected.size(); ++i) {
      const std::size_t block = selected[i];
      pivots_[block].off_diagonal.interfaces = find_front(block);
      const std::size_t column_count = count_columns(pivots_[block].off_diagonal.interfaces);
      factor_entry_count += block_size_ * column_count;
      for (const std::size_t index : pending_indices_[block]) {
        if (!pending_rows_[index].interfaces.empty()) {
          pending_entry_count += pending_rows_[index].matrix.n_rows * column_count;
          row_groups[i].push_back(std::exchange(pending_rows_[index], {}));
        }
      }
      elimination_order.push_back(block);
      std::erase(remaining_blocks, block);
    }
    if (static_cast<double>(factor_entry_count + pending_entry_count) > max_entry_count_) {
      throw SizeLimitExceeded();
    }
    std::vector<InterfaceRows> remainders(selected.size());
    parallel_for(selected.size(), [&](std::size_t i) {
      remainders[i] = eliminate_block(selected[i], std::move(row_groups[i]));
    });
    for (InterfaceRows& remainder : remainders) {
      add_pending_rows(std::move(remainder));
    }
  }
  for (const Pivot& pivot : pivots_) {
    merge_rows(residual_factor_,
               pivot.r_factor.submat(block_size_, block_size_, arma::size(residual_factor_)));
  }
  return back_substitute(elimination_order);
}

arma::mat BlockSparseQr::back_substitute(const std::vector<std::size_t>& elimination_order) const {
  arma::mat solution(block_size_ * pivots_.size(), rhs_count_);
  const auto get_unknowns = [&](std::size_t block) {
    return solution.rows(block * block_size_, (block + 1) * block_size_ - 1);
  };
  for (const std::size_t block : std::views::reverse(elimination_order)) {
    const Pivot& pivot = pivots_[block];
    arma::mat front_values(0, rhs_count_);
    for (const std::size_t index : pivot.off_diagonal.interfaces) {
      const Interface& interface = interfaces_[index];
      front_values =
          arma::join_cols(front_values, interface.combinations * get_unknowns(interface.block));
    }
    arma::mat rhs = pivot.off_diagonal.matrix *
                    arma::join_cols(-front_values, arma::eye(rhs_count_, rhs_count_));
    solve_upper_triangular(pivot.r_factor, rhs);
    get_unknowns(block) = rhs;
  }
  return solution;
}

double BlockSparseQr::get_flop_count() const {
  double total = 0;
  for (const Pivot& pivot : pivots_) {
    total += pivot.flop_count;
  }
  return total;
}

} // namespace strata
