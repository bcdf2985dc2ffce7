#include "dist/compute/loop.h"

#include "base/error.h"
#include "dist/compute/fold.h"
#include "dist/storage/view.h"
#include "dist/storage/visit.h"

#include <claims/activity.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { ENOUGH_SLICES = 64, VECTOR_UNIT = 64 };

static bool agree_in(const claim_part *parts, size_t count, unsigned dim)
{
    for (size_t i = 1; i < count; i++)
        if (parts[i].size != 0 && parts[i].count[dim] != parts[0].count[dim])
            return false;
    return true;
}

/* Along the outermost dimension that is long enough, or else the longest. */
struct part_slicing slicing_of(const claim_part *parts, size_t count)
{
    unsigned dim = 0;
    size_t length = 0;
    for (unsigned next = 0; next < DIMS && length < ENOUGH_SLICES; next++)
        if (parts->count[next] > length && agree_in(parts, count, next)) {
            dim = next;
            length = parts->count[next];
        }
    /* Long contiguous runs are cut at multiples of a cache line and a vector. */
    const bool is_long_run =
        parts->stride[dim] == 1 && length >= (size_t)VECTOR_UNIT * ENOUGH_SLICES;
    const size_t unit = is_long_run ? VECTOR_UNIT : 1;
    return (struct part_slicing){dim, unit, (length + unit - 1) / unit};
}

claim_part slicing_piece(const struct part_slicing *slicing, const claim_part *part, size_t begin,
                         size_t end)
{
    return claim_part_slice(part, slicing->dim, begin * slicing->unit, end * slicing->unit);
}

struct loop_operand {
    claim_array array;
    struct array_window window;
};

/* Of a reducing loop; it has none if `count` is 0. */
struct loop_results {
    size_t count;
    claim_op ops[CLAIM_MAX_LOOP_RESULTS];
    struct fold_partial *partials; /* the caller's */
};

struct claim_reducer {
    const struct loop_results *results;
    struct fold_partial *partials;
};

static struct array_fold fold_of(const struct loop_results *results, size_t index)
{
    return (struct array_fold){CLAIM_F64, results->ops[index], .operands = 1};
}

void claim_reducer_add(claim_reducer *reducer, size_t result, const double *terms, size_t count)
{
    if (reducer == NULL || result >= reducer->results->count || (terms == NULL && count > 0)) {
        claim_fail(CLAIM_INVALID, "claim_reducer_add needs terms, and a result that the loop has");
        return;
    }
    const struct array_fold fold = fold_of(reducer->results, result);
    fold_doubles(&fold, &reducer->partials[result], terms, count);
}

/* The closure that goes to each place: `count` operands, then the program's bytes. */
struct loop_closure {
    uint64_t body; /* exported */
    void *pointer; /* the argument, if it has no bytes */
    size_t count, size;
    struct loop_results results;
    struct loop_operand operands[];
};

