#include <strata/networks/objective.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace strata {
namespace {

/// How many points are looked at for each that is kept.
constexpr std::size_t candidates = 8;

/// Keeps the `count` points whose place in the sequence, over their chance, is least. Each part of
/// the domain then has a first stretch of the low-discrepancy sequence, as long as its chance.
void thin(Batch& batch, const std::vector<double>& chances, std::size_t count) {
  std::vector<std::size_t> kept(batch.points);
  std::ranges::iota(kept, 0);
  std::ranges::stable_sort(
      kept, {}, [&](std::size_t point) { return static_cast<double>(point + 1) / chances[point]; });
  kept.resize(count);
  for (auto* rows : {&batch.inputs, &batch.data}) {
    std::vector<double> thinned;
    for (std::size_t first = 0; first < rows->size(); first += batch.points) {
      for (const std::size_t point : kept) {
        thinned.push_back((*rows)[first + point]);
      }
    }
    *rows = std::move(thinned);
  }
  batch.points = kept.size();
}

} // namespace

void keep_where_large(Evaluator<double>& evaluator, const Term& term,
                      std::span<const double> weights, std::size_t count, Batch& batch) {
  std::vector<double> chances(batch.points);
  std::vector<double> residuals(batch.points);
  for (std::size_t which = 0; which < term.residuals; ++which) {
    evaluator.residuals(term, batch, {0, batch.points}, which, weights, residuals);
    std::ranges::transform(chances, residuals, chances.begin(), [](double sum, double r) {
      return std::isfinite(r) ? sum + std::abs(r) : sum;
    });
  }
  const double mean =
      std::accumulate(chances.begin(), chances.end(), 0.0) / static_cast<double>(batch.points);
  for (double& chance : chances) {
    chance = mean > 0 ? 1 + chance / mean : 1;
  }
  thin(batch, chances, count);
}

template <class T>
Objective<T>::Objective(const Model& model, BatchSizes sizes, const Random& random)
    : model(model), terms(model.problem->terms), batches(terms.size()), sizes_(sizes),
      random_(random), evaluator_(model.architecture), places_(model.parameters.free_places()),
      free_size_(model.parameters.free_size()) {
  if (free_size_ < model.architecture->weights()) {
    const std::vector<double> start = model.weights(0);
    all_.assign(start.begin(), start.end());
  }
}

template <class T> std::span<const T> Objective<T>::all_weights(std::span<const T> weights) {
  if (weights.size() != free_size_) {
    throw Error(ErrorCode::invalid_plugin,
                "The objective takes the free weights, as many as `training.start` has.");
  }
  if (all_.empty()) {
    return weights;
  }
  model.parameters.set_free_part<T>(weights, all_);
  return all_;
}

template <class T> std::size_t Objective<T>::hold(std::size_t layers) {
  std::size_t held = 0;
  for (const Block& block : model.parameters.blocks) {
    if (block.is_free && block.layer <= layers) {
      places_[block.node].reset();
      held += block.size;
    }
  }
  return held;
}

template <class T> void Objective<T>::draw(std::uint64_t step) {
  for (std::size_t i = 0; i < terms.size(); ++i) {
    terms[i]->draw(random_.stream(i), step, sizes_.of(*terms[i]), batches[i]);
  }
}

template <class T>
double Objective<T>::evaluate(std::span<const T> weights, std::span<T> gradient) {
  if (!gradient.empty() && gradient.size() != weights.size()) {
    throw Error(ErrorCode::invalid_plugin, "The gradient must have the size of the weights.");
  }
  if (batches.empty() || batches.front().points == 0) {
    throw Error(ErrorCode::invalid_plugin,
                "There are no points yet. Call `draw` before `evaluate`.");
  }
  const std::span<const T> all = all_weights(weights);
  std::ranges::fill(gradient, T{0});
  double loss = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    loss += evaluator_.loss(*terms[i], batches[i], all, {.weights = gradient, .places = &places_});
  }
  return loss;
}

template <> void Objective<double>::draw_adaptively(std::uint64_t round) {
  const std::span<const double> weights = all_weights(drawn_with_);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Term& term = *terms[i];
    Batch& batch = batches[i];
    if (term.residuals == 0 || term.most_points) {
      term.draw(random_.stream(i), round, sizes_.of(term), batch);
      continue;
    }
    term.draw(random_.stream(i), round, candidates * sizes_.of(term), batch);
    keep_where_large(evaluator_, term, weights, sizes_.of(term), batch);
  }
}

template <>
bool Objective<double>::redraw(std::uint64_t step, std::size_t period,
                               std::span<const double> weights) {
  const bool is_due = step % period == 0;
  if (is_due) {
    drawn_with_.assign(weights.begin(), weights.end());
  } else if (has_drawn_) {
    return false;
  }
  draw_adaptively(step / period);
  has_drawn_ = true;
  return true;
}

template class Objective<float>;
template class Objective<double>;

} // namespace strata
