#include "claims/change_request.h"

#include "manager/client/lease.h"

static bool must_stay(const struct claim *claim, const struct change_request *request,
                      unsigned index)
{
    /* A paused claim has no core on which to drain a place. */
    const bool paused =
        !local_claim_spans_hosts(&claim->local) && atomic_load(&claim->local.cores) == 0;
    const struct ancestry *ancestry = &request->requester->ancestry;
    return request->sticky || paused || index == 0 || ancestry->overflowed ||
           ancestry_has(ancestry, claim->coordinator.places.shares[index].place.id);
}

struct place_list request_kept_places(struct claim *claim, const struct change_request *request)
{
    struct place_list kept = {.shares = claim->coordinator.sorted};
    for (unsigned i = 0; i < claim->coordinator.places.count; i++)
        if (must_stay(claim, request, i))
            kept.shares[kept.count++] = claim->coordinator.places.shares[i];
    return kept;
}

unsigned request_favorite_core(const struct change_request *request, unsigned host)
{
    return request->requester != NULL && request->requester->host == host ? request->requester->core
                                                                          : NO_CORE;
}
