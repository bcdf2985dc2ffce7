/* The kernel's own primitives, for peers that show the least an operation can cost. */
#pragma once

#include "bench.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Sleep until `word` differs from `seen`. It may lie in memory that processes share. */
static inline void bare_await_change(atomic_uint *word, unsigned seen)
{
    while (atomic_load(word) == seen)
        syscall(SYS_futex, word, FUTEX_WAIT, seen, NULL);
}

static inline void bare_advance(atomic_uint *word)
{
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

/* Zeroed memory that stays shared across fork(). */
static inline void *bare_shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bench_require(memory != MAP_FAILED, "mmap failed");
    return memory;
}
