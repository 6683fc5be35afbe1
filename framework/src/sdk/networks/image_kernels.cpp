#include "sdk/networks/kernel/jets.hpp"

#include <strata/networks/image_kernels.hpp>

namespace strata {
namespace {

const Channels value_only;

} // namespace

template <class T> void rectify(const Tile<T>& values, const T* bias) {
  kernel::run(kernel::Activate<T>{Activation::relu, value_only, bias, values, values});
}

template <class T>
void reverse_rectify(const Tile<T>& values, const Tile<T>& adjoint, T* bias_gradient) {
  kernel::run(kernel::ReverseActivate<T>{Activation::relu, value_only, values, values, adjoint,
                                         bias_gradient});
}

template <class T> void copy_rows(const Tile<T>& from, const Tile<T>& to, bool adds) {
  kernel::run(kernel::Scale<T>{from, to, 1, adds});
}

template <class T> void max_pool(const Shape& shape, const Tile<T>& images, const Tile<T>& pooled) {
  kernel::run(kernel::MaxPool<T>{shape, images, pooled});
}

template <class T>
void reverse_max_pool(const Shape& shape, const Tile<T>& images, const Tile<T>& given,
                      const Tile<T>& adjoint) {
  kernel::run(kernel::MaxPool<T>{shape, images, given, adjoint});
}

using Floats = const Tile<float>&;
using Doubles = const Tile<double>&;
template void rectify(Floats, const float*);
template void rectify(Doubles, const double*);
template void reverse_rectify(Floats, Floats, float*);
template void reverse_rectify(Doubles, Doubles, double*);
template void copy_rows(Floats, Floats, bool);
template void copy_rows(Doubles, Doubles, bool);
template void max_pool(const Shape&, Floats, Floats);
template void max_pool(const Shape&, Doubles, Doubles);
template void reverse_max_pool(const Shape&, Floats, Floats, Floats);
template void reverse_max_pool(const Shape&, Doubles, Doubles, Doubles);

} // namespace strata
