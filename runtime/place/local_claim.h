/* A group is a claim as one host sees it: its places there, the lease behind their seats, and a
 * copy of the order of all its places.
 *
 * Groups are recycled and never freed. Locks nest as: group, crew, deque; `lease_lock` is a leaf.
 */
#pragma once

#include "constraints/normal_form.h"
#include "os-shim/machine.h"
#include "runtime/place/place.h"

struct group {
    /* Written under the lock; anyone may read. */
    _Atomic uint64_t id;
    const struct machine *machine;
    struct place *_Atomic *places; /* in order, with room for every tile */
    _Atomic unsigned place_count, cores;
    _Atomic uint64_t *order; /* the ids of its places on all hosts */
    _Atomic unsigned order_count;
    _Atomic uint64_t version; /* of the places and their seats */
    _Atomic enum elasticity elasticity;
    struct group *older; /* never changes */

    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    struct place **by_tile;
    unsigned min_cores;
    atomic_bool runs_elastic_team;
    LIST_HEAD(, loan) loans; /* from other claims, on whose cores we run in a pause */
    struct {
        struct place *lender; /* if no loan helps; written under relief's lock too */
        uint32_t arrivals_seen, lenders_arrivals; /* under that lock alone */
    } relief;                                     /* see hosts/relief.h */

    pthread_mutex_t lease_lock;
    struct lease *lease; /* written under both locks, as is `frozen` */
    bool frozen;         /* a change owns the lease, and elastic cores stay put */
    bool hunger_missed;
    uint64_t listed_lease_id; /* under the lock of the list of elastic groups; 0 if not in it */
    LIST_ENTRY(group) elastic_link;

    /* A ticket lock. Its holder runs a team, or closes places or takes seats away. */
    _Alignas(CACHE_LINE) _Atomic uint32_t next_ticket, now_serving;
    struct gate turn_gate;
    struct team *team; /* the last one, kept for the next */
};

claim_status group_init(struct group *group, const struct machine *machine, unsigned most_places);

/* The start of a list of all groups, recycled ones too. */
struct group *group_newest(void);

/* NULL unless this host has a part in the claim. */
static inline struct group *group_find(uint64_t claim_id)
{
    return handle_find(HANDLE_CLAIM, claim_id);
}

static inline bool group_spans_hosts(const struct group *group)
{
    return atomic_load(&group->order_count) != atomic_load(&group->place_count);
}

/* Returns the number of the turn. */
uint32_t group_take_turn(struct group *group);
void group_end_turn(struct group *group);

static inline bool group_turn_is_taken(const struct group *group)
{
    return atomic_load(&group->next_ticket) != atomic_load(&group->now_serving);
}

static inline struct place *group_first_place(const struct group *group)
{
    return atomic_load(&group->places[0]);
}

static inline struct place *group_place_of(const struct group *group, unsigned core)
{
    return group->by_tile[group->machine->cores[core].tile];
}

/* place_enter() for a handle, with the cause, on behalf of an activity of that claim. */
claim_status place_enter_from(uint64_t claim_id, claim_place handle, struct place **out);

/* Under the lock. The ids in `order` have been written: list this host's places among the first
 * `count`. */
void group_adopt_order(struct group *group, unsigned count);
