#include "dist/storage/array.h"

#include "base/error.h"
#include "base/handle.h"
#include "base/recycle.h"
#include "base/sanitizer.h"

#include <claims.h>
#include <stdlib.h>
#include <string.h>

static struct recycling records = {.size = sizeof(struct array)};

struct wait_queue array_waiters;

claim_status array_begin(claim_array handle, const struct array_facts *facts,
                         struct array_layout *layout, struct array **out)
{
    struct array *array = recycle_take(&records);
    if (array == NULL) {
        free(layout);
        return FAIL_NO_MEMORY("an array");
    }
    atomic_store(&array->frozen, true);
    atomic_store(&array->holds, 0);
    array->facts = *facts;
    array->moves = array->moved = array->remapped = array->fetched = 0;
    memset(array->record_hosts, 0, sizeof array->record_hosts);
    claim_status status = placement_create(layout, format_of(facts), NULL, &array->now);
    if (status == CLAIM_OK && handle.id == 0)
        status = handle_open(HANDLE_ARRAY, array, &handle.id);
    else if (status == CLAIM_OK)
        handle_adopt(handle.id, array);
    if (status != CLAIM_OK) {
        array_end(array);
        return status;
    }
    atomic_store(&array->id, handle.id);
    array_thaw(array);
    *out = array;
    return CLAIM_OK;
}

static void drop_part_reference(struct array_part *part)
{
    if (atomic_fetch_sub(&part->holds, 1) > 0)
        return;
    storage_free(&part->storage, NULL);
    part->storage = (struct part_storage){0};
}

void array_add_hold(struct array *array, unsigned part_index)
{
    atomic_fetch_add(&array->holds, 1);
    if (part_index != NO_PART)
        atomic_fetch_add(&array->now.parts[part_index].holds, 1);
}

void array_drop_hold(struct array *array, unsigned part_index)
{
    if (part_index != NO_PART)
        drop_part_reference(&array->now.parts[part_index]);
    if (atomic_fetch_sub(&array->holds, 1) > 0)
        return;
    placement_free(&array->now, NULL);
    recycle_give(&records, array);
}

void array_end(struct array *array)
{
    handle_close(atomic_load(&array->id));
    atomic_store(&array->id, 0);
    while (array->notes != NULL) {
        struct place_note *note = array->notes;
        array->notes = note->next;
        note->release(note);
    }
    /* No hold can be added any more, so without one all parts go with the record. */
    if (atomic_load(&array->holds) > 0)
        for (unsigned part_index = 0; part_index < array->now.layout->count; part_index++)
            drop_part_reference(&array->now.parts[part_index]);
    array_drop_hold(array, NO_PART);
    wait_queue_notify(&array_waiters);
}

struct array *array_find(claim_array handle)
{
    struct array *array = handle_find(HANDLE_ARRAY, handle.id);
    if (array == NULL)
        error_record(handle.id == 0 ? "the array handle was never set"
                                    : "the array has been destroyed, or its claim has retreated");
    return array;
}

struct traffic_update {
    claim_array array;
    uint64_t remapped, fetched;
};

static claim_status add_counts(void *arg)
{
    const struct traffic_update *counts = arg;
    struct array *array = array_find(counts->array);
    if (array == NULL)
        return CLAIM_INVALID;
    atomic_fetch_add_explicit(&array->remapped, counts->remapped, memory_order_relaxed);
    atomic_fetch_add_explicit(&array->fetched, counts->fetched, memory_order_relaxed);
    return CLAIM_OK;
}

void array_report_counts(struct array *array)
{
    if (host_self() == 0)
        return;
    struct traffic_update counts = {array_handle(array), atomic_exchange(&array->remapped, 0),
                                    atomic_exchange(&array->fetched, 0)};
    if (counts.remapped + counts.fetched > 0)
        (void)host_call(0, add_counts, &counts, sizeof counts);
}

/* Only the hosts that have a place of the array are asked for their counts. */
void array_count(struct array *array, uint64_t remapped, uint64_t fetched)
{
    atomic_fetch_add_explicit(&array->remapped, remapped, memory_order_relaxed);
    atomic_fetch_add_explicit(&array->fetched, fetched, memory_order_relaxed);
    if (!placement_is_present(&array->now))
        array_report_counts(array);
}

bool array_is_used_by_team(const struct array *array)
{
    return claim_team_size() > 1 && claim_current().id == array->facts.claim.id;
}

void array_thaw(struct array *array)
{
    atomic_store(&array->pins_delayed_until, 0);
    note_release(&array->frozen);
    atomic_store(&array->frozen, false);
    wait_queue_notify(&array_waiters);
}
