// Evaluates formulas a tile at a time.
#include "sdk/expression/kernel.hpp"
#include "sdk/core/kernel/targets.hpp"

#include "sdk/expression/spline.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sdk/expression/kernel.cpp"
#include <hwy/foreach_target.h>

#include "sdk/core/kernel/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strata::kernel::HWY_NAMESPACE {

/// Writes the value of `function` at each point of `leaves` to `output`.
template <class T>
void LoadGiven(const PointFunction& function, const LeafInputs<T>& leaves, T* output) {
  const Batch& batch = leaves.batch;
  for (size_t p = 0; p < leaves.point_count; ++p) {
    std::array<double, max_coordinates> position{};
    for (size_t i = 0; i * batch.points < batch.inputs.size(); ++i) {
      position.at(i) = batch.inputs[i * batch.points + leaves.first_point + p];
    }
    output[p] = static_cast<T>(function(position));
  }
}

/// Writes the values of `leaf`, a coordinate, a normal or a given function, to `output`. The last
/// point's value is repeated up to `padded_count`.
template <class T>
void LoadFromBatch(const Expr::Node& leaf, const LeafInputs<T>& leaves, T* output,
                   size_t padded_count) {
  const size_t count = leaves.point_count;
  if (leaf.operation == Operation::given) {
    LoadGiven(leaf.function, leaves, output);
  } else {
    const Batch& batch = leaves.batch;
    const auto& rows = leaf.operation == Operation::coordinate ? batch.inputs : batch.data;
    const double* source = &rows[leaf.index * batch.points + leaves.first_point];
    for (size_t p = 0; p < count; ++p) {
      output[p] = static_cast<T>(source[p]);
    }
  }
  std::fill(output + count, output + padded_count, output[count - 1]);
}

/// Returns `operation` applied to one vector of each operand. It falls back to scalar code for the
/// operations that have no SIMD form.
template <class T>
HWY_INLINE Vector<T> ApplyOperation(Operation operation, const T* a, const T* b, const T* c) {
  using V = Vector<T>;
  // clang-format off
  switch (operation) {
  case Operation::add: return Get(a) + Get(b);
  case Operation::multiply: return Get(a) * Get(b);
  case Operation::divide: return Get(a) / Get(b);
  case Operation::less: return hn::IfThenElseZero(Get(a) < Get(b), Constant<V>(1));
  case Operation::where: return hn::IfThenElse(Get(a) == Constant<V>(0), Get(c), Get(b));
  case Operation::abs: return hn::Abs(Get(a));
  case Operation::sqrt: return hn::Sqrt(Get(a));
  case Operation::exp: return Exp(Get(a));
  case Operation::sin: return Sin(Get(a));
  case Operation::cos: return Cos(Get(a));
  case Operation::tanh: return hn::IfThenElse(Get(a) == Get(a), Tanh(Get(a)), Get(a));
  default: break;
  }
  // clang-format on
  HWY_ALIGN T values[lanes<T>];
  for (size_t i = 0; i < lanes<T>; ++i) {
    values[i] = static_cast<T>(evaluate_operation(operation, a[i], b[i]));
  }
  return Get(values);
}

template <class T> void RunProgram(const Interpret<T>& job) {
  const Tile<T> registers = job.registers;
  T* output = registers.data;
  for (const auto& [node, operands] : job.program.get_instructions()) {
    const Operation operation = node->operation;
    if (operation == Operation::constant || operation == Operation::jump) {
      const auto value = Constant<Vector<T>>(node->value);
      for (size_t p = 0; p < registers.points; p += lanes<T>) {
        Put(output + p, value);
      }
    } else if (operation == Operation::unknown) {
      std::copy_n(job.leaves.unknowns.at(node->index, operands[0]), registers.points, output);
    } else if (operation == Operation::table) {
      node->spline->template evaluate<T>(
          node->channel.begin()->first,
          {registers.at(operands[0]), registers.at(operands[1]), registers.at(operands[2])},
          {output, registers.points});
    } else if (node->is_leaf()) {
      LoadFromBatch(*node.operator->(), job.leaves, output, registers.points);
    } else {
      const T* a = registers.at(operands[0]);
      const T* b = registers.at(operands[1]);
      const T* c = registers.at(operands[2]);
      for (size_t p = 0; p < registers.points; p += lanes<T>) {
        Put(output + p, ApplyOperation(operation, a + p, b + p, c + p));
      }
    }
    output += registers.pitch;
  }
}

template <class T> void AddSquares(const SumSquares<T>& job) {
  auto sum = Constant<Vector<T>>(0);
  for (size_t p = 0; p < job.point_count; p += lanes<T>) {
    sum = hn::MulAdd(Get(job.values + p), Get(job.values + p), sum);
  }
  job.total += hn::GetLane(hn::SumOfLanes(Tag<T>(), sum));
}

template <class T> void AddProducts(const AddProduct<T>& job) {
  const auto factor = hn::Set(Tag<T>(), job.factor);
  for (size_t p = 0; p < job.point_count; p += lanes<T>) {
    Put(job.output + p, hn::MulAdd(factor * Get(job.a + p), Get(job.b + p), Get(job.output + p)));
  }
}

STRATA_KERNEL_INSTANCES(RunProgram, Interpret);
STRATA_KERNEL_INSTANCES(AddSquares, SumSquares);
STRATA_KERNEL_INSTANCES(AddProducts, AddProduct);

} // namespace strata::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strata::kernel {
STRATA_KERNEL_DISPATCH(run, RunProgram, Interpret);
STRATA_KERNEL_DISPATCH(run, AddSquares, SumSquares);
STRATA_KERNEL_DISPATCH(run, AddProducts, AddProduct);
} // namespace strata::kernel
#endif
