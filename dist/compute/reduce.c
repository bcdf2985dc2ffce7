/* Reductions over arrays: each part is folded at its place, and the results come to the caller. */
#include "base/error.h"
#include "dist/compute/fold.h"
#include "dist/compute/loop.h"
#include "dist/storage/view.h"
#include "dist/storage/visit.h"

#include <claims/activity.h>
#include <pthread.h>

enum { BYTES_IN_A_PIECE = 128 << 10, MOST_PIECES = 256 };

struct job {
    struct fold fold;
    claim_array arrays[2];
    struct window windows[2];
    unsigned origin; /* the host where `sink` is */
    struct sink *sink;
};

struct sink {
    pthread_mutex_t lock;
    struct partial partial;
};

struct local_job {
    const struct fold *fold;
    struct slicing slicing;
    claim_part parts[2];
};

static void reduce_piece(size_t begin, size_t end, void *partial, void *arg)
{
    const struct local_job *local = arg;
    const claim_part pieces[2] = {slicing_piece(&local->slicing, &local->parts[0], begin, end),
                                  slicing_piece(&local->slicing, &local->parts[1], begin, end)};
    fold_parts(local->fold, partial, pieces);
}

static void combine_pieces(void *left, const void *right, void *arg)
{
    fold_merge(((const struct local_job *)arg)->fold, left, right);
}

struct report {
    struct fold fold;
    struct sink *sink;
    struct partial partial;
};

static claim_status deliver(void *arg)
{
    const struct report *report = arg;
    struct sink *sink = report->sink;
    pthread_mutex_lock(&sink->lock);
    fold_merge(&report->fold, &sink->partial, &report->partial);
    pthread_mutex_unlock(&sink->lock);
    return CLAIM_OK;
}

static claim_status fold_on_all_cores(struct local_job *local, size_t pieces,
                                      struct partial *partial)
{
    local->slicing = slicing_of(&local->parts[0]);
    const claim_reduction reduction = {
        .size = sizeof *partial,
        .grain = local->slicing.count / (pieces < MOST_PIECES ? pieces : MOST_PIECES) + 1,
        .body = reduce_piece,
        .combine = combine_pieces,
    };
    return claim_reduce(0, local->slicing.count, &reduction, partial, local);
}

static claim_status reduce_at_seat(unsigned seat, void *arg, bool at_place)
{
    const struct job *job = arg;
    struct local_job local = {.fold = &job->fold};
    for (size_t i = 0; i < job->fold.operands; i++)
        local.parts[i] = view_part(array_find(job->arrays[i]), seat, &job->windows[i]);
    const size_t pieces = local.parts[0].size * local.parts[0].element_size / BYTES_IN_A_PIECE + 1;
    struct report report = {.fold = job->fold, .sink = job->sink};
    claim_status status = CLAIM_OK;
    if (at_place && pieces > 1)
        status = fold_on_all_cores(&local, pieces, &report.partial);
    else
        fold_parts(&job->fold, &report.partial, local.parts);
    return status == CLAIM_OK ? host_call(job->origin, deliver, &report, sizeof report) : status;
}

static claim_status reduce(size_t count, const claim_view *views, claim_op op, void *result)
{
    if (result == NULL)
        return FAIL(CLAIM_INVALID, "a reduction needs a place for its result");
    struct pin pins[2];
    struct sink sink = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct job job = {.origin = host_self(), .sink = &sink};
    claim_status status = views_pin_matching(count, views, pins, job.windows);
    if (status != CLAIM_OK)
        return status;
    job.fold = (struct fold){pins[0].array->facts.type, op, count};
    job.arrays[0] = views[0].array;
    job.arrays[1] = views[count - 1].array;
    const struct visit visit = {
        .array = pins[0].array,
        .window = job.windows[0],
        .replicas = FIRST_REPLICA,
        .fn = reduce_at_seat,
        .arg = &job,
        .size = sizeof job,
    };
    const size_t elements = window_size(&job.windows[0]);
    status = fold_check(&job.fold, pins[count - 1].array->facts.type, elements);
    if (status == CLAIM_OK)
        status = visit_to_read(&visit, elements * pins[0].array->facts.element_size);
    pins_drop(count, pins);
    if (status == CLAIM_OK)
        fold_result(&job.fold, &sink.partial, result);
    return status;
}

claim_status claim_view_reduce(claim_view view, claim_op op, void *result)
{
    return reduce(1, &view, op, result);
}

claim_status claim_view_dot(claim_view a, claim_view b, double *result)
{
    return reduce(2, (claim_view[]){a, b}, CLAIM_SUM, result);
}

claim_status claim_array_reduce(claim_array array, claim_op op, void *result)
{
    return claim_view_reduce(claim_view_of(array), op, result);
}

claim_status claim_array_dot(claim_array a, claim_array b, double *result)
{
    return claim_view_dot(claim_view_of(a), claim_view_of(b), result);
}
