/* Reductions over arrays: each part is folded at its place, and the results come to the caller. */
#include "base/error.h"
#include "dist/compute/fold.h"
#include "dist/compute/loop.h"
#include "dist/storage/view.h"
#include "dist/storage/visit.h"

#include <claims/activity.h>
#include <string.h>

enum { BYTES_IN_A_PIECE = 256 << 10, MOST_PIECES = 256 };

struct reduce_closure {
    struct array_fold fold;
    claim_array arrays[2];
    struct array_window windows[2];
};

struct part_reduction {
    const struct array_fold *fold;
    struct part_slicing slicing;
    claim_part parts[2];
};

static void reduce_piece(size_t begin, size_t end, void *partial, void *arg)
{
    const struct part_reduction *local = arg;
    const claim_part pieces[2] = {slicing_piece(&local->slicing, &local->parts[0], begin, end),
                                  slicing_piece(&local->slicing, &local->parts[1], begin, end)};
    fold_parts(local->fold, partial, pieces);
}

static void combine_pieces(void *left, const void *right, void *arg)
{
    fold_merge(((const struct part_reduction *)arg)->fold, left, right);
}

static void merge_parts(void *into, const void *partial, const void *closure)
{
    fold_merge(&((const struct reduce_closure *)closure)->fold, into, partial);
}

static claim_status fold_on_all_cores(struct part_reduction *local, size_t pieces,
                                      struct fold_partial *partial)
{
    local->slicing = slicing_of(local->parts, 1);
    const claim_reduction reduction = {
        .size = fold_partial_size(local->fold),
        .grain = local->slicing.count / (pieces < MOST_PIECES ? pieces : MOST_PIECES) + 1,
        .body = reduce_piece,
        .combine = combine_pieces,
    };
    return claim_reduce(0, local->slicing.count, &reduction, partial, local);
}

static claim_status reduce_part(unsigned part_index, void *arg, bool at_place, void *partial)
{
    const struct reduce_closure *closure = arg;
    struct part_reduction local = {.fold = &closure->fold};
    for (size_t i = 0; i < closure->fold.operands; i++)
        local.parts[i] =
            view_part(array_find(closure->arrays[i]), part_index, &closure->windows[i]);
    const size_t pieces = local.parts[0].size * local.parts[0].element_size / BYTES_IN_A_PIECE + 1;
    if (at_place && pieces > 1)
        return fold_on_all_cores(&local, pieces, partial);
    fold_parts(&closure->fold, partial, local.parts);
    return CLAIM_OK;
}

static claim_status reduce_parts(const struct array *array, struct reduce_closure *closure,
                                 struct fold_partial *partial)
{
    const struct part_visit visit = {
        .array = array,
        .window = closure->windows[0],
        .replicas = FIRST_REPLICA,
        .arg = closure,
        .size = sizeof *closure,
        .result = {reduce_part, merge_parts, partial, fold_partial_size(&closure->fold)},
    };
    return visit_to_read(&visit, window_size(&visit.window) * array->facts.element_size);
}

static claim_status reduce(size_t count, const claim_view *views, claim_op op, void *result)
{
    if (result == NULL)
        return FAIL(CLAIM_INVALID, "a reduction needs a place for its result");
    struct array_pin pins[2];
    struct fold_partial partial = {0};
    struct reduce_closure closure = {0};
    claim_status status = views_pin_matching(count, views, true, pins, closure.windows);
    if (status != CLAIM_OK)
        return status;
    const claim_type type = pins[0].array->facts.type;
    closure.fold = (struct array_fold){type, op, count, type == CLAIM_F64 && op == CLAIM_SUM};
    closure.arrays[0] = views[0].array;
    closure.arrays[1] = views[count - 1].array;
    const size_t elements = window_size(&closure.windows[0]);
    status = fold_check(&closure.fold, pins[count - 1].array->facts.type, elements);
    if (status == CLAIM_OK)
        status = reduce_parts(pins[0].array, &closure, &partial);
    double rounded = 0;
    if (status == CLAIM_OK && closure.fold.is_near && !near_sum_round(&partial.near, &rounded)) {
        closure.fold.is_near = false;
        status = reduce_parts(pins[0].array, &closure, &partial);
    }
    pins_drop(count, pins);
    if (status == CLAIM_OK && closure.fold.is_near)
        memcpy(result, &rounded, sizeof rounded);
    else if (status == CLAIM_OK)
        fold_result(&closure.fold, &partial, result);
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
