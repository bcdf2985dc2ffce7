/* External threads belong to another runtime, such as OpenMP's. They run on a place's cores during
 * a region, which a worker leads. Between regions they spin or sleep where they are, out of our
 * control, so we list them to move them off a core that leaves. The list's lock nests inside a
 * local claim's. */
#pragma once

#include "runtime/place/local_claim.h"

#include <claims/region.h>

/* Each leading thread has one, which it reuses for all its regions. */
struct claim_region {
    struct place_scheduler *scheduler;
    unsigned threads, core_count;
    bool widened; /* the leader may run on all the cores, until it joins */

    _Alignas(CACHE_LINE) bool open;
    void (*dismiss)(void);
    unsigned pool_size; /* threads that the other runtime is sure to have, the leader included */
    uint64_t version;   /* the local claim's, and the leader's slot, when `cores` was listed */
    const struct core_slot *slot;
    _Alignas(CACHE_LINE) unsigned cores[]; /* the leader's comes first */
};

/* Made on first use, and freed with the thread. NULL if there is no memory. */
struct claim_region *own_region(const struct machine *machine);

/* NULL if the thread has never led one. */
struct claim_region *last_region(void);

/* Pin the calling thread to the core with this index in the region. With NULL, unpin it. */
void external_thread_join(const struct claim_region *region, unsigned index);

/* List the calling thread until the record is released. With a place, keep it on all the cores of
 * that place, as they come and go. NULL if there is no memory. */
struct external_thread *external_thread_add(struct place *confined_to);
void external_thread_release(void *record);

/* Move the threads of the leader's last region to where they will be in this one. */
void external_threads_arrange(const struct claim_region *region);

/* Under the local claim's lock, after its slots have changed and before the manager is told. */
void external_threads_repin(const struct local_claim *local);

/* The calling thread is about to wait for a slot. If it is part of a region, end that region's
 * reservation of the slots, or it would wait for ever. */
void external_thread_enters_claim(void);

/* See affinity_set_mender(). */
void external_threads_mend_pins(void);
