/* This host's part of the graph of who waits for whom, in which runtime/deadlock.c finds cycles.
 *
 * Whatever can be waited for has an id: a handle, or one that is made here. A thread that has
 * waited for a while lists what it awaits, and what cannot happen until it goes on: the end of the
 * finishes and teams around it, its team's next barrier, the draining of its places, and its holds.
 * Waits that end soon pay nothing, and no wait fails just for being long. */
#pragma once

#include "runtime/schedule/timing.h"

#include <claims/types.h>
#include <stdatomic.h>

/* For something at this address in this process, or on that host. */
uint64_t wait_id_of(const void *address);
uint64_t wait_id_on(unsigned host, const void *address);

/* For the end of a claim's team, and for the barrier or all-reduce with this number in it. */
uint64_t wait_id_of_team(uint64_t claim_id);
uint64_t wait_id_of_meeting(uint64_t claim_id, uint32_t number);

/* Name what the calling thread's next waits are for, until it names 0. A finish needs no name. */
void wait_graph_expect(uint64_t id);

/* While a thread has a hold on an id, whoever awaits that id awaits the thread. */
struct wait_hold {
    uint64_t id;
    unsigned reason; /* the holder's own */
    struct wait_hold *next;
};

void wait_hold_add(struct wait_hold *hold, uint64_t id, unsigned reason);

/* Take the thread's latest such hold off its list; NULL if there is none. */
struct wait_hold *wait_hold_remove(uint64_t id, unsigned reason);

const struct wait_hold *wait_holds_of_caller(void);

/* `waiter` cannot end before `awaited` does. */
struct wait_edge {
    uint64_t waiter, awaited;
};

struct wait_graph {
    struct wait_edge *edges;
    size_t count, capacity;
    bool incomplete; /* for lack of memory */
};

void wait_graph_add_edge(struct wait_graph *graph, uint64_t waiter, uint64_t awaited);

/* Add the edges of all threads that are listed on this host. */
void wait_graph_add_listed(struct wait_graph *graph);

/* One wait. */
struct wait_record {
    uint64_t awaited; /* 0 if it has no name */
    int64_t deadline;
    struct listed_wait *listing;
};

/* For the end of this finish, or for what the thread expects if it is NULL. */
struct wait_record wait_record_begin(const void *finish);

/* Call before a sleep on `word`. It may do the start of the sleep itself, and list the thread. */
void wait_record_sleep(struct wait_record *wait, _Atomic uint32_t *word, uint32_t seen);

void wait_record_end(struct wait_record *wait);

/* List the calling thread now, as awaiting all of `awaited`. False if there is no memory. */
bool wait_record_list(struct wait_record *wait, const uint64_t *awaited, size_t count);
