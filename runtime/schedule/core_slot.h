/* A core slot is the right to run on one core. At most one worker holds it.
 *
 * A slot's spare threads are pool threads with nothing on their stack, which sleep on the core's
 * futex word. A slot without a holder always has a spare thread, which wakes for new work and for
 * the manager's notices. */
#pragma once

#include "base/spin.h"
#include "runtime/schedule/worker.h"

enum core_slot_state {
    SLOT_DETACHED, /* in no scheduler */
    SLOT_VACANT,
    SLOT_WAKING, /* reserved for the first spare thread that wakes */
    SLOT_HELD,
};

struct core_slot {
    /* While the two counts differ, `member` is a team member that must start on this core. The idle
     * holder polls the first cache line and never writes to it, which saves a miss in each fork. */
    _Alignas(CACHE_LINE) _Atomic uint32_t members_sent;
    struct message *member;
    _Alignas(CACHE_LINE) _Atomic uint32_t members_taken;

    /* Written under the scheduler's lock. */
    _Alignas(CACHE_LINE) _Atomic enum core_slot_state state;
    struct place_scheduler *_Atomic scheduler;
    struct worker *_Atomic holder;
    atomic_bool searching; /* woken, and has not found work yet */
    unsigned index;        /* in the scheduler */
    LIST_ENTRY(core_slot) vacant_link;

    atomic_bool in_team; /* of an elastic claim, which must not give it back now */
    atomic_bool
        has_paused_worker; /* only that worker may set and sleep on the core's `paused` word */
    _Atomic unsigned spares;
    unsigned core;
    struct core_mailbox *mailbox;
};

/* Once a lease is open. Makes sure that the core's slot has a spare thread. */
claim_status core_slot_prepare(unsigned core);

/* Once any core has been prepared. */
struct core_slot *core_slot_of(unsigned core);

claim_status core_slot_ensure_spare(struct core_slot *slot);

static inline bool core_slot_has_member(const struct core_slot *slot)
{
    return atomic_load(&slot->members_sent) != atomic_load(&slot->members_taken);
}

/* Wake one spare thread, which then looks at the slot's state and notices. */
void core_slot_wake_spare(struct core_slot *slot);
