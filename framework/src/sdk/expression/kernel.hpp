// SIMD kernels for formulas. Each struct holds the arguments of one kernel, and `run` dispatches it
// to the best instruction set of the CPU. Point counts are multiples of the vector width.
#pragma once

#include "sdk/expression/program.hpp"

namespace strata::kernel {

/// Runs `program` on one tile, and writes the result of instruction i to row i of `registers`.
template <class T> struct Interpret {
  const Program& program;
  const LeafInputs<T>& leaves;
  Tile<T> registers;
};

/// total += Σ values².
template <class T> struct SumSquares {
  const T* values;
  std::size_t point_count;
  double& total;
};

/// output += factor · a · b, point by point.
template <class T> struct AddProduct {
  T factor;
  const T *a, *b;
  T* output;
  std::size_t point_count;
};

void run(const Interpret<float>& job);
void run(const Interpret<double>& job);
void run(const SumSquares<float>& job);
void run(const SumSquares<double>& job);
void run(const AddProduct<float>& job);
void run(const AddProduct<double>& job);

} // namespace strata::kernel
