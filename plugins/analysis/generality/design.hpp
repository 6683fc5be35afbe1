#pragma once

#include <strata/core/error.hpp>
#include <strata/core/table.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace generality {

using namespace strata;

/// How far apart two tasks are: one entry for each task column. Names are 0 or 1 apart.
using Distance = std::vector<double>;

/// Which task and which replicate each compared network is.
class Design {
public:
  Design(const std::vector<Labels>& networks, const std::vector<std::string>& task)
      : networks_(networks) {
    const Labels labels = networks.empty() ? Labels{} : networks.front();
    std::set<std::string> task_axes;
    for (const std::string& name : task.empty() ? all_but_seed(labels) : task) {
      task_axes.insert(add_task(labels, name));
    }
    find_replicates(labels, task_axes);
    find_distances();
  }

  struct TaskColumn {
    std::size_t index;
    std::string name;
    bool is_numeric = true;
    double largest = 0;
  };
  std::vector<TaskColumn> columns;
  std::string replicate_axis;
  std::vector<std::size_t> replicate_of; ///< For each network, counted from 0.
  std::size_t replicates = 0;

  std::vector<std::size_t> task_of; ///< Likewise.
  std::size_t tasks = 0;
  std::vector<Distance> distances; ///< In order, so the first is that within a task.

  std::size_t networks() const { return networks_.size(); }
  /// The place in `distances` of that between two networks' tasks.
  std::size_t distance(std::size_t a, std::size_t b) const {
    return between_tasks_[task_of[a] * tasks + task_of[b]];
  }

  std::vector<Cell> cells(const Distance& apart) const {
    std::vector<Cell> cells;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::string word = apart[i] == 0 ? "same" : "different";
      cells.push_back(columns[i].is_numeric ? Cell{apart[i]} : Cell{word});
    }
    return cells;
  }

private:
  static std::vector<std::string> all_but_seed(const Labels& labels) {
    std::vector<std::string> axes;
    for (const Label& label : labels) {
      if (label.axis != "seed" && !std::ranges::contains(axes, label.axis)) {
        axes.push_back(label.axis);
      }
    }
    if (axes.empty() || !std::ranges::contains(labels, "seed", &Label::axis)) {
      throw ParameterError("task", "The measure does not gather `seed` and another axis, so say "
                                   "along which of its axes the `task` changes.");
    }
    return axes;
  }

  Distance apart(std::size_t a, std::size_t b) const {
    Distance lengths;
    for (const TaskColumn& column : columns) {
      const Cell& first = networks_[a][column.index].value;
      const Cell& second = networks_[b][column.index].value;
      if (first == second || !column.is_numeric) {
        lengths.push_back(first == second ? 0 : 1);
        continue;
      }
      lengths.push_back(
          round_off(std::abs(*to_number(first) - *to_number(second)), column.largest));
    }
    return lengths;
  }

  void find_distances() {
    std::vector<std::size_t> examples; // A network of each task.
    for (std::size_t network = 0; network < networks(); ++network) {
      const auto same = std::ranges::find_if(examples, [&](std::size_t other) {
        return apart(network, other) == Distance(columns.size(), 0);
      });
      task_of.push_back(same - examples.begin());
      if (same == examples.end()) {
        examples.push_back(network);
      }
    }
    tasks = examples.size();
    std::vector<Distance> all;
    for (const std::size_t a : examples) {
      for (const std::size_t b : examples) {
        all.push_back(apart(a, b));
      }
    }
    const std::set<Distance> distinct(all.begin(), all.end());
    distances.assign(distinct.begin(), distinct.end());
    for (const Distance& each : all) {
      between_tasks_.push_back(std::ranges::lower_bound(distances, each) - distances.begin());
    }
  }

  /// `name` is an axis, or one column of an axis of values that move together. Returns the axis.
  std::string add_task(const Labels& labels, const std::string& name) {
    std::string axis;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (labels[i].axis != name && labels[i].column != name) {
        continue;
      }
      if (std::ranges::contains(columns, i, &TaskColumn::index)) {
        throw ParameterError("task", fmt::format("'{}' is named twice.", labels[i].column));
      }
      axis = labels[i].axis;
      TaskColumn& column = columns.emplace_back(TaskColumn{i, labels[i].column});
      for (const Labels& network : networks_) {
        const auto number = to_number(network[i].value);
        column.is_numeric = column.is_numeric && number;
        column.largest = std::max(column.largest, std::abs(number.value_or(0)));
      }
    }
    if (axis.empty()) {
      throw ParameterError("task", fmt::format("'{}' is not in the measure's `over`. {}", name,
                                               suggest(name, columns_of(labels))));
    }
    return axis;
  }

  void find_replicates(const Labels& labels, const std::set<std::string>& task_axes) {
    std::set<std::string> others;
    for (const Label& label : labels) {
      if (!task_axes.contains(label.axis)) {
        others.insert(label.axis);
      }
    }
    if (others.size() != 1) {
      throw ParameterError(
          "task", others.empty()
                      ? "No axis is left to be the replicate. Add one, such as a seed, to the "
                        "measure's `over`."
                      : fmt::format("Exactly one axis must be left as the replicate, but these are "
                                    "left: {}. Add to `task`, or take from the measure's `over`.",
                                    fmt::join(others, ", ")));
    }
    replicate_axis = *others.begin();
    std::map<std::vector<Cell>, std::size_t> numbers;
    for (Labels network : networks_) {
      std::erase_if(network, [&](const Label& label) { return label.axis != replicate_axis; });
      replicate_of.push_back(numbers.emplace(cells_of(network), numbers.size()).first->second);
    }
    replicates = numbers.size();
  }

  const std::vector<Labels>& networks_;
  std::vector<std::size_t> between_tasks_;
};

} // namespace generality
