#include "sdk/pde/fitted_series.hpp"

#include "sdk/expression/node.hpp"

namespace strata {
namespace {

/// The default total degree, indexed by the number of coordinates. A field of up to five
/// coordinates gets 33 to 120 terms.
constexpr std::array<std::size_t, max_coordinates + 1> default_degrees{0, 32, 14, 7, 4, 3,
                                                                       2, 2,  2,  2, 2};

/// Returns the default basis of each fitted unknown of `equations`.
std::vector<FittedSeries::Basis> make_default_bases(const Equations& equations) {
  std::vector<FittedSeries::Basis> bases;
  for (const Equations::Unknown& unknown : equations.unknowns) {
    if (unknown.guess) {
      auto& basis = bases.emplace_back(
          FittedSeries::Basis{.degree = default_degrees.at(unknown.guess->of.size())});
      for (const Expr& axis : unknown.guess->of) {
        basis.axes.push_back(axis->index);
      }
    }
  }
  return bases;
}

/// Returns the derivative of order `derivative_order` of the Chebyshev polynomials up to `degree`
/// at `local` in [−1, 1], by the recurrence Tₙ₊₁⁽ᵏ⁾ = 2x·Tₙ⁽ᵏ⁾ + 2k·Tₙ⁽ᵏ⁻¹⁾ − Tₙ₋₁⁽ᵏ⁾.
arma::mat evaluate_chebyshev(const arma::vec& local, std::size_t degree,
                             std::size_t derivative_order) {
  arma::mat previous(local.size(), degree + 1);
  for (std::size_t k = 0; k <= derivative_order; ++k) {
    arma::mat current(arma::size(previous));
    current.col(0).fill(k == 0 ? 1 : 0);
    for (std::size_t n = 0; n < degree; ++n) {
      current.col(n + 1) = local % current.col(n) + static_cast<double>(k) * previous.col(n);
      if (n > 0) {
        current.col(n + 1) = 2 * current.col(n + 1) - current.col(n - 1);
      }
    }
    previous = std::move(current);
  }
  return previous;
}

/// Returns the derivative of order `derivative_order` of the first `degree` + 1 functions of 1, sin
/// πx, cos πx, sin 2πx, … at `local` in [−1, 1].
arma::mat evaluate_fourier(const arma::vec& local, std::size_t degree,
                           std::size_t derivative_order) {
  arma::mat values(local.size(), degree + 1);
  for (std::size_t n = 0; n <= degree; ++n) {
    const double wavenumber = pi * std::ceil(static_cast<double>(n) / 2);
    const double phase =
        pi / 2 * (static_cast<double>(derivative_order) - static_cast<double>(n % 2));
    values.col(n) = std::pow(wavenumber, derivative_order) * arma::cos(wavenumber * local + phase);
  }
  return values;
}

/// Evaluates a FittedSeries, with one output for each expansion. Its weights are the coefficients.
class SeriesOp : public GenericOp<SeriesOp> {
public:
  explicit SeriesOp(FittedSeries series) : series_(std::move(series)) {}

  OpLayout layout(std::span<const Shape> /*inputs*/, std::size_t /*outputs*/) const override {
    return {.output = {series_.expansions.size()},
            .tensors = {{"weight", {series_.get_coefficient_count()}}}};
  }

  Setting::Map description() const override {
    Setting::List descriptions;
    for (const FittedSeries::Expansion& expansion : series_.expansions) {
      descriptions.push_back({Setting::Map{
          {"axes", detail::SettingTraits<std::vector<std::size_t>>::write(expansion.basis.axes)},
          {"degree", {static_cast<std::int64_t>(expansion.basis.degree)}}}});
    }
    Setting::List periodic;
    for (std::size_t axis = 0; axis < series_.domain.get_dimension_count(); ++axis) {
      periodic.push_back({series_.domain.is_periodic(axis)});
    }
    return {{"type", {"series"}}, {"sums", {descriptions}}, {"periodic", {periodic}}};
  }

