/* What kernels_claims.c and kernels_mpi.c share. Both take WORK SIZE REPEATS, on two ranks, and
 * report microseconds for each repeat after as many to warm up. */
#pragma once

#include "bench.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* HPCC lets a process look so many updates ahead. */
enum { LOOK_AHEAD = 1024 };

/* The stream of HPCC's RandomAccess. */
static inline uint64_t next_update(uint64_t last)
{
    return last << 1 ^ (last >> 63 != 0 ? 7 : 0);
}

static inline uint64_t first_update(unsigned rank)
{
    return (rank + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

/* In huge pages, as the arrays of Claims are. */
static inline void *allocate(size_t bytes)
{
    enum { HUGE_PAGE = 2 << 20 };
    bytes = (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    void *pages = aligned_alloc(HUGE_PAGE, bytes);
    bench_require(pages != NULL, "no memory");
    madvise(pages, bytes, MADV_HUGEPAGE);
    return memset(pages, 0, bytes);
}
