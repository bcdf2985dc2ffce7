/* A team's members and the cache lines through which they meet. A local claim keeps its team from
 * one run to the next while its slots stay the same, so that a fork writes to few cache lines. */
#pragma once

#include "runtime/place/local_claim.h"
#include "runtime/schedule/wake.h"
#include "runtime/team/doubling.h"
#include "runtime/team/failure.h"
#include "runtime/team/mailbox.h"
#include "runtime/team/roster.h"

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
    atomic_bool borrows;                           /* it is at work on other members' values */

    struct member_mailbox mailbox;
};

struct place_ranks {
    claim_place place;
    unsigned first, count;
};

struct partial_sum {
    struct tree_block block;
    char *values;
};

struct partial_sums {
    struct partial_sum *list;
    size_t count, capacity;
};

struct team {
    /* Written only when they change. */
    claim_fn *fn;
    const void *arg;
    size_t size;
    struct scope *finish;

    struct team_roster *across;          /* NULL unless it has members on other hosts too */
    unsigned count, root;                /* on this host; the root is the caller */
    unsigned public_count, place_count;  /* on all hosts */
    struct doubling shape, public_shape; /* of `count`, and of `public_count` */
    struct team_member *members;         /* in the order of their ranks */
    struct team_meeting *meetings;       /* rounds + 1 for each virtual rank */
    atomic_bool broken;                  /* a call failed, so the members' counts may differ */

    /* These follow from the ranks. */
    bool has_ranks;
    unsigned block_count;
    struct tree_block *blocks; /* the largest of `public_shape` whose members are all here */
    struct place_ranks *_Atomic directory; /* sorted by place; made at its first use */

    uint64_t
        version; /* the local claim's when the team was made; then the caller's slot and place */
    const struct core_slot *root_slot;
    const struct place *root_place;
    bool partial; /* it left a slot out */

    struct team_failure failure;
    struct partial_sums sums; /* room for the first member's work in an all-reduce across hosts */
    struct letter *spare_letter; /* likewise; or NULL */
};

/* Under the local claim's lock and turn. NULL, with the cause, if there is no memory. */
struct team *team_create(const struct local_claim *local, const struct worker *caller,
                         struct team_roster *across);
void team_free(struct team *team);

/* Give the members their public ranks: those of the roster, if there is one. */
void team_take_ranks(struct team *team);

claim_status team_ranks_at(struct team *team, claim_place place, struct place_ranks *out);

/* End all waits of the members for each other. */
void team_break(struct team *team);

static inline void member_wake(const struct team_member *member)
{
    struct worker *worker = atomic_load(&member->worker);
    if (worker != NULL)
        worker_wake(worker);
}

/* Whom the member meets in this round of recursive doubling. */
static inline unsigned member_partner_in(const struct team_member *member, unsigned round)
{
    const struct doubling shape = member->team->shape;
    return doubling_index_at(shape, doubling_virtual_rank(shape, member->rank) ^ 1U << round);
}

/* Wake all who may wait for it in a meeting. */
void member_wake_partners(const struct team_member *member);

/* The running activity as a member, or NULL. An activity that a member spawns is not a member. */
struct team_member *running_member(const struct worker *self);
