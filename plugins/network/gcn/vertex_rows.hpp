#pragma once

#include <strata/core/batch.hpp>
#include <strata/core/parallel.hpp>

#include <algorithm>
#include <array>

namespace gcn {

/// Calls `work(first, end)` on runs of the vertices, which idle cores may take in a large graph.
template <class Work> void for_each_run(std::size_t vertices, const Work& work) {
  constexpr std::size_t run = 1 << 14;
  if (vertices <= run) {
    return work(0, vertices);
  }
  strata::parallel_for((vertices + run - 1) / run, [&](std::size_t index) {
    work(index * run, std::min((index + 1) * run, vertices));
  });
}

/// A row of units for each vertex, padded with 0. Following an edge then reads one run of memory,
/// where a tile would have it read a cache line for every unit.
template <class T> struct VertexRows {
  T* data;
  std::size_t vertices, width;

  T* operator[](std::size_t vertex) const { return data + vertex * width; }

  void read(const strata::Tile<T>& tile) const {
    for_each_run(vertices, [&](std::size_t first, std::size_t end) {
      for (std::size_t vertex = first; vertex < end; ++vertex) {
        T* row = (*this)[vertex];
        for (std::size_t unit = 0; unit < tile.rows; ++unit) {
          row[unit] = tile.at(unit)[vertex];
        }
        std::fill(row + tile.rows, row + width, T{0});
      }
    });
  }

  void write(const strata::Tile<T>& tile) const {
    for_each_run(tile.points, [&](std::size_t start, std::size_t end) {
      for (std::size_t first = start; first < end; first += strata::point_multiple) {
        for (std::size_t unit = 0; unit < tile.rows; ++unit) {
          for (std::size_t vertex = first; vertex < first + strata::point_multiple; ++vertex) {
            tile.at(unit)[vertex] = vertex < vertices ? (*this)[vertex][unit] : T{0};
          }
        }
      }
    });
  }

  void scale(const T* factors) const {
    for_each_run(vertices, [&](std::size_t first, std::size_t end) {
      for (std::size_t vertex = first; vertex < end; ++vertex) {
        const T factor = factors[vertex];
        std::for_each_n((*this)[vertex], width, [factor](T& value) { value *= factor; });
      }
    });
  }
};

/// A fixed number of units, which the compiler keeps in vector registers.
template <class T> struct Block {
  static constexpr std::size_t size = strata::point_multiple;
  using Lanes [[gnu::vector_size(16), gnu::may_alias]] = T;
  static constexpr std::size_t parts = size * sizeof(T) / sizeof(Lanes);

  Lanes lanes[parts]; // NOLINT(*-avoid-c-arrays): std::array would drop the attributes.

  static Block& at(T* values) { return *reinterpret_cast<Block*>(values); }
  void add(T factor, const Block& other) {
    for (std::size_t i = 0; i < parts; ++i) {
      lanes[i] += factor * other.lanes[i];
    }
  }
};

/// to[p] = own · from[p] + Σ weight(e) · from[the neighbour along e], over the edges e of p.
template <class T, class Weight>
void gather(const strata::SparseGraph& graph, const Weight& weight, T own,
            const VertexRows<T>& from, const VertexRows<T>& to) {
  // In a graph too large for the cache, rows are asked for well before their edges come up.
  constexpr std::size_t ahead = 24;
  const bool is_large = from.vertices * from.width * sizeof(T) > (1 << 20);
  for_each_run(to.vertices, [&](std::size_t start, std::size_t end) {
    for (std::size_t vertex = start, asked = graph.starts[start]; vertex < end; ++vertex) {
      const std::size_t wanted =
          is_large ? std::min(graph.starts[vertex + 1] + ahead, graph.neighbours.size()) : 0;
      for (; asked < wanted; ++asked) {
        for (std::size_t unit = 0; unit < from.width; unit += 64 / sizeof(T)) {
          __builtin_prefetch(from[graph.neighbours[asked]] + unit);
        }
      }
      for (std::size_t first = 0; first < to.width; first += Block<T>::size) {
        Block<T> sum{};
        if (own != 0) {
          sum.add(own, Block<T>::at(from[vertex] + first));
        }
        for (std::size_t edge = graph.starts[vertex]; edge < graph.starts[vertex + 1]; ++edge) {
          sum.add(weight(edge), Block<T>::at(from[graph.neighbours[edge]] + first));
        }
        Block<T>::at(to[vertex] + first) = sum;
      }
    }
  });
}

/// The transpose of `gather`, added to `to`.
template <class T, class Weight>
void scatter(const strata::SparseGraph& graph, const Weight& weight, const VertexRows<T>& from,
             const VertexRows<T>& to) {
  for (std::size_t vertex = 0; vertex < from.vertices; ++vertex) {
    for (std::size_t first = 0; first < to.width; first += Block<T>::size) {
      const Block<T> source = Block<T>::at(from[vertex] + first);
      for (std::size_t edge = graph.starts[vertex], end = graph.starts[vertex + 1]; edge < end;
           ++edge) {
        Block<T>::at(to[graph.neighbours[edge]] + first).add(weight(edge), source);
      }
    }
  }
}

} // namespace gcn
