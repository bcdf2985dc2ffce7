#include "claims/listener.h"

#include "base/error.h"
#include "claims/claim.h"

#include <stdlib.h>

claim_status listener_attach(claim_t handle, const struct listener_calls *calls,
                             struct listener *(*create)(claim_t claim), struct listener **out)
{
    struct claim *claim = lock_claim(handle);
    if (claim == NULL)
        return CLAIM_INVALID;
    struct listener **link = &claim->trunk.listeners;
    while (*link != NULL && (*link)->calls != calls)
        link = &(*link)->next;
    if (*link == NULL && (*link = create(handle)) != NULL)
        **link = (struct listener){.calls = calls};
    *out = *link;
    unlock_claim(claim);
    return *out != NULL ? CLAIM_OK : FAIL_NO_MEMORY("the claim's data");
}

claim_status listener_roll(claim_t handle, struct roll *out)
{
    struct claim *claim = lock_claim(handle);
    if (claim == NULL)
        return CLAIM_INVALID;
    const size_t size = claim->trunk.roll.count * sizeof *out->shares;
    *out = (struct roll){claim->trunk.roll.count, malloc(size),
                         claim->trunk.change.phase == CHANGE_OPEN};
    if (out->shares != NULL)
        memcpy(out->shares, claim->trunk.roll.shares, size);
    unlock_claim(claim);
    return out->shares != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a list of places");
}
