/* Placements: a layout with the memory of its parts. An array has one, and a second during a move.
 */
#pragma once

#include "dist/layout/strided.h"
#include "dist/storage/storage.h"

#include <stdalign.h>
#include <stdatomic.h>

struct halo_copy {
    unsigned to; /* a part index */
    struct strided copy;
};

/* What one place has of an array. On hosts other than the place's, it has no storage and no sends.
 */
struct array_part {
    struct index_block block;
    struct part_storage storage;
    struct halo_copy *sends; /* what it copies to halos in an exchange */
    size_t send_count;
    _Atomic int holds; /* one less than the references to its storage; the array has one */
    size_t halo_bytes; /* what it receives in an exchange */
    alignas(64) _Atomic uint64_t exchange_progress;
};

/* All zeroes is no placement. */
struct array_placement {
    struct array_layout *layout;
    struct array_part *parts; /* by part index */
    unsigned *hosts;          /* of its places, each once */
    unsigned host_count;
};

/* It takes over `layout`, whatever the result; NULL means that there was no memory for one. The
 * parts are zeroed, but for what they can inherit in place from `old`, which may be NULL. */
claim_status placement_create(struct array_layout *layout, size_t element_size, size_t stagger,
                              const struct array_placement *old, struct array_placement *out);

/* Free what is not shared with `successor`, which may be NULL. */
void placement_free(struct array_placement *placement, const struct array_placement *successor);

/* The hosts of a layout's places, each once. Returns how many. */
unsigned list_hosts(const struct array_layout *layout, unsigned *hosts);

bool place_is_on_this_host(claim_place place);

/* Are all its places on this host? Is any? */
bool placement_is_local(const struct array_placement *placement);
bool placement_is_present(const struct array_placement *placement);