static size_t offset_of_bytes(size_t operands)
{
    const size_t end = sizeof(struct loop_closure) + operands * sizeof(struct loop_operand);
    return (end + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
}

struct part_loop {
    const struct loop_closure *closure;
    any_fn *body;
    void *arg;
    struct part_slicing slicing;
    claim_part parts[CLAIM_MAX_LOOP_ARRAYS];
};

/* `partials` is NULL unless the loop reduces. */
static void run_body(const struct part_loop *loop, size_t begin, size_t end,
                     struct fold_partial *partials)
{
    const size_t count = loop->closure->count;
    claim_part pieces[CLAIM_MAX_LOOP_ARRAYS];
    /* The loop's caller has the pins. Note them on this thread too, so that a body which moves one
     * of the arrays gets CLAIM_BUSY instead of waiting for itself. */
    struct wait_hold holds[CLAIM_MAX_LOOP_ARRAYS];
    size_t i = 0;
    do {
        pieces[i] = slicing_piece(&loop->slicing, &loop->parts[i], begin, end);
        wait_hold_add(&holds[i], loop->closure->operands[i].array.id, FOR_LOOP);
    } while (++i < count);
    if (partials != NULL)
        ((claim_reducing_fn *)loop->body)(
            pieces, &(claim_reducer){&loop->closure->results, partials}, loop->arg);
    else
        ((claim_part_fn *)loop->body)(pieces, loop->arg);
    while (i-- > 0)
        wait_hold_remove(holds[i].id, FOR_LOOP);
}

static void run_piece(size_t begin, size_t end, void *arg)
{
    run_body(arg, begin, end, NULL);
}

static void merge_partials(const struct loop_results *results, struct fold_partial *into,
                           const struct fold_partial *from)
{
    for (size_t i = 0; i < results->count; i++) {
        const struct array_fold fold = fold_of(results, i);
        fold_merge(&fold, &into[i], &from[i]);
    }
}

static void merge_parts(void *into, const void *partials, const void *closure)
{
    merge_partials(&((const struct loop_closure *)closure)->results, into, partials);
}

static bool is_first_replica(const struct array_layout *layout, unsigned part_index)
{
    unsigned coordinates[DIMS];
    layout_coordinates(layout, part_index, coordinates);
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (layout->pattern.axes[dim].split == CLAIM_REPLICATED && coordinates[dim] != 0)
            return false;
    return true;
}

static claim_status prepare_loop(struct part_loop *loop, unsigned part_index, void *arg)
{
    const struct loop_closure *closure = arg;
    loop->closure = closure;
    loop->body = function_import(closure->body);
    if (loop->body == NULL)
        return CLAIM_INVALID;
    loop->arg =
        closure->size == 0 ? closure->pointer : (char *)arg + offset_of_bytes(closure->count);
    size_t i = 0;
    do {
        const struct loop_operand *operand = &closure->operands[i];
        loop->parts[i] = view_part(array_find(operand->array), part_index, &operand->window);
    } while (++i < closure->count);
    loop->slicing = slicing_of(loop->parts, closure->count);
    return CLAIM_OK;
}

/* Partial results for one piece at a time. */
struct tally {
    struct tally *next;
    struct fold_partial *partials;
    struct fold_partial room[];
};

/* The results do not depend on which terms share a tally. So the loop is cut as any other, and has
 * only as many tallies as it has pieces running at once. */
struct reducing_loop {
    struct part_loop loop;
    pthread_mutex_t lock;
    struct tally *idle;
};

static void run_reducing_piece(size_t begin, size_t end, void *arg)
{
    struct reducing_loop *shared = arg;
    pthread_mutex_lock(&shared->lock);
    struct tally *tally = shared->idle;
    shared->idle = tally != NULL ? tally->next : NULL;
    pthread_mutex_unlock(&shared->lock);
    if (tally == NULL) {
        tally =
            calloc(1, sizeof *tally + shared->loop.closure->results.count * sizeof *tally->room);
        if (tally == NULL) {
            claim_fail(CLAIM_NO_MEMORY, "there is no memory for the results of a loop");
            return;
        }
        tally->partials = tally->room;
    }
    run_body(&shared->loop, begin, end, tally->partials);
    pthread_mutex_lock(&shared->lock);
    tally->next = shared->idle;
    shared->idle = tally;
    pthread_mutex_unlock(&shared->lock);
}

static claim_status reduce_part(unsigned part_index, void *arg, bool at_place, void *partials)
{
    (void)at_place;
    const struct loop_closure *closure = arg;
    struct tally first = {.partials = partials};
    struct reducing_loop shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .idle = &first};
    if (prepare_loop(&shared.loop, part_index, arg) != CLAIM_OK)
        return CLAIM_INVALID;
    const claim_status status =
        claim_for(0, shared.loop.slicing.count, run_reducing_piece, &shared);
    for (struct tally *tally = shared.idle, *next; tally != NULL; tally = next) {
        next = tally->next;
        if (tally != &first) {
            merge_partials(&closure->results, partials, tally->partials);
            free(tally);
        }
    }
    if (!is_first_replica(array_find(closure->operands[0].array)->now.layout, part_index))
        memset(partials, 0, closure->results.count * sizeof(struct fold_partial));
    return status;
}

static claim_status run_on_part(unsigned part_index, void *arg, bool at_place)
{
    (void)at_place;
    struct part_loop loop;
    const claim_status status = prepare_loop(&loop, part_index, arg);
    return status == CLAIM_OK ? claim_for(0, loop.slicing.count, run_piece, &loop) : status;
}

