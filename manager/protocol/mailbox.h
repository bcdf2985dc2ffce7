/* The part of the shared page through which one core comes to a client and leaves it. */
#pragma once

#include "manager/protocol/handover_word.h"

/* What the manager asks of an elastic or background lease. It sets `notices`, then adds 1 to
 * `futex_word` and wakes one WORD_SHARED sleeper on it, as whoever offers the core does. The
 * runtime also wakes sleepers on that word for reasons of its own. */
enum notice {
    NOTICE_RECALLED = 1,    /* give this core back between activities */
    NOTICE_WANTED = 2,      /* another claim could use this core: give it back if it is idle */
    NOTICE_OUT_OF_TURN = 4, /* with RECALLED: even below the minimum, as a background claim would */
};

/* Where the word is that the ticket of an ARRANGED core opens. */
struct handover_address {
    _Atomic uint64_t lease_id, shared_page_inode;
    _Atomic int pid, descriptor;
    _Atomic unsigned core;
};

struct core_mailbox {
    _Alignas(64) _Atomic uint32_t futex_word;
    _Atomic uint32_t notices;
    struct handover_word word; /* its parties are this client's leases, by lease_id() */
    /* One thread may set this to 1 and sleep on it. An offer then clears it and wakes that thread,
     * and leaves `futex_word` alone. */
    _Atomic uint32_t paused;
    /* The client has no thread for this core yet, so an offer wakes the page's `unattended_word`.
     */
    atomic_bool is_unattended;
    struct handover_address next;
};

/* The lease to which the core is on offer, or 0. */
static inline uint64_t mailbox_offered_to(const struct core_mailbox *mailbox)
{
    const struct handover handover = handover_read(&mailbox->word);
    return handover.state == HANDOVER_OFFERED ? handover.party : 0;
}
