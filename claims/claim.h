/* A claim has a branch on each host where it holds cores, and a trunk on host 0, which decides its
 * changes and tells the branches. With one host the two are just layers of the same record.
 *
 * Records are recycled and never freed. Their fields are under the group's lock, or belong to the
 * one change that is under way. */
#pragma once

#include "claims/place_list.h"
#include "runtime/place/loan.h"

#include <claims/invade.h>

struct place_list {
    unsigned count;
    struct place **places; /* room for every tile */
};

enum branch_pending {
    PENDING_NOTHING,
    PENDING_OPEN,     /* a new lease */
    PENDING_REQUEST,  /* the lease awaits a commit or an abort */
    PENDING_WITHDRAW, /* the lease is to close */
};

struct branch {
    enum branch_pending pending;
    const struct grant *grant;
    struct demand demand; /* the granted alternative, without its curve */
    struct place_list arriving, leaving;
    unsigned new_core_count;
    unsigned *new_cores, *kept_tiles;

    /* Of the whole claim, as of the last bulletin. */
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

/* What the branches could have, summed over hosts. */
struct offer {
    unsigned alternative;
    enum elasticity elasticity;
    unsigned cores, new_cores, lost_cores;
    bool stalled; /* a branch has no core at all until the change ends */
    struct roll roll;
};

enum change_phase {
    CHANGE_NONE,
    CHANGE_AT_WORK, /* a thread is requesting, confirming or cancelling it */
    CHANGE_OPEN,
};

struct change {
    enum change_phase phase;
    _Atomic uint64_t id; /* while the program has it as a claim_change */
    bool has_offer;      /* the branches await its end */
    struct host_list hosts;
    struct offer offer;
    struct roll coming;
    struct id_list arriving, leaving;
};

/* Across hosts, the last request stands for a while; see negotiate.c. */
struct standing {
    claim_constraint *want;
    bool sticky;
    uint64_t epoch;
    int64_t until_ns;
};

struct trunk {
    uint64_t id; /* stays after the handle has closed */
    struct roll roll;
    enum elasticity elasticity;
    unsigned cores, alternative;
    struct listener *listeners;
    struct change change;
    struct standing standing;
    /* To the background claim whose activity last asked for this one's cores. Those may have been
     * its own, and only that activity can be expected to give them back. */
    struct loan loan;
    uint64_t borrower;
    struct bulletin *bulletin; /* scratch, as is `sorted` */
    struct place_share *sorted;
};

struct claim {
    struct group group; /* first: the claim's handle finds it */
    struct branch branch;
    struct trunk trunk;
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
    pthread_mutex_unlock(&claim->group.lock);
}

/* Under the lock: make the coming places the present ones. */
void trunk_adopt_roll(struct claim *claim);
