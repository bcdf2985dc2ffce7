#include "dist/layout/order.h"

#include "dist/layout/assignment.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PLACES_TO_SEARCH = 8 };

struct search {
    const struct holding *holdings;
    size_t count;
    struct layout **trials; /* for each holding, on the order tried last */
    struct place_list trial;
    struct place_list *best;
    size_t least_moved;
};

static void copy_order(struct place_list *to, const struct place_list *from)
{
    memcpy(to->shares, from->shares, from->count * sizeof *from->shares);
}

static void try_order(struct search *search)
{
    size_t moved = 0;
    for (size_t i = 0; i < search->count && moved < search->least_moved; i++) {
        layout_reseat(search->trials[i], &search->trial);
        moved += search->holdings[i].arrays *
                 layout_moved(search->holdings[i].layout, search->trials[i]);
    }
    if (moved < search->least_moved) {
        search->least_moved = moved;
        copy_order(search->best, &search->trial);
    }
}

static void swap_shares(struct place_share *a, struct place_share *b)
{
    const struct place_share kept = *a;
    *a = *b;
    *b = kept;
}

static void try_all_orders(struct search *search, unsigned fixed)
{
    struct place_share *shares = search->trial.shares;
    if (fixed == search->trial.count)
        try_order(search);
    for (unsigned i = fixed; i < search->trial.count; i++) {
        swap_shares(&shares[fixed], &shares[i]);
        try_all_orders(search, fixed + 1);
        swap_shares(&shares[fixed], &shares[i]);
    }
}

/* Bring the share at `from` forward to `to`, keeping the order of those between. */
static void bring_forward(struct place_share *shares, unsigned to, unsigned from)
{
    const struct place_share share = shares[from];
    memmove(&shares[to + 1], &shares[to], (from - to) * sizeof *shares);
    shares[to] = share;
}

static const struct layout *largest_layout(const struct search *search)
{
    const struct layout *largest = search->holdings[0].layout;
    size_t most = 0;
    for (size_t i = 0; i < search->count; i++) {
        const struct window all = pattern_window(&search->holdings[i].layout->pattern);
        if (window_size(&all) * search->holdings[i].arrays > most) {
            most = window_size(&all) * search->holdings[i].arrays;
            largest = search->holdings[i].layout;
        }
    }
    return largest;
}

/* Places that hold elements stay in the order of those, and a newcomer steps in wherever that
 * brings the middle of the next one's block closer to where it is now. */
static void try_filling_gaps(struct search *search)
{
    const struct layout *layout = largest_layout(search);
    struct place_share *shares = search->trial.shares;
    const unsigned count = search->trial.count;
    double cores = 0, elements = 0;
    for (unsigned i = 0; i < count; i++)
        cores += shares[i].cores;
    for (unsigned seat = 0; seat < layout->count; seat++)
        elements += (double)layout_block(layout, seat).size;

    unsigned placed = 1;
    double cores_before = shares[0].cores, elements_before = (double)layout_block(layout, 0).size;
    for (unsigned seat = 1; seat < layout->count && elements > 0; seat++) {
        const double size = (double)layout_block(layout, seat).size;
        const double middle = (elements_before + size / 2) / elements * cores;
        elements_before += size;
        unsigned holder = placed;
        while (holder < count && shares[holder].place.id != layout->seats[seat].place.id)
            holder++;
        if (holder == count)
            continue;
        bring_forward(shares, placed, holder);
        for (unsigned i = placed + 1; i < count; i++)
            if (cores_before + (shares[i].cores + shares[placed].cores) / 2.0 < middle &&
                layout_seat_of(layout, shares[i].place) == NO_SEAT) {
                cores_before += shares[i].cores;
                bring_forward(shares, placed++, i);
            }
        cores_before += shares[placed++].cores;
    }
    try_order(search);
}

/* Subtract what each place but the first would keep in each seat but the first. */
static void subtract_kept(const struct holding *holding, const struct layout *trial,
                          const struct place_list *roll, struct block *blocks, int64_t *cost)
{
    for (unsigned seat = 1; seat < trial->count; seat++)
        blocks[seat] = layout_block(trial, seat);
    for (unsigned i = 1; i < roll->count; i++, cost += roll->count - 1) {
        const unsigned old_seat = layout_seat_of(holding->layout, roll->shares[i].place);
        if (old_seat == NO_SEAT)
            continue;
        const struct block held = layout_block(holding->layout, old_seat);
        for (unsigned seat = 1; seat < trial->count; seat++)
            if (roll->shares[seat].cores == roll->shares[i].cores)
                cost[seat - 1] -= (int64_t)(holding->arrays * block_overlap(&held, &blocks[seat]));
    }
}

/* Places with equal cores can trade seats without shifting any block, so the best of all such
 * trades is an assignment problem. */
static void try_best_trades(struct search *search)
{
    const struct place_list *best = search->best;
    const unsigned others = best->count - 1;
    int64_t *cost = calloc((size_t)others * others, sizeof *cost);
    struct block *blocks = calloc(best->count, sizeof *blocks);
    unsigned *sitters = calloc(others, sizeof *sitters);
    if (cost != NULL && blocks != NULL && sitters != NULL) {
        for (size_t i = 0; i < (size_t)others * others; i++)
            cost[i] = best->shares[i / others + 1].cores != best->shares[i % others + 1].cores;
        for (size_t i = 0; i < search->count; i++) {
            layout_reseat(search->trials[i], best);
            subtract_kept(&search->holdings[i], search->trials[i], best, blocks, cost);
        }
        if (assignment_solve(others, cost, sitters)) {
            for (unsigned seat = 0; seat < others; seat++)
                search->trial.shares[seat + 1] = best->shares[sitters[seat] + 1];
            try_order(search);
        }
    }
    free(sitters);
    free(blocks);
    free(cost);
}

static void look_for_order(struct search *search)
{
    const struct place_list *roll = search->best;
    bool equal_cores = true;
    for (unsigned i = 2; i < roll->count; i++)
        equal_cores &= roll->shares[i].cores == roll->shares[1].cores;

    copy_order(&search->trial, roll);
    try_order(search);
    if (search->least_moved == 0)
        return;
    if (!equal_cores && roll->count <= MOST_PLACES_TO_SEARCH) {
        try_all_orders(search, 1);
        return;
    }
    try_filling_gaps(search);
    try_best_trades(search);
}

void order_places(const struct holding *holdings, size_t count, struct place_list *coming)
{
    if (count == 0 || coming->count < 3)
        return;
    struct search search = {
        .holdings = holdings,
        .count = count,
        .trials = calloc(count, sizeof *search.trials),
        .trial = {.count = coming->count, .shares = calloc(coming->count, sizeof *coming->shares)},
        .best = coming,
        .least_moved = SIZE_MAX,
    };
    size_t made = 0;
    while (search.trials != NULL && made < count &&
           (search.trials[made] = layout_create(&holdings[made].layout->pattern, coming)) != NULL)
        made++;
    if (made == count && search.trial.shares != NULL)
        look_for_order(&search);
    while (made > 0)
        free(search.trials[--made]);
    free(search.trials);
    free(search.trial.shares);
}
