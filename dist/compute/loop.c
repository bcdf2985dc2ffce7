#include "dist/compute/loop.h"

#include "base/error.h"
#include "dist/storage/view.h"
#include "dist/storage/visit.h"

#include <claims/activity.h>
#include <stdlib.h>
#include <string.h>

enum { ENOUGH_SLICES = 64, VECTOR_UNIT = 64 };

/* Along the outermost dimension that is long enough, or else the longest. */
struct part_slicing slicing_of(const claim_part *part)
{
    unsigned dim = 0;
    for (unsigned next = 1; next < DIMS && part->count[dim] < ENOUGH_SLICES; next++)
        if (part->count[next] > part->count[dim])
            dim = next;
    /* Long contiguous runs are cut at multiples of a cache line and a vector. */
    const size_t count = part->count[dim];
    const bool is_long_run = part->stride[dim] == 1 && count >= (size_t)VECTOR_UNIT * ENOUGH_SLICES;
    const size_t unit = is_long_run ? VECTOR_UNIT : 1;
    return (struct part_slicing){dim, unit, (count + unit - 1) / unit};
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

/* The closure that goes to each place: `count` operands, then the program's bytes. */
struct loop_closure {
    uint64_t body; /* exported */
    void *pointer; /* the argument, if it has no bytes */
    size_t count, size;
    struct loop_operand operands[];
};

static size_t offset_of_bytes(size_t operands)
{
    const size_t end = sizeof(struct loop_closure) + operands * sizeof(struct loop_operand);
    return (end + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
}

struct part_loop {
    const struct loop_closure *closure;
    claim_part_fn *body;
    void *arg;
    struct part_slicing slicing;
    claim_part parts[CLAIM_MAX_LOOP_ARRAYS];
};

static void run_piece(size_t begin, size_t end, void *arg)
{
    const struct part_loop *loop = arg;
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
    loop->body(pieces, loop->arg);
    while (i-- > 0)
        wait_hold_remove(holds[i].id, FOR_LOOP);
}

static claim_status run_on_part(unsigned part_index, void *arg, bool at_place)
{
    (void)at_place;
    const struct loop_closure *closure = arg;
    struct part_loop loop;
    loop.closure = closure;
    loop.body = (claim_part_fn *)function_import(closure->body);
    if (loop.body == NULL)
        return CLAIM_INVALID;
    loop.arg =
        closure->size == 0 ? closure->pointer : (char *)arg + offset_of_bytes(closure->count);
    size_t i = 0;
    do {
        const struct loop_operand *operand = &closure->operands[i];
        loop.parts[i] = view_part(array_find(operand->array), part_index, &operand->window);
    } while (++i < closure->count);
    loop.slicing = slicing_of(&loop.parts[0]);
    return claim_for(0, loop.slicing.count, run_piece, &loop);
}

static claim_status run_pinned(size_t count, const struct array_pin *pins,
                               const struct array_window *windows, claim_part_fn *body,
                               const void *arg, size_t size)
{
    if (size == 0 && arg != NULL && !placement_is_local(&pins[0].array->now))
        return FAIL(CLAIM_INVALID,
                    "the loop goes to another process, where a pointer means nothing; "
                    "give the size of its argument");
    const size_t offset = offset_of_bytes(count);
    struct loop_closure *closure = size < PTRDIFF_MAX / 2 ? malloc(offset + size) : NULL;
    if (closure == NULL)
        return FAIL_NO_MEMORY("the closure of a loop");
    *closure = (struct loop_closure){function_export((any_fn *)body), (void *)arg, count, size};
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

claim_status claim_view_for(size_t count, const claim_view *views, claim_part_fn *body,
                            const void *arg, size_t size)
{
    if (body == NULL || (arg == NULL && size > 0))
        return FAIL(CLAIM_INVALID, "a loop needs a body, and its bytes if it has a size");
    struct array_pin pins[CLAIM_MAX_LOOP_ARRAYS];
    struct array_window windows[CLAIM_MAX_LOOP_ARRAYS];
    claim_status status = check_operands(count, views);
    if (status == CLAIM_OK)
        status = views_pin_matching(count, views, pins, windows);
    if (status != CLAIM_OK)
        return status;
    status = run_pinned(count, pins, windows, body, arg, size);
    pins_drop(count, pins);
    return status;
}

claim_status claim_array_for(size_t count, const claim_array *arrays, claim_part_fn *body,
                             const void *arg, size_t size)
{
    const claim_status status = check_operands(count, arrays);
    if (status != CLAIM_OK)
        return status;
    claim_view views[CLAIM_MAX_LOOP_ARRAYS];
    for (size_t i = 0; i < count; i++)
        views[i] = claim_view_of(arrays[i]);
    return claim_view_for(count, views, body, arg, size);
}
