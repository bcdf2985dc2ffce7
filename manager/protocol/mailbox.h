/* The part of the shared page through which the manager tells a client about one core. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Elastic and background leases also change unasked, through a shared page with a mailbox for each
 * core. The manager sets `notices`, then adds 1 to `futex_word` and wakes one WORD_SHARED sleeper
 * on it. The runtime also wakes sleepers on that word for reasons of its own. */
enum notice {
    NOTICE_RECALLED = 1,    /* give this core back between activities */
    NOTICE_WANTED = 2,      /* another claim could use this core: give it back if it is idle */
    NOTICE_OFFERED = 4,     /* granted to one of this process's leases, inside its tiles */
    NOTICE_OUT_OF_TURN = 8, /* with RECALLED: even below the minimum, as a background claim would */
};

/* The manager's word that a core may go straight to another process, once it is let go of. */
struct promise {
    _Atomic uint64_t token; /* stored last, and 0 for none. The heir has it in `offered_to` */
    _Atomic uint64_t lease_id, shared_page_inode;
    _Atomic int pid, descriptor;
    _Atomic unsigned core;
};

struct core_mailbox {
    _Alignas(64) _Atomic uint32_t futex_word;
    _Atomic uint32_t notices;
    _Atomic uint64_t offered_to; /* a lease_id() */
    /* One thread may set this to 1 and sleep on it. An offer then clears it and wakes that thread,
     * and leaves `futex_word` alone. */
    _Atomic uint32_t paused;
    /* The client has no thread for this core yet, so an offer wakes the page's `unattended_word`.
     */
    atomic_bool is_unattended;
    struct promise promise;
};
