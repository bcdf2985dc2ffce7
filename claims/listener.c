#include "claims/listener.h"

#include "base/error.h"
#include "claims/claim.h"

#include <stdlib.h>

claim_status listener_attach(claim_t handle, const struct listener_calls *calls,
                             struct change_listener *(*create)(claim_t claim),
                             struct change_listener **out)
{
    struct claim *claim = lock_claim(handle);
    if (claim == NULL)
        return CLAIM_INVALID;
    struct change_listener **link = &claim->coordinator.listeners;
    while (*link != NULL && (*link)->calls != calls)
        link = &(*link)->next;
    if (*link == NULL && (*link = create(handle)) != NULL)
        **link = (struct change_listener){.calls = calls};
    *out = *link;
    unlock_claim(claim);
    return *out != NULL ? CLAIM_OK : FAIL_NO_MEMORY("the claim's data");
}

claim_status listener_places(claim_t handle, struct place_list *out)
{
    struct claim *claim = lock_claim(handle);
    if (claim == NULL)
        return CLAIM_INVALID;
    const size_t size = claim->coordinator.places.count * sizeof *out->shares;
    *out = (struct place_list){claim->coordinator.places.count, malloc(size),
                               claim->coordinator.change.phase == CHANGE_OPEN};
    if (out->shares != NULL)
        memcpy(out->shares, claim->coordinator.places.shares, size);
    unlock_claim(claim);
    return out->shares != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a list of places");
}
