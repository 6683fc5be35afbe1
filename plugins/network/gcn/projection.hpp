#pragma once

#include "vertex_rows.hpp"

#include <strata/core/products.hpp>
#include <strata/networks/op.hpp>

#include <cstring>
#include <functional>

namespace gcn {

/// X · W for a layer's input X after dropout, sparse or dense. W is stored inputs × units.
template <class T> class Projection {
public:
  Projection(const strata::Forward<T>& pass, double dropout, std::size_t layer)
      : pass_(pass), input_(pass.inputs[0]), inputs_(pass.shapes[0].size()),
        units_(pass.output.rows),
        sparse_(input_.rows == 0 ? pass.batch.sparse_inputs.get() : nullptr) {
    if (pass.batch.noise && dropout > 0) {
      draw_mask(strata::Random(*pass.batch.noise).stream(layer), dropout);
    }
    if (sparse_ == nullptr && !mask_.empty()) {
      dropped_.resize(mask_.size());
      std::transform(mask_.begin(), mask_.end(), input_.data, dropped_.begin(), std::multiplies());
      input_.data = dropped_.data();
    }
  }

  /// It overwrites the layer's output.
  void forward(const T* weights, const VertexRows<T>& to) const {
    if (sparse_ == nullptr) {
      const auto& product = pass_.output;
      strata::multiply<T>({weights, 1, units_}, rows(input_), {product.data, units_, product.pitch},
                          product.points);
      return to.read(product);
    }
    strata::AlignedVector<T> wide(inputs_ * to.width);
    for (std::size_t i = 0; i < inputs_; ++i) {
      std::copy_n(weights + i * units_, units_, &wide[i * to.width]);
    }
    gather<T>(*sparse_, sparse_values(), 0, {wide.data(), inputs_, to.width}, to);
  }

  /// Given the product's adjoint, adds to the weights' (if not null) and to the input's. It
  /// overwrites the output's adjoint.
  void backward(const T* weights, const VertexRows<T>& from, T* gradient,
                const strata::Backward<T>& adjoints) const {
    if (sparse_ != nullptr) {
      return add_sparse_gradient(from, gradient);
    }
    const auto& product = adjoints.output;
    from.write(product);
    if (gradient != nullptr) {
      strata::add_row_products<T>(rows(input_), rows(product), {gradient, inputs_, units_},
                                  product.points);
    }
    if (const auto& to = adjoints.inputs[0]) {
      strata::multiply<T>({weights, units_, 1}, rows(product), {to.data, to.rows, to.pitch},
                          to.points, true);
    }
  }

  /// Takes the adjoint of the dropped input to that of the input.
  void undrop(const strata::Tile<T>& adjoint) const {
    if (adjoint && !dropped_.empty()) {
      std::transform(mask_.begin(), mask_.end(), adjoint.data, adjoint.data, std::multiplies());
    }
  }

private:
  static strata::Rows<const T> rows(const strata::Tile<T>& tile) {
    return {tile.data, tile.rows, tile.pitch};
  }

  /// Each random word decides four values. A row has its own stream, so that the mask does not
  /// depend on the tile's pitch.
  void draw_mask(const strata::Random& random, double dropout) {
    const std::size_t rows = sparse_ != nullptr ? 1 : inputs_;
    const std::size_t length = sparse_ != nullptr ? sparse_->weights.size() : input_.pitch;
    const auto limit = static_cast<int>(dropout * 0x1p16);
    const auto kept = static_cast<T>(1 / (1 - dropout));
    std::vector<std::uint16_t> draws(length + 3);
    mask_.resize(rows * length);
    for (std::size_t row = 0; row < rows; ++row) {
      const strata::Random own = random.stream(row);
      for (std::size_t i = 0; i < length; i += 4) {
        const std::uint64_t word = own.bits(i);
        std::memcpy(&draws[i], &word, sizeof word);
      }
      for (std::size_t i = 0; i < length; ++i) {
        // A comparison would branch.
        mask_[row * length + i] = kept * static_cast<T>((draws[i] - limit + 0x10000) >> 16);
      }
    }
  }

  auto sparse_values() const {
    return [values = sparse_->weights.data(),
            mask = mask_.empty() ? nullptr : mask_.data()](std::size_t i) {
      return static_cast<T>(values[i]) * (mask != nullptr ? mask[i] : T{1});
    };
  }

  void add_sparse_gradient(const VertexRows<T>& from, T* gradient) const {
    if (gradient == nullptr) {
      return;
    }
    strata::AlignedVector<T> wide(inputs_ * from.width);
    scatter<T>(*sparse_, sparse_values(), from, {wide.data(), inputs_, from.width});
    for (std::size_t i = 0; i < inputs_; ++i, gradient += units_) {
      std::transform(gradient, gradient + units_, &wide[i * from.width], gradient, std::plus());
    }
  }

  const strata::Forward<T>& pass_;
  strata::Tile<T> input_;
  std::size_t inputs_, units_;
  const strata::SparseGraph* sparse_;
  strata::AlignedVector<T> mask_, dropped_;
};

} // namespace gcn
