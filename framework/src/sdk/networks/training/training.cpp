#include <strata/networks/training.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

constexpr std::size_t curve_points = 100;
/// A loss this many times the first one, or than 1, does not come back to a solution.
constexpr double runaway = 1e8;

/// Whether `step` ends one of `parts` equal parts of the training.
bool ends_part(std::size_t step, std::size_t steps, std::size_t parts) {
  return step * parts / steps != (step - 1) * parts / steps;
}

} // namespace

Training::Training(Model& model, Task& task, std::size_t steps, const TrainingStart& from)
    : model(model), random(from.random().stream("points")), made_(model), task_(task),
      steps_(steps), curve_{"", Series::Style::line} {
  std::vector<double> all = model.starting_weights();
  start = model.parameters.free_part(all);
  model.content.checkpoints = {std::move(all)};
}

void Training::carry(Snapshot& snapshot) {
  snapshot.carry(taken_, first_loss_, recent_loss_, recent_steps_, curve_.x, curve_.y);
  snapshot.carry_each(made_.content.checkpoints,
                      [&](Weights& weights) { snapshot.carry(weights); });
  carry_state_(snapshot);
}

std::size_t Training::resume(std::function<void(Snapshot&)> carry_state) {
  carry_state_ = std::move(carry_state);
  if (auto stored = task_.last_snapshot()) {
    Snapshot snapshot(std::move(*stored));
    carry(snapshot);
  }
  return taken_;
}

template <class T>
void Training::keep(std::size_t step, double loss, std::span<const T> weights, bool is_last) {
  if (step != taken_ + 1 || step > steps_ || weights.size() != start.size()) {
    throw Error(ErrorCode::invalid_plugin,
                "A trainer records each step once, counting from 1, with as many weights as "
                "`training.start` has.");
  }
  std::vector<Weights>& checkpoints = made_.content.checkpoints;
  if (first_loss_ == unknown) {
    first_loss_ = loss;
  }
  if (step == 1) {
    const std::vector<double> all = model.weights(0);
    checkpoints = {std::vector<T>(all.begin(), all.end())};
  }
  const bool is_checkpoint = is_last || ends_part(step, steps_, model.checkpoints);
  if (!std::isfinite(loss) || loss > runaway * std::max(first_loss_, 1.0) ||
      (is_checkpoint && !std::ranges::all_of(weights, [](T w) { return std::isfinite(w); }))) {
    throw Error(ErrorCode::not_finite,
                fmt::format("Training diverged at step {}: the loss went from {:.3g} to {:.3g}. "
                            "Take smaller steps, with a lower `learning_rate`.",
                            step, first_loss_, loss));
  }
  // With fewer steps than checkpoints, a step serves for several.
  const std::size_t due = is_last ? model.checkpoints : step * model.checkpoints / steps_;
  while (checkpoints.size() <= due) {
    std::vector<T> all = std::get<std::vector<T>>(checkpoints.front());
    model.parameters.set_free_part<T>(weights, all);
    checkpoints.emplace_back(std::move(all));
  }
  recent_loss_ += loss;
  ++recent_steps_;
  if (is_last || ends_part(step, steps_, curve_points)) {
    curve_.x.push_back(static_cast<double>(step));
    curve_.y.push_back(recent_loss_ / static_cast<double>(recent_steps_));
    recent_loss_ = 0;
    recent_steps_ = 0;
  }
  taken_ = step;
}

template <class T>
void Training::record(std::size_t step, double loss, std::span<const T> weights) {
  keep(step, loss, weights, false);
  const double share = static_cast<double>(step) / static_cast<double>(steps_);
  if (!carry_state_) {
    return task_.progress(share);
  }
  task_.resumable_progress(share, [this] {
    Snapshot snapshot;
    carry(snapshot);
    return std::move(snapshot).content();
  });
}

template <class T>
void Training::stop(std::size_t step, double loss, std::span<const T> weights,
                    const std::string& reason) {
  keep(step, loss, weights, true);
  ending_ = reason;
}

template void Training::stop(std::size_t, double, std::span<const float>, const std::string&);
template void Training::stop(std::size_t, double, std::span<const double>, const std::string&);
template void Training::record(std::size_t, double, std::span<const float>);
template void Training::record(std::size_t, double, std::span<const double>);

void Training::finish() {
  set_summary(made_, "steps_taken", static_cast<std::int64_t>(taken_));
  set_summary(made_, "ended", ending_);
  if (steps_ == 0) {
    return;
  }
  if (model.content.checkpoints.size() != model.checkpoints + 1) {
    throw Error(ErrorCode::invalid_plugin, "The trainer did not record all of its steps.");
  }
  Figure figure{"loss", "Training loss",
                "The loss on the training points, averaged over each hundredth of the run."};
  figure.panels.push_back({"", {"step"}, {"loss", true}, {curve_}});
  figure.overlay = true;
  made_.content.figures.push_back(std::move(figure));
}

} // namespace strata
