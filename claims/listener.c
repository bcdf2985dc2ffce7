#include "claims/listener.h"

#include "base/error.h"
#include "claims/announce.h"
#include "claims/trunk.h"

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

/* The list only grows, at its end. NULL gives the first. */
static struct listener *after(struct claim *claim, const struct listener *listener)
{
    pthread_mutex_lock(&claim->group.lock);
    struct listener *next = listener != NULL ? listener->next : claim->trunk.listeners;
    unlock_claim(claim);
    return next;
}

void announce_order(struct claim *claim)
{
    for (struct listener *each = NULL; (each = after(claim, each)) != NULL;)
        if (each->calls->order != NULL)
            each->calls->order(each, &claim->trunk.change.coming);
}

/* A listener that attaches meanwhile is either prepared or sees only the new places. */
static struct listener *next_or_adopt(struct claim *claim, const struct listener *listener)
{
    pthread_mutex_lock(&claim->group.lock);
    struct listener *next = listener != NULL ? listener->next : claim->trunk.listeners;
    if (next == NULL)
        trunk_adopt_roll(claim);
    unlock_claim(claim);
    return next;
}

claim_status announce_change(struct claim *claim)
{
    const struct roll *coming = &claim->trunk.change.coming;
    claim_status status = CLAIM_OK;
    struct listener *last_prepared = NULL;
    for (struct listener *each; (each = next_or_adopt(claim, last_prepared)) != NULL;) {
        status = each->calls->prepare != NULL ? each->calls->prepare(each, coming) : CLAIM_OK;
        if (status != CLAIM_OK)
            break;
        last_prepared = each;
    }
    for (struct listener *each = NULL; each != last_prepared;) {
        each = after(claim, each);
        if (status == CLAIM_OK && each->calls->commit != NULL)
            each->calls->commit(each, coming);
        if (status != CLAIM_OK && each->calls->abort != NULL)
            each->calls->abort(each);
    }
    return status;
}

void announce_left(struct claim *claim, const struct id_list *places)
{
    for (struct listener *each = NULL; places->count > 0 && (each = after(claim, each)) != NULL;)
        for (unsigned i = 0; each->calls->left != NULL && i < places->count; i++)
            each->calls->left(each, (claim_place){places->ids[i]});
}

void announce_retreat(struct claim *claim)
{
    for (struct listener *each; (each = claim->trunk.listeners) != NULL;) {
        claim->trunk.listeners = each->next;
        if (each->calls->retreat != NULL)
            each->calls->retreat(each);
    }
}