  bool gives_point_gradients() const override { return true; }

  std::size_t scratch_rows(std::span<const Shape> /*inputs*/, const Shape& /*output*/,
                           const Channels& /*channels*/) const override {
    return series_.get_coefficient_count();
  }

  /// Writes the outputs, and leaves the jets of the basis functions in the scratch for `reverse`.
  template <class T> void apply(const Forward<T>& pass) const {
    for (std::size_t row = 0; row < series_.expansions.size(); ++row) {
      const FittedSeries::Expansion& expansion = series_.expansions[row];
      const Tile<T> terms = select_rows(pass.scratch, expansion);
      if (expansion.basis.axes.empty()) {
        std::fill(std::fill_n(terms.data, terms.points, 1), terms.data + terms.columns(), 0);
      }
      for (std::size_t channel = 0; channel < terms.channels && !expansion.basis.axes.empty();
           ++channel) {
        const arma::mat values =
            evaluate_channel(expansion, pass.inputs[0], pass.channels[channel]);
        for (std::size_t term = 0; term < terms.rows; ++term) {
          std::copy_n(values.colptr(term), terms.points, terms.at(term, channel));
        }
      }
      multiply<T>({pass.weights + expansion.offset, terms.rows, 1},
                  {terms.data, terms.rows, terms.pitch},
                  {pass.output.at(row), 1, pass.output.pitch}, terms.columns());
    }
  }

  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    for (std::size_t row = 0; row < series_.expansions.size(); ++row) {
      const FittedSeries::Expansion& expansion = series_.expansions[row];
      const Tile<T> terms = select_rows(pass.scratch, expansion);
      const T* adjoint = adjoints.output.at(row);
      if (adjoints.weights != nullptr) {
        add_row_products<T>({adjoint, 1, adjoints.output.pitch},
                            {terms.data, terms.rows, terms.pitch},
                            {adjoints.weights + expansion.offset, 1, terms.rows}, terms.columns());
      }
      for (std::size_t term = 0; term < terms.rows && adjoints.by_point; ++term) {
        const arma::Mat<T> jet(terms.at(term), terms.points, terms.channels, false, true);
        const arma::Col<T> products =
            arma::sum(jet % arma::Mat<T>(adjoint, terms.points, terms.channels), 1);
        std::ranges::copy(products, adjoints.by_point.at(expansion.offset + term));
      }
    }
    if (adjoints.inputs[0]) {
      reverse_to_inputs(pass, adjoints);
    }
  }

private:
  /// Returns the rows of `tile` that correspond to the terms of `expansion`.
  template <class T>
  static Tile<T> select_rows(Tile<T> tile, const FittedSeries::Expansion& expansion) {
    tile.data = tile.at(expansion.offset);
    tile.rows = expansion.terms.size();
    return tile;
  }

  /// Returns one `channel` of the basis of `expansion` at `inputs`, as points × terms. With
  /// `extra_axis`, it is differentiated once more along that coordinate.
  template <class T>
  arma::mat evaluate_channel(const FittedSeries::Expansion& expansion, const Tile<T>& inputs,
                             const Channel& channel,
                             std::optional<std::size_t> extra_axis = std::nullopt) const {
    arma::mat positions(inputs.points, inputs.rows);
    for (std::size_t axis = 0; axis < inputs.rows; ++axis) {
      std::copy_n(inputs.at(axis), inputs.points, positions.colptr(axis));
    }
    arma::mat values(inputs.points, expansion.terms.size());
    for (const auto& [derivative, weight] : channel) {
      values +=
          weight * series_.evaluate_basis(expansion, positions,
                                          extra_axis ? along(*extra_axis, derivative) : derivative);
    }
    return values;
  }

