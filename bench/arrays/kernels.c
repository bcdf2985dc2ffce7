#include "kernels.h"

#include <bench.h>
#include <stdint.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, STAGGER = 4096 + 7 * 64 };

#if defined(__x86_64__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

VECTORISED void triad(double *restrict a, const double *restrict b, const double *restrict c,
                      size_t count)
{
    for (size_t i = 0; i < count; i++)
        a[i] = b[i] + 3 * c[i];
}

VECTORISED void sweep_row(double *restrict to, const double *restrict from, ptrdiff_t stride,
                          size_t count)
{
    for (ptrdiff_t j = 0; j < (ptrdiff_t)count; j++)
        to[j] = 0.2 * (from[j] + from[j - 1] + from[j + 1] + from[j - stride] + from[j + stride]);
}

double initial_value(size_t row, size_t column)
{
    return (double)((row * 7 + column * 3) % 11 + 1);
}

void *huge_pages(size_t size)
{
    static size_t calls;
    size += 3 * (size_t)HUGE_PAGE;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bench_require(start != MAP_FAILED, "there is no memory");
    madvise(start, size, MADV_HUGEPAGE);
    return start + -(uintptr_t)start % HUGE_PAGE + calls++ % 8 * STAGGER;
}

void free_huge_pages(void *memory, size_t size)
{
    const size_t offset = (uintptr_t)memory % HUGE_PAGE;
    munmap((char *)memory - offset, (offset + size) / HUGE_PAGE * HUGE_PAGE + HUGE_PAGE);
}
