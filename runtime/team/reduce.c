/* Reductions on one place. Their pieces and their order depend on nothing but the range, the grain
 * and the size of a result. */
#include "base/interrupt.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/activity.h"
#include "runtime/team/loop.h"
#include "runtime/team/loop_history.h"

#include <claims/activity.h>
#include <stdlib.h>

enum { FEW_PIECES = 128, MOST_PIECES = 1024, PIECE_INDICES = 256, STACK_PARTIAL_BYTES = 128 };

/* A sum is for light bodies, where a call costs as much as a few indices. */
enum { FEWEST_SUM_PIECES = 32, SUM_PIECE_INDICES = 4 };

struct reduce {
    const claim_reduction *reduction;
    const void *identity;
    void *arg;
    size_t begin, end, grain;
    int32_t enough_tasks; /* in a deque, for every slot to find one */
    int64_t alone_since;  /* on the coarse clock, while it is thought too short to share; or 0 */
};

struct subtree {
    struct reduce *reduce;
    size_t begin, pieces;
    void *partial; /* holds the identity at first */
};

static void fold(struct reduce *reduce, size_t begin, size_t pieces, void *partial);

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

static void fold_halves(struct reduce *reduce, size_t begin, size_t pieces, void *partial)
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
    if (reduce->alone_since == 0 && deque_size(&this_worker->deque) < reduce->enough_tasks) {
        struct subtree halves[2] = {{reduce, begin, left, partial},
                                    {reduce, middle, pieces - left, right}};
        finish_report(loop_run_as_finish(this_worker, run_both, halves));
    } else {
        fold(reduce, begin, left, partial);
        /* Each time that the work done has doubled. */
        if (begin == reduce->begin && reduce->alone_since != 0 &&
            clock_coarse_ns() != reduce->alone_since)
            reduce->alone_since = 0;
        fold(reduce, middle, pieces - left, right);
    }
    reduction->combine(partial, right, reduce->arg);
    if (right != small)
        free(right);
}

/* The tree is fixed by the range and the grain, so the result does not depend on which subtrees
 * become activities. */
static inline void fold(struct reduce *reduce, size_t begin, size_t pieces, void *partial)
{
    if (UNLIKELY(is_interrupted())) {
        finish_report(FAIL_INTERRUPTED("a reduction"));
        return;
    }
    if (pieces > 1) {
        fold_halves(reduce, begin, pieces, partial);
        return;
    }
    worker_pass_boundary(this_worker);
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
    _Alignas(max_align_t) unsigned char small[STACK_PARTIAL_BYTES];
    void *partial = reduction->size <= sizeof small ? small : malloc(reduction->size);
    if (partial == NULL)
        return FAIL_NO_MEMORY("a partial result");

    const unsigned slots = atomic_load(&self->scheduler->slot_count);
    const struct loop_forecast forecast = loop_forecast((uintptr_t)reduction->body, end - begin);
    deque_flush(&self->deque);
    struct reduce reduce = {
        .reduction = reduction,
        .identity = result,
        .arg = arg,
        .begin = begin,
        .end = end,
        .grain =
            reduction->grain > 0 ? reduction->grain : default_grain(end - begin, reduction->size),
        .enough_tasks = loop_is_alone_for_good(self)
                            ? 0
                            : deque_size(&self->deque) + 33 - __builtin_clz(slots | 1),
        .alone_since = forecast.plan == PLAN_UNSHARED ? clock_coarse_ns() : 0,
    };
    struct subtree root = {&reduce, begin, (end - begin - 1) / reduce.grain + 1,
                           memcpy(partial, result, reduction->size)};
    const claim_status status = loop_run_as_finish(self, run_subtree, &root);
    if (status == CLAIM_OK) {
        memcpy(result, partial, reduction->size);
        loop_remember(&forecast, reduce.alone_since == 0);
    }
    if (partial != small)
        free(partial);
    return status;
}

struct sum {
    double (*body)(size_t begin, size_t end, void *arg);
    void *arg;
    size_t begin, end, grain;
    double *partials; /* one for each piece */
};

static void sum_pieces(size_t first, size_t last, void *arg)
{
    const struct sum sum = *(const struct sum *)arg;
    size_t begin = sum.begin + first * sum.grain;
    for (size_t piece = first; piece < last; piece++, begin += sum.grain)
        sum.partials[piece] =
            sum.body(begin, sum.end - begin > sum.grain ? begin + sum.grain : sum.end, sum.arg);
}

/* Pairwise, so that the error grows with the logarithm of the count. */
static double add_up(double *values, size_t count)
{
    for (; count > 1; count -= count / 2) {
        const double *upper = values + (count - count / 2);
        for (size_t i = 0; i < count / 2; i++)
            values[i] += upper[i];
    }
    return values[0];
}

static size_t sum_grain(size_t count)
{
    if (count > (size_t)SUM_PIECE_INDICES * FEW_PIECES)
        return default_grain(count, sizeof(double));
    const size_t grain = (count - 1) / FEWEST_SUM_PIECES + 1;
    return grain < SUM_PIECE_INDICES ? grain : SUM_PIECE_INDICES;
}

claim_status claim_sum(size_t begin, size_t end,
                       double (*body)(size_t begin, size_t end, void *arg), void *arg, double *sum)
{
    struct worker *self = activity_worker("claim_sum");
    if (self == NULL)
        return CLAIM_INVALID;
    if (body == NULL || sum == NULL)
        return FAIL(CLAIM_INVALID, "claim_sum needs a body and a place for the sum");
    if (begin >= end) {
        *sum = 0;
        return CLAIM_OK;
    }
    const size_t grain = sum_grain(end - begin);
    const size_t pieces = (end - begin - 1) / grain + 1;
    _Alignas(CACHE_LINE) double few[FEW_PIECES];
    double *partials = pieces <= FEW_PIECES ? few : malloc(pieces * sizeof *partials);
    if (partials == NULL)
        return FAIL_NO_MEMORY("the partial sums");
    struct sum whole = {body, arg, begin, end, grain, partials};
    const claim_status status =
        loop_run(self, &(struct loop_spec){sum_pieces, &whole, 0, pieces, true, (uintptr_t)body,
                                           end - begin});
    if (status == CLAIM_OK)
        *sum = add_up(partials, pieces);
    if (partials != few)
        free(partials);
    return status;
}
