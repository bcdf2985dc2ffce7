/* Just enough of a manager to ask the policy and carry out its answers.
 * The library does not export the policy, so users link its private symbols, as claimsd does. */
#pragma once

#include "manager/policy/policy.h"

/* Each claim has a process and lists of its own, which go with it if claims are reordered. */
struct books {
    struct machine *machine;
    struct policy *policy;
    struct policy_claim *claims;
    struct policy_input input; /* with no claims at first */
    const struct policy_outcome *outcomes;
    struct policy_process *processes;
    unsigned *lists, *user_caps;
};

/* The processes belong to the users in turn. */
struct books books_open(unsigned tiles, unsigned cores_each, unsigned capacity, unsigned users);
void books_close(struct books *books);

/* Make claim `index` a new request. */
void books_start(struct books *books, unsigned index, const struct demand *demand, uint64_t turn);

void books_decide(struct books *books);

/* Every claim takes its target, and those that were granted stop asking. */
void books_apply(struct books *books);
