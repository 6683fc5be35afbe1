#include "sdk/networks/workspace.hpp"
#include "sdk/core/huge_pages.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace strata {

template <class T>
Workspace<T>::Workspace(const Architecture& architecture)
    : values(architecture.nodes().size()), scratch(values.size()), architecture_(architecture),
      buffer_of_(values.size(), none), routes_(values.size()) {
  std::vector<std::size_t> free;
  buffer_of_.back() = 0;
  for (std::size_t node = values.size(); node-- > 0;) {

    if (!is_live(node)) {
      continue;
    }
    for (const std::size_t input : architecture.nodes()[node].inputs) {
      if (free.empty()) {
        free.push_back(buffers_++);
      }
      routes_[node].push_back({free.back(), is_live(input)});
      buffer_of_[input] = is_live(input) ? buffer_of_[input] : free.back();
      free.pop_back();
    }
    for (const Route& route : routes_[node]) {
      if (route.is_spare) {
        free.push_back(route.buffer);
      }
    }
    free.push_back(buffer_of_[node]);
  }
}

template <class T> void Workspace<T>::place_buffers() {
  first_rows_.assign(buffers_ + 1, 0);
  first_rows_[1] = values.back().rows;
  for (const auto& [node, routes] : std::views::zip(architecture_.nodes(), routes_)) {
    for (const auto& [input, route] : std::views::zip(node.inputs, routes)) {
      first_rows_[route.buffer + 1] = std::max(first_rows_[route.buffer + 1], values[input].rows);
    }
  }
  std::partial_sum(first_rows_.begin(), first_rows_.end(), first_rows_.begin());
}

template <class T>
void Workspace<T>::arrange(const Channels& channels, std::size_t points, std::size_t term_rows,
                           bool holds_inputs) {
  // An odd number of cache lines from row to row spreads a column over all of the cache's sets.
  constexpr std::size_t line = 64 / sizeof(T);
  const std::size_t columns = channels.size() * points;
  const std::size_t pitch = columns == point_multiple ? columns : (columns / line | 1) * line;
  std::size_t rows = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto& node = architecture_.nodes()[i];
    const std::size_t neurons = i > 0 || holds_inputs ? architecture_.size(i) : 0;
    values[i] = scratch[i] = {nullptr, neurons, channels.size(), points, pitch};
    scratch[i].rows =
        node.op ? node.op->scratch_rows(node.shapes, node.layout.output, channels) : 0;
    rows += values[i].rows + scratch[i].rows;
  }
  place_buffers();
  rows += first_rows_.back();
  if (const std::size_t size = rows * pitch + term_rows * points; size > memory_.size()) {
    memory_ = AlignedVector<T>(); // Freed first, since a graph's may take gigabytes.
    memory_ = zeros_on_huge_pages<T>(size);
  }
  T* next = memory_.data();
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (Tile<T>* tile : {&values[i], &scratch[i]}) {
      tile->data = next;
      next += tile->rows * pitch;
    }
  }
  adjoints_ = next;
  term_scratch = {next + first_rows_.back() * pitch, term_rows, 1, points, points};
}

template class Workspace<float>;
template class Workspace<double>;

} // namespace strata
