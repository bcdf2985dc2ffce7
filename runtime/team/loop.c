/* Parallel loops on one place, run in the way that loop_history.h plans. */
#include "runtime/team/loop.h"

#include "base/interrupt.h"
#include "os-shim/sleep.h"
#include "runtime/place/local_claim.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/timing.h"
#include "runtime/team/loop_history.h"

#include <claims/activity.h>

enum { CHUNK_GROWTH = 8, LEAST_CHUNKS_PER_SLOT = 4 };

struct parallel_loop {
    loop_body *body;
    void *arg;
    size_t largest_chunk;
    bool alone, interruptible;
    _Atomic size_t chunk; /* what a new range starts with; written only when off by a factor of 2 */
};

struct loop_range {
    struct parallel_loop *loop;
    size_t begin, end;
};

static size_t next_chunk(struct parallel_loop *loop, size_t chunk, size_t done, int64_t took_ns)
{
    const double fitting = (double)done * CHUNK_NS / (double)(took_ns + 1);
    const double grown = (double)chunk * CHUNK_GROWTH;
    const double best = fitting < grown ? fitting : grown;
    chunk = best >= (double)loop->largest_chunk ? loop->largest_chunk : best > 1 ? (size_t)best : 1;
    const size_t shared = atomic_load_explicit(&loop->chunk, memory_order_relaxed);
    if (chunk / 2 >= shared || shared / 2 >= chunk)
        atomic_store_explicit(&loop->chunk, chunk, memory_order_relaxed);
    return chunk;
}

static void run_range(void *arg)
{
    struct loop_range *range = arg;
    struct parallel_loop *loop = range->loop;
    struct worker *self = this_worker;
    ACTIVITY_NAME(run_range, loop->body);
    size_t chunk = atomic_load_explicit(&loop->chunk, memory_order_relaxed);
    for (int64_t began = 0; range->begin < range->end; worker_pass_boundary(self)) {
        if (UNLIKELY(is_interrupted()) && loop->interruptible) {
            finish_report(FAIL_INTERRUPTED("a loop"));
            return;
        }
        /* Thieves cannot ask for more while a chunk runs. So split all the way once they have taken
         * what we had, and whenever a single index may take long. */
        if (!loop->alone && (chunk == 1 || deque_size(&self->deque) <= 0)) {
            while (range->end - range->begin > chunk) {
                struct loop_range upper = *range;
                upper.begin = range->end -= (range->end - range->begin) / 2;
                activity_spawn_half(self, run_range, &upper, sizeof upper);
            }
        }
        const size_t left = range->end - range->begin;
        const size_t count = left < chunk ? left : chunk;
        /* In a short loop the clock would cost more than the body. */
        const bool timed = began != 0 || count < left || chunk < loop->largest_chunk;
        if (timed && began == 0)
            began = clock_now_ns();
        loop->body(range->begin, range->begin + count, loop->arg);
        range->begin += count;
        if (!timed)
            return;
        const int64_t now = clock_now_ns();
        chunk = next_chunk(loop, chunk, count, now - began);
        began = now;
    }
}

/* It carries all that a thief needs, which saves that one a cache miss. */
struct even_range {
    loop_body *body;
    void *arg;
    size_t begin, end;
    unsigned shares;
    bool interruptible;
};

bool loop_is_alone_for_good(const struct worker *self)
{
    const struct local_claim *local = atomic_load(&worker_place(self)->claim);
    return atomic_load(&self->scheduler->slot_count) == 1 &&
           atomic_load(&local->elasticity) == PLAIN;
}

claim_status loop_run_as_finish(struct worker *self, claim_fn *fn, void *arg)
{
    struct scope *finish = finish_open(self);
    if (finish == NULL)
        return CLAIM_NO_MEMORY;
    finish_call(self, fn, arg);
    return finish_close(self, finish);
}

static size_t slots_of(const struct worker *self)
{
    const size_t slots = atomic_load(&self->scheduler->slot_count);
    return slots > 0 ? slots : 1;
}

