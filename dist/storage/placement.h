/* Placements: a layout with the memory of its parts. An array has one, and a second during a move.
 */
#pragma once

#include "dist/layout/strided.h"
#include "dist/storage/storage.h"

#include <stdalign.h>
#include <stdatomic.h>

struct halo_copy {
    unsigned to; /* a seat */
    struct strided copy;
};

/* The state of one place. It has no pointer to that of another, and on other hosts only a block. */
struct part {
    struct block block;
    struct storage storage;
    struct halo_copy *sends; /* in an exchange */
    size_t send_count;
    size_t halo_bytes; /* that it is sent */
    alignas(64) _Atomic uint64_t exchange_progress;
};

/* All zeroes is no placement. */
struct placement {
    struct layout *layout;
    struct part *parts; /* by seat */
    unsigned *hosts;    /* of its places, each once */
    unsigned host_count;
};

/* It takes over `layout`, whatever the result; NULL means that there was no memory for one. The
 * parts are zeroed, but for what they can inherit in place from `old`, which may be NULL. */
claim_status placement_create(struct layout *layout, size_t element_size, size_t stagger,
                              const struct placement *old, struct placement *out);

/* Free what is not shared with `heir`, which may be NULL. */
void placement_free(struct placement *placement, const struct placement *heir);

/* The hosts of a layout's places, each once. Returns how many. */
unsigned list_hosts(const struct layout *layout, unsigned *hosts);

bool place_is_on_this_host(claim_place place);

/* Are all its places on this host? Is any? */
bool placement_is_local(const struct placement *placement);
bool placement_is_present(const struct placement *placement);
