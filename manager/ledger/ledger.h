/* Who holds what, and who asks for what. The ledger records, and decides nothing.
 *
 * A core has one holder, and a borrower only after all who had it were idle. The last to come is
 * cores[c].lease, which alone the policy sees there. The others are its lenders, or a next holder
 * that the last manager had named (recovery.c).
 *
 * Invariants, which ledger_check() tests:
 *   b is cores[c].lease or a lender of c  <=>  c is in b->now.cores, or in b->before.cores while
 *                                                b is changing
 *   no process has a core twice;  a core has lenders only if it has a lease record
 *   holder->held == its lease records' cores;  user->held == its holders' cores
 *   user->claims == its lease records + the asks for new ones */
#pragma once

#include "manager/policy/buffers.h"
#include "manager/policy/input.h"
#include "manager/policy/turns.h"
#include "manager/protocol/holding.h"
#include "manager/protocol/job_part.h"
#include "manager/protocol/profile.h"
#include "manager/protocol/shared_page.h"

#include <sys/queue.h>

struct user {
    LIST_ENTRY(user) link;
    uid_t uid;
    unsigned held, claims, holders;
    unsigned index; /* in the last input to the policy */

    /* Its elastic claims, while they take turns with teams. */
    struct turn_team elastic_turn;
    core_word *elastic_cpus;
    unsigned elastic_cores; /* the most that those with work could use */
};

/* The shared_page_inode of a nested pool's manager, which holds the cores once the owner ends.
 */
#define NO_SHARED_PAGE UINT64_C(0)

/* Kept by idleness.c. */
struct holder_usage {
    /* A core of its own may be lent if it has fewer loans than this. 0 while nobody waits. */
    unsigned idle_level;
    bool revoked;
    int64_t held_since;
    int64_t cpu_ns, sampled_at; /* the last sample: negative if unknown, and 0 if none */
    int64_t idle_since, window_start, window_cpu_ns;
    int64_t asked_at; /* for a report that has not come; or 0 */

    /* Once its cores have passed to the manager of its nested pool. */
    struct process_id pool_owner;
    int64_t pool_asked_at; /* 0 unless `pool_question` is open */
    int pool_question;
};

/* A process. It outlives its connection for as long as it may be running on its cores. */
struct holder {
    TAILQ_ENTRY(holder) link;
    TAILQ_HEAD(, lease_record) leases;
    struct user *user;
    struct process_id id;
    uint64_t shared_page_inode;      /* or NO_SHARED_PAGE */
    struct shared_page *shared_page; /* NULL if it is known only from the last manager's record */
    struct peer *peer;               /* NULL without a connection */
    bool present;                    /* it has told all that it holds, and reads its mailboxes */
    bool stopped;                    /* when last looked at */
    int64_t hung_up;                 /* when it closed its connection, or 0 */
    void *watch;                     /* of manager_host, for seeing it die */
    struct profile profile;
    struct holder_usage usage;
    unsigned held;
    unsigned awaited;   /* cores of which it is to be the next holder */
    unsigned job_cores; /* for an MPI rank: how many its launcher may use */

    unsigned index;          /* in the last input to the policy */
    struct request *grouped; /* its only request, if that is in a group (backlog.h) */
    core_word allowed[];
};

/* A lease, as the manager knows it. */
struct lease_record {
    TAILQ_ENTRY(lease_record) link;
    struct holder *holder;
    uint64_t id;
    int64_t since;
    struct holding now, before;
    bool changing;
    bool unconfirmed;         /* from before its holder's last greeting */
    uint64_t recorded_memory; /* for each core, while it has no want */
    bool recorded_exclusive;  /* likewise */
    unsigned lent;            /* how many of its cores */
    unsigned favorite_core;
    core_word *idle_tiles;
    bool out_of_turn;        /* elastic, and to give up all its cores for a team's turn */
    struct request *request; /* its own, in line */

    /* A plain lease is told that a request would change it. If none comes within `allowed_delay`,
     * it is unresponsive, and the shares of the others are computed as if it never will. */
    bool unsettled, unresponsive;
    int64_t unsettled_since, allowed_delay;
    uint64_t settled_version; /* of the ledger, when a request last changed nothing */
    unsigned index;           /* in the last snapshot */

    struct job_part part;
    bool is_in_the_way; /* see jobs.h */

    unsigned losses;       /* as the policy counts them */
    uint64_t losses_since; /* the ledger_events() at the first of them */
    core_word sets[];
};

