/* Reductions over arrays. Every operation here is exactly associative and commutative, so partial
 * results can be combined in whatever order they arrive. */
#include "base/element.h"
#include "base/error.h"
#include "dist/loop.h"
#include "dist/view.h"
#include "dist/visit.h"
#include "runtime/host.h"

#include <claims/activity.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

enum { BATCH = 512, ELEMENTS_IN_A_PIECE = 1 << 14, MOST_PIECES = 256 };

struct job {
    claim_type type;
    claim_op op;
    size_t count; /* 2 for a dot product */
    claim_array arrays[2];
    struct window windows[2];
    unsigned origin; /* the host where `sink` is */
    struct sink *sink;
};

struct partial {
    claim_total totals[2]; /* for a floating-point sum: the real and the imaginary part */
    uint64_t value;        /* for all else: an element, if `any` */
    bool any;
};

struct sink {
    pthread_mutex_t lock;
    struct partial partial;
};

static bool is_complex(claim_type type)
{
    return type == CLAIM_C64 || type == CLAIM_C128;
}

static bool is_single(claim_type type)
{
    return type == CLAIM_F32 || type == CLAIM_C64;
}

static bool is_real(claim_type type)
{
    return type == CLAIM_F64 || type == CLAIM_F32;
}

static bool uses_totals(const struct job *job)
{
    return job->op == CLAIM_SUM && (is_real(job->type) || is_complex(job->type));
}

static void fold_value(const struct job *job, struct partial *partial, const void *value)
{
    if (partial->any)
        element_combiner_for(job->type, job->op)(&partial->value, value, 1);
    else
        memcpy(&partial->value, value, element_size(job->type));
    partial->any = true;
}

static void merge(const struct job *job, struct partial *partial, const struct partial *other)
{
    if (uses_totals(job))
        for (unsigned i = 0; i <= is_complex(job->type); i++)
            claim_total_merge(&partial->totals[i], &other->totals[i]);
    else if (other->any)
        fold_value(job, partial, &other->value);
}

/* At most BATCH elements that lie `step` bytes apart. */
struct run {
    const char *data;
    ptrdiff_t step;
    size_t count;
};

/* The numbers of a run as contiguous doubles, in `room` if they are not that already. */
static const double *as_doubles(const struct run *run, bool single, double *room)
{
    if (!single && run->step == sizeof(double))
        return (const double *)run->data;
    for (size_t i = 0; i < run->count; i++) {
        const void *number = run->data + (ptrdiff_t)i * run->step;
        room[i] = single ? *(const float *)number : *(const double *)number;
    }
    return room;
}

static void add_run(const struct job *job, struct partial *partial, const struct run *runs)
{
    double room[2][BATCH];
    if (runs[0].count == 0)
        return;
    const bool single = is_single(job->type);
    const double *values = as_doubles(&runs[0], single, room[0]);
    if (job->count == 2) {
        const double *factors = as_doubles(&runs[1], single, room[1]);
        for (size_t i = 0; i < runs[0].count; i++)
            room[0][i] = values[i] * factors[i];
        values = room[0];
    }
    claim_total_add(&partial->totals[0], values, runs[0].count);
    if (is_complex(job->type)) {
        struct run imaginary = runs[0];
        imaginary.data += element_size(job->type) / 2;
        claim_total_add(&partial->totals[1], as_doubles(&imaginary, single, room[0]),
                        imaginary.count);
    }
}

/* Fold the upper half into the lower until one element is left. */
static void fold_run(const struct job *job, struct partial *partial, const struct run *run)
{
    uint64_t room[BATCH];
    char *values = (char *)room;
    const size_t size = element_size(job->type);
    if (run->step == (ptrdiff_t)size)
        memcpy(values, run->data, run->count * size);
    else
        for (size_t i = 0; i < run->count; i++)
            memcpy(values + i * size, run->data + (ptrdiff_t)i * run->step, size);
    element_combiner *combine = element_combiner_for(job->type, job->op);
    for (size_t count = run->count; count > 1; count -= count / 2)
        combine(values, values + (count - count / 2) * size, count / 2);
    fold_value(job, partial, values);
}

/* The dimension to run along: the last one, unless it is short and another is longer. */
static unsigned run_dimension(const claim_part *piece)
{
    unsigned along = DIMS - 1;
    for (unsigned dim = DIMS - 1; dim-- > 0 && piece->count[along] < 16;)
        if (piece->count[dim] > piece->count[along])
            along = dim;
    return along;
}

static struct run run_at(const claim_part *piece, unsigned along, size_t line, size_t first)
{
    ptrdiff_t offset = (ptrdiff_t)first * piece->stride[along];
    for (unsigned dim = DIMS; dim-- > 0 && line > 0;)
        if (dim != along) {
            offset += (ptrdiff_t)(line % piece->count[dim]) * piece->stride[dim];
            line /= piece->count[dim];
        }
    const ptrdiff_t size = (ptrdiff_t)piece->element_size;
    const size_t rest = piece->count[along] - first;
    return (struct run){(const char *)piece->data + offset * size, piece->stride[along] * size,
                        rest < BATCH ? rest : BATCH};
}

