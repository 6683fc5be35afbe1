#include "preconditioner.hpp"

#include <strata/core/columns.hpp>
#include <strata/core/error.hpp>

#include <numeric>

namespace soap {
namespace {

constexpr std::size_t longest_side = 1024;
constexpr float epsilon = 1e-8F;

Rows<const float> to_read(const Matrix& matrix) {
  return {matrix.values.data(), matrix.rows, matrix.pitch};
}

Rows<float> to_write(Matrix& matrix) {
  return {matrix.values.data(), matrix.rows, matrix.pitch};
}

void set_product(const Matrix& a, const Matrix& b, Matrix& product) {
  multiply<float>({a.values.data(), a.pitch, 1}, to_read(b), to_write(product), product.pitch);
}

/// Armadillo goes by columns, so this is the transpose.
arma::fmat transpose_of(const Matrix& matrix) {
  return arma::fmat(matrix.values.data(), matrix.pitch, matrix.rows).head_rows(matrix.columns);
}

} // namespace

Eigenbasis::Eigenbasis(std::size_t size) {
  if (size > 1 && size <= longest_side) {
    vectors = transposed = mean_ = Matrix(size, size);
  }
}

Matrix& Eigenbasis::decayed(float memory) {
  for (float& value : mean_.values) {
    value *= memory;
  }
  return mean_;
}

std::vector<std::size_t> Eigenbasis::renew(bool is_first) {
  const std::size_t size = vectors.rows;
  std::vector<std::size_t> sources(size);
  std::ranges::iota(sources, 0);
  if (is_plain()) {
    return sources;
  }
  arma::fmat basis;
  bool has_succeeded = false;
  if (is_first) {
    arma::fvec values;
    has_succeeded = arma::eig_sym(values, basis, arma::fmat(arma::symmatu(transpose_of(mean_))));
  } else {
    // Row i is the mean times vector i. The iteration needs the largest eigenvalues first.
    Matrix images(size, size);
    set_product(transposed, mean_, images);
    std::vector<float> values(size);
    for (std::size_t i = 0; i < size; ++i) {
      values[i] = std::inner_product(images[i], images[i] + size, transposed[i], 0.0F);
    }
    std::ranges::stable_sort(sources, std::greater(), [&](std::size_t i) { return values[i]; });
    arma::fmat triangle;
    const arma::fmat sorted = transpose_of(images).cols(arma::conv_to<arma::uvec>::from(sources));
    has_succeeded = arma::qr_econ(basis, triangle, sorted);
  }
  if (!has_succeeded) {
    throw Error("Training diverged: a gradient is not finite. Take smaller steps, with a lower "
                "`learning_rate`.");
  }
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j < size; ++j) {
      vectors[j][i] = transposed[i][j] = basis.at(j, i);
    }
  }
  return sources;
}

Preconditioner::Preconditioner(std::size_t first, std::size_t rows, std::size_t columns,
                               bool has_bias)
    : first_(first), has_bias_(has_bias), gradient_(rows, has_bias ? columns + 1 : columns),
      work_(gradient_), half_(gradient_), mean_(gradient_), square_(gradient_), left_(rows),
      right_(gradient_.columns) {}

std::vector<Preconditioner> Preconditioner::for_blocks(const std::vector<Block>& blocks) {
  std::vector<Preconditioner> all;
  for (const Block& block : blocks) {
    std::size_t first = block.first;
    for (auto tensor = block.tensors.begin(); tensor != block.tensors.end(); ++tensor) {
      const std::size_t size = tensor->size();
      const std::size_t rows = tensor->dimensions.size() > 1 ? tensor->dimensions[0] : 1;
      const auto next = std::next(tensor);
      const bool has_bias = next != block.tensors.end() && next->dimensions == std::vector{rows};
      all.push_back({first, rows, size / rows, has_bias});
      first += size;
      if (has_bias) {
        first += rows;
        ++tensor;
      }
    }
  }
  return all;
}

void Preconditioner::rotate(const Matrix& from, Matrix& to, bool back) {
  if (left_.is_plain()) {
    half_.values = from.values;
  } else {
    set_product(back ? left_.vectors : left_.transposed, from, half_);
  }
  if (right_.is_plain()) {
    to.values = half_.values;
  } else {
    set_product(half_, back ? right_.transposed : right_.vectors, to);
  }
}

// The means are left unnormalised, since only their eigenvectors matter.
void Preconditioner::note_gradient(float memory) {
  if (!left_.is_plain()) {
    add_row_products<float>(to_read(gradient_), to_read(gradient_), to_write(left_.decayed(memory)),
                            gradient_.pitch);
  }
  if (!right_.is_plain()) {
    multiply<float>({gradient_.values.data(), 1, gradient_.pitch}, to_read(gradient_),
                    to_write(right_.decayed(memory)), gradient_.pitch, true);
  }
}

void Preconditioner::renew_bases(bool is_first) {
  if (!is_first) {
    rotate(mean_, mean_, true);
  }
  const std::vector<std::size_t> rows = left_.renew(is_first);
  const std::vector<std::size_t> columns = right_.renew(is_first);
  rotate(mean_, mean_, false);
  for (std::size_t i = 0; i < square_.rows; ++i) {
    const float* source = square_[rows.empty() ? i : rows[i]];
    for (std::size_t j = 0; j < square_.columns; ++j) {
      work_[i][j] = source[columns.empty() ? j : columns[j]];
    }
  }
  std::swap(square_, work_);
}

void Preconditioner::update(std::size_t step, double rate, Memories memories, std::size_t renewal,
                            std::span<const float> gradient, std::span<float> weights) {
  const std::size_t inputs = has_bias_ ? gradient_.columns - 1 : gradient_.columns;
  const std::size_t first_bias = first_ + gradient_.rows * inputs;
  for (std::size_t row = 0; row < gradient_.rows; ++row) {
    std::copy_n(&gradient[first_ + row * inputs], inputs, gradient_[row]);
    if (has_bias_) {
      gradient_[row][inputs] = gradient[first_bias + row];
    }
  }
  if (step > 0) {
    // Both corrections for starting at 0 are folded into the rate.
    const auto taken = static_cast<double>(step);
    const auto length = static_cast<float>(rate * std::sqrt(1 - std::pow(memories.square, taken)) /
                                           (1 - std::pow(memories.gradient, taken)));
    rotate(gradient_, work_, false);
    float* __restrict change = work_.values.data();
    float* __restrict mean = mean_.values.data();
    float* __restrict square = square_.values.data();
    for (std::size_t i = 0, size = work_.values.size(); i < size; ++i) {
      mean[i] = memories.gradient * mean[i] + (1 - memories.gradient) * change[i];
      square[i] = memories.square * square[i] + (1 - memories.square) * change[i] * change[i];
      change[i] = length * mean[i] / (std::sqrt(square[i]) + epsilon);
    }
    rotate(work_, work_, true);
    for (std::size_t row = 0; row < work_.rows; ++row) {
      float* own = &weights[first_ + row * inputs];
      std::transform(own, own + inputs, work_[row], own, std::minus());
      if (has_bias_) {
        weights[first_bias + row] -= work_[row][inputs];
      }
    }
  }
  note_gradient(memories.square);
  if (step % renewal == 0) {
    renew_bases(step == 0);
  }
}

void Preconditioner::carry(Snapshot& snapshot) {
  snapshot.carry(mean_.values, square_.values);
  left_.carry(snapshot);
  right_.carry(snapshot);
}

} // namespace soap
