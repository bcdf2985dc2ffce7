/* Moves that the program asks for. */
#include "dist/move/change.h"
#include "dist/move/family_costs.h"
#include "dist/move/family_move.h"
#include "dist/storage/pin.h"

#include <stdlib.h>

struct rebalance_request {
    struct place_list places; /* first, since the chooser is given only this */
    claim_array array;        /* whose family is to move; id 0 for all */
};

/* While a change is open its outcome is unknown, so the move is left to that change. */
static claim_status choose_or_defer(struct array_store *store, struct array_family *family,
                                    const struct place_list *places)
{
    family->rebalance_pending = places->changing;
    bool pays = !places->changing;
    if (pays && family_costs(family) != NULL && family_move_pays(family, places, &pays) != CLAIM_OK)
        return CLAIM_NO_MEMORY;
    return pays ? family_choose(store, family, places) : CLAIM_OK;
}

static claim_status choose_on_request(struct array_store *store, void *arg)
{
    struct rebalance_request *request = arg;
    free(request->places.shares);
    request->places = (struct place_list){0};
    claim_status status = listener_places((claim_t){atomic_load(&store->claim)}, &request->places);
    if (status == CLAIM_OK && request->array.id != 0) {
        const struct array *array = array_find(request->array);
        return array == NULL ? CLAIM_INVALID
                             : choose_or_defer(store, array->family, &request->places);
    }
    for (struct array_family *family = LIST_FIRST(&store->families); family && status == CLAIM_OK;
         family = LIST_NEXT(family, link))
        status = choose_or_defer(store, family, &request->places);
    return status;
}

static claim_status rebalance(claim_t claim, claim_array array)
{
    struct rebalance_request request = {.array = array};
    struct array_store *store;
    claim_status status = store_of_claim(claim, &store);
    if (status == CLAIM_OK)
        status = families_prepare(store, claim, choose_on_request, &request.places);
    if (status == CLAIM_OK)
        families_commit(store);
    free(request.places.shares);
    return status;
}

static claim_status rebalance_claim(void *claim)
{
    return rebalance(*(const claim_t *)claim, (claim_array){0});
}

static claim_status rebalance_family(void *handle)
{
    const claim_array array = *(const claim_array *)handle;
    claim_t claim;
    const claim_status status = array_claim(array, &claim);
    return status == CLAIM_OK ? rebalance(claim, array) : status;
}

claim_status claim_rebalance(claim_t claim)
{
    return host_run(0, rebalance_claim, &claim, sizeof claim);
}

claim_status claim_array_rebalance(claim_array array)
{
    return host_run(0, rebalance_family, &array, sizeof array);
}
