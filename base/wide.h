/* Vector code that is chosen at run time: call a WIDE function only if HAS_WIDE. */
#pragma once

#include <stdbool.h>

#if defined(__x86_64__)
#define WIDE __attribute__((target("avx2")))
#define HAS_WIDE __builtin_cpu_supports("avx2")
#else
#define WIDE
#define HAS_WIDE false
#endif
