/* Which teams run now, and which are paused. It reads no clock and knows only logical CPUs.
 *
 * Teams are put in order, and each runs if the ones before it leave CPUs in its mask for more than
 * half of its threads: a pause must not idle more CPUs than it relieves. The order changes from one
 * turn to the next. docs/policy.md has the rules. */
#pragma once

#include "manager/policy/core_set.h"
#include "manager/policy/timing.h"

/* A user's account of time. It outlives the user's teams, so that leaving clears no debt. */
struct turn_account;

/* The caller keeps it from one decision to the next. It begins as zeros. */
struct turn_team {
    struct turn_account *account;
    const core_word *cpus; /* its threads' masks, united */
    unsigned threads;
    bool paused; /* the answer */

    /* The policy's own. */
    uint64_t decision, ticket; /* the last that it was part of; its place among its user's teams */
    int64_t last_seen;
    int64_t first_turn_left; /* it is new until it has run for a whole turn, or unopposed */
    unsigned rank;
    bool is_new, favoured;
};

struct turns;

/* CPU numbers lie below `cpu_bound`. Both return NULL without memory. */
struct turns *turns_create(unsigned cpu_bound);
struct turn_account *turns_account(struct turns *turns, unsigned user);
void turns_free(struct turns *turns);

/* Sets `paused` in each of the teams that want to run, and reorders the array. Call it whenever
 * they change, and by the time that it returns; that is INT64_MAX if none is paused. */
int64_t turns_decide(struct turns *turns, struct turn_team **teams, unsigned count, int64_t now);
