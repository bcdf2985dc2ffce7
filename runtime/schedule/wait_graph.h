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
#include <sys/types.h>

/* Kinds of id that no handle has. */
enum { WAIT_FOR_MEETING = 0xd, WAIT_FOR_ADDRESS = 0xe, WAIT_FOR_TEAM = 0xf };

/* For something at this address in this process, or on that host. */
uint64_t wait_id_of(const void *address);
uint64_t wait_id_on(unsigned host, const void *address);

/* For the end of a claim's team, and for the barrier or all-reduce with this number in it. */
uint64_t wait_id_of_team(uint64_t claim_id);
uint64_t wait_id_of_meeting(uint64_t claim_id, uint32_t number);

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

enum { MOST_SHOWN_HOLDS = 8 };

/* A listed thread, as `claims dump` shows it. */
struct long_wait {
    pid_t tid;
    uint64_t awaited;
    int64_t began_ns;
    unsigned holds;
    uint64_t held[MOST_SHOWN_HOLDS];
};

/* `visit` runs under a lock, and must not wait. */
void wait_graph_visit(void (*visit)(const struct long_wait *wait, void *arg), void *arg);

/* One wait. All but `awaited` starts as zeroes. */
struct wait_record {
    uint64_t awaited; /* 0 if it has no name */
    int64_t began, deadline;
    struct listed_wait *listing;
};

/* Call before a sleep on `word`. It may do some or all of the sleep itself, and list the thread. */
void wait_record_sleep(struct wait_record *wait, _Atomic uint32_t *word, uint32_t seen);

void wait_record_end(struct wait_record *wait);

/* List the calling thread now, as awaiting all of `awaited`. False if there is no memory. */
bool wait_record_list(struct wait_record *wait, const uint64_t *awaited, size_t count);
