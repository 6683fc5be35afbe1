#pragma once

#include <filesystem>
#include <string>

namespace strata {

/// What this process may use: the least of the limits of the machine, its affinity, its control
/// groups (v1 or v2) and the Slurm job that it is in. /proc and /sys are read under `root`.
std::size_t usable_cores(const std::filesystem::path& root = "/");
double usable_memory(const std::filesystem::path& root = "/");

std::string processor_name();
std::string blas_kernel();

/// Limits the SDK's own kernels to the instruction set in STRATA_SIMD, if that is set.
void prepare_kernels();

} // namespace strata
