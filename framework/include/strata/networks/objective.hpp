#pragma once

#include <strata/core/products.hpp>
#include <strata/core/snapshot.hpp>
#include <strata/networks/evaluator.hpp>
#include <strata/networks/model.hpp>

#include <array>

namespace strata {

/// The sizes of a step's batches.
struct BatchSizes {
  std::size_t interior = 256, boundary = 256, examples = 64;

  std::size_t of(const Term& term) const {
    const std::size_t asked =
        std::array{interior, boundary, examples}.at(static_cast<std::size_t>(term.site));
    return term.fixed_points.value_or(std::min(asked, term.most_points.value_or(asked)));
  }
};

/// Thins a batch to `count` points, with a point's chance in proportion to 1 + |residual| / the
/// mean |residual|.
void keep_where_large(Evaluator<double>& evaluator, const Term& term,
                      std::span<const double> weights, std::size_t count, Batch& batch);

/// A problem's loss as a function of a model's free weights, in float or double. One objective
/// serves one thread.
template <class T> class Objective {
public:
  /// Give it `training.model`, the trainer's `sizes` and `training.random`.
  Objective(const Model& model, BatchSizes sizes, const Random& random);

  /// Draws the points of a step, which depend on its number alone. They stay until the next draw.
  void draw(std::uint64_t step);
  /// In double only, and in place of `draw`: call it at every step. After each `period` steps it
  /// draws anew, by `keep_where_large`.
  /// Returns whether it drew, which it also does after a resume, to the same points as before.
  bool redraw(std::uint64_t step, std::size_t period, std::span<const T> weights);
  /// What `redraw` needs in order to resume.
  void carry(Snapshot& snapshot) { snapshot.carry(drawn_with_); }

  /// The loss at the points that were drawn last. Unless `gradient` is empty, it has the size of
  /// `weights` and is overwritten. Throws UndefinedLoss where a problem's formula has no value.
  double evaluate(std::span<const T> weights, std::span<T> gradient = {});
  /// From now on the first hidden layers' gradient is 0, and not computed. Returns how many of the
  /// free weights, at the front, are theirs.
  std::size_t hold(std::size_t layers);

  // For a trainer that calls an `Evaluator` itself.
  /// The free weights among the fixed ones. It stays valid until the next call of any function.
  std::span<const T> all_weights(std::span<const T> weights);
  const GradientPlaces& places() const { return places_; }

  const Model& model;
  std::vector<std::shared_ptr<const Term>> terms; ///< The problem's, whose losses are summed.
  std::vector<Batch> batches;                     ///< One for each term.

private:
  void draw_adaptively(std::uint64_t round);

  BatchSizes sizes_;
  Random random_;
  Evaluator<T> evaluator_;
  GradientPlaces places_;
  std::size_t free_size_;
  AlignedVector<T> all_;
  std::vector<double> drawn_with_;
  bool has_drawn_ = false;
};

template <> void Objective<double>::draw_adaptively(std::uint64_t round);
template <>
bool Objective<double>::redraw(std::uint64_t step, std::size_t period,
                               std::span<const double> weights);
extern template class Objective<float>;
extern template class Objective<double>;

} // namespace strata
