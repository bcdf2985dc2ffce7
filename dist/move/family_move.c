#include "dist/move/family_move.h"

#include "base/error.h"
#include "dist/move/family_costs.h"
#include "dist/move/move.h"
#include "dist/move/notice.h"
#include "dist/storage/remote_record.h"
#include "runtime/observe/observe.h"

#include <stdlib.h>
#include <string.h>

static bool same_places(const struct place_list *a, const struct place_list *b)
{
    return a->count == b->count && memcmp(a->shares, b->shares, a->count * sizeof *a->shares) == 0;
}

claim_status family_set_coming_places(struct array_store *store, struct array_family *family,
                                      const struct place_list *places)
{
    struct place_list *out = &family->coming;
    family->next_changing = store->changing;
    store->changing = family;
    *out = (struct place_list){.count = places->count,
                               .shares = calloc(places->count, sizeof *places->shares)};
    if (out->shares == NULL)
        return FAIL_NO_MEMORY("a list of places");
    memcpy(out->shares, places->shares, places->count * sizeof *places->shares);
    return CLAIM_OK;
}

claim_status family_choose(struct array_store *store, struct array_family *family,
                           const struct place_list *places)
{
    if (same_places(&family->places, places) && family->stated_costs == NULL)
        return CLAIM_OK;
    for (struct array *array = family->members; array != NULL; array = array->next) {
        struct array_layout *coming =
            layout_create_by_cost(&array->now.layout->pattern, places, family_costs(family));
        if (coming == NULL)
            return CLAIM_NO_MEMORY;
        claim_status status = CLAIM_OK;
        if (!layout_equal(array->now.layout, coming)) {
            batch_add(&store->batch, array);
            status = record_send(array, coming);
        }
        free(coming);
        if (status != CLAIM_OK)
            return status;
    }
    family->is_cut_anew = true;
    return family_set_coming_places(store, family, places);
}

/* After copies, an abort ends with an exchange too: a part that grew in place may have had rows
 * copied over some of its old halo. */
static void abort_move(struct array_store *store, bool has_copied)
{
    batch_take(&store->batch, STEP_ABORT);
    if (has_copied)
        batch_take(&store->batch, STEP_EXCHANGE);
    batch_take(&store->batch, STEP_THAW_OR_FORGET);
    store_unlock(store);
}

void families_abort(struct array_store *store)
{
    abort_move(store, true);
}

/* Only host 0 knows the costs, so it sends the layouts that depend on them. */
static claim_status allocate_by_cost(const struct array_batch *batch,
                                     const struct place_list *places)
{
    claim_status status = CLAIM_OK;
    for (size_t i = 0; i < batch_count(batch) && status == CLAIM_OK; i++) {
        const struct array *array = batch_nth(batch, i);
        const struct row_costs *costs = family_costs(array->family);
        if (costs == NULL)
            continue;
        struct array_layout *layout =
            layout_create_by_cost(&array->now.layout->pattern, places, costs);
        status = layout != NULL ? batch_allocate_one(batch, array, layout) : CLAIM_NO_MEMORY;
        free(layout);
    }
    return status;
}

claim_status families_prepare(struct array_store *store, claim_t claim, store_chooser *choose,
                              struct place_list *places)
{
    const struct array_batch *batch = &store->batch;
    claim_status status = store_freeze(store, claim, STEP_FREEZE_TO_MOVE, choose, places);
    if (status != CLAIM_OK || batch_count(batch) == 0)
        return status;
    const struct observed_span span = observe_begin(SPAN_MOVE, SAME_CORE);
    status = allocate_by_cost(batch, places);
    if (status == CLAIM_OK)
        status = batch_allocate(batch, places);
    size_t copied = 0;
    while (status == CLAIM_OK && copied < batch_count(batch))
        status = move_copy(batch_nth(batch, copied++));
    if (status != CLAIM_OK)
        abort_move(store, copied > 0);
    observe_end(&span);
    return status;
}

void families_commit(struct array_store *store)
{
    const struct observed_span span = observe_begin(SPAN_MOVE, SAME_CORE);
    batch_take(&store->batch, STEP_COMMIT);
    batch_take(&store->batch, STEP_EXCHANGE);
    batch_take(&store->batch, STEP_THAW_OR_FORGET);
    observe_end(&span);
    for (struct array_family *family = store->changing; family != NULL;
         family = family->next_changing) {
        free(family->places.shares);
        family->places = family->coming;
        family->coming = (struct place_list){0};
        if (family->is_cut_anew && family->stated_costs != NULL) {
            free(family->cut_by);
            family->cut_by = family->stated_costs;
            family->stated_costs = NULL;
        }
    }
    const claim_t claim = {atomic_load(&store->claim)};
    const bool has_notices = notices_mark(store);
    store_unlock(store);
    if (has_notices)
        notices_deliver(store, claim);
}
