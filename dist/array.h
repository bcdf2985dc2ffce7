/* The record of an array, and the pins that keep it from moving or ending while it is in use.
 *
 * Whoever moves or ends an array freezes it first: new pins then wait, and brief ones run out. If
 * long pins remain, it thaws the array again before it waits for them. So a team in which some
 * members have opened an array and others have not can always go on. */
#pragma once

#include "dist/placement.h"

#include <stdalign.h>
#include <stdatomic.h>

/* Units of three counts in one word. The holder of a brief pin runs none of the program's code. */
#define PIN_BRIEF UINT64_C(1)
#define PIN_LOOP (UINT64_C(1) << 20)
#define PIN_OPEN (UINT64_C(1) << 40)

enum { PIN_STRIPES = 16 };

struct family;

struct array {
    /* Striped by place, so that places do not share a counter. */
    struct {
        alignas(64) _Atomic uint64_t count;
    } pins[PIN_STRIPES];
    alignas(64) _Atomic uint64_t id; /* 0 once it has ended */
    atomic_bool frozen;
    atomic_bool wanted; /* someone waits for the long pins to go */

    /* These change only while the array is frozen. */
    claim_t claim;
    claim_type type;
    unsigned dims;
    size_t element_size, stagger;
    bool follows, aligned, is_snapshot;
    struct family *family;
    struct placement now, coming;
    claim_array_traffic traffic; /* but for `fetched` */

    /* Under the lock of the claim's store. */
    alignas(64) struct array *next, **link; /* in the family */
    struct array *next_frozen;

    _Atomic uint64_t fetched;
};

static inline claim_array array_handle(const struct array *array)
{
    return (claim_array){atomic_load_explicit(&array->id, memory_order_relaxed)};
}

/* A frozen record with a new handle. Thawing publishes it. */
claim_status array_begin(struct array **out);

/* Free a frozen array that is in no family. */
void array_end(struct array *array);

/* NULL, with the cause, if it has ended. Only for an array that a pin or the store's lock keeps. */
struct array *array_find(claim_array handle);

struct pin {
    struct array *array;
    uint64_t id, kind;
    unsigned stripe;
    struct pin *next; /* in the thread's list of long pins */
};

/* Brief pins on all the arrays, or on none. */
claim_status pins_take(size_t count, const claim_array *handles, struct pin *pins);
void pins_drop(size_t count, const struct pin *pins);

/* Turn a brief pin into PIN_LOOP or PIN_OPEN. */
void pin_prolong(struct pin *pin, uint64_t kind);

/* Note that this thread runs under a long pin, and so must not wait for it. */
void pin_remember(struct pin *pin);

/* Take the thread's latest note of this kind on this array off its list; NULL if there is none. */
struct pin *pin_forget(uint64_t id, uint64_t kind);

bool array_held_by_caller(const struct array *array);

/* Freeze a list linked by `next_frozen`. If one has a long pin, none stays frozen, the result is
 * false, and arrays_await(*ticket) returns when it is worth trying again. */
bool arrays_freeze(struct array *list, uint64_t *ticket);
void arrays_await(uint64_t ticket);
void arrays_thaw(struct array *list);

/* For a claim that has no activities left: parts that were never closed do not count. */
void array_freeze_for_good(struct array *array);
