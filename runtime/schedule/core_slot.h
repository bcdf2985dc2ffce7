/* A seat is the right to run on one core. It has at most one holder.
 *
 * Pool threads with nothing on their stack are the seat's spares, and sleep on its bell. A seat
 * without a holder always has a spare, which answers a call and the manager's notices. */
#pragma once

#include "base/spin.h"
#include "runtime/schedule/worker.h"

enum seat_state {
    SEAT_DETACHED, /* in no crew */
    SEAT_VACANT,
    SEAT_CALLED, /* kept for the first spare that wakes */
    SEAT_HELD,
};

struct seat {
    /* A team member that must start on this core, while the counts differ. The idle holder polls
     * the first line and never writes to it, which keeps a cache miss out of each fork. */
    _Alignas(CACHE_LINE) _Atomic uint32_t members_sent;
    struct message *member;
    _Alignas(CACHE_LINE) _Atomic uint32_t members_taken;

    /* Written under the crew's lock. */
    _Alignas(CACHE_LINE) _Atomic enum seat_state state;
    struct crew *_Atomic crew;
    struct worker *_Atomic holder;
    atomic_bool searching; /* called, and has not found work yet */
    unsigned index;        /* in the crew */
    LIST_ENTRY(seat) vacant_link;

    atomic_bool in_team;           /* of an elastic claim, which must not give it back now */
    atomic_bool has_paused_worker; /* which alone may set and sleep on the post's `paused` */
    _Atomic unsigned spares;
    unsigned core;
    struct core_post *post;
};

/* Once a lease is open. Makes sure that the core's seat has a spare. */
claim_status seat_prepare(unsigned core);

/* Once any core has been prepared. */
struct seat *seat_of_core(unsigned core);

claim_status seat_ensure_spare(struct seat *seat);

static inline bool seat_has_member(const struct seat *seat)
{
    return atomic_load(&seat->members_sent) != atomic_load(&seat->members_taken);
}

/* Make one spare look at the seat. */
void seat_ring(struct seat *seat);
