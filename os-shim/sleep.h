/* Sleeping, waking, spinning and the clock. */
#pragma once

#include "base/timing.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define SLEEP_FOREVER INT64_C(-1)

/* A word in memory that another process maps too is SHARED, at both ends. */
enum word_scope { WORD_PRIVATE, WORD_SHARED };

/* Sleep while *word == seen. May return early; false if the time ran out. */
bool sleep_on(_Atomic uint32_t *word, uint32_t seen, int64_t timeout_ns, enum word_scope scope);
void wake_sleepers(_Atomic uint32_t *word, int count, enum word_scope scope);

/* Keep waking cheap now that the process has so many threads. */
void sleepers_expect(int threads);

/* Signals do not cut it short. */
void sleep_for(int64_t duration_ns);

/* Let another thread that is ready on this CPU run. */
static inline void yield_cpu(void)
{
    sched_yield();
}

/* Monotonic. The coarse one lags by a few milliseconds, and is several times cheaper. */
int64_t clock_now_ns(void);
int64_t clock_coarse_ns(void);

static inline void spin_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