static claim_status run_pinned(size_t count, const struct array_pin *pins,
                               const struct array_window *windows, any_fn *body, const void *arg,
                               size_t size, const struct loop_results *results)
{
    if (size == 0 && arg != NULL && !placement_is_local(&pins[0].array->now))
        return FAIL(CLAIM_INVALID,
                    "the loop goes to another process, where a pointer means nothing; "
                    "give the size of its argument");
    const size_t offset = offset_of_bytes(count);
    struct loop_closure *closure = size < PTRDIFF_MAX / 2 ? malloc(offset + size) : NULL;
    if (closure == NULL)
        return FAIL_NO_MEMORY("the closure of a loop");
    *closure = (struct loop_closure){function_export(body), (void *)arg, count, size, *results};
    for (size_t i = 0; i < count; i++)
        closure->operands[i] = (struct loop_operand){{pins[i].id}, windows[i]};
    if (size > 0)
        memcpy((char *)closure + offset, arg, size);
    const struct part_visit visit = {
        .array = pins[0].array,
        .window = windows[0],
        .replicas = ALL_REPLICAS,
        .fn = run_on_part,
        .arg = closure,
        .size = offset + size,
        .result = {reduce_part, merge_parts, results->partials,
                   results->count * sizeof *results->partials},
    };
    const claim_status status = visit_places(&visit);
    free(closure);
    return status;
}

static claim_status check_operands(size_t count, const void *operands)
{
    if (count < 1 || count > CLAIM_MAX_LOOP_ARRAYS || operands == NULL)
        return FAIL(CLAIM_INVALID, "a loop goes over 1 to %d arrays, not %zu",
                    CLAIM_MAX_LOOP_ARRAYS, operands == NULL ? 0 : count);
    return CLAIM_OK;
}

static claim_status run_on_views(size_t count, const claim_view *views, any_fn *body,
                                 const void *arg, size_t size, const struct loop_results *results)
{
    if (body == NULL || (arg == NULL && size > 0))
        return FAIL(CLAIM_INVALID, "a loop needs a body, and its bytes if it has a size");
    struct array_pin pins[CLAIM_MAX_LOOP_ARRAYS];
    struct array_window windows[CLAIM_MAX_LOOP_ARRAYS];
    claim_status status = check_operands(count, views);
    if (status == CLAIM_OK)
        status = views_pin_matching(count, views, false, pins, windows);
    if (status != CLAIM_OK)
        return status;
    status = run_pinned(count, pins, windows, body, arg, size, results);
    pins_drop(count, pins);
    return status;
}

static claim_status run_on_arrays(size_t count, const claim_array *arrays, any_fn *body,
                                  const void *arg, size_t size, const struct loop_results *results)
{
    const claim_status status = check_operands(count, arrays);
    if (status != CLAIM_OK)
        return status;
    claim_view views[CLAIM_MAX_LOOP_ARRAYS];
    for (size_t i = 0; i < count; i++)
        views[i] = claim_view_of(arrays[i]);
    return run_on_views(count, views, body, arg, size, results);
}

claim_status claim_view_for(size_t count, const claim_view *views, claim_part_fn *body,
                            const void *arg, size_t size)
{
    return run_on_views(count, views, (any_fn *)body, arg, size, &(struct loop_results){0});
}

claim_status claim_array_for(size_t count, const claim_array *arrays, claim_part_fn *body,
                             const void *arg, size_t size)
{
    return run_on_arrays(count, arrays, (any_fn *)body, arg, size, &(struct loop_results){0});
}

claim_status claim_array_for_reduce(size_t count, const claim_array *arrays,
                                    claim_reducing_fn *body, const void *arg, size_t size,
                                    size_t result_count, const claim_op *ops, double *results)
{
    if (result_count < 1 || result_count > CLAIM_MAX_LOOP_RESULTS || ops == NULL || results == NULL)
        return FAIL(CLAIM_INVALID,
                    "a reducing loop needs 1 to %d operations, and room for their results",
                    CLAIM_MAX_LOOP_RESULTS);
    struct fold_partial partials[CLAIM_MAX_LOOP_RESULTS] = {0};
    struct loop_results wanted = {result_count, .partials = partials};
    for (size_t i = 0; i < result_count; i++) {
        wanted.ops[i] = ops[i];
        const struct array_fold fold = fold_of(&wanted, i);
        if (fold_check(&fold, CLAIM_F64, 1) != CLAIM_OK)
            return CLAIM_INVALID;
        if (ops[i] != CLAIM_SUM)
            fold_doubles(&fold, &partials[i], &(double){ops[i] == CLAIM_MIN ? INFINITY : -INFINITY},
                         1);
    }
    const claim_status status = run_on_arrays(count, arrays, (any_fn *)body, arg, size, &wanted);
    for (size_t i = 0; i < result_count && status == CLAIM_OK; i++) {
        const struct array_fold fold = fold_of(&wanted, i);
        fold_result(&fold, &partials[i], &results[i]);
    }
    return status;
}
