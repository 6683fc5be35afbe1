#pragma once

// Include this before Highway. The kernels keep vectors in arrays, which rules out Arm's sizeless
// ones. SSSE3 would only add to the build's time, as would the later flavours of AVX-512, which
// have the bits below HWY_AVX3. So every processor with AVX-512 runs the code that is tuned for it.
#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_SSSE3 | (HWY_AVX3 - 1) | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)

/// Defines the entry `name` for float and double from the template `Kernel`, with one argument of
/// type `Job`. Highway dispatches plain functions only, so the two overloads get names of their
/// own.
#define STRATA_KERNEL_INSTANCES(Kernel, Job)                                                       \
  void Kernel##Float(const Job<float>& job) {                                                      \
    Kernel(job);                                                                                   \
  }                                                                                                \
  void Kernel##Double(const Job<double>& job) {                                                    \
    Kernel(job);                                                                                   \
  }                                                                                                \
  static_assert(true)

#define STRATA_KERNEL_DISPATCH(name, Kernel, Job)                                                  \
  HWY_EXPORT(Kernel##Float);                                                                       \
  HWY_EXPORT(Kernel##Double);                                                                      \
  void name(const Job<float>& job) {                                                               \
    HWY_DYNAMIC_DISPATCH(Kernel##Float)(job);                                                      \
  }                                                                                                \
  void name(const Job<double>& job) {                                                              \
    HWY_DYNAMIC_DISPATCH(Kernel##Double)(job);                                                     \
  }                                                                                                \
  static_assert(true)

/// Unrolls a loop over registers, so that arrays of vectors stay in them.
#define STRATA_UNROLL _Pragma("GCC unroll 16")
