/* Parallel loops and reductions on one place. */
#include "runtime/team/loop.h"

#include "base/interrupt.h"
#include "os-shim/sleep.h"
#include "runtime/place/local_claim.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/timing.h"

#include <claims/activity.h>
#include <stdlib.h>

enum { CHUNK_GROWTH = 8, LONE_CHUNK_GROWTH = 32, LEAST_CHUNKS_PER_SLOT = 4 };

enum { FEW_PIECES = 128, MOST_PIECES = 1024, PIECE_INDICES = 256, STACK_PARTIAL_BYTES = 128 };

struct parallel_loop {
    void (*body)(size_t begin, size_t end, void *arg);
    void *arg;
    bool interruptible;
    size_t largest_chunk;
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

static bool loop_must_stop(const struct parallel_loop *loop)
{
    if (LIKELY(!is_interrupted()) || !loop->interruptible)
        return false;
    finish_report(FAIL_INTERRUPTED("a loop"));
    return true;
}

static void run_range(void *arg)
{
    struct loop_range *range = arg;
    struct parallel_loop *loop = range->loop;
    struct worker *self = this_worker;
    size_t chunk = atomic_load_explicit(&loop->chunk, memory_order_relaxed);
    for (int64_t began = 0; range->begin < range->end; worker_yield(self)) {
        if (loop_must_stop(loop))
            return;
        /* Thieves cannot ask for more while a chunk runs. So split all the way once they have taken
         * what we had, and whenever a single index may take long. */
        if (chunk == 1 || deque_size(&self->deque) <= 0) {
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

static bool is_alone_for_good(const struct worker *self)
{
    const struct local_claim *local = atomic_load(&worker_place(self)->claim);
    return atomic_load(&self->scheduler->slot_count) == 1 &&
           atomic_load(&local->elasticity) == PLAIN;
}

/* With no thief and no recall to expect, chunks only give an interrupt its chance. So they are
 * long, and the cheap clock is good enough to size them. */
static void run_alone(void *arg)
{
    struct loop_range *range = arg;
    const struct parallel_loop *loop = range->loop;
    int64_t began = clock_coarse_ns();
    for (size_t chunk = 1; !loop_must_stop(loop);) {
        const size_t left = range->end - range->begin;
        loop->body(range->begin, range->begin + (left < chunk ? left : chunk), loop->arg);
        if (left <= chunk)
            return;
        range->begin += chunk;
        const int64_t now = clock_coarse_ns();
        if (now == began)
            chunk = chunk < left / LONE_CHUNK_GROWTH ? chunk * LONE_CHUNK_GROWTH : left;
        else if (now - began > LONE_CHUNK_NS)
            chunk = chunk / 2 + chunk % 2;
        began = now;
    }
}

static claim_status run_as_finish(struct worker *self, claim_fn *fn, void *arg)
{
    struct scope *finish = finish_open(self);
    if (finish == NULL)
        return CLAIM_NO_MEMORY;
    finish_call(self, fn, arg);
    return finish_close(self, finish);
}

static claim_status run_loop(size_t begin, size_t end,
                             void (*body)(size_t begin, size_t end, void *arg), void *arg,
                             bool interruptible)
{
    struct worker *self = activity_worker("claim_for");
    if (self == NULL)
        return CLAIM_INVALID;
    if (body == NULL)
        return FAIL(CLAIM_INVALID, "claim_for was given no body");
    if (begin >= end)
        return CLAIM_OK;
    const size_t slots = atomic_load(&self->scheduler->slot_count);
    struct parallel_loop loop = {body, arg, interruptible,
                                 (end - begin) / (LEAST_CHUNKS_PER_SLOT * slots + 1) + 1, 1};
    struct loop_range range = {&loop, begin, end};
    return run_as_finish(self, is_alone_for_good(self) ? run_alone : run_range, &range);
}

claim_status claim_for(size_t begin, size_t end, void (*body)(size_t begin, size_t end, void *arg),
                       void *arg)
{
    return run_loop(begin, end, body, arg, true);
}

claim_status loop_run_to_end(size_t begin, size_t end,
                             void (*body)(size_t begin, size_t end, void *arg), void *arg)
{
    return run_loop(begin, end, body, arg, false);
}

struct reduce {
    const claim_reduction *reduction;
    const void *identity;
    void *arg;
    size_t end, grain;
    int32_t enough_tasks; /* in a deque, for every slot to find one */
};

struct subtree {
    const struct reduce *reduce;
    size_t begin, pieces;
    void *partial; /* holds the identity at first */
};

static void fold(const struct reduce *reduce, size_t begin, size_t pieces, void *partial);

static void run_subtree(void *arg)
{
    const struct subtree *subtree = arg;
    fold(subtree->reduce, subtree->begin, subtree->pieces, subtree->partial);
}

static void run_both(void *arg)
{
    struct subtree *halves = arg;
    claim_async(run_subtree, &halves[1], 0);
    run_subtree(&halves[0]);
}

/* A word that the C library has just copied cannot be loaded without a stall. */
static void set_to_identity(const struct reduce *reduce, void *partial)
{
    if (reduce->reduction->size == sizeof(uint64_t))
        memcpy(partial, reduce->identity, sizeof(uint64_t));
    else
        memcpy(partial, reduce->identity, reduce->reduction->size);
}

static void fold_halves(const struct reduce *reduce, size_t begin, size_t pieces, void *partial)
{
    const claim_reduction *reduction = reduce->reduction;
    _Alignas(max_align_t) unsigned char small[STACK_PARTIAL_BYTES];
    void *right = reduction->size <= sizeof small ? small : malloc(reduction->size);
    if (right == NULL) {
        finish_report(FAIL_NO_MEMORY("a partial result"));
        return;
    }
    set_to_identity(reduce, right);
    const size_t left = pieces / 2, middle = begin + left * reduce->grain;
    if (deque_size(&this_worker->deque) < reduce->enough_tasks) {
        struct subtree halves[2] = {{reduce, begin, left, partial},
                                    {reduce, middle, pieces - left, right}};
        finish_report(run_as_finish(this_worker, run_both, halves));
    } else {
        fold(reduce, begin, left, partial);
        fold(reduce, middle, pieces - left, right);
    }
    reduction->combine(partial, right, reduce->arg);
    if (right != small)
        free(right);
}

/* The tree is fixed by the range and the grain, so the result does not depend on which subtrees
 * become activities. */
static inline void fold(const struct reduce *reduce, size_t begin, size_t pieces, void *partial)
{
    if (UNLIKELY(is_interrupted())) {
        finish_report(FAIL_INTERRUPTED("a reduction"));
        return;
    }
    if (pieces > 1) {
        fold_halves(reduce, begin, pieces, partial);
        return;
    }
    worker_yield(this_worker);
    const size_t end = reduce->end - begin > reduce->grain ? begin + reduce->grain : reduce->end;
    reduce->reduction->body(begin, end, partial, reduce->arg);
}

/* Few indices may each be heavy; many are likely light, and a piece should outweigh its cost,
 * which grows with the partial result. */
static size_t default_grain(size_t count, size_t partial_size)
{
    size_t pieces = count / (partial_size > PIECE_INDICES ? partial_size : PIECE_INDICES);
    pieces = pieces < FEW_PIECES ? FEW_PIECES : pieces;
    pieces = pieces > MOST_PIECES ? MOST_PIECES : pieces;
    return (count - 1) / pieces + 1;
}

claim_status claim_reduce(size_t begin, size_t end, const claim_reduction *reduction, void *result,
                          void *arg)
{
    struct worker *self = activity_worker("claim_reduce");
    if (self == NULL)
        return CLAIM_INVALID;
    if (reduction == NULL || reduction->size == 0 || reduction->body == NULL ||
        reduction->combine == NULL || result == NULL)
        return FAIL(CLAIM_INVALID, "a reduction needs a size, a body, a combine and a result");
    if (begin >= end)
        return CLAIM_OK;
    void *partial = malloc(reduction->size);
    if (partial == NULL)
        return FAIL_NO_MEMORY("a partial result");

    const unsigned slots = atomic_load(&self->scheduler->slot_count);
    const struct reduce reduce = {
        .reduction = reduction,
        .identity = result,
        .arg = arg,
        .end = end,
        .grain =
            reduction->grain > 0 ? reduction->grain : default_grain(end - begin, reduction->size),
        .enough_tasks =
            is_alone_for_good(self) ? 0 : deque_size(&self->deque) + 33 - __builtin_clz(slots | 1),
    };
    struct subtree root = {&reduce, begin, (end - begin - 1) / reduce.grain + 1,
                           memcpy(partial, result, reduction->size)};
    const claim_status status = run_as_finish(self, run_subtree, &root);
    if (status == CLAIM_OK)
        memcpy(result, partial, reduction->size);
    free(partial);
    return status;
}

struct sum {
    double (*body)(size_t begin, size_t end, void *arg);
    void *arg;
};

static void sum_piece(size_t begin, size_t end, void *partial, void *arg)
{
    const struct sum *sum = arg;
    *(double *)partial = sum->body(begin, end, sum->arg);
}

static void add(void *left, const void *right, void *arg)
{
    (void)arg;
    *(double *)left += *(const double *)right;
}

claim_status claim_sum(size_t begin, size_t end,
                       double (*body)(size_t begin, size_t end, void *arg), void *arg, double *sum)
{
    static const claim_reduction reduction = {sizeof(double), 0, sum_piece, add};
    if (activity_worker("claim_sum") == NULL)
        return CLAIM_INVALID;
    if (body == NULL || sum == NULL)
        return FAIL(CLAIM_INVALID, "claim_sum needs a body and a place for the sum");
    double total = 0;
    const claim_status status =
        claim_reduce(begin, end, &reduction, &total, &(struct sum){body, arg});
    if (status == CLAIM_OK)
        *sum = total;
    return status;
}
