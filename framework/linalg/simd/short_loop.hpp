#pragma once

// Precedes a loop whose run-time length is a few entries, for which a vectorized version costs more than it saves.
#ifdef __clang__
#define RIDABLE_SHORT_LOOP _Pragma("clang loop vectorize(disable)")
#else
#define RIDABLE_SHORT_LOOP _Pragma("GCC novector")
#endif
