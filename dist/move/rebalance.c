/* Which arrays move, and when: on request, and in changes of the claim. */
#include "base/error.h"
#include "dist/layout/order.h"
#include "dist/move/move.h"
#include "dist/move/store.h"

#include <stdlib.h>
#include <string.h>

/* A follower moves if that cuts the time of its slowest place to this fraction, or less. */
static const double WORTH_MOVING = 0.97;

struct round {
    claim_array array;      /* whose family is to move; id 0 for all */
    struct place_list roll; /* the places to move to */
};

static bool same_roll(const struct place_list *a, const struct place_list *b)
{
    return a->count == b->count && memcmp(a->shares, b->shares, a->count * sizeof *a->shares) == 0;
}

static claim_status set_coming_roll(struct store *store, struct family *family,
                                    const struct place_list *roll)
{
    struct place_list *out = &family->coming;
    family->next_changing = store->changing;
    store->changing = family;
    *out = (struct place_list){.count = roll->count,
                               .shares = calloc(roll->count, sizeof *roll->shares)};
    if (out->shares == NULL)
        return FAIL_NO_MEMORY("a list of places");
    memcpy(out->shares, roll->shares, roll->count * sizeof *roll->shares);
    return CLAIM_OK;
}

/* Choose the members whose blocks are different on `roll`. */
static claim_status choose_family(struct store *store, struct family *family,
                                  const struct place_list *roll)
{
    if (same_roll(&family->roll, roll))
        return CLAIM_OK;
    for (struct array *array = family->members; array != NULL; array = array->next) {
        struct layout *coming = layout_create(&array->now.layout->pattern, roll);
        if (coming == NULL)
            return CLAIM_NO_MEMORY;
        claim_status status = CLAIM_OK;
        if (!layout_equal(array->now.layout, coming)) {
            roundup_add(&store->roundup, array);
            status = roundup_introduce(array, coming);
        }
        free(coming);
        if (status != CLAIM_OK)
            return status;
    }
    return set_coming_roll(store, family, roll);
}

/* After copies, an abort ends with an exchange too: a part that grew in place may have had rows
 * copied over some of its old halo. */
static void abort_move(struct store *store, bool has_copied)
{
    roundup_take(&store->roundup, STEP_ABORT);
    if (has_copied)
        roundup_take(&store->roundup, STEP_EXCHANGE);
    roundup_take(&store->roundup, STEP_THAW_OR_LEAVE);
    store_unlock(store);
}

/* Do all that can fail. Leaves the store seized if it succeeds. */
static claim_status prepare(claim_t claim, store_chooser *choose, struct round *round,
                            struct store **out)
{
    claim_status status = store_seize(claim, choose, round, out);
    if (status != CLAIM_OK || roundup_count(&(*out)->roundup) == 0)
        return status;
    const struct roundup *roundup = &(*out)->roundup;
    status = roundup_allocate(roundup, &round->roll);
    size_t copied = 0;
    while (status == CLAIM_OK && copied < roundup_count(roundup))
        status = move_copy(roundup_nth(roundup, copied++));
    if (status != CLAIM_OK)
        abort_move(*out, copied > 0);
    return status;
}

static void commit(struct store *store)
{
    roundup_take(&store->roundup, STEP_COMMIT);
    roundup_take(&store->roundup, STEP_EXCHANGE);
    roundup_take(&store->roundup, STEP_THAW_OR_LEAVE);
    for (struct family *family = store->changing; family != NULL; family = family->next_changing) {
        free(family->roll.shares);
        family->roll = family->coming;
        family->coming = (struct place_list){0};
    }
    store_unlock(store);
}

/* While a change is open, the places to aim at are those after it. */
static claim_status choose_or_defer(struct store *store, struct family *family,
                                    const struct place_list *roll)
{
    family->owes_rebalance = roll->changing;
    return roll->changing ? CLAIM_OK : choose_family(store, family, roll);
}

static claim_status choose_on_request(struct store *store, void *arg)
{
    struct round *round = arg;
    free(round->roll.shares);
    round->roll = (struct place_list){0};
    claim_status status = listener_places((claim_t){atomic_load(&store->claim)}, &round->roll);
    if (status == CLAIM_OK && round->array.id != 0) {
        const struct array *array = array_find(round->array);
        return array == NULL ? CLAIM_INVALID : choose_or_defer(store, array->family, &round->roll);
    }
    for (struct family *family = LIST_FIRST(&store->families); family && status == CLAIM_OK;
         family = LIST_NEXT(family, link))
        status = choose_or_defer(store, family, &round->roll);
    return status;
}

