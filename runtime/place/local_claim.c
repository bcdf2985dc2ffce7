#include "runtime/place/local_claim.h"

#include "base/error.h"
#include "base/lock.h"
#include "net/host.h"
#include "runtime/schedule/wait_graph.h"

#include <stdlib.h>

static struct group *_Atomic newest;

struct group *group_newest(void)
{
    return atomic_load(&newest);
}

claim_status group_init(struct group *group, const struct machine *machine, unsigned most_places)
{
    *group = (struct group){
        .machine = machine,
        .places = calloc(machine->tile_count, sizeof *group->places),
        .order = calloc(most_places, sizeof *group->order),
        .by_tile = calloc(machine->tile_count, sizeof *group->by_tile),
    };
    if (group->places == NULL || group->order == NULL || group->by_tile == NULL) {
        free(group->order);
        free(group->places);
        free(group->by_tile);
        return FAIL_NO_MEMORY("a claim");
    }
    lock_init(&group->lock);
    lock_init(&group->lease_lock);
    while (!atomic_compare_exchange_weak(&newest, &group->older, group))
        continue;
    return CLAIM_OK;
}

struct ticket {
    const struct group *group;
    uint32_t number;
};

static bool is_served(void *arg)
{
    const struct ticket *ticket = arg;
    return atomic_load(&ticket->group->now_serving) == ticket->number;
}

uint32_t group_take_turn(struct group *group)
{
    struct ticket ticket = {group, atomic_fetch_add(&group->next_ticket, 1)};
    if (!is_served(&ticket)) {
        stall_expect(stall_id_of_team(atomic_load(&group->id)));
        gate_wait_for(&group->turn_gate, ticket.number, is_served, &ticket);
        stall_expect(0);
    }
    return ticket.number;
}

void group_end_turn(struct group *group)
{
    gate_notify_for(&group->turn_gate, atomic_fetch_add(&group->now_serving, 1) + 1);
}

void group_adopt_order(struct group *group, unsigned count)
{
    unsigned own = 0;
    for (unsigned i = 0; i < count; i++) {
        const uint64_t id = atomic_load(&group->order[i]);
        if (handle_host(id) != host_self())
            continue;
        struct place *place = place_find((claim_place){id});
        atomic_store(&place->index, i);
        atomic_store(&group->places[own++], place);
    }
    atomic_store(&group->place_count, own);
    atomic_store(&group->order_count, count);
    atomic_fetch_add(&group->version, 1);
}

claim_status place_enter_from(uint64_t claim_id, claim_place handle, struct place **out)
{
    *out = place_find(handle);
    if (*out == NULL)
        return CLAIM_NO_SUCH_PLACE;
    if (atomic_load(&atomic_load(&(*out)->group)->id) != claim_id)
        return FAIL(CLAIM_NO_SUCH_PLACE,
                    "the place belongs to another claim; use claim_infect to enter that claim");
    if (!place_enter(*out, handle.id))
        return FAIL(CLAIM_NO_SUCH_PLACE, "the place is leaving its claim");
    return CLAIM_OK;
}
