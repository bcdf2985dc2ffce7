/* A claim's record on one host. `local` is what the runtime needs to run activities here.
 * `host_claim` is this host's part in a change. `coordinator` is used only on host 0, which decides
 * each change and sends its steps to the hosts.
 *
 * Records are recycled and never freed. Their fields are under the local claim's lock, or belong to
 * the one change that is under way. */
#pragma once

#include "claims/place_list.h"
#include "manager/protocol/job_part.h"
#include "runtime/place/loan.h"

#include <claims/invade.h>

struct place_array {
    unsigned count;
    struct place **places; /* room for every tile */
};

enum host_claim_pending {
    PENDING_NOTHING,
    PENDING_OPEN,     /* a new lease */
    PENDING_REQUEST,  /* the lease awaits a commit or an abort */
    PENDING_WITHDRAW, /* the lease is to close */
};

struct host_claim {
    enum host_claim_pending pending;
    const struct grant *grant;
    struct demand demand; /* the granted alternative, without its curve */
    struct place_array arriving, leaving;
    unsigned new_core_count;
    unsigned *new_cores, *kept_tiles;
    struct job_part part; /* what the manager is told if the change is committed */
    bool has_sent_news;   /* since its last request */

    /* Of the whole claim, as of the last change step. */
    _Atomic unsigned cores, alternative;
    atomic_bool elastic;
};

struct id_list {
    unsigned count;
    uint64_t *ids;
};

struct host_list {
    unsigned count;
    unsigned *hosts; /* rising, and host 0 is always the first */
};

/* What the hosts can give the claim, summed over them. */
struct offer {
    unsigned alternative;
    enum elasticity elasticity;
    unsigned cores, new_cores, lost_cores;
    bool has_no_cores; /* on some host, until the change ends */
    struct place_list places;
};

enum change_phase {
    CHANGE_NONE,
    CHANGE_AT_WORK, /* a thread is requesting, confirming or cancelling it */
    CHANGE_OPEN,
};

struct change {
    enum change_phase phase;
    _Atomic uint64_t id; /* while the program has it as a claim_change */
    bool has_offer;      /* the hosts wait for its end */
    struct host_list hosts;
    struct offer offer;
    struct place_list coming;
    struct id_list arriving, leaving;
};

/* Across hosts, the answer to the last request stays valid until there is news (news.h). */
struct last_request {
    claim_constraint *want;
    bool sticky, is_committed;
    uint64_t epoch, news;
};

struct coordinator {
    uint64_t id; /* stays after the handle has closed */
    struct place_list places;
    enum elasticity elasticity;
    unsigned cores, alternative;
    struct change_listener *listeners;
    struct change change;
    struct last_request last_request;
    /* A loan to the background claim whose activity last invaded or reinvaded this one. That may
     * have taken the background claim's own cores, and the activity must still run to give them
     * back. */
    struct loan loan;
    uint64_t borrower;
    struct change_step *step; /* scratch, as is `sorted` */
    struct place_share *sorted;
};

struct claim {
    struct local_claim local; /* first: the claim's handle finds it */
    struct host_claim host_claim;
    struct coordinator coordinator;
    unsigned most_places, most_hosts;
};

/* A blank record. NULL, with the cause, if there is no memory. */
struct claim *create_claim(void);
void recycle_claim(struct claim *claim);

/* NULL, with the cause, unless this host has a part in it. */
struct claim *find_claim(claim_t handle);

/* The same, and locked. */
struct claim *lock_claim(claim_t handle);

static inline void unlock_claim(struct claim *claim)
{
    pthread_mutex_unlock(&claim->local.lock);
}

/* Under the lock: make the coming places the present ones. */
void adopt_coming_places(struct claim *claim);
