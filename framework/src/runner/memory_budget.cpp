#include "runner/memory_budget.hpp"

#include <algorithm>

namespace strata {
namespace {

template <class Item> std::size_t bytes_of(const std::vector<Item>& items) {
  return items.capacity() * sizeof(Item);
}

double table_bytes(const Content& content) {
  std::size_t bytes = 0;
  for (const Table& table : content.tables) {
    bytes += bytes_of(table.rows);
    for (const auto& row : table.rows) {
      bytes += bytes_of(row);
    }
  }
  return static_cast<double>(bytes);
}

std::size_t panel_bytes(const Panel& panel) {
  std::size_t bytes = panel.map ? bytes_of(panel.map->values) : 0;
  for (const Series& series : panel.series) {
    bytes += bytes_of(series.x) + bytes_of(series.y) + bytes_of(series.low) + bytes_of(series.high);
  }
  return bytes;
}

double content_bytes(const Content& content) {
  std::size_t bytes = 0;
  for (const Weights& weights : content.checkpoints) {
    bytes += std::visit([](const auto& numbers) { return bytes_of(numbers); }, weights);
  }
  for (const File& file : content.files) {
    bytes += file.bytes.size();
  }
  for (const Figure& figure : content.figures) {
    for (const Panel& panel : figure.panels) {
      bytes += panel_bytes(panel);
    }
  }
  return static_cast<double>(bytes) + table_bytes(content);
}

} // namespace

MemoryBudget::MemoryBudget(const Plan& plan, double limit)
    : plan_(plan), limit_(limit), booked_(plan.tasks.size()), held_(plan.tasks.size()) {}

double MemoryBudget::need(std::size_t task) const {
  const Value& value = *plan_.tasks[task].value;
  double bytes = value.estimate.bytes;
  // A reporter merges copies of its inputs' tables, whose sizes no outline knows.
  if (value.kind() == Kind::report) {
    for (const std::size_t input : plan_.graph.inputs(task)) {
      bytes += table_bytes(plan_.tasks[input].value->content);
    }
  }
  return bytes;
}

void MemoryBudget::book(std::size_t task) {
  booked_[task] = need(task);
  booked_in_all_ += booked_[task];
}

double MemoryBudget::extend(std::size_t task, double bytes) {
  const double more = std::max(std::min(bytes - booked_[task], available()), 0.0);
  booked_[task] += more;
  booked_in_all_ += more;
  return booked_[task];
}

void MemoryBudget::settle(std::size_t task) {
  booked_in_all_ -= booked_[task];
  booked_[task] = 0;
  const double bytes = content_bytes(plan_.tasks[task].value->content);
  held_in_all_ += bytes - held_[task];
  held_[task] = bytes;
}

} // namespace strata
