/* A claim as its process holds it from the manager, be that claimsd or the private one.
 *
 * Thread-safe, but the caller keeps the calls on one lease apart, except where noted. A call that
 * waits holds up no other lease. Cores and tiles are those of machine_of_process(). A manager that
 * dies is replaced behind these calls. The child of a fork starts with no leases and no shared
 * page. */
#pragma once

#include "manager/protocol/grant.h"
#include "manager/protocol/mailbox.h"

#include <claims/constraint.h>

struct lease;

/* Invade: all `count` leases, or none. May wait in line. */
claim_status lease_open(size_t count, const claim_constraint *const *wants, struct lease **out);

/* Retreat. Nothing runs on its cores any more. Does not wait for the manager. */
void lease_close(struct lease *lease);

/* What the last open or request gave. Valid until the lease's next request, abort or close. */
const struct grant *lease_grant(const struct lease *lease);

/* True if a request for `want` would change nothing, so that it can be left out. Makes no system
 * call, but for a look at the cpuset every 100 ms. */
bool lease_is_settled(struct lease *lease, const claim_constraint *want, bool sticky);

/* For the ranks of a job. The first is lease_is_settled(), negated, for the last request. */
struct job_part;
bool lease_has_news(struct lease *lease);
void lease_describe(struct lease *lease, const struct job_part *part);

/* True while a waiter would be let in if the leases that may leave were closed. */
bool lease_is_in_the_way(const struct lease *lease);

/* Changes when the manager has more room for a new lease, once one has been asked for. */
uint32_t lease_openings(void);

/* Start a change. On success the lease holds its old cores and those of lease_grant(), until
 * lease_commit() lets go of the first or lease_abort() of the second. Neither waits for the
 * manager. A successful request withdraws the lease's notices and offers (an offered core may be
 * in the grant, and counts as new), and none come until the change ends. */
claim_status lease_request(struct lease *lease, const claim_constraint *want,
                           const struct lease_terms *terms);
void lease_commit(struct lease *lease);
void lease_abort(struct lease *lease);

/* After this thread's lease_open() or lease_request() was refused with CLAIM_NOT_ENOUGH_RESOURCES:
 * how many cores it could have had. If that is below the least number of places, ask for that many
 * places next; the cores may then be more. 0 if the manager cannot tell. */
unsigned lease_last_available(void);

/* Indexed by core. From the first lease_open() that succeeds, the same for the process's life. */
struct core_mailbox *lease_mailboxes(void);

/* The WORD_SHARED futex for offers of cores whose mailbox says `is_unattended`. */
_Atomic uint32_t *lease_unattended_word(void);

/* Never 0 and never used again in this process. May be called at any time. */
uint64_t lease_id(const struct lease *lease);

/* Take the core if it is still on offer to this lease. No system call.
 * The manager may withdraw an offer until it is accepted, so that a stopped process soaks up no
 * cores. A request or a close withdraws it too. */
bool lease_accept(struct lease *lease, unsigned core);

/* Let go of a core, whose notices are then clear. After an `idle` one the lease is offered nothing
 * in that core's tile until lease_want_more() for the tile, or a request. Neither call waits for
 * the manager. */
void lease_give_back(struct lease *lease, unsigned core, bool idle);
void lease_want_more(struct lease *lease, unsigned tile);

/* Must follow a commit, an abort or a give-back, in the same thread. It wakes the core's next
 * holder and the manager, either of which may take the CPU before it returns. So this is the last
 * thing that a thread does there, with no lock held. Two loads if there is nothing to do. */
void lease_flush(void);

/* For a thread that a commit has taken off its core: let go of that core now, if its word still has
 * this ticket. May overlap other calls on its lease. lease_flush() must follow. */
void lease_release_before_commit(unsigned core, uint64_t ticket);
