/* Vector code that is chosen at run time: call a WIDE function only if HAS_WIDE, and a WIDEST
 * one only if HAS_WIDEST. */
#pragma once

#include <stdbool.h>

#if defined(__x86_64__)
#define WIDE __attribute__((target("avx2")))
#define HAS_WIDE __builtin_cpu_supports("avx2")
#define WIDEST __attribute__((target("avx512f")))
#define HAS_WIDEST __builtin_cpu_supports("avx512f")
#else
#define WIDE
#define HAS_WIDE false
#define WIDEST
#define HAS_WIDEST false
#endif
