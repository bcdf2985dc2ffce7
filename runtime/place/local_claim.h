/* A local claim is a claim as one host sees it: its places there, the lease behind their slots, and
 * a copy of the order of all its places.
 *
 * Local claims are recycled and never freed. Locks nest as: local claim, scheduler, deque;
 * `lease_lock` is a leaf.
 */
#pragma once

#include "constraints/normal_form.h"
#include "os-shim/machine.h"
#include "runtime/place/place.h"

struct local_claim {
    /* Written under the lock; anyone may read. */
    _Atomic uint64_t id;
    const struct machine *machine;
    struct place *_Atomic *places; /* in order, with room for every tile */
    _Atomic unsigned place_count, cores;
    _Atomic uint64_t *order; /* the ids of its places on all hosts */
    _Atomic unsigned order_count;
    _Atomic uint64_t version; /* of the places and their slots */
    _Atomic enum elasticity elasticity;
    struct local_claim *older; /* never changes */
    struct claim_inbox *inbox; /* nor does this; see delivery.h */

    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    struct place **by_tile;
    unsigned min_cores;
    _Atomic unsigned max_cores;
    atomic_bool runs_elastic_team;
    LIST_HEAD(, loan) loans; /* from other claims, on whose cores we run in a pause */
    struct {
        struct place *lender; /* used if no loan helps; written under idle_lending.c's lock too */
        uint32_t arrivals_seen, lenders_arrivals; /* under that lock alone */
    } idle_loan;                                  /* see idle_lending.h */

    pthread_mutex_t lease_lock;
    struct lease *lease; /* written under both locks, as is `frozen` */
    bool frozen;         /* a change owns the lease, and elastic cores stay put */
    bool want_more_deferred;
    _Atomic uint64_t elastic_lease_id; /* by which an offer finds the claim; or 0 */

    /* The turn: a ticket lock. Its holder runs a team, or closes places, or takes slots away. */
    _Alignas(CACHE_LINE) _Atomic uint32_t next_ticket, now_serving;
    struct wait_queue turn_queue;
    struct team *team;          /* the last one, kept for the next */
    struct team_roster *roster; /* of the last team across hosts, or NULL; free() ends it */
};

claim_status local_claim_init(struct local_claim *local, const struct machine *machine,
                              unsigned most_places);

/* The start of a list of all local claims, recycled ones too. */
struct local_claim *local_claim_newest(void);

/* NULL unless this host has a part in the claim. */
static inline struct local_claim *local_claim_find(uint64_t claim_id)
{
    return handle_find(HANDLE_CLAIM, claim_id);
}

static inline bool local_claim_spans_hosts(const struct local_claim *local)
{
    return atomic_load(&local->order_count) != atomic_load(&local->place_count);
}

/* Returns the number of the turn. */
uint32_t local_claim_take_turn(struct local_claim *local);
void local_claim_end_turn(struct local_claim *local);

static inline bool local_claim_turn_is_taken(const struct local_claim *local)
{
    return atomic_load(&local->next_ticket) != atomic_load(&local->now_serving);
}

static inline struct place *local_claim_first_place(const struct local_claim *local)
{
    return atomic_load(&local->places[0]);
}

static inline struct place *local_claim_place_of(const struct local_claim *local, unsigned core)
{
    return local->by_tile[local->machine->cores[core].tile];
}

/* place_enter() for a handle, with the cause, on behalf of an activity of that claim. */
claim_status place_enter_from(uint64_t claim_id, claim_place handle, struct place **out);

/* Under the lock. The ids in `order` have been written: list this host's places among the first
 * `count`. */
void local_claim_adopt_order(struct local_claim *local, unsigned count);
