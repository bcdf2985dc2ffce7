#include "dist/layout/order.h"

#include "dist/layout/assignment.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PLACES_TO_SEARCH = 8 };

struct order_search {
    const struct array_usage *usages;
    size_t count;
    struct array_layout **trials; /* for each usage, on the order tried last */
    struct place_list trial;
    struct place_list *best;
    size_t least_moved;
};

static void copy_order(struct place_list *to, const struct place_list *from)
{
    memcpy(to->shares, from->shares, from->count * sizeof *from->shares);
}

static void try_order(struct order_search *search)
{
    size_t moved = 0;
    for (size_t i = 0; i < search->count && moved < search->least_moved; i++) {
        layout_set_places(search->trials[i], &search->trial);
        moved +=
            search->usages[i].arrays * layout_moved(search->usages[i].layout, search->trials[i]);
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

static void try_all_orders(struct order_search *search, unsigned fixed)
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

static const struct array_layout *largest_layout(const struct order_search *search)
{
    const struct array_layout *largest = search->usages[0].layout;
    size_t most = 0;
    for (size_t i = 0; i < search->count; i++) {
        const struct array_window all = pattern_window(&search->usages[i].layout->pattern);
        if (window_size(&all) * search->usages[i].arrays > most) {
            most = window_size(&all) * search->usages[i].arrays;
            largest = search->usages[i].layout;
        }
    }
    return largest;
}

/* Keep the old places in their present order. Insert a new place before an old one if that brings
 * the middle of the old one's block closer to where it is now. */
static void try_filling_gaps(struct order_search *search)
{
    const struct array_layout *layout = largest_layout(search);
    struct place_share *shares = search->trial.shares;
    const unsigned count = search->trial.count;
    double cores = 0, elements = 0;
    for (unsigned i = 0; i < count; i++)
        cores += shares[i].cores;
    for (unsigned part_index = 0; part_index < layout->count; part_index++)
        elements += (double)layout_block(layout, part_index).size;

    unsigned placed = 1;
    double cores_before = shares[0].cores, elements_before = (double)layout_block(layout, 0).size;
    for (unsigned part_index = 1; part_index < layout->count && elements > 0; part_index++) {
        const double size = (double)layout_block(layout, part_index).size;
        const double middle = (elements_before + size / 2) / elements * cores;
        elements_before += size;
        unsigned holder = placed;
        while (holder < count && shares[holder].place.id != layout->parts[part_index].place.id)
            holder++;
        if (holder == count)
            continue;
        bring_forward(shares, placed, holder);
        for (unsigned i = placed + 1; i < count; i++)
            if (cores_before + (shares[i].cores + shares[placed].cores) / 2.0 < middle &&
                layout_part_of(layout, shares[i].place) == NO_PART) {
                cores_before += shares[i].cores;
                bring_forward(shares, placed++, i);
            }
        cores_before += shares[placed++].cores;
    }
    try_order(search);
}

/* For each place and each part index, except the first of both: subtract from the cost the elements
 * that the place would keep if it got that part. */
static void subtract_kept(const struct array_usage *usage, const struct array_layout *trial,
                          const struct place_list *places, struct index_block *blocks,
                          int64_t *cost)
{
    for (unsigned part_index = 1; part_index < trial->count; part_index++)
        blocks[part_index] = layout_block(trial, part_index);
    for (unsigned i = 1; i < places->count; i++, cost += places->count - 1) {
        const unsigned old_index = layout_part_of(usage->layout, places->shares[i].place);
        if (old_index == NO_PART)
            continue;
        const struct index_block held = layout_block(usage->layout, old_index);
        for (unsigned part_index = 1; part_index < trial->count; part_index++)
            if (places->shares[part_index].cores == places->shares[i].cores)
                cost[part_index - 1] -=
                    (int64_t)(usage->arrays * block_overlap(&held, &blocks[part_index]));
    }
}

/* Places with equal cores can swap parts without shifting any block, so the best of all such swaps
 * is an assignment problem. */
static void try_best_swaps(struct order_search *search)
{
    const struct place_list *best = search->best;
    const unsigned others = best->count - 1;
    int64_t *cost = calloc((size_t)others * others, sizeof *cost);
    struct index_block *blocks = calloc(best->count, sizeof *blocks);
    unsigned *place_of_part = calloc(others, sizeof *place_of_part);
    if (cost != NULL && blocks != NULL && place_of_part != NULL) {
        for (size_t i = 0; i < (size_t)others * others; i++)
            cost[i] = best->shares[i / others + 1].cores != best->shares[i % others + 1].cores;
        for (size_t i = 0; i < search->count; i++) {
            layout_set_places(search->trials[i], best);
            subtract_kept(&search->usages[i], search->trials[i], best, blocks, cost);
        }
        if (assignment_solve(others, cost, place_of_part)) {
            for (unsigned part_index = 0; part_index < others; part_index++)
                search->trial.shares[part_index + 1] = best->shares[place_of_part[part_index] + 1];
            try_order(search);
        }
    }
    free(place_of_part);
    free(blocks);
    free(cost);
}

static void look_for_order(struct order_search *search)
{
    const struct place_list *places = search->best;
    bool equal_cores = true;
    for (unsigned i = 2; i < places->count; i++)
        equal_cores &= places->shares[i].cores == places->shares[1].cores;

    copy_order(&search->trial, places);
    try_order(search);
    if (search->least_moved == 0)
        return;
    if (!equal_cores && places->count <= MOST_PLACES_TO_SEARCH) {
        try_all_orders(search, 1);
        return;
    }
    try_filling_gaps(search);
    try_best_swaps(search);
}

void order_places(const struct array_usage *usages, size_t count, struct place_list *coming)
{
    if (count == 0 || coming->count < 3)
        return;
    struct order_search search = {
        .usages = usages,
        .count = count,
        .trials = calloc(count, sizeof *search.trials),
        .trial = {.count = coming->count, .shares = calloc(coming->count, sizeof *coming->shares)},
        .best = coming,
        .least_moved = SIZE_MAX,
    };
    size_t made = 0;
    while (search.trials != NULL && made < count &&
           (search.trials[made] = layout_create(&usages[made].layout->pattern, coming)) != NULL)
        made++;
    if (made == count && search.trial.shares != NULL)
        look_for_order(&search);
    while (made > 0)
        free(search.trials[--made]);
    free(search.trials);
    free(search.trial.shares);
}
