/* The memory that a client shares with its manager. The client makes it, and shows the same one to
 * each successor. It is sealed, so that it cannot shrink under the manager, and whatever a client
 * writes there can harm only that client. The same user's other clients map it to hand cores over.
 */
#pragma once

#include "manager/client/lease.h"
#include "manager/protocol/bounds.h"

#include <sys/types.h>

#define BOARD_NAME "claims-board"

/* While nobody else is there to use the cores, a commit need not wake the manager. It ALLOWS that
 * with the grant, the client makes it DONE, and the manager takes either back before it reads its
 * next message from anyone. */
enum quiet_commit { QUIET_COMMIT_BARRED, QUIET_COMMIT_ALLOWED, QUIET_COMMIT_DONE };

/* See usage.h. The client sets `reports`, and the manager the rest. */
struct board_usage {
    _Atomic uint32_t bell; /* rises when the manager wants a report */
    _Atomic bool reports, is_unseen, revoked;
    _Atomic int64_t held_since; /* a successor believes it if it is earlier than its own */
};

struct board {
    _Atomic uint32_t quiet_commit;
    _Atomic bool unsettled[LIMIT_CLAIMS]; /* by board_slot(): a request may change the lease */
    _Atomic int descriptor; /* the client's, of this board; 0 if it takes no promised cores */
    _Atomic uint64_t former_inode; /* of the board that board_renew() has replaced, or 0 */
    struct board_usage usage;
    struct core_post posts[];
};

static inline unsigned board_slot(uint64_t id)
{
    return (unsigned)(id % LIMIT_CLAIMS);
}

claim_status board_create(unsigned core_count, int *descriptor, struct board **out);

/* For a client whose program has closed the board's descriptor, which a greeting needs. Puts a copy
 * at the same address. `former_inode` is that of the board which the manager knows. */
claim_status board_renew(struct board *board, unsigned core_count, uint64_t former_inode,
                         int *descriptor);

/* `inode` tells this board from any other in a process's memory map. */
claim_status board_map(int descriptor, unsigned core_count, uint64_t *inode, struct board **out);

/* Map another process's board through /proc, which the kernel allows only its own user. NULL if
 * that descriptor is not that board. */
struct board *board_visit(pid_t pid, int descriptor, uint64_t inode, unsigned core_count);
void board_unmap(struct board *board, unsigned core_count);

/* In the child of a fork: put blank private memory in the place of the parent's board. */
void board_disown(struct board *board, unsigned core_count);

/* The manager's side. Changes the notices, offers the core if `offer_to` is not 0, and rings if
 * there is news. */
void board_post(struct core_post *post, uint32_t raised, uint32_t lowered, uint64_t offer_to);

/* End an offer to lease `id`. Of the client that accepts and the manager that withdraws, exactly
 * one gets true. */
bool board_take_offer(struct core_post *post, uint64_t id);

/* Turn the promise with this token into an offer to lease `id`. The giver and the manager may both
 * try, and at most one gets true. */
bool board_keep_promise(struct core_post *post, uint64_t token, uint64_t id);

/* Tell of an offer. Returns the word on which one WORD_SHARED sleeper must then be woken. */
_Atomic uint32_t *board_announce_offer(struct core_post *post);

/* Of notices and offers. A promise to another process stays, for the manager to take back. */
void board_wipe(struct core_post *post);

/* Wake the thread that reports the client's CPU time. */
void board_ask_usage(struct board *board);
