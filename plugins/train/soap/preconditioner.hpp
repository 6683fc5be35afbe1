#pragma once

#include <strata/core/products.hpp>
#include <strata/core/snapshot.hpp>
#include <strata/networks/parameters.hpp>

namespace soap {

using namespace strata;

/// A matrix whose rows are padded with zeros, as the SDK's products want them.
struct Matrix {
  Matrix(std::size_t rows = 0, std::size_t columns = 0)
      : rows(rows), columns(columns), pitch(padded(columns)), values(rows * pitch) {}

  float* operator[](std::size_t row) { return &values[row * pitch]; }
  const float* operator[](std::size_t row) const { return &values[row * pitch]; }

  std::size_t rows, columns, pitch;
  AlignedVector<float> values;
};

/// The eigenvectors of a running mean of GGᵀ or GᵀG.
class Eigenbasis {
public:
  /// A side that is too long for that keeps its own basis.
  explicit Eigenbasis(std::size_t size);

  bool is_plain() const { return vectors.rows == 0; }
  /// Lets the mean forget, and returns it to be added to.
  Matrix& decayed(float memory);
  /// The first time exactly, and then by one step of orthogonal iteration. Returns, for each new
  /// vector, which old one it comes from.
  std::vector<std::size_t> renew(bool is_first);
  void carry(Snapshot& snapshot) {
    snapshot.carry(mean_.values, vectors.values, transposed.values);
  }

  Matrix vectors, transposed; ///< `vectors` has one in each column.

private:
  Matrix mean_;
};

struct Memories {
  float gradient = 0.95F; ///< β₁
  float square = 0.99F;   ///< β₂, which the eigenbases' means share.
};

/// Adam for one matrix of weights, in the eigenbases of its gradients.
class Preconditioner {
public:
  /// Each tensor of the free blocks gets one. A bias joins its layer's matrix as one more column.
  static std::vector<Preconditioner> for_blocks(const std::vector<Block>& blocks);

  /// `step` counts from 0. The first one only finds the bases.
  void update(std::size_t step, double rate, Memories memories, std::size_t renewal,
              std::span<const float> gradient, std::span<float> weights);
  void carry(Snapshot& snapshot);

private:
  Preconditioner(std::size_t first, std::size_t rows, std::size_t columns, bool has_bias);

  void note_gradient(float memory);
  void renew_bases(bool is_first);
  /// Into the eigenbases, or with `back` out of them. `from` may be `to`.
  void rotate(const Matrix& from, Matrix& to, bool back);

  std::size_t first_;
  bool has_bias_;
  Matrix gradient_, work_, half_;
  Matrix mean_, square_; ///< Adam's moments, in the eigenbases.
  Eigenbasis left_, right_;
};

} // namespace soap
