// The BLIS_* environment variables are intended for the user's own BLIS, whose version may interpret them differently:
// BLIS 0.9 parses BLIS_ARCH_TYPE=zen3 as 0, which selects AVX-512. `--wrap=getenv` redirects the calls within this
// library here, which hides those variables without modifying the environment. BLIS_ARCH_DEBUG only enables logging.
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): --wrap requires these names
extern "C" char* __real_getenv(const char* name);

extern "C" char* __wrap_getenv(const char* name) {
  const std::string_view name_view = name;
  return name_view.starts_with("BLIS_") && name_view != "BLIS_ARCH_DEBUG" ? nullptr : __real_getenv(name);
}
// NOLINTEND(readability-identifier-naming)
