/* What the coordinator asks of one host when a claim may span several, and that host's answer. */
#pragma once

#include "claims/host_claim.h"

struct offer_request {
    uint64_t claim_id;
    /* What the earlier hosts have left of the alternative. Its minimums may be 0, and this host
     * need not meet them alone. */
    struct demand demand;
    unsigned cores_before, kept_later; /* on earlier hosts, and places that must stay on later */
    bool sticky, takes_no_cores;
    bool may_leave; /* nothing keeps the claim on this host */
    bool gives_way; /* it then leaves, if it keeps a waiter out */
    bool has_alternatives;
    uint32_t news_before; /* from this host */
    char constraint[JOB_CONSTRAINT_CAPACITY];
    unsigned favorite_core, kept_count, share_capacity;
    /* If fewer cores than this are free now, wait in the manager's queue for `queue_ns`. */
    unsigned queue_cores;
    int64_t queue_ns;

    struct offer offer;
    bool queued_in_vain, has_given_way, is_answered;
    unsigned assured_cores, usable_cores, usable_places;

    /* The places that must stay, and then those on offer. The curve follows them. */
    struct place_share shares[];
};

static inline size_t offer_request_bytes(size_t shares, size_t curve_count)
{
    return sizeof(struct offer_request) + shares * sizeof(struct place_share) +
           curve_count * sizeof(unsigned);
}

static inline size_t offer_request_size(const struct offer_request *query)
{
    return offer_request_bytes(query->share_capacity, query->demand.curve_count);
}

static inline unsigned *offer_request_curve(struct offer_request *query)
{
    return (unsigned *)(query->shares + query->share_capacity);
}

static inline bool offer_request_has_room(const struct offer_request *query)
{
    return query->demand.max_cores > query->kept_later && query->demand.max_places > 0;
}

/* Would the host that has given `answer` ask its manager the same for `query`? */
bool offer_request_is_alike(const struct offer_request *answer, const struct offer_request *query);

/* A host_fn, on an offer request. It drops any earlier offer, and offers as much as its manager
 * grants, which may be nothing. It waits only if `queue_ns` is not 0. */
claim_status offer_request_answer(void *arg);
