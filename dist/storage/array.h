/* The record of an array, and the pins that keep it from moving or ending while it is in use.
 *
 * Host 0 has a record of every array. Another host has one if the array has a place there, or once
 * it has been asked for there. A pin on any of them holds them all, because whoever moves or ends
 * an array freezes them all first: new pins then wait, and brief ones run out. If long pins remain,
 * it thaws the array again before it waits for them. So a team in which some members have opened an
 * array and others have not can always go on. For a part of that wait it holds up new long pins,
 * which could otherwise overlap for ever. */
#pragma once

#include "dist/storage/placement.h"
#include "runtime/deadlock.h"
#include "runtime/hosts.h"
#include "runtime/schedule/wait_queue.h"

#include <stdalign.h>
#include <stdatomic.h>

enum { STRIPES = 16, HOST_WORDS = MOST_HOSTS / 64 };

/* What never changes. A plain value. */
struct array_facts {
    claim_t claim;
    claim_type type;
    unsigned dims;
    size_t element_size, stagger;
    bool follows, aligned, is_snapshot;
};

struct family;

struct array {
    /* Places are spread over the stripes, so that they do not share a counter or a gate. */
    struct {
        alignas(64) _Atomic uint64_t pins;
        alignas(64) struct wait_queue exchanged;
    } stripes[STRIPES];
    alignas(64) _Atomic uint64_t id; /* 0 once it has ended */
    atomic_bool frozen;
    _Atomic int64_t held_up_until; /* or 0; a thaw ends it */

    /* These change only while the array is frozen. */
    struct array_facts facts;
    struct placement now, coming;

    /* On host 0 only. All but the counts are under the lock of the claim's store. */
    alignas(64) _Atomic uint64_t moves, moved, remapped, fetched;
    struct family *family;
    struct array *next, **link;   /* in the family */
    uint64_t holders[HOST_WORDS]; /* a bit for each host that has a record */
};

static inline claim_array array_handle(const struct array *array)
{
    return (claim_array){atomic_load_explicit(&array->id, memory_order_relaxed)};
}

/* A record with zeroed parts for the places on this host. It takes over `layout`, whatever the
 * result. `handle` is the array's, or id 0 for a new array. */
claim_status array_begin(claim_array handle, const struct array_facts *facts, struct layout *layout,
                         struct array **out);

/* Free a frozen record. */
void array_end(struct array *array);

/* This host's record; NULL, with the cause, if it has none. Something else must keep it alive: a
 * pin on any host, or the store's lock. */
struct array *array_find(claim_array handle);

/* Add to the traffic on host 0, which wants a message from any other. */
void array_count(claim_array handle, uint64_t remapped, uint64_t fetched);

/* Of a long pin, and of the hold that says which thread runs under it. */
enum pin_reason { FOR_OPEN_PART = 1, FOR_LOOP, FOR_EXCHANGE };

struct pin {
    struct wait_hold hold; /* of a long one */
    struct array *array;
    uint64_t id, unit;
    unsigned stripe;
};

/* Before taking a pin that is to become a long one: let a move that waits go first. */
void pins_give_way(claim_array handle);

/* Brief pins on all the arrays, or on none. */
claim_status pins_take(size_t count, const claim_array *handles, struct pin *pins);
void pins_drop(size_t count, const struct pin *pins);

/* Turn a brief pin into a long one, which the calling thread holds. */
void pin_prolong(struct pin *pin, enum pin_reason reason);

/* The thread's latest long pin of this kind; NULL if there is none. */
struct pin *pin_of_caller(claim_array array, enum pin_reason reason);

/* Drop and free a long pin from the heap. Fails if a retreat has cancelled it. */
claim_status pin_free(struct pin *pin);

/* False if a long pin remains; the array is frozen even so. */
bool array_freeze(struct array *array);
void array_thaw(struct array *array);

/* For a claim that has no activities left: parts that were never closed do not count. */
void array_freeze_for_good(struct array *array);

/* Have pins_give_way() wait on this host until the next thaw, or at most until then. */
void array_hold_up(claim_array handle, int64_t until_ns);

/* Wait for a moment at which the array has no long pin on this host. It may end meanwhile.
 * False if the deadline comes first. */
bool array_await(claim_array handle, int64_t deadline_ns);

/* Have host 0 send this host a record, as pins_take() does when there is none. See store.c. */
claim_status array_subscribe(claim_array handle);

/* The claim of an array. */
claim_status array_claim(claim_array handle, claim_t *out);
