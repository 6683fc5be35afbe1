// The settings of strata's own copy of OpenBLAS, which reads them from the environment as it loads.
// Its calls of getenv come here, so the real environment, which may be a host's, stays as it is.
#include <cblas.h>

#include <string_view>

extern "C" {
char* __real_getenv(const char* name);
void gotoblas_init();
// Only a build of OpenBLAS for many processors has these.
[[gnu::weak]] void gotoblas_dynamic_init();
[[gnu::weak]] void gotoblas_dynamic_quit();
}

namespace {

const char* chosen_kernel = nullptr;

const char* best_kernel() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v4")) {
    return "SkylakeX";
  }
  if (__builtin_cpu_supports("x86-64-v3")) {
    return "Haswell";
  }
#endif
  return nullptr;
}

/// OpenBLAS takes a processor that is newer than itself for a Prescott, and is several times
/// slower.
[[gnu::constructor]] void choose_kernel() {
  gotoblas_init();
  if (gotoblas_dynamic_init == nullptr || __real_getenv("OPENBLAS_CORETYPE") != nullptr ||
      std::string_view(openblas_get_corename()) != "Prescott") {
    return;
  }
  chosen_kernel = best_kernel();
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
}

} // namespace

extern "C" const char* __wrap_getenv(const char* name) {
  const std::string_view setting = name;
  if (setting == "OPENBLAS_NUM_THREADS") {
    return "1"; // Its results differ with more.
  }
  if (setting == "OPENBLAS_CORETYPE" && chosen_kernel != nullptr) {
    return chosen_kernel;
  }
  return __real_getenv(name);
}
