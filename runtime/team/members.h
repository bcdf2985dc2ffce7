/* A team's members and the cache lines through which they meet. A local claim keeps its team from
 * one run to the next while its slots stay the same, so that a fork writes to few cache lines. */
#pragma once

#include "runtime/place/local_claim.h"
#include "runtime/team/mailbox.h"
#include "runtime/team/team_hosts.h"

/* Two members meet on one cache line, and each writes only its own side. A side may be one meeting
 * ahead of the other, so it alternates between two entries. */
struct team_meeting {
    _Alignas(CACHE_LINE) _Atomic uint32_t arrivals[2];
    uint32_t purpose[2][2];
    uint64_t value[2][2];
};

struct team_member {
    _Alignas(CACHE_LINE) struct message message;

    _Alignas(CACHE_LINE) struct team *team;
    struct worker *_Atomic worker;
    struct core_slot *slot; /* NULL for the caller, and at a place without slots */
    unsigned rank;          /* on this host */
    unsigned public_rank, place_rank, place_size;

    _Alignas(CACHE_LINE) const struct scope *base; /* the scope in which its closure runs */
    uint32_t collectives;                          /* meetings begun, over all runs */
    _Atomic uint32_t runs;                         /* ended */
    void *values;                                  /* of an all-reduce */
    size_t count;

    struct member_mailbox mailbox;
};

struct team {
    /* Written only when they change. */
    claim_fn *fn;
    const void *arg;
    size_t size;
    struct scope *finish;

    struct team_hosts *across; /* NULL unless it has members on other hosts too */
    unsigned public_count;
    unsigned count, root; /* the root is the caller */
    unsigned paired;      /* the largest power of two up to `count` */
    unsigned rounds;      /* its logarithm */
    struct team_member *members;
    struct team_meeting *meetings; /* rounds + 1 for each paired rank */
    atomic_bool broken;            /* a collective failed, so the members' counts may differ */

    uint64_t
        version; /* the local claim's when the team was made; then the caller's slot and place */
    const struct core_slot *root_slot;
    const struct place *root_place;
    bool partial; /* it left a slot out */
    struct team_mail mail;
};

/* Under the local claim's lock and turn. NULL, with the cause, if there is no memory. */
struct team *team_create(const struct local_claim *local, const struct worker *caller,
                         struct team_hosts *across);
void team_free(struct team *team);

/* With the other hosts' roots: number the members over all hosts. */
claim_status team_number_members(struct team *team);

/* The running activity as a member, or NULL. An activity that a member spawns is not a member. */
struct team_member *running_member(const struct worker *self);
