#include "runtime/place/local_claim.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/sanitizer.h"
#include "net/host.h"
#include "runtime/schedule/wait_graph.h"

#include <stdlib.h>

static struct local_claim *_Atomic newest;

static void forget_parent(void)
{
    atomic_store(&newest, NULL);
}

PROCESS_LOCK(newest_lock, forget_parent);

struct local_claim *local_claim_newest(void)
{
    return atomic_load(&newest);
}

claim_status local_claim_init(struct local_claim *local, const struct machine *machine,
                              unsigned most_places)
{
    *local = (struct local_claim){
        .machine = machine,
        .places = calloc(machine->tile_count, sizeof *local->places),
        .order = calloc(most_places, sizeof *local->order),
        .by_tile = calloc(machine->tile_count, sizeof *local->by_tile),
    };
    if (local->places == NULL || local->order == NULL || local->by_tile == NULL) {
        free(local->order);
        free(local->places);
        free(local->by_tile);
        return FAIL_NO_MEMORY("a claim");
    }
    lock_init(&local->lock);
    lock_init(&local->lease_lock);
    process_lock(&newest_lock);
    local->older = atomic_load(&newest);
    atomic_store(&newest, local);
    process_unlock(&newest_lock);
    return CLAIM_OK;
}

struct ticket {
    const struct local_claim *local;
    uint32_t number;
};

static bool is_served(void *arg)
{
    const struct ticket *ticket = arg;
    return atomic_load(&ticket->local->now_serving) == ticket->number;
}

uint32_t local_claim_take_turn(struct local_claim *local)
{
    struct ticket ticket = {local, atomic_fetch_add(&local->next_ticket, 1)};
    if (!is_served(&ticket)) {
        wait_queue_wait_for(&local->turn_queue, ticket.number,
                            wait_id_of_team(atomic_load(&local->id)), is_served, &ticket);
    }
    note_acquire(&local->now_serving);
    return ticket.number;
}

void local_claim_end_turn(struct local_claim *local)
{
    note_release(&local->now_serving);
    wait_queue_notify_for(&local->turn_queue, atomic_fetch_add(&local->now_serving, 1) + 1);
}

void local_claim_adopt_order(struct local_claim *local, unsigned count)
{
    unsigned own = 0;
    for (unsigned i = 0; i < count; i++) {
        const uint64_t id = atomic_load(&local->order[i]);
        if (handle_host(id) != host_self())
            continue;
        struct place *place = place_find((claim_place){id});
        atomic_store(&place->index, i);
        atomic_store(&local->places[own++], place);
    }
    atomic_store(&local->place_count, own);
    atomic_store(&local->order_count, count);
    atomic_fetch_add(&local->version, 1);
}

claim_status place_enter_from(uint64_t claim_id, claim_place handle, struct place **out)
{
    *out = place_find(handle);
    if (*out == NULL)
        return CLAIM_NO_SUCH_PLACE;
    if (atomic_load(&atomic_load(&(*out)->claim)->id) != claim_id)
        return FAIL(CLAIM_NO_SUCH_PLACE,
                    "the place belongs to another claim; use claim_infect to enter that claim");
    if (!place_enter(*out, handle.id))
        return FAIL(CLAIM_NO_SUCH_PLACE, "the place is leaving its claim");
    return CLAIM_OK;
}
