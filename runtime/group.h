/* A group is a claim as the runtime sees it: places in order, and the lease behind their seats.
 *
 * Groups are recycled and never freed. Locks nest as: group, crew, deque; `lease_lock` is a leaf.
 */
#pragma once

#include "constraints/normal_form.h"
#include "os-shim/machine.h"
#include "runtime/place.h"

struct group {
    /* Written under the lock; anyone may read. */
    _Atomic uint64_t id;
    const struct machine *machine;
    struct place *_Atomic *places; /* in order, with room for every tile */
    _Atomic unsigned place_count, cores;
    _Atomic uint64_t version; /* of the places and their seats */
    _Atomic enum elasticity elasticity;

    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    struct place **by_tile;
    unsigned min_cores;
    LIST_HEAD(, message) loans; /* infects from other claims, which lend us cores in a pause */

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

claim_status group_init(struct group *group, const struct machine *machine);

void group_take_turn(struct group *group);
void group_end_turn(struct group *group);

static inline bool group_turn_is_taken(const struct group *group)
{
    return atomic_load(&group->next_ticket) != atomic_load(&group->now_serving);
}

static inline struct place *group_home(const struct group *group)
{
    return atomic_load(&group->places[0]);
}

static inline struct place *group_place_of(const struct group *group, unsigned core)
{
    return group->by_tile[group->machine->cores[core].tile];
}

/* The rest is called under the lock. */

void group_set_order(struct group *group, struct place *const *places, unsigned count);

/* After seats, places or loans have changed: count the cores, and find a crew for each place that
 * has none. */
void group_settle(struct group *group);

/* True if the running activity is in a team of this group, or descends from one. */
bool group_has_in_team(const struct group *group, const struct scope *scope);
