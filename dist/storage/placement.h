/* Placements: a layout with the memory of its parts. An array has one, and a second during a move.
 */
#pragma once

#include "dist/storage/halo_plan.h"
#include "dist/storage/storage.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

/* What one place has of an array. On hosts other than the place's, it has no storage and no plan.
 */
struct array_part {
    struct index_block block;
    struct part_storage storage;
    struct halo_plan halo;
    _Atomic int holds; /* one less than the references to its storage; the array has one */
    alignas(64) pthread_mutex_t updating; /* for updates by position from outside a team */
};

/* All zeroes is no placement. */
struct array_placement {
    struct array_layout *layout;
    struct array_part *parts; /* by part index */
    unsigned *hosts;          /* of its places, each once */
    unsigned host_count;
    uint64_t serial; /* no other placement on this host has had it */
};

/* It takes over `layout`, whatever the result; NULL means that there was no memory for one. The
 * parts are zeroed, but for what they can inherit in place from `old`, which may be NULL. */
claim_status placement_create(struct array_layout *layout, struct cell_format format,
                              const struct array_placement *old, struct array_placement *out);

/* Free what is not shared with `successor`, which may be NULL. */
void placement_free(struct array_placement *placement, const struct array_placement *successor);

/* The hosts of a layout's places, each once. Returns how many. */
unsigned list_hosts(const struct array_layout *layout, unsigned *hosts);

bool place_is_on_this_host(claim_place place);

/* Are all its places on this host? Is any? */
bool placement_is_local(const struct array_placement *placement);
bool placement_is_present(const struct array_placement *placement);
