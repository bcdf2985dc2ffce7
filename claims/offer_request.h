/* What the trunk asks of one host when a claim may span several, and that host's answer. */
#pragma once

#include "claims/host_claim.h"

struct tender {
    uint64_t claim_id;
    /* What the earlier hosts have left of the alternative. Minimums are wishes, and may be 0. */
    struct demand demand;
    unsigned cores_before, kept_later; /* on earlier hosts, and places that must stay on later */
    bool sticky, takes_no_cores;
    unsigned favorite_core, kept_count, share_capacity;
    /* If fewer cores than this are to be had now, stand in line for them so long. */
    unsigned queue_cores;
    int64_t queue_ns;

    struct offer offer;
    bool queued_in_vain;
    unsigned assured_cores, usable_cores, usable_places;

    /* The places that must stay, and then those on offer. The curve follows them. */
    struct place_share shares[];
};

static inline size_t tender_bytes(size_t shares, size_t curve_count)
{
    return sizeof(struct tender) + shares * sizeof(struct place_share) +
           curve_count * sizeof(unsigned);
}

static inline size_t tender_size(const struct tender *tender)
{
    return tender_bytes(tender->share_capacity, tender->demand.curve_count);
}

static inline unsigned *tender_curve(struct tender *tender)
{
    return (unsigned *)(tender->shares + tender->share_capacity);
}

static inline bool tender_has_room(const struct tender *tender)
{
    return tender->demand.max_cores > tender->kept_later && tender->demand.max_places > 0;
}

/* A host_fn, on a tender. It offers as much as its manager grants, which may be nothing. It waits
 * only if `queue_ns` is not 0. */
claim_status tender_answer(void *arg);
