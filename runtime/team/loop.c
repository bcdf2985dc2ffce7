/* Parallel loops on one place.
 *
 * A thread remembers how long each of its loops took last time. One that proved too short to share
 * is run by its caller alone, and one of a few chunks is cut evenly, with no clock. The rest are
 * timed chunk by chunk. */
#include "runtime/team/loop.h"

#include "base/interrupt.h"
#include "os-shim/sleep.h"
#include "runtime/place/local_claim.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/timing.h"

#include <claims/activity.h>
#include <pthread.h>
#include <stdlib.h>

enum { CHUNK_GROWTH = 8, LEAST_CHUNKS_PER_SLOT = 4 };

enum { HISTORY_BITS = 5, UNTIMED_RUNS = 15, MOST_DISTRUST = 4096, CAUTIOUS_RUNS = 64 };

/* What a thread has seen of the loops with one body. */
struct loop_history {
    uintptr_t key;
    size_t size;       /* of the last that was timed; it says nothing about much larger ones */
    int64_t took_ns;   /* from its start to its end */
    bool was_unshared; /* so that was the time of its work */
    unsigned untimed;  /* runs until the next is timed */
    /* Each time that a loop runs unshared and is not short, twice as many are shared before the
     * next attempt. So a body that is light in some loops and heavy in others loses little. */
    unsigned distrust, must_share;
    unsigned must_time; /* runs, after one that was cut evenly proved long */
};

/* On the heap: dlopen(), as by Python, has room for only 1.6 KiB of this library's thread-local
 * data. A thread without memory for the table remembers one loop. */
static thread_local struct loop_history *histories;
static thread_local struct loop_history only_history;
static pthread_key_t histories_key;
static bool has_histories_key;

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
                claim_async(run_range, &upper, sizeof upper);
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

static claim_status run_timed(struct worker *self, const struct even_range *whole)
{
    const size_t most = (whole->end - whole->begin) / (LEAST_CHUNKS_PER_SLOT * slots_of(self) + 1);
    struct parallel_loop loop = {
        whole->body, whole->arg, most + 1, loop_is_alone_for_good(self), whole->interruptible, 1};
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
        finish_report(run_timed(this_worker, range));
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
        claim_async(run_shares, &upper, sizeof upper);
    }
    ACTIVITY_NAME(run_shares, range.body);
    run_unshared(&range);
}

static void free_histories(void *table)
{
    histories = NULL;
    free(table);
}

static void create_histories_key(void)
{
    has_histories_key = pthread_key_create(&histories_key, free_histories) == 0;
}

static bool allocate_histories(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_histories_key);
    histories = has_histories_key ? calloc(1 << HISTORY_BITS, sizeof *histories) : NULL;
    if (histories != NULL && pthread_setspecific(histories_key, histories) != 0)
        free_histories(histories);
    return histories != NULL;
}

static struct loop_history *history_of(uintptr_t key)
{
    const size_t index = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HISTORY_BITS);
    struct loop_history *history =
        histories != NULL || allocate_histories() ? &histories[index] : &only_history;
    if (history->key != key)
        *history = (struct loop_history){.key = key};
    return history;
}

enum loop_plan { PLAN_UNSHARED, PLAN_EVEN, PLAN_TIMED };

static enum loop_plan plan_for(struct loop_history *history, size_t size)
{
    if (size - size / 4 > history->size)
        return PLAN_TIMED;
    if (history->must_time > 0) {
        history->must_time--;
        return PLAN_TIMED;
    }
    /* A shared loop's time includes the cost of sharing, so a short one may hide behind it. */
    const int64_t limit = history->was_unshared ? SHARING_COST_NS : (int64_t)4 * SHARING_COST_NS;
    if (history->must_share == 0 && history->took_ns < limit)
        return PLAN_UNSHARED;
    history->must_share -= history->must_share > 0;
    return history->took_ns / 2 < CHUNK_NS ? PLAN_EVEN : PLAN_TIMED;
}

static void remember(struct loop_history *history, enum loop_plan plan, size_t size,
                     int64_t took_ns)
{
    const bool misjudged = plan == PLAN_UNSHARED && took_ns >= SHARING_COST_NS;
    if (misjudged) {
        history->must_share = history->distrust;
        history->distrust =
            history->distrust < MOST_DISTRUST ? 2 * history->distrust + 1 : history->distrust;
    } else if (plan == PLAN_UNSHARED && history->distrust > 0) {
        history->distrust--;
    }
    if (plan == PLAN_EVEN && took_ns >= TIME_SLICE_NS)
        history->must_time = CAUTIOUS_RUNS;
    history->size = size;
    history->took_ns = took_ns;
    history->was_unshared = plan == PLAN_UNSHARED;
    history->untimed = plan == PLAN_UNSHARED && history->distrust == 0 ? UNTIMED_RUNS : 0;
}

claim_status loop_run(struct worker *self, const struct loop_spec *spec)
{
    if (UNLIKELY(is_interrupted()) && spec->interruptible)
        return FAIL_INTERRUPTED("a loop");
    worker_pass_boundary(self);
    struct even_range range = {spec->body, spec->arg, spec->begin,
                               spec->end,  1,         spec->interruptible};
    struct loop_history *history = history_of(spec->key);
    const enum loop_plan plan = plan_for(history, spec->size);
    if (plan == PLAN_UNSHARED && history->untimed > 0) {
        history->untimed--;
        const claim_status status = loop_run_as_finish(self, run_unshared, &range);
        if (range.begin < range.end)
            history->untimed = 0;
        return status;
    }
    const size_t count = range.end - range.begin;
    range.shares = (unsigned)(slots_of(self) < count ? slots_of(self) : count);
    const int64_t began = clock_now_ns();
    const claim_status status =
        plan == PLAN_TIMED
            ? run_timed(self, &range)
            : loop_run_as_finish(self, plan == PLAN_EVEN ? run_shares : run_unshared, &range);
    /* One that failed may have ended early. An inner loop may have taken the entry. */
    if (status == CLAIM_OK)
        remember(history_of(spec->key), plan, spec->size, clock_now_ns() - began);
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
