#include "dist/move/batch.h"

#include "base/error.h"
#include "base/handle.h"
#include "dist/move/halo.h"
#include "dist/move/move.h"
#include "dist/storage/pin.h"
#include "dist/storage/remote_record.h"
#include "dist/storage/resend.h"

#include <stdlib.h>
#include <string.h>

claim_status batch_reserve(struct array_batch *batch, size_t arrays)
{
    if (arrays <= batch->capacity)
        return CLAIM_OK;
    struct batch_message *message = calloc(1, batch_message_size(2 * arrays));
    if (message == NULL)
        return FAIL_NO_MEMORY("an array");
    free(batch->message);
    *batch = (struct array_batch){message, 2 * arrays};
    return CLAIM_OK;
}

void batch_add(struct array_batch *batch, const struct array *array)
{
    batch->message->ids[batch->message->count++] = array_handle(array).id;
}

void batch_clear(struct array_batch *batch)
{
    if (batch->message != NULL)
        batch->message->count = 0;
}

size_t batch_count(const struct array_batch *batch)
{
    return batch->message != NULL ? batch->message->count : 0;
}

struct array *batch_nth(const struct array_batch *batch, size_t index)
{
    return array_find((claim_array){batch->message->ids[index]});
}

void batch_list_hosts(const struct array_batch *batch, struct batch_hosts *list)
{
    list->count = 0;
    for (unsigned word = 0; word * 64 < host_count(); word++) {
        uint64_t bits = word == 0;
        for (size_t i = 0; i < batch_count(batch); i++)
            bits |= batch_nth(batch, i)->record_hosts[word];
        for (; bits != 0; bits &= bits - 1)
            list->hosts[list->count++] = word * 64 + (unsigned)__builtin_ctzll(bits);
    }
}

static claim_status freeze(struct array *array, enum batch_step step)
{
    const bool unpinned = array_freeze(array);
    if (step == STEP_FREEZE_TO_MOVE && atomic_load(&array->holds) > 0)
        return FAIL(CLAIM_BUSY, "an array cannot move while a part of it is held");
    return unpinned ? CLAIM_OK : FAIL(STILL_PINNED, "an array is in use");
}

/* Taking a step a second time does no harm. */
static claim_status take_step(struct array *array, enum batch_step step)
{
    if (step == STEP_THAW_OR_FORGET)
        step = host_self() == 0 || placement_is_present(&array->now) ? STEP_THAW : STEP_END;
    switch (step) {
    case STEP_FREEZE_TO_END:
    case STEP_FREEZE_TO_MOVE:
        return freeze(array, step);
    case STEP_EXCHANGE:
        return halo_send_all(array);
    case STEP_FREEZE_FOR_GOOD:
        array_freeze_for_good(array);
        break;
    case STEP_COMMIT:
        move_commit(array);
        break;
    case STEP_ABORT:
        move_abort(array);
        break;
    case STEP_END:
        if (host_self() != 0)
            array_end(array);
        break;
    default:
        array_thaw(array);
    }
    return CLAIM_OK;
}

static claim_status take_step_on_host(void *arg)
{
    const struct batch_message *message = arg;
    claim_status status = CLAIM_OK;
    for (size_t i = 0; i < message->count && status == CLAIM_OK; i++) {
        struct array *array = handle_find(HANDLE_ARRAY, message->ids[i]);
        if (array != NULL)
            status = take_step(array, message->step);
    }
    return status;
}

static bool has_halos(const struct array_batch *batch)
{
    for (size_t i = 0; i < batch_count(batch); i++)
        if (pattern_has_halo(&batch_nth(batch, i)->now.layout->pattern))
            return true;
    return false;
}

claim_status batch_take(const struct array_batch *batch, enum batch_step step)
{
    const size_t count = batch_count(batch);
    if (count == 0 || (step == STEP_EXCHANGE && !has_halos(batch)))
        return CLAIM_OK;
    struct batch_hosts list;
    batch_list_hosts(batch, &list);
    batch->message->step = step;
    const bool may_fail = step == STEP_FREEZE_TO_END || step == STEP_FREEZE_TO_MOVE;
    const bool may_wait = step < STEP_THAW && step != STEP_ABORT;
    claim_status status;
    int64_t since_ns = 0;
    do
        status = (may_wait ? host_run_each : host_call_each)(
            list.hosts, list.count, take_step_on_host, batch->message, batch_message_size(count));
    while (!may_fail && must_resend(status, &since_ns));
    for (size_t i = 0; i < count && step == STEP_THAW_OR_FORGET; i++)
        record_forget_unused_hosts(batch_nth(batch, i));
    return status;
}

/* The array's handle is followed by the layout. */
static claim_status allocate_one(void *arg)
{
    const claim_array *handle = arg;
    struct array *array = handle_find(HANDLE_ARRAY, handle->id);
    return array != NULL ? move_begin(array, layout_copy((const void *)(handle + 1))) : CLAIM_OK;
}

claim_status batch_allocate_one(const struct array_batch *batch, const struct array *array,
                                const struct array_layout *layout)
{
    const size_t size = sizeof(claim_array) + layout_bytes(layout);
    claim_array *message = malloc(size);
    if (message == NULL)
        return FAIL_NO_MEMORY("a move");
    *message = array_handle(array);
    memcpy(message + 1, layout, layout_bytes(layout));
    struct batch_hosts list;
    batch_list_hosts(batch, &list);
    const claim_status status = host_call_each(list.hosts, list.count, allocate_one, message, size);
    free(message);
    return status;
}

/* The places to move to, followed by a batch_message. */
struct move_begin_message {
    unsigned places;
    struct place_share shares[];
};

static claim_status allocate(void *arg)
{
    struct move_begin_message *begin = arg;
    const struct place_list places = {.count = begin->places, .shares = begin->shares};
    const struct batch_message *message = (const void *)&begin->shares[places.count];
    claim_status status = CLAIM_OK;
    for (size_t i = 0; i < message->count && status == CLAIM_OK; i++) {
        struct array *array = handle_find(HANDLE_ARRAY, message->ids[i]);
        if (array != NULL && array->coming.layout == NULL)
            status = move_begin(array, layout_create(&array->now.layout->pattern, &places));
    }
    return status;
}

claim_status batch_allocate(const struct array_batch *batch, const struct place_list *places)
{
    const size_t shares = places->count * sizeof *places->shares;
    const size_t batch_bytes = batch_message_size(batch_count(batch));
    struct move_begin_message *begin = calloc(1, sizeof *begin + shares + batch_bytes);
    if (begin == NULL)
        return FAIL_NO_MEMORY("a move");
    begin->places = places->count;
    memcpy(begin->shares, places->shares, shares);
    memcpy(&begin->shares[places->count], batch->message, batch_bytes);
    struct batch_hosts list;
    batch_list_hosts(batch, &list);
    const claim_status status = host_call_each(list.hosts, list.count, allocate, begin,
                                               sizeof *begin + shares + batch_bytes);
    free(begin);
    return status;
}
