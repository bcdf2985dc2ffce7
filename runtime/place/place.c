#include "runtime/place/place.h"

#include "base/error.h"
#include "runtime/schedule/wait_graph.h"

#include <stdlib.h>

#define PLACE_CLOSED (UINT64_C(1) << 31)
#define VISITORS (PLACE_CLOSED - 1)

static struct recycling places = {.size = sizeof(struct place)};

static bool is_blank(const struct place *place)
{
    return place->crew.seats == NULL;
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
    struct seat *_Atomic *seats = calloc(machine->tiles[tile].core_count, sizeof *seats);
    if (seats == NULL) {
        recycle_give(&places, place);
        return NULL;
    }
    *place = (struct place){.tile = tile, .door = PLACE_CLOSED};
    crew_init(&place->crew, place, seats);
    return place;
}

claim_status place_create(struct group *group, const struct machine *machine, unsigned tile,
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
    atomic_store(&place->group, group);
    atomic_store(&place->crew.owner, group);
    atomic_store(&place->id, id);
    atomic_store(&place->door, id << 32);
    *out = place;
    return CLAIM_OK;
}

void place_destroy(struct place *place)
{
    place_set_closed(place, true);

    handle_close(atomic_exchange(&place->id, 0));
    atomic_store(&place->crew.server, place);
    crew_set_sated(&place->crew, false);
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
    uint64_t door = atomic_load(&place->door);
    while ((door & ~VISITORS) == id << 32)
        if (atomic_compare_exchange_weak(&place->door, &door, door + 1))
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
    atomic_fetch_add(&place->door, 1);
}

void place_exit(struct place *place)
{
    if ((atomic_fetch_sub(&place->door, 1) & VISITORS) == 1)
        gate_notify(&place->emptied);
}

void place_set_closed(struct place *place, bool closed)
{
    if (closed)
        atomic_fetch_or(&place->door, PLACE_CLOSED);
    else
        atomic_fetch_and(&place->door, ~PLACE_CLOSED);
}

bool place_is_closed(const struct place *place)
{
    return (atomic_load(&place->door) & PLACE_CLOSED) != 0;
}

bool place_close_if_empty(struct place *place)
{
    uint64_t empty = atomic_load(&place->door) & ~VISITORS;
    return atomic_compare_exchange_strong(&place->door, &empty, empty | PLACE_CLOSED);
}

static bool is_empty(void *arg)
{
    const struct place *place = arg;
    return (atomic_load(&place->door) & VISITORS) == 0;
}

void place_drain(struct place *place)
{
    stall_expect(place_handle(place).id);
    gate_wait(&place->emptied, is_empty, place);
    stall_expect(0);
}
