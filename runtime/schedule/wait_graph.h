/* Finding out that a wait can never end.
 *
 * Whatever can be waited for has an id: a handle, or one that is made here. A thread that has
 * waited for a while lists what it awaits, and what cannot happen until it goes on: the end of the
 * finishes and teams around it, its team's next barrier, the draining of its places, and its holds.
 * A wait that is free to fail then looks for a cycle through itself, over all hosts. Waits that
 * end soon pay nothing, and no wait fails just for being long. */
#pragma once

#include <claims/types.h>
#include <stdatomic.h>

/* How long a thread waits before it is listed. */
enum { STALL_NS = 20000000 };

/* For something at this address in this process, or on that host. */
uint64_t stall_id_of(const void *address);
uint64_t stall_id_on(unsigned host, const void *address);

/* For the end of a claim's team, and for the barrier or all-reduce with this number in it. */
uint64_t stall_id_of_team(uint64_t claim_id);
uint64_t stall_id_of_meeting(uint64_t claim_id, uint32_t number);

/* Name what the calling thread's next waits are for, until it names 0. A finish needs no name. */
void stall_expect(uint64_t id);

/* While a thread has a hold on an id, whoever awaits that id awaits the thread. */
struct hold {
    uint64_t id;
    unsigned reason; /* the holder's own */
    struct hold *next;
};

void hold_add(struct hold *hold, uint64_t id, unsigned reason);

/* Take the thread's latest such hold off its list; NULL if there is none. */
struct hold *hold_remove(uint64_t id, unsigned reason);

const struct hold *holds_of_caller(void);

/* `waiter` cannot end before `awaited` does. */
struct edge {
    uint64_t waiter, awaited;
};

struct graph {
    struct edge *edges;
    size_t count, capacity;
    bool incomplete; /* for lack of memory */
};

void graph_add_edge(struct graph *graph, uint64_t waiter, uint64_t awaited);

/* Add the edges of all threads that are listed on this host. */
void graph_add_listed(struct graph *graph);

/* One wait. */
struct stall {
    uint64_t awaited; /* 0 if it has no name */
    int64_t deadline;
    struct listing *listing;
};

/* For the end of this finish, or for what the thread expects if it is NULL. */
struct stall stall_begin(const void *finish);

/* Call before a sleep on `word`. It may do the start of the sleep itself, and list the thread. */
void stall_sleep(struct stall *stall, _Atomic uint32_t *word, uint32_t seen);

void stall_end(struct stall *stall);

/* List the calling thread now, as awaiting all of `awaited`. False if there is no memory. */
bool stall_list(struct stall *stall, const uint64_t *awaited, size_t count);
