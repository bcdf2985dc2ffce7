/* A claim: its group of places, and what this layer keeps to change it.
 * Claims are recycled and never freed. All fields are under the group's lock, or belong to the one
 * change that is under way. */
#pragma once

#include "claims/listener.h"
#include "runtime/group.h"

#include <claims/invade.h>

struct place_list {
    unsigned count;
    struct place **places; /* room for every tile */
};

enum change_phase {
    CHANGE_NONE,
    CHANGE_AT_WORK, /* a thread is requesting, confirming or cancelling it */
    CHANGE_OPEN,
};

struct change {
    enum change_phase phase;
    _Atomic uint64_t id; /* while the program has it as a claim_change */
    bool has_request;    /* the lease awaits a commit or an abort */
    const struct grant *grant;
    struct demand demand; /* the granted alternative, without its curve */
    struct roll coming;
    struct place_list arriving, leaving;
    unsigned new_core_count;
    unsigned *new_cores;
};

struct claim {
    struct group group;
    struct roll roll;
    _Atomic unsigned alternative;
    struct listener *listeners;
    struct change change;
    struct place_list scratch;
    unsigned *kept_tiles;
    struct claim *next_free;
};

/* NULL, with the cause, if it has retreated. */
struct claim *find_claim(claim_t handle);

/* The same, and locked. */
struct claim *lock_claim(claim_t handle);

static inline void unlock_claim(struct claim *claim)
{
    pthread_mutex_unlock(&claim->group.lock);
}

/* Retreat as soon as the claim's activities have ended, cancelling a change that was left open. */
void retreat_when_idle(claim_t handle);
