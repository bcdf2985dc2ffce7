#include "runtime/place/place.h"

#include "base/error.h"
#include "base/sanitizer.h"
#include "os-shim/affinity.h"
#include "os-shim/inherited_mask.h"
#include "runtime/schedule/wait_graph.h"

#include <stdlib.h>

#define PLACE_CLOSED (UINT64_C(1) << 31)
#define ENTRY_COUNT (PLACE_CLOSED - 1)

static struct recycling places = {.size = sizeof(struct place)};

static bool is_blank(const struct place *place)
{
    return place->scheduler.slots == NULL;
}

static bool suits_tile(const void *object, unsigned tile)
{
    const struct place *place = object;
    return place->tile == tile || is_blank(place);
}

static struct place *recycled_or_new(const struct machine *machine, unsigned tile)
{
    struct place *place = recycle_take_fitting(&places, suits_tile, tile);
    if (place == NULL || !is_blank(place))
        return place;
    /* Guest cores may come from any tile. */
    struct core_slot *_Atomic *slots = calloc(machine->core_count, sizeof *slots);
    if (slots == NULL) {
        recycle_give(&places, place);
        return NULL;
    }
    *place =
        (struct place){.tile = tile, .entries = PLACE_CLOSED, .emptied.awaits_activities = true};
    scheduler_init(&place->scheduler, place, slots);
    return place;
}

claim_status place_create(struct local_claim *local, const struct machine *machine, unsigned tile,
                          struct place **out)
{
    struct place *place = recycled_or_new(machine, tile);
    if (place == NULL)
        return FAIL_NO_MEMORY("a place");
    uint64_t id = 0;
    const claim_status status = handle_open(HANDLE_PLACE, place, &id);
    if (status != CLAIM_OK) {
        recycle_give(&places, place);
        return status;
    }
    atomic_store(&place->lifelines.version, 0);
    atomic_store(&place->scheduler.unasked, 0);
    atomic_store(&place->claim, local);
    atomic_store(&place->scheduler.owner, local);
    atomic_store(&place->id, id);
    atomic_store(&place->entries, id << 32);
    affinity_publish();
    inherited_masks_add_place();
    *out = place;
    return CLAIM_OK;
}

static bool is_held(unsigned core)
{
    return atomic_load(&core_slot_of(core)->scheduler) != NULL;
}

void place_destroy(struct place *place)
{
    inherited_masks_remove_place(place->tile, is_held);
    place_set_closed(place, true);

    handle_close(atomic_exchange(&place->id, 0));
    atomic_store(&place->scheduler.server, place);
    scheduler_set_gave_back(&place->scheduler, false);
    recycle_give(&places, place);
}

struct place *place_find(claim_place handle)
{
    struct place *place = handle_find(HANDLE_PLACE, handle.id);
    if (place == NULL)
        error_record("the place has left its claim, or the handle never named one");
    return place;
}

bool place_enter(struct place *place, uint64_t id)
{
    uint64_t entries = atomic_load(&place->entries);
    while ((entries & ~ENTRY_COUNT) == id << 32)
        if (atomic_compare_exchange_weak(&place->entries, &entries, entries + 1))
            return true;
    return false;
}

claim_status place_enter_home(claim_place handle, struct place **out)
{
    *out = place_find(handle);
    if (*out == NULL || !place_enter(*out, handle.id))
        return FAIL(CLAIM_INVALID, "the claim has retreated");
    return CLAIM_OK;
}

void place_hold(struct place *place)
{
    atomic_fetch_add(&place->entries, 1);
}

void place_exit(struct place *place)
{
    note_release(&place->entries);
    if ((atomic_fetch_sub(&place->entries, 1) & ENTRY_COUNT) == 1)
        wait_queue_notify(&place->emptied);
}

void place_set_closed(struct place *place, bool closed)
{
    if (closed)
        atomic_fetch_or(&place->entries, PLACE_CLOSED);
    else
        atomic_fetch_and(&place->entries, ~PLACE_CLOSED);
}

bool place_is_closed(const struct place *place)
{
    return (atomic_load(&place->entries) & PLACE_CLOSED) != 0;
}

bool place_close_if_empty(struct place *place)
{
    uint64_t empty = atomic_load(&place->entries) & ~ENTRY_COUNT;
    if (!atomic_compare_exchange_strong(&place->entries, &empty, empty | PLACE_CLOSED))
        return false;
    note_acquire(&place->entries);
    return true;
}

static bool is_empty(void *arg)
{
    const struct place *place = arg;
    return (atomic_load(&place->entries) & ENTRY_COUNT) == 0;
}

void place_drain(struct place *place)
{
    wait_queue_wait_for(&place->emptied, 0, place_handle(place).id, is_empty, place);
    note_acquire(&place->entries);
}