struct ask {
    uint64_t id;
    struct want *want;
};

/* A request only ever moves down this list. */
enum request_state {
    REQUEST_NEW,     /* undecided, or it waits only for cores that are being let go of */
    REQUEST_WAITING, /* for cores that others hold */
    REQUEST_TOLD,    /* whom it waits for */
};

/* For new leases, all or none, or for the change of one. */
struct request {
    TAILQ_ENTRY(request) link;
    struct holder *holder;
    uint64_t tag;
    int64_t since, arrived; /* at any manager, and at this one */
    int64_t queued_at;      /* its place in line */

    struct lease_record *lease; /* NULL for new leases */
    core_word *kept;
    unsigned home_tile, favorite_core;
    bool sticky;
    bool cancelled; /* its client will not wait */
    bool relaxed;   /* its minimum is waived */

    enum request_state state;
    unsigned times_passed;    /* by younger requests of other users */
    unsigned times_overtaken; /* by younger borrowers */
    bool promoted;            /* its user counts as holding nothing, while below an equal share */
    unsigned index;           /* of its first claim in the last input to the policy, or NOT_ASKED */

    struct request_group *group; /* of requests that are alike (backlog.h), or NULL */
    TAILQ_ENTRY(request) group_link;
    bool deferred; /* it is in the backlog, and not in line */

    unsigned ask_count;
    struct ask asks[];
};

static inline bool request_waits(const struct request *request)
{
    return request->state >= REQUEST_WAITING;
}

static inline bool request_is_told(const struct request *request)
{
    return request->state >= REQUEST_TOLD;
}

TAILQ_HEAD(request_list, request);

/* Requests that the policy cannot tell apart; see backlog.h. */
struct request_group {
    LIST_ENTRY(request_group) link;
    struct request_list members; /* by age; never empty */
    unsigned window;             /* how many stay in line, not counting stopped ones */
    unsigned deferred;           /* how many are in the backlog */
    int64_t last_in_window;      /* the queued_at of the youngest that stays in line */
    unsigned asked, fitting;     /* in the last decision */
};

#define NOT_ASKED UINT_MAX

struct ledger_core {
    struct lease_record *lease;
    int64_t leaving_since; /* when it was recalled or left out of a grant; or 0 */
    uint32_t notices;      /* RECALLED and WANTED, as posted */
    bool offered;          /* and perhaps accepted since: only the shared page knows */
};

struct lenders {
    unsigned count;
    struct lease_record *leases[MOST_LOANS]; /* the holder comes first */
};

struct ledger {
    const struct machine *machine;
    unsigned words;
    struct buffers buffers; /* the arrays of the whole manager that last as long as it does */
    struct ledger_core *cores;
    struct lenders *lenders; /* by core */
    core_word *lent;         /* the cores that have any */
    core_word *reserved;     /* out of the pool */
    core_word *busy;         /* with other programs, when last looked at */
    core_word *team_cores;   /* this and the loads are as in policy_input */
    const struct policy_load *loads;
    unsigned load_count;
    unsigned user_cap;
    LIST_HEAD(, user) users;
    TAILQ_HEAD(, holder) holders;
    struct request_list queue, backlog; /* each by age */
    LIST_HEAD(, request_group) groups;
    unsigned untold_in_backlog;
    unsigned claim_count, holder_count;
    uint64_t version; /* rises with whatever could change the answer to a request */
    uint64_t moves;   /* of those rises, the cores that changed hands */

    /* Called after a core has changed hands, and before anyone is told. */
    void (*on_change)(struct ledger *ledger, unsigned core);
};

/* Counts the changes that did not come from the policy's own answers. */
static inline uint64_t ledger_events(const struct ledger *ledger)
{
    return ledger->version - ledger->moves;
}

claim_status ledger_init(struct ledger *ledger, const struct machine *machine);
void ledger_finish(struct ledger *ledger);

/* CLAIM_INVALID, with the invariant that is broken. */
claim_status ledger_check(const struct ledger *ledger);

/* Those that add return NULL without memory, and record the error. */
struct holder *ledger_add_holder(struct ledger *ledger, struct process_id id, uid_t uid);
void ledger_remove_holder(struct ledger *ledger, struct holder *holder);

struct lease_record *ledger_add_lease(struct ledger *ledger, struct holder *holder, uint64_t id,
                                      int64_t now);
