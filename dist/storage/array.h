/* The record of an array on one host.
 *
 * Host 0 has a record of every array. Another host has one if the array has a place there, or once
 * a call there has named the array. Records are reused and never freed. */
#pragma once

#include "dist/storage/placement.h"
#include "dist/storage/store_lock.h"
#include "runtime/hosts.h"
#include "runtime/schedule/wait_queue.h"

#include <stdalign.h>
#include <stdatomic.h>

enum { STRIPES = 32, HOST_WORDS = MOST_HOSTS / 64 };

/* What never changes. A plain value. */
struct array_facts {
    claim_t claim;
    claim_type type;
    unsigned dims;
    size_t element_size, stagger;
    bool follows, aligned, is_snapshot;
    claim_type item_type;     /* of a ragged array, whose elements are records */
    size_t item_size;         /* 0 for any other */
    claim_array gathers_from; /* if it is the indices of a gather plan */
};

static inline struct cell_format format_of(const struct array_facts *facts)
{
    return (struct cell_format){facts->element_size, facts->stagger, facts->item_size};
}

/* The start of something that a higher layer keeps for a place, until the record ends. */
struct place_note {
    claim_place place;
    struct place_note *next;
    void (*release)(struct place_note *note);
};

struct array_family;
struct move_notice;

struct array {
    /* Cores are spread over the stripes, so that those of a place do not share a counter. */
    struct {
        alignas(64) _Atomic uint64_t pins;
    } stripes[STRIPES];
    alignas(64) _Atomic uint64_t id; /* 0 once it has ended */
    atomic_bool frozen;
    _Atomic int64_t pins_delayed_until; /* or 0; a thaw ends the delay */

    _Atomic int holds; /* one less than the references to this record; the array has one */

    /* These change only while the array is frozen. */
    struct array_facts facts;
    struct array_placement now, coming;

    pthread_mutex_t notes_lock;
    struct place_note *notes;

    /* Another host counts for itself, until array_report_counts(). */
    alignas(64) _Atomic uint64_t remapped, fetched;

    /* On host 0 only. `lock` guards the fields after it. */
    _Atomic uint64_t moves, moved;
    struct store_lock *_Atomic lock;
    struct array_family *family;
    struct move_notice *notice;
    struct array *next, **link;        /* in the family */
    uint64_t record_hosts[HOST_WORDS]; /* a bit for each host that has a record */
};

static inline claim_array array_handle(const struct array *array)
{
    return (claim_array){atomic_load_explicit(&array->id, memory_order_relaxed)};
}

/* A record with zeroed parts for the places on this host. It takes over `layout`, whatever the
 * result. `handle` is the array's, or id 0 for a new array. */
claim_status array_begin(claim_array handle, const struct array_facts *facts,
                         struct array_layout *layout, struct array **out);

/* End a frozen record, and free all that no hold refers to. */
void array_end(struct array *array);

/* Keep the record, and the memory of a part or of NO_PART, beyond array_end(). Under a pin. */
void array_add_hold(struct array *array, unsigned part_index);
void array_drop_hold(struct array *array, unsigned part_index);

/* This host's record; NULL, with the cause, if it has none. Something else must keep it alive: a
 * pin on any host, or its store_lock. */
struct array *array_find(claim_array handle);

/* Add to the traffic counts. */
void array_count(struct array *array, uint64_t remapped, uint64_t fetched);

/* Hand this host's counts to host 0. */
void array_report_counts(struct array *array);

/* Is the caller one of several members of a team in the array's claim? */
bool array_is_used_by_team(const struct array *array);

/* All waits for pins, thaws and the end of a record share this queue, since they are rare. */
extern struct wait_queue array_waiters;

/* End a freeze; see pin.h. */
void array_thaw(struct array *array);