static claim_status rebalance(claim_t claim, claim_array array)
{
    struct round round = {.array = array};
    struct store *store;
    const claim_status status = prepare(claim, choose_on_request, &round, &store);
    if (status == CLAIM_OK)
        commit(store);
    free(round.roll.shares);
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

/* What a change means for a family if it stays, and if it moves. */
struct outlook {
    bool evicted;        /* one of its places leaves */
    bool lacks_replicas; /* a new place could have a copy of its own */
    double time_if_staying, time_if_moving;
};

/* The most elements for each core at any place. Counts the layout's places that are in the roll. */
static double slowest_place(const struct layout *layout, const struct place_list *roll,
                            unsigned *found)
{
    double slowest = 0;
    *found = 0;
    for (unsigned i = 0; i < roll->count; i++) {
        const unsigned seat = layout_seat_of(layout, roll->shares[i].place);
        if (seat == NO_SEAT)
            continue;
        const double time = (double)layout_block(layout, seat).size / roll->shares[i].cores;
        slowest = time > slowest ? time : slowest;
        ++*found;
    }
    return slowest;
}

static claim_status add_to_outlook(struct outlook *outlook, const struct array *array,
                                   const struct place_list *roll)
{
    const struct layout *layout = array->now.layout;
    unsigned places;
    const double time = slowest_place(layout, roll, &places);
    outlook->evicted |= places < layout->count;
    if (!array->facts.follows)
        return CLAIM_OK;
    struct layout *coming = layout_create(&layout->pattern, roll);
    if (coming == NULL)
        return CLAIM_NO_MEMORY;
    outlook->time_if_staying += time;
    outlook->time_if_moving += slowest_place(coming, roll, &places);
    outlook->lacks_replicas |=
        pattern_has_replicas(&layout->pattern) && coming->count > layout->count;
    free(coming);
    return CLAIM_OK;
}

static bool is_in_roll(const struct place_list *roll, claim_place place)
{
    for (unsigned i = 0; i < roll->count; i++)
        if (roll->shares[i].place.id == place.id)
            return true;
    return false;
}

/* A family that stays may still list leaving places, beyond those that its members are limited to.
 * A later member must not be put there. */
static claim_status strike_leavers(struct store *store, struct family *family,
                                   const struct place_list *roll)
{
    unsigned used = 0;
    for (const struct array *array = family->members; array != NULL; array = array->next)
        used = array->now.layout->count > used ? array->now.layout->count : used;
    if (used == family->roll.count)
        return CLAIM_OK;
    const claim_status status = set_coming_roll(store, family, &family->roll);
    if (status != CLAIM_OK)
        return status;
    for (unsigned i = used; i < family->roll.count; i++)
        if (is_in_roll(roll, family->roll.shares[i].place))
            family->coming.shares[used++] = family->roll.shares[i];
    family->coming.count = used;
    return CLAIM_OK;
}

static claim_status choose_in_change(struct store *store, void *arg)
{
    const struct place_list *roll = &((const struct round *)arg)->roll;
    claim_status status = CLAIM_OK;
    for (struct family *family = LIST_FIRST(&store->families); family && status == CLAIM_OK;
         family = LIST_NEXT(family, link)) {
        struct outlook outlook = {0};
        for (struct array *array = family->members; array && status == CLAIM_OK;
             array = array->next)
            status = add_to_outlook(&outlook, array, roll);
        const bool moves = family->owes_rebalance || outlook.evicted || outlook.lacks_replicas ||
                           outlook.time_if_moving < WORTH_MOVING * outlook.time_if_staying;
        if (status == CLAIM_OK)
            status =
                moves ? choose_family(store, family, roll) : strike_leavers(store, family, roll);
    }
    return status;
}

claim_status store_prepare(struct change_listener *listener, const struct place_list *coming)
{
    struct store *store = (struct store *)listener;
    return prepare((claim_t){atomic_load(&store->claim)}, choose_in_change,
                   &(struct round){.roll = *coming}, &store);
}

void store_commit(struct change_listener *listener, const struct place_list *coming)
{
    (void)coming;
    struct store *store = (struct store *)listener;
    for (struct family *family = LIST_FIRST(&store->families); family != NULL;
         family = LIST_NEXT(family, link))
        family->owes_rebalance = false;
    commit(store);
}

void store_abort(struct change_listener *listener)
{
    abort_move((struct store *)listener, true);
}

/* Arrays that lie alike count as one holding. Returns the new number of holdings. */
static size_t add_holding(struct holding *holdings, size_t count, const struct layout *layout)
{
    for (size_t i = 0; i < count; i++)
        if (pattern_matches(&holdings[i].layout->pattern, &layout->pattern)) {
            holdings[i].arrays++;
            return count;
        }
    holdings[count] = (struct holding){layout, 1};
    return count + 1;
}

void store_order(struct change_listener *listener, struct place_list *coming)
{
    struct store *store = (struct store *)listener;
    if (coming->count < 3)
        return;
    store_lock_listener(store);
    size_t count = 0;
    struct holding *holdings = store->arrays == 0 ? NULL : calloc(store->arrays, sizeof *holdings);
    for (const struct family *family = LIST_FIRST(&store->families); family && holdings;
         family = LIST_NEXT(family, link)) {
        size_t own = 0;
        for (const struct array *array = family->members; array != NULL; array = array->next)
            own = add_holding(holdings + count, own, array->now.layout);
        count += own;
    }
    order_places(holdings, count, coming);
    free(holdings);
    store_unlock(store);
}
