// Libraries that must not be taken for plugins.
#include <cstdlib>

#if defined(OTHER_VERSION)
extern "C" [[gnu::visibility("default")]] unsigned strata_sdk_version() {
  return 0;
}
extern "C" [[gnu::visibility("default")]] void strata_plugin() {
  std::abort();
}
#elif defined(MISSING_SYMBOL)
extern "C" void defined_nowhere();
extern "C" [[gnu::visibility("default")]] void strata_plugin() {
  defined_nowhere();
}
#endif
