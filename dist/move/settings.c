#include "dist/move/settings.h"

#include "base/error.h"
#include "dist/move/change.h"
#include "dist/move/notice.h"

#include <stdlib.h>
#include <string.h>

/* The costs follow. */
struct costs_message {
    claim_array array;
    ptrdiff_t rows;
};

/* From the rows of a member to those of its family's root. Rows that cost nothing at all are as
 * good as even ones. */
static struct row_costs *costs_of_root(const struct row_costs *costs,
                                       const struct pattern_axis *rows)
{
    struct row_costs *root = calloc(1, costs_bytes(costs->count + 2));
    if (root == NULL)
        return NULL;
    root->move_cost = costs->move_cost / (double)rows->scale;
    root->count = 1;
    const double total = costs->knots[costs->count - 1].before;
    for (size_t i = 0; i < costs->count && total > 0; i++) {
        const ptrdiff_t row = rows->offset + rows->scale * costs->knots[i].row;
        if (row > root->knots[root->count - 1].row && row < rows->root_extent)
            root->knots[root->count++] = (struct cost_knot){row, costs->knots[i].before};
    }
    root->knots[root->count++] =
        (struct cost_knot){larger(1, rows->root_extent), total > 0 ? total : 1};
    return root;
}

static claim_status state_costs(const struct array *array, const struct costs_message *message)
{
    const struct pattern_axis *rows = &array->now.layout->pattern.axes[0];
    if (rows->split != CLAIM_BLOCK)
        return FAIL(CLAIM_INVALID, "only an array whose rows are split in blocks can be weighed");
    if (rows->extent != message->rows)
        return FAIL(CLAIM_INVALID, "there are costs for %td rows, and the array has %td",
                    message->rows, rows->extent);
    struct row_costs *costs = costs_of_root((const void *)(message + 1), rows);
    if (costs == NULL)
        return FAIL_NO_MEMORY("the costs of rows");
    free(array->family->stated_costs);
    array->family->stated_costs = costs;
    return CLAIM_OK;
}

static claim_status state_on_host_0(void *arg)
{
    const struct costs_message *message = arg;
    struct array_store *store = NULL;
    struct array *array = NULL;
    claim_status status = store_lock_array(message->array, &store, &array);
    if (status != CLAIM_OK)
        return status;
    status = state_costs(array, message);
    store_unlock(store);
    return status;
}

claim_status family_state_costs(claim_array array, ptrdiff_t rows, const struct row_costs *costs)
{
    const size_t size = sizeof(struct costs_message) + costs_bytes(costs->count);
    struct costs_message *message = malloc(size);
    if (message == NULL)
        return FAIL_NO_MEMORY("the costs of rows");
    *message = (struct costs_message){array, rows};
    memcpy(message + 1, costs, costs_bytes(costs->count));
    const claim_status status = host_run_each(&(unsigned){0}, 1, state_on_host_0, message, size);
    free(message);
    return status;
}

struct notice_message {
    claim_array array;
    uint64_t fn; /* exported, or 0 */
    const void *pointer;
    size_t size;
    char bytes[CLAIM_MAX_NOTICE_BYTES];
};

static claim_status set_on_host_0(void *arg)
{
    const struct notice_message *message = arg;
    claim_fn *fn = message->fn != 0 ? (claim_fn *)function_import(message->fn) : NULL;
    if (fn == NULL && message->fn != 0)
        return CLAIM_INVALID;
    struct array_store *store = NULL;
    struct array *array = NULL;
    claim_status status = store_lock_array(message->array, &store, &array);
    if (status != CLAIM_OK)
        return status;
    status =
        notice_set(array, fn, message->size > 0 ? message->bytes : message->pointer, message->size);
    store_unlock(store);
    return status;
}

claim_status claim_array_on_move(claim_array array, claim_fn *fn, const void *arg, size_t size)
{
    if (size > CLAIM_MAX_NOTICE_BYTES || (size > 0 && arg == NULL))
        return FAIL(CLAIM_INVALID, "the notice of a move needs its bytes, and at most %d of them",
                    CLAIM_MAX_NOTICE_BYTES);
    if (size == 0 && arg != NULL && host_self() != 0)
        return FAIL(CLAIM_INVALID, "the notice of a move goes to another process, where a pointer "
                                   "means nothing; give the size of its argument");
    struct notice_message message = {array, fn != NULL ? function_export((any_fn *)fn) : 0, arg,
                                     .size = size};
    if (size > 0)
        memcpy(message.bytes, arg, size);
    return host_run(0, set_on_host_0, &message, sizeof message);
}