  /// Writes the adjoint of the input coordinates.
  template <class T>
  void reverse_to_inputs(const Forward<T>& pass, const Backward<T>& adjoints) const {
    const Tile<T>& inputs = adjoints.inputs[0];
    for (std::size_t axis = 0; axis < inputs.rows; ++axis) {
      arma::vec total(inputs.points);
      for (std::size_t row = 0; row < series_.expansions.size(); ++row) {
        const FittedSeries::Expansion& expansion = series_.expansions[row];
        const auto to_double_vector = [](const T* values, std::size_t count) {
          return arma::vec(std::vector<double>(values, values + count));
        };
        for (std::size_t channel = 0; channel < inputs.channels; ++channel) {
          total += to_double_vector(adjoints.output.at(row, channel), inputs.points) %
                   (evaluate_channel(expansion, pass.inputs[0], pass.channels[channel], axis) *
                    to_double_vector(pass.weights + expansion.offset, expansion.terms.size()));
        }
      }
      std::fill_n(inputs.at(axis), inputs.columns(), 0);
      std::ranges::copy(total, inputs.at(axis));
    }
  }

  FittedSeries series_;
};

} // namespace

FittedSeries::FittedSeries(const Equations& equations)
    : FittedSeries(equations.domain, make_default_bases(equations)) {}

FittedSeries::FittedSeries(Domain domain, const std::vector<Basis>& bases)
    : domain(std::move(domain)) {
  for (const Basis& basis : bases) {
    std::vector<Derivative> terms(1);
    for (const std::size_t axis : basis.axes) {
      for (std::size_t i = 0; i < terms.size(); ++i) {
        if (order(terms[i]) < basis.degree) {
          terms.push_back(along(axis, terms[i]));
        }
      }
    }
    expansions.push_back({.basis = basis, .offset = get_coefficient_count(), .terms = terms});
  }
}

std::size_t FittedSeries::get_coefficient_count() const {
  return expansions.empty() ? 0 : expansions.back().offset + expansions.back().terms.size();
}

double FittedSeries::compute_term_weight(const Derivative& term) {
  const auto shifted_degree = static_cast<double>(1 + order(term));
  return 1 / (shifted_degree * shifted_degree);
}

arma::mat FittedSeries::evaluate_basis(const Expansion& expansion, const arma::mat& positions,
                                       const Derivative& derivative) const {
  arma::mat values(positions.n_rows, expansion.terms.size());
  std::size_t order_along_axes = 0;
  for (const std::size_t axis : expansion.basis.axes) {
    order_along_axes += derivative[axis];
  }
  if (order_along_axes < order(derivative)) {
    return values;
  }
  for (std::size_t term = 0; term < values.n_cols; ++term) {
    values.col(term).fill(compute_term_weight(expansion.terms[term]));
  }
  for (const std::size_t axis : expansion.basis.axes) {
    const auto& [name, low, high] = domain.get_coordinates()[axis];
    const arma::vec local = (2 * positions.col(axis) - low - high) / (high - low);
    const auto evaluate_factors = domain.is_periodic(axis) ? evaluate_fourier : evaluate_chebyshev;
    const arma::mat factors = std::pow(2 / (high - low), derivative[axis]) *
                              evaluate_factors(local, expansion.basis.degree, derivative[axis]);
    for (std::size_t term = 0; term < values.n_cols; ++term) {
      values.col(term) %= factors.col(expansion.terms[term][axis]);
    }
  }
  return values;
}

arma::mat FittedSeries::evaluate(const arma::vec& coefficients, const arma::mat& positions) const {
  arma::mat values(positions.n_rows, expansions.size());
  for (std::size_t i = 0; i < expansions.size(); ++i) {
    values.col(i) =
        evaluate_basis(expansions[i], positions, {}) * coefficients(expansions[i].get_span());
  }
  return values;
}

std::shared_ptr<const Op> make_series_op(const Equations& equations) {
  return make_series_op(FittedSeries(equations));
}

std::shared_ptr<const Op> make_series_op(FittedSeries series) {
  return series.expansions.empty() ? nullptr : std::make_shared<SeriesOp>(std::move(series));
}

} // namespace strata
