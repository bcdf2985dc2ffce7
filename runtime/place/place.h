/* A place: a tile on which a claim holds cores.
 *
 * Places are recycled within their tile and never freed, so a stale pointer is safe to follow. */
#pragma once

#include "base/handle.h"
#include "os-shim/machine.h"
#include "runtime/schedule/place_scheduler.h"
#include "runtime/schedule/wait_queue.h"

enum { MOST_LIFELINES = 32 };

/* See lifeline.h. Bit k of a mask stands for neighbours[k]. The mask of those that have sent work,
 * and have not been asked since, is the scheduler's `unasked`, which idle workers poll. */
struct lifelines {
    _Atomic uint32_t hungry;
    _Atomic uint32_t remote;  /* on other hosts */
    _Atomic uint64_t version; /* of the local claim, when the neighbours were listed; or 0 */

    pthread_mutex_t lock;                        /* for listing them */
    uint32_t requested;                          /* have ever asked; under the lock */
    _Atomic uint64_t neighbours[MOST_LIFELINES]; /* place ids, or 0 */
};

struct place {
    struct place_scheduler scheduler; /* first: see scheduler_of() */

    _Alignas(CACHE_LINE) _Atomic uint64_t id;
    struct local_claim *_Atomic claim;
    unsigned tile;
    _Atomic unsigned index; /* in the order of the whole claim */

    /* low half of id << 32 | PLACE_CLOSED | the number of entries. A message, or a thread that has
     * infected the claim, holds an entry until all that it started here has ended. A team needs
     * none: no place closes while it holds the local claim's turn. */
    _Alignas(CACHE_LINE) _Atomic uint64_t entries;
    struct wait_queue emptied;

    _Alignas(CACHE_LINE) struct lifelines lifelines;
};

claim_status place_create(struct local_claim *local, const struct machine *machine, unsigned tile,
                          struct place **out);

/* It is closed and drained, and has no slots. */
void place_destroy(struct place *place);

/* NULL, with the cause, if it has left. */
struct place *place_find(claim_place handle);

/* Add an entry, if this is still the place that `id` named and it is open. */
bool place_enter(struct place *place, uint64_t id);

/* The same for a handle, with the cause, on behalf of an infect. */

claim_status place_enter_home(claim_place handle, struct place **out);

/* Add an entry even if it is closed. The caller must know that the place stays. */
void place_hold(struct place *place);

void place_exit(struct place *place);

void place_set_closed(struct place *place, bool closed);
bool place_is_closed(const struct place *place);
bool place_close_if_empty(struct place *place);

/* Wait until it has no entries. */
void place_drain(struct place *place);

static inline claim_place place_handle(const struct place *place)
{
    return (claim_place){atomic_load_explicit(&place->id, memory_order_relaxed)};
}