struct local_job {
    const struct job *job;
    struct slicing slicing;
    claim_part parts[2];
};

static void reduce_piece(size_t begin, size_t end, void *partial, void *arg)
{
    const struct local_job *local = arg;
    const struct job *job = local->job;
    const claim_part pieces[2] = {slicing_piece(&local->slicing, &local->parts[0], begin, end),
                                  slicing_piece(&local->slicing, &local->parts[1], begin, end)};
    const unsigned along = run_dimension(&pieces[0]);
    const size_t length = pieces[0].count[along];
    for (size_t line = 0; line * length < pieces[0].size; line++)
        for (size_t first = 0; first < length; first += BATCH) {
            const struct run runs[2] = {run_at(&pieces[0], along, line, first),
                                        run_at(&pieces[1], along, line, first)};
            if (uses_totals(job))
                add_run(job, partial, runs);
            else
                fold_run(job, partial, &runs[0]);
        }
}

static void combine_pieces(void *left, const void *right, void *arg)
{
    merge(((const struct local_job *)arg)->job, left, right);
}

struct report {
    struct job job;
    struct partial partial;
};

static claim_status deliver(void *arg)
{
    const struct report *report = arg;
    struct sink *sink = report->job.sink;
    pthread_mutex_lock(&sink->lock);
    merge(&report->job, &sink->partial, &report->partial);
    pthread_mutex_unlock(&sink->lock);
    return CLAIM_OK;
}

static claim_status reduce_at_seat(unsigned seat, void *arg, bool at_place)
{
    (void)at_place;
    const struct job *job = arg;
    struct local_job local = {.job = job};
    for (size_t i = 0; i < 2; i++)
        local.parts[i] = view_part(array_find(job->arrays[i]), seat, &job->windows[i]);
    local.slicing = slicing_of(&local.parts[0]);
    const size_t wanted = local.parts[0].size / ELEMENTS_IN_A_PIECE + 1;
    const claim_reduction reduction = {
        .size = sizeof(struct partial),
        .grain = local.slicing.count / (wanted < MOST_PIECES ? wanted : MOST_PIECES) + 1,
        .body = reduce_piece,
        .combine = combine_pieces,
    };
    struct report report = {.job = *job};
    const claim_status status =
        claim_reduce(0, local.slicing.count, &reduction, &report.partial, &local);
    return status == CLAIM_OK ? host_call(job->origin, deliver, &report, sizeof report) : status;
}

static claim_status check_job(const struct job *job, const struct pin *pins)
{
    if (job->count == 2 && (!is_real(job->type) || pins[1].array->facts.type != job->type))
        return FAIL(CLAIM_INVALID, "a dot product needs two arrays of CLAIM_F64, or of CLAIM_F32");
    if (element_combiner_for(job->type, job->op) == NULL)
        return CLAIM_INVALID;
    if (job->op != CLAIM_SUM && window_size(&job->windows[0]) == 0)
        return FAIL(CLAIM_INVALID, "there is no minimum or maximum of no elements");
    return CLAIM_OK;
}

static void store_number(void *result, bool single, unsigned index, double number)
{
    if (single)
        ((float *)result)[index] = (float)number;
    else
        ((double *)result)[index] = number;
}

static void store_result(const struct job *job, const struct partial *partial, void *result)
{
    const bool single = is_single(job->type) && job->count == 1;
    if (uses_totals(job)) {
        for (unsigned i = 0; i <= is_complex(job->type); i++)
            store_number(result, single, i, claim_total_value(&partial->totals[i]));
        return;
    }
    memcpy(result, &partial->value, element_size(job->type));
    if (is_real(job->type)) {
        /* Which zero or which NaN won depends on the order, so give always the same. */
        const double number = single ? *(const float *)result : *(const double *)result;
        store_number(result, single, 0, isnan(number) ? NAN : number + 0.0);
    }
}

static claim_status reduce(size_t count, const claim_view *views, claim_op op, void *result)
{
    if (result == NULL)
        return FAIL(CLAIM_INVALID, "a reduction needs a place for its result");
    struct pin pins[2];
    struct sink sink = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct job job = {.op = op, .count = count, .origin = host_self(), .sink = &sink};
    claim_status status = views_pin_matching(count, views, pins, job.windows);
    if (status != CLAIM_OK)
        return status;
    job.type = pins[0].array->facts.type;
    job.arrays[0] = views[0].array;
    job.arrays[1] = views[count - 1].array;
    job.windows[1] = job.windows[count - 1];
    const struct visit visit = {
        .array = pins[0].array,
        .window = job.windows[0],
        .replicas = FIRST_REPLICA,
        .fn = reduce_at_seat,
        .arg = &job,
        .size = sizeof job,
    };
    status = check_job(&job, pins);
    if (status == CLAIM_OK)
        status = visit_places(&visit);
    pins_drop(count, pins);
    if (status == CLAIM_OK)
        store_result(&job, &sink.partial, result);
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
