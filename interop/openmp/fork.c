/* Stands in for the calls with which GCC and Clang start a parallel region. */
#include "interop/openmp/size.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

/* Their names are the compilers', and no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
// NOLINTBEGIN(bugprone-reserved-identifier)

#define REAL(region, name) ((__typeof__(&(name)))(region).fork.openmp->calls[CALL_##name])

/* GCC, from version 4.9. */

typedef void gomp_body(void *data);

/* What the team reads of it is one cache line. */
struct gomp_region {
    _Alignas(
        64) void *reductions; /* GOMP_parallel_reductions() reads the first word of a body's data */
    gomp_body *body;
    void *data;
    struct fork fork;
};

static void gomp_thread(void *arg)
{
    const struct gomp_region *region = arg;
    fork_join(&region->fork);
    region->body(region->data);
    fork_leave(&region->fork);
}

static void gomp_begin(struct gomp_region *region, gomp_body **body, void **data, unsigned threads)
{
    region->body = *body;
    region->data = *data;
    fork_begins(&region->fork, (uintptr_t)*body, OPENMP_ANY, threads);
    if (region->fork.is_placed) {
        *body = gomp_thread;
        *data = region;
    }
}

#define GOMP_ENTRY(name, parameters, ...)                                                          \
    EXPORTED void name parameters                                                                  \
    {                                                                                              \
        struct gomp_region region;                                                                 \
        gomp_begin(&region, &body, &data, threads);                                                \
        REAL(region, name)(body, data, threads, __VA_ARGS__);                                      \
        fork_ends(&region.fork);                                                                   \
    }
#define CHUNKED_LOOP(name)                                                                         \
    GOMP_ENTRY(name,                                                                               \
               (gomp_body body, void *data, unsigned threads, long first, long end, long step,     \
                long chunk, unsigned flags),                                                       \
               first, end, step, chunk, flags)
#define RUNTIME_LOOP(name)                                                                         \
    GOMP_ENTRY(name,                                                                               \
               (gomp_body body, void *data, unsigned threads, long first, long end, long step,     \
                unsigned flags),                                                                   \
               first, end, step, flags)

EXPORTED void GOMP_parallel(gomp_body body, void *data, unsigned threads, unsigned flags)
{
    struct gomp_region region;
    gomp_begin(&region, &body, &data, threads);
    if (region.fork.is_direct)
        body(data);
    else
        REAL(region, GOMP_parallel)(body, data, threads, flags);
    fork_ends(&region.fork);
}

GOMP_ENTRY(GOMP_parallel_sections,
           (gomp_body body, void *data, unsigned threads, unsigned count, unsigned flags), count,
           flags)
CHUNKED_LOOPS(CHUNKED_LOOP)
RUNTIME_LOOPS(RUNTIME_LOOP)

EXPORTED unsigned GOMP_parallel_reductions(gomp_body body, void *data, unsigned threads,
                                           unsigned flags)
{
    struct gomp_region region = {.reductions = *(void **)data};
    gomp_begin(&region, &body, &data, threads);
    const unsigned size = REAL(region, GOMP_parallel_reductions)(body, data, threads, flags);
    fork_ends(&region.fork);
    return size;
}

/* Clang. A body takes one word for each variable that it shares. C cannot pass on a variable
 * number of them, but a function ignores those beyond its own. */

enum { FEW_WORDS = 16, MOST_WORDS = 1024 };

#define WORDS_4(w) (w)[0], (w)[1], (w)[2], (w)[3]
#define WORDS_16(w) WORDS_4(w), WORDS_4((w) + 4), WORDS_4((w) + 8), WORDS_4((w) + 12)
#define WORDS_64(w) WORDS_16(w), WORDS_16((w) + 16), WORDS_16((w) + 32), WORDS_16((w) + 48)
#define WORDS_256(w) WORDS_64(w), WORDS_64((w) + 64), WORDS_64((w) + 128), WORDS_64((w) + 192)
#define WORDS_1024(w) WORDS_256(w), WORDS_256((w) + 256), WORDS_256((w) + 512), WORDS_256((w) + 768)

typedef void kmp_body(int32_t *thread, int32_t *bound_thread, ...);

struct kmp_region {
    kmp_body *body;
    int32_t count;
    struct fork fork;
    void *words[MOST_WORDS];
};

static void kmp_thread(int32_t *thread, int32_t *bound_thread, const struct kmp_region *region)
{
    if (region->fork.is_placed)
        fork_join(&region->fork);
    if (region->count <= FEW_WORDS)
        region->body(thread, bound_thread, WORDS_16(region->words));
    else
        region->body(thread, bound_thread, WORDS_1024(region->words));
    if (region->fork.is_placed)
        fork_leave(&region->fork);
}

EXPORTED void __kmpc_fork_call(void *location, int32_t count, kmp_body body, ...)
{
    if (count > MOST_WORDS)
        loader_give_up("a parallel region",
                       "shares more than 1024 variables, which is Claims' limit");
    struct kmp_region region;
    region.body = body;
    region.count = count;
    memset(region.words, 0, (count <= FEW_WORDS ? FEW_WORDS : MOST_WORDS) * sizeof *region.words);
    va_list words;
    va_start(words, body);
    for (int32_t i = 0; i < count; i++)
        region.words[i] = va_arg(words, void *);
    va_end(words);

    fork_begins(&region.fork, (uintptr_t)body, OPENMP_KMP, 0);
    REAL(region, __kmpc_fork_call)(location, 1, (kmp_body *)(void (*)(void))kmp_thread, &region);
    fork_ends(&region.fork);
}

// NOLINTEND(bugprone-reserved-identifier)
