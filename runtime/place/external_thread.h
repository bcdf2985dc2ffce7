/* Foreign threads belong to another runtime, such as OpenMP's, and run on a crew's cores in regions
 * that a worker leads. Between regions they spin or sleep where they are, out of our control, so
 * each is remembered, to be moved off a core that leaves. Their lock nests inside a group's. */
#pragma once

#include "runtime/place/local_claim.h"

#include <claims/region.h>

/* A leader's own, kept from one region to the next. */
struct claim_region {
    struct crew *crew;
    unsigned threads, core_count;
    bool widened; /* the leader may run on all the cores, until it joins */

    _Alignas(CACHE_LINE) bool open;
    void (*dismiss)(void);
    unsigned pool_size; /* threads that the other runtime is sure to have, the leader included */
    uint64_t version;   /* the group's, and the leader's seat, when `cores` was listed */
    const struct seat *seat;
    _Alignas(CACHE_LINE) unsigned cores[]; /* the leader's comes first */
};

/* Made on first use, and freed with the thread. NULL if there is no memory. */
struct claim_region *foreign_own_region(const struct machine *machine);

/* NULL if the thread has never led one. */
struct claim_region *foreign_last_region(void);

/* The calling thread takes its place in the region; with NULL, it leaves the claim. */
void foreign_join(const struct claim_region *region, unsigned index);

/* Move the threads of the leader's last region to where they will be in this one. */
void foreign_arrange(const struct claim_region *region);

/* Under the group's lock, after its seats have changed and before the manager is told. */
void foreign_herd(const struct group *group);

/* The calling thread is about to wait for a seat, which its own region must not keep from it. */
void foreign_enters_claim(void);

/* See affinity_set_mender(). */
void foreign_mend_pins(void);