void ledger_remove_lease(struct ledger *ledger, struct lease_record *lease);
struct lease_record *ledger_find_lease(const struct holder *holder, uint64_t id);

/* The request is in line, with empty asks. `lease` may be NULL. */
struct request *ledger_add_request(struct ledger *ledger, struct holder *holder,
                                   struct lease_record *lease, unsigned ask_count,
                                   int64_t queued_at);
void ledger_remove_request(struct ledger *ledger, struct request *request);
void ledger_cancel_requests(struct ledger *ledger, struct holder *holder);

void ledger_group(struct request_group *group, struct request *request);

/* Put the holder's request back in line, and out of its group, before anything about it changes. */
void ledger_ungroup(struct ledger *ledger, struct holder *holder);

/* Move a request of a group from the queue to the backlog, and back. */
void ledger_defer(struct ledger *ledger, struct request *request);
void ledger_undefer(struct ledger *ledger, struct request *request);

/* Enter a core that is in the lease record's sets. It is free, passes within one holder, or is
 * borrowed. */
void ledger_book(struct ledger *ledger, struct lease_record *lease, unsigned core);

/* From its last borrower or its only holder, and from any one of them. */
void ledger_release(struct ledger *ledger, unsigned core);
void ledger_let_go(struct ledger *ledger, struct lease_record *lease, unsigned core);

/* Call on_change for each of its cores, when something that the record keeps of it has changed. */
void ledger_restate(struct ledger *ledger, const struct holder *holder);

/* How many have the core: its holder, at depth 0, and its borrowers. */
static inline unsigned ledger_depth(const struct ledger *ledger, unsigned core)
{
    return ledger->cores[core].lease != NULL ? ledger->lenders[core].count + 1 : 0;
}

static inline struct lease_record *ledger_lease_at(const struct ledger *ledger, unsigned core,
                                                   unsigned depth)
{
    const struct lenders *lenders = &ledger->lenders[core];
    return depth < lenders->count ? lenders->leases[depth] : ledger->cores[core].lease;
}

/* The lease record by which that process holds or borrows the core, or NULL. */
struct lease_record *ledger_find_on_core(const struct ledger *ledger, unsigned core,
                                         const struct holder *holder);
bool ledger_user_has(const struct ledger *ledger, unsigned core, const struct user *user);

/* Whether it has lent or borrowed a core. */
bool lease_record_has_loans(const struct ledger *ledger, const struct lease_record *lease);

void ledger_cancel_recalls(struct ledger *ledger, const struct lease_record *lease);

/* Let go of the cores that only the state before the change has. To abort, swap the two first. */
void ledger_end_change(struct ledger *ledger, struct lease_record *lease);

/* Both for a holder that has given its profile. Only its record can name a core that it does not
 * know, until its greeting ends. */
static inline bool holder_knows(const struct holder *holder, unsigned core)
{
    return numbering_to_client(&holder->profile.numbering, core) != SET_END;
}

static inline struct core_mailbox *holder_mailbox(const struct holder *holder, unsigned core)
{
    return &holder->shared_page->mailboxes[numbering_to_client(&holder->profile.numbering, core)];
}

/* While the holder waits for an answer, and so releases nothing. */
static inline void holder_reset_mailbox(const struct holder *holder, unsigned core)
{
    atomic_store(&holder_mailbox(holder, core)->notices, 0);
    handover_reclaim(&holder_mailbox(holder, core)->word);
}

static inline unsigned holder_tile(const struct ledger *ledger, const struct holder *holder,
                                   unsigned core)
{
    const struct tile_table *tiles = holder->profile.tiles;
    return tiles != NULL ? tiles->tile_of[core] : ledger->machine->cores[core].tile;
}

bool ledger_is_below_share(const struct ledger *ledger, const struct user *user);

/* One word of the set of all its cores, those that are leaving included. */
static inline core_word lease_record_cores(const struct lease_record *lease, unsigned word)
{
    return lease->now.cores[word] | lease->before.cores[word];
}

static inline uint64_t lease_record_memory(const struct lease_record *lease)
{
    return lease->now.want != NULL ? holding_demand(&lease->now)->memory_per_core
                                   : lease->recorded_memory;
}

static inline bool lease_record_is_exclusive(const struct lease_record *lease)
{
    return lease->now.want != NULL ? lease->now.want->exclusive : lease->recorded_exclusive;
}

static inline bool holder_reports(const struct holder *holder)
{
    return holder->shared_page != NULL && atomic_load(&holder->shared_page->usage.reports);
}
