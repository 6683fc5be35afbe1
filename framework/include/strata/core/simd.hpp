#pragma once

#include <string>

namespace strata {

/// The instruction set that the kernels use on this processor: "AVX3" (AVX-512), "AVX2", ...
std::string simd_target();
/// Makes the kernels use this one, if the processor has it. Call it before any work starts.
void limit_simd(const std::string& target);

} // namespace strata
