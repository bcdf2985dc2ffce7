#include "interop/lend/bodies.h"

#include <threads.h>

/* <omp.h> would make this library need an OpenMP compiler. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { BODY_BITS = 14, MOST_BODIES = 1 << BODY_BITS, MOST_PROBES = 64 };

static struct body bodies[MOST_BODIES];
static atomic_bool size_is_asked;

static thread_local struct body *watched;
static thread_local int watched_level;
static thread_local const struct body *last_to_ask_size;

struct body *body_at(uintptr_t code)
{
    const size_t first = (size_t)(code * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BODY_BITS));
    for (size_t i = 0; i < MOST_PROBES; i++) {
        struct body *body = &bodies[(first + i) % MOST_BODIES];
        uintptr_t known = atomic_load(&body->code);
        if ((known == 0 && atomic_compare_exchange_strong(&body->code, &known, code)) ||
            known == code)
            return body;
    }
    return NULL;
}

void body_watch(struct body *body, int level)
{
    watched = body;
    watched_level = level;
}

void body_note_thread(struct body *body)
{
    if (last_to_ask_size != body)
        body->some_ask_no_size = true;
}

bool body_counts_threads(const struct body *body)
{
    return body->asks_size && (body->some_ask_no_size || !body->asks_number);
}

bool body_has_asked_size(void)
{
    return size_is_asked;
}

static void note(atomic_bool *asks, const struct openmp *openmp)
{
    if (!*asks && openmp_ask(openmp, CALL_omp_get_level) == watched_level)
        *asks = true;
}

EXPORTED int omp_get_thread_num(void)
{
    const struct openmp *openmp = OPENMP_CALLER().openmp;
    if (watched != NULL)
        note(&watched->asks_number, openmp);
    return openmp_ask(openmp, CALL_omp_get_thread_num);
}

EXPORTED int omp_get_num_threads(void)
{
    const struct openmp *openmp = OPENMP_CALLER().openmp;
    if (watched != NULL) {
        note(&watched->asks_size, openmp);
        last_to_ask_size = watched;
        if (!size_is_asked)
            size_is_asked = true;
    }
    return openmp_ask(openmp, CALL_omp_get_num_threads);
}

/* Fortran's. */
EXPORTED int omp_get_thread_num_(void) __attribute__((alias("omp_get_thread_num")));
EXPORTED int omp_get_num_threads_(void) __attribute__((alias("omp_get_num_threads")));
