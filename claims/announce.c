#include "claims/announce.h"

#include "claims/listener.h"

/* The list only grows, at its end. NULL gives the first. */
static struct change_listener *after(struct claim *claim, const struct change_listener *listener)
{
    pthread_mutex_lock(&claim->local.lock);
    struct change_listener *next = listener != NULL ? listener->next : claim->coordinator.listeners;
    unlock_claim(claim);
    return next;
}

void announce_order(struct claim *claim)
{
    for (struct change_listener *each = NULL; (each = after(claim, each)) != NULL;)
        if (each->calls->order != NULL)
            each->calls->order(each, &claim->coordinator.change.coming);
}

/* A listener that attaches meanwhile is either prepared or sees only the new places. */
static struct change_listener *next_or_adopt(struct claim *claim,
                                             const struct change_listener *listener)
{
    pthread_mutex_lock(&claim->local.lock);
    struct change_listener *next = listener != NULL ? listener->next : claim->coordinator.listeners;
    if (next == NULL)
        adopt_coming_places(claim);
    unlock_claim(claim);
    return next;
}

claim_status announce_change(struct claim *claim)
{
    const struct place_list *coming = &claim->coordinator.change.coming;
    claim_status status = CLAIM_OK;
    struct change_listener *last_prepared = NULL;
    for (struct change_listener *each; (each = next_or_adopt(claim, last_prepared)) != NULL;) {
        status = each->calls->prepare != NULL ? each->calls->prepare(each, coming) : CLAIM_OK;
        if (status != CLAIM_OK)
            break;
        last_prepared = each;
    }
    for (struct change_listener *each = NULL; each != last_prepared;) {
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
    for (struct change_listener *each = NULL;
         places->count > 0 && (each = after(claim, each)) != NULL;)
        for (unsigned i = 0; each->calls->left != NULL && i < places->count; i++)
            each->calls->left(each, (claim_place){places->ids[i]});
}

void announce_retreat(struct claim *claim)
{
    for (struct change_listener *each; (each = claim->coordinator.listeners) != NULL;) {
        claim->coordinator.listeners = each->next;
        if (each->calls->retreat != NULL)
            each->calls->retreat(each);
    }
}
