/* The memory that a client shares with its manager. The client makes it, and shows the same one to
 * each successor. It is sealed, so that it cannot shrink under the manager, and whatever a client
 * writes there can harm only that client. The same user's other clients map it to hand cores over.
 */
#pragma once

#include "manager/protocol/bounds.h"
#include "manager/protocol/mailbox.h"

#include <claims/types.h>
#include <sys/types.h>

#define SHARED_PAGE_NAME "claims-board"

/* The manager clears both when it collects, so a mark is either found or announced. */
enum releases {
    RELEASES_MARKED = 1,  /* by the client: a mailbox's word may be RELEASED */
    RELEASES_UNHEARD = 2, /* by the manager: it will look unasked, and needs no WIRE_RELEASED */
};

/* See usage.h. The client sets `reports`, and the manager the rest. */
struct shared_page_usage {
    _Atomic uint32_t futex_word; /* rises when the manager wants a report */
    _Atomic bool reports, is_unseen, revoked;
    _Atomic int64_t held_since; /* a successor believes it if it is earlier than its own */
};

struct shared_page {
    _Atomic uint32_t releases;
    _Atomic bool
        unsettled[LIMIT_CLAIMS]; /* by shared_page_slot(): a request may change the lease */
    _Atomic bool in_the_way[LIMIT_CLAIMS]; /* likewise: a waiter would be let in if it closed */
    _Atomic uint32_t openings; /* rises when the manager has more room for a new lease */
    _Atomic int descriptor;    /* the client's, of this shared page */
    _Atomic uint64_t
        former_inode; /* of the shared page that shared_page_renew() has replaced, or 0 */
    struct shared_page_usage usage;
    _Atomic uint32_t unattended_word; /* rises with each offer of an unattended core */
    struct core_mailbox mailboxes[];
};

static inline unsigned shared_page_slot(uint64_t id)
{
    return (unsigned)(id % LIMIT_CLAIMS);
}

claim_status shared_page_create(unsigned core_count, int *descriptor, struct shared_page **out);

/* For a client whose program has closed the shared page's descriptor, which a greeting needs. Puts
 * a copy at the same address. `former_inode` is that of the shared page which the manager knows. */
claim_status shared_page_renew(struct shared_page *shared_page, unsigned core_count,
                               uint64_t former_inode, int *descriptor);

/* `inode` tells this shared page from any other in a process's memory map. */
claim_status shared_page_map(int descriptor, unsigned core_count, uint64_t *inode,
                             struct shared_page **out);

/* Map another process's shared page through /proc, which the kernel allows only its own user. NULL
 * if that descriptor is not that shared page. */
struct shared_page *shared_page_visit(pid_t pid, int descriptor, uint64_t inode,
                                      unsigned core_count);
void shared_page_unmap(struct shared_page *shared_page, unsigned core_count);

/* In the child of a fork: put blank private memory in the place of the parent's shared page. */
void shared_page_disown(struct shared_page *shared_page, unsigned core_count);

/* The manager's side. Changes the notices, and wakes a sleeper if one was raised. */
void shared_page_notify(struct core_mailbox *mailbox, uint32_t raised, uint32_t lowered);

/* Tell of an offer. Returns the word on which one WORD_SHARED sleeper must then be woken. */
_Atomic uint32_t *shared_page_announce_offer(struct shared_page *shared_page,
                                             struct core_mailbox *mailbox);

/* Of notices, and of the core if it is offered or awaited. A release stays, to be collected. */
void shared_page_wipe(struct core_mailbox *mailbox);

/* Wake the thread that reports the client's CPU time. */
void shared_page_ask_usage(struct shared_page *shared_page);