/* The first chunk stays one step of growth below what the last run suggests. */
static claim_status run_timed(struct worker *self, const struct even_range *whole,
                              int64_t expected_ns)
{
    const size_t count = whole->end - whole->begin;
    const size_t most = count / (LEAST_CHUNKS_PER_SLOT * slots_of(self) + 1) + 1;
    const size_t chunks = (size_t)expected_ns / (CHUNK_NS / CHUNK_GROWTH) * slots_of(self);
    const size_t first = chunks > 0 ? count / chunks + 1 : 1;
    struct parallel_loop loop = {whole->body,
                                 whole->arg,
                                 most,
                                 loop_is_alone_for_good(self),
                                 whole->interruptible,
                                 first < most ? first : most};
    return loop_run_as_finish(self, run_range,
                              &(struct loop_range){&loop, whole->begin, whole->end});
}

/* In three pieces, of which the first is small. The coarse clock costs next to nothing, and if it
 * ticks the loop may be long after all. Then the rest is shared, and stays in the range. */
static void run_unshared(void *arg)
{
    struct even_range *range = arg;
    size_t piece = (range->end - range->begin) / CHUNK_GROWTH / CHUNK_GROWTH + 1;
    const int64_t began = clock_coarse_ns();
    do {
        const size_t begin = range->begin;
        range->begin = range->end - begin > piece ? begin + piece : range->end;
        range->body(begin, range->begin, range->arg);
        piece *= CHUNK_GROWTH;
    } while (range->begin < range->end && clock_coarse_ns() == began);
    if (range->begin < range->end) {
        worker_pass_boundary(this_worker);
        finish_report(run_timed(this_worker, range, 0));
    }
}

static void run_shares(void *arg)
{
    struct even_range range = *(const struct even_range *)arg;
    while (range.shares > 1) {
        struct even_range upper = range;
        upper.shares = range.shares / 2;
        upper.begin = range.end - (range.end - range.begin) / range.shares * upper.shares;
        range.end = upper.begin;
        range.shares -= upper.shares;
        activity_spawn_half(this_worker, run_shares, &upper, sizeof upper);
    }
    ACTIVITY_NAME(run_shares, range.body);
    run_unshared(&range);
}

claim_status loop_run(struct worker *self, const struct loop_spec *spec)
{
    if (UNLIKELY(is_interrupted()) && spec->interruptible)
        return FAIL_INTERRUPTED("a loop");
    worker_pass_boundary(self);
    struct even_range range = {spec->body, spec->arg, spec->begin,
                               spec->end,  1,         spec->interruptible};
    const struct loop_forecast forecast = loop_forecast(spec->key, spec->size);
    const size_t count = range.end - range.begin;
    if (forecast.plan == PLAN_EVEN)
        range.shares = (unsigned)(slots_of(self) < count ? slots_of(self) : count);
    const claim_status status =
        forecast.plan == PLAN_TIMED
            ? run_timed(self, &range, forecast.expected_ns)
            : loop_run_as_finish(self, forecast.plan == PLAN_EVEN ? run_shares : run_unshared,
                                 &range);
    if (status == CLAIM_OK)
        loop_remember(&forecast, range.begin < range.end);
    return status;
}

static claim_status run_for(size_t begin, size_t end, loop_body *body, void *arg,
                            bool interruptible)
{
    struct worker *self = activity_worker("claim_for");
    if (self == NULL)
        return CLAIM_INVALID;
    if (body == NULL)
        return FAIL(CLAIM_INVALID, "claim_for was given no body");
    const struct loop_spec spec = {body,       arg, begin, end, interruptible, (uintptr_t)body,
                                   end - begin};
    return begin < end ? loop_run(self, &spec) : CLAIM_OK;
}

claim_status claim_for(size_t begin, size_t end, void (*body)(size_t begin, size_t end, void *arg),
                       void *arg)
{
    return run_for(begin, end, body, arg, true);
}

claim_status loop_run_to_end(size_t begin, size_t end, loop_body *body, void *arg)
{
    return run_for(begin, end, body, arg, false);
}
