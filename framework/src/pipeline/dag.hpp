#pragma once

#include <functional>
#include <memory>
#include <vector>

namespace strata {

/// What depends on what: among stages, or among tasks.
class Dag {
public:
  explicit Dag(std::size_t vertices = 0);
  Dag(Dag&&) noexcept;
  Dag& operator=(Dag&&) noexcept;
  ~Dag();

  /// Adds the vertex too, if it is new.
  void depend(std::size_t vertex, const std::vector<std::size_t>& inputs);
  std::vector<std::size_t> inputs(std::size_t vertex) const;
  std::vector<std::size_t> users(std::size_t vertex) const;

  /// Groups of vertices, each after all that it depends on. A group of several is a cycle.
  std::vector<std::vector<std::size_t>> components() const;
  /// These vertices and all that they depend on, in rising order. The search does not go past a
  /// vertex for which `stops` holds.
  std::vector<std::size_t> upstream(const std::vector<std::size_t>& from,
                                    const std::function<bool(std::size_t)>& stops = {}) const;

private:
  struct Graph;
  std::unique_ptr<Graph> graph_;
};

} // namespace strata
