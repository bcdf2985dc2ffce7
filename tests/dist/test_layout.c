/* The pure parts: spans, layouts and the order of places, against brute force. */
#include "dist/layout/order.h"
#include "dist/layout/plan.h"
#include "tests/dist/specs.h"

#include <criterion/criterion.h>

TestSuite(span, .timeout = 20);
TestSuite(layout, .timeout = 20);
TestSuite(order, .timeout = 60);

enum { MOST_PLACES = 512, SPAN_LIMIT = 400 };

/* Places 1 to `count`, with one core each. */
static struct place_list equal_places(struct place_share *shares, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        shares[i] = (struct place_share){.place = {i + 1}, .cores = 1};
    return (struct place_list){.count = count, .shares = shares};
}

/* Place 1, then others of places 2 to 10 in random order. */
static struct place_list random_places(uint64_t *seed, struct place_share *shares, unsigned count,
                                       unsigned most_cores)
{
    struct place_list roll = equal_places(shares, 10);
    for (unsigned i = 1; i < count; i++) {
        const size_t other = i + random_below(seed, 10 - i);
        const struct place_share share = shares[other];
        shares[other] = shares[i];
        shares[i] = share;
    }
    for (unsigned i = 0; i < count; i++)
        shares[i].cores = 1 + (unsigned)random_below(seed, most_cores);
    roll.count = count;
    return roll;
}

static struct layout *lay_out(const claim_array_spec *spec, const struct layout *parent,
                              const struct place_list *roll)
{
    struct pattern pattern;
    cr_assert_eq(pattern_from_spec(spec, parent ? &parent->pattern : NULL, &pattern), CLAIM_OK,
                 "%s", claim_error());
    return layout_create(&pattern, roll);
}

static struct layout *vector_on(size_t length, const struct place_list *roll)
{
    return lay_out(&(claim_array_spec){.type = CLAIM_U8, .dims = 1, .shape = {length}}, NULL, roll);
}

static bool is_member(const struct span *span, ptrdiff_t index)
{
    return index >= span->first && index < span->end &&
           (span->period == 0 || (index + span->phase) % span->period < span->length);
}

static struct span random_span(uint64_t *seed)
{
    const ptrdiff_t turns = 1 + (ptrdiff_t)random_below(seed, random_below(seed, 2) ? 5 : 16);
    const ptrdiff_t length = 1 + (ptrdiff_t)random_below(seed, random_below(seed, 3) ? 4 : 60);
    const ptrdiff_t offset = (ptrdiff_t)random_below(seed, 50);
    const struct span all = span_cyclic(SPAN_LIMIT, length, offset,
                                        (ptrdiff_t)random_below(seed, (uint64_t)turns), turns);
    const ptrdiff_t first = (ptrdiff_t)random_below(seed, SPAN_LIMIT / 4);
    return span_clip(&all, first, (ptrdiff_t)random_below(seed, SPAN_LIMIT));
}

/* For each local index of the target, the source's; -1 for none, and -2 for more than one. */
static void note_segment(const struct segment *segment, void *arg)
{
    ptrdiff_t *sources = arg;
    for (ptrdiff_t n = 0; n < segment->repeat; n++)
        for (ptrdiff_t i = 0; i < segment->length; i++) {
            ptrdiff_t *source = &sources[segment->to + n * segment->to_step + i];
            *source = *source == -1 ? segment->from + n * segment->from_step + i : -2;
        }
}

Test(span, intersections_list_each_shared_index_once)
{
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        const struct span to = random_span(&seed), from = random_span(&seed);
        ptrdiff_t listed[SPAN_LIMIT], expected[SPAN_LIMIT];
        memset(listed, -1, sizeof listed);
        memset(expected, -1, sizeof expected);
        span_intersect(&to, &from, note_segment, listed);
        ptrdiff_t to_local = to.local, from_local = from.local;
        for (ptrdiff_t i = 0; i < SPAN_LIMIT; i++) {
            if (is_member(&to, i) && is_member(&from, i))
                expected[to_local] = from_local;
            to_local += is_member(&to, i);
            from_local += is_member(&from, i);
        }
        if (memcmp(listed, expected, sizeof listed) != 0 || span_count(&to) != to_local - to.local)
            cr_assert_fail("round %d", round);
    }
}

Test(layout, blocks_are_even_and_weighted_by_cores)
{
    uint64_t seed = 2;
    struct place_share shares[10];
    for (int round = 0; round < 500; round++) {
        const struct place_list roll = random_places(&seed, shares, 1 + round % 10, 1 + round % 4);
        const size_t length = random_below(&seed, round % 2 ? 12 : UINT64_C(1) << 40);
        struct layout *layout = vector_on(length, &roll);
        double cores = 0;
        for (unsigned seat = 0; seat < roll.count; seat++)
            cores += shares[seat].cores;
        ptrdiff_t end = 0;
        for (unsigned seat = 0; seat < roll.count; seat++) {
            const struct block block = layout_block(layout, seat);
            const double excess = (double)block.size - (double)length * shares[seat].cores / cores;
            if (block.spans[0].first != end || excess <= -1 || excess >= 1 ||
                layout_seat_of(layout, shares[seat].place) != seat)
                cr_assert_fail("round %d, seat %u", round, seat);
            end = block.spans[0].end;
        }
        cr_assert_eq((size_t)end, length);
        free(layout);
    }
}

Test(layout, grids_are_near_square)
{
    struct place_share shares[12];
    const struct place_list roll = equal_places(shares, 12);
    claim_array_spec spec = {CLAIM_U8, 2, {600, 600}, .split = {CLAIM_BLOCK, CLAIM_CYCLIC}};
    struct layout *square = lay_out(&spec, NULL, &roll);
    spec.shape[0] = 50;
    struct layout *flat = lay_out(&spec, NULL, &roll);
    cr_expect(square->grid[0] == 3 && square->grid[1] == 4);
    cr_expect(flat->grid[0] == 1 && flat->grid[1] == 12);
    free(square);
    free(flat);
}

static void expect_aligned(const struct layout *coarse, const struct layout *fine,
                           const claim_alignment *align)
{
    for (unsigned dim = 0; dim < DIMS; dim++) {
        const ptrdiff_t last = fine->pattern.axes[dim].extent - 1;
        const bool cyclic = fine->pattern.axes[dim].split == CLAIM_CYCLIC;
        for (unsigned coordinate = 0; coordinate < fine->grid[dim] && last >= 0; coordinate++) {
            const struct span own = layout_span(coarse, dim, coordinate);
            const struct span parent = layout_span(fine, dim, coordinate);
            for (ptrdiff_t i = 0; i < coarse->pattern.axes[dim].extent; i++) {
                const ptrdiff_t with =
                    i * (ptrdiff_t)align->scale[dim] + (ptrdiff_t)align->offset[dim];
                if ((with <= last || !cyclic) &&
                    is_member(&own, i) != is_member(&parent, smaller(with, last)))
                    cr_assert_fail("index %td of dimension %u", i, dim);
            }
        }
    }
}

Test(layout, each_level_of_a_chain_lies_with_the_one_before)
{
    uint64_t seed = 3;
    struct place_share shares[10];
    for (int round = 0; round < 1000; round++) {
        const struct place_list roll = random_places(&seed, shares, 1 + round % 9, 3);
        claim_array_spec spec = random_spec(&seed, 300);
        spec.max_places = 0;
        struct layout *fine = lay_out(&spec, NULL, &roll);
        for (int level = 0; level < 4; level++) {
            spec = random_aligned_spec(&seed, &spec, (claim_array){1});
            spec.max_places = 0;
            struct layout *coarse = lay_out(&spec, fine, &roll);
            expect_aligned(coarse, fine, &spec.align);
            free(fine);
            fine = coarse;
        }
        free(fine);
    }
}

struct tally {
    const struct layout *before;
    claim_place receiver;
    size_t boxes, elements, from_others;
};

static void tally_box(const struct box *box, void *arg)
{
    struct tally *tally = arg;
    tally->boxes++;
    tally->elements += box_size(box);
    if (tally->before->seats[box->from].place.id != tally->receiver.id)
        tally->from_others += box_size(box);
}

static struct tally tally_move(const struct layout *before, const struct layout *after)
{
    struct tally tally = {.before = before};
    for (unsigned seat = 0; seat < after->count; seat++) {
        tally.receiver = after->seats[seat].place;
        plan_move(before, after, seat, tally_box, &tally);
    }
    return tally;
}

Test(layout, plans_send_only_what_a_place_lacks)
{
    uint64_t seed = 4;
    struct place_share old_shares[10], new_shares[10];
    for (int round = 0; round < 1000; round++) {
        const struct place_list old = random_places(&seed, old_shares, 1 + round % 9, 3);
        const struct place_list new = random_places(&seed, new_shares, 1 + round % 7, 3);
        claim_array_spec spec = random_spec(&seed, 5000);
        memset(spec.halo, 0, sizeof spec.halo);
        struct layout *before = lay_out(&spec, NULL, &old), *after = lay_out(&spec, NULL, &new);
        if (tally_move(before, after).from_others != layout_moved(before, after))
            cr_assert_fail("round %d", round);
        free(before);
        free(after);
    }
}

Test(layout, plans_for_long_cyclic_arrays_are_short)
{
    struct place_share shares[5];
    const size_t length = UINT64_C(1) << 40;
    claim_array_spec spec = {CLAIM_U8, 1, {length}, .split = {CLAIM_CYCLIC}};
    const struct place_list four = equal_places(shares, 4), five = equal_places(shares, 5);
    struct layout *before = lay_out(&spec, NULL, &four), *same = lay_out(&spec, NULL, &five);
    spec.cycle[0] = length / 16;
    struct layout *coarse = lay_out(&spec, NULL, &five);
    cr_expect_eq(tally_move(before, same).elements, length);
    cr_expect_leq(tally_move(before, same).boxes, 40);
    cr_expect_eq(tally_move(before, coarse).elements, length);
    cr_expect_leq(tally_move(before, coarse).boxes, 200);
    free(before);
    free(same);
    free(coarse);
}

static size_t moved_onto(const struct holding *holdings, size_t count,
                         const struct place_list *roll)
{
    size_t moved = 0;
    for (size_t i = 0; i < count; i++) {
        struct layout *after = layout_create(&holdings[i].layout->pattern, roll);
        moved += holdings[i].arrays * layout_moved(holdings[i].layout, after);
        free(after);
    }
    return moved;
}

/* Section 2.5 of the Dynamic X10 paper: c = d (p^2 + p) / 2, and c' = d (p^2 + 2p) / 4. */
Test(order, one_newcomer_goes_in_the_middle_as_in_the_paper)
{
    static struct place_share shares[MOST_PLACES];
    for (size_t p = 2; p < MOST_PLACES; p += p < 20 ? 1 : 163) {
        const size_t d = 8, size = d * p * (p + 1);
        const struct place_list old = equal_places(shares, (unsigned)p);
        struct layout *layout = vector_on(size, &old);
        const struct holding holding = {layout, 1};
        struct place_list coming = equal_places(shares, (unsigned)p + 1);
        cr_expect_eq(moved_onto(&holding, 1, &coming), d * (p * p + p) / 2);
        order_places(&holding, 1, &coming);
        cr_expect_eq(moved_onto(&holding, 1, &coming),
                     p % 2 == 0 ? d * (p * p + 2 * p) / 4 : size * (p + 1) / (4 * p), "p = %zu", p);
        cr_expect(shares[p / 2].place.id == p + 1 || shares[(p + 1) / 2].place.id == p + 1);
        free(layout);
    }
}

/* Heap's algorithm over all places but the first. */
static size_t least_by_brute_force(const struct holding *holdings, size_t count,
                                   const struct place_list *roll, unsigned free_places)
{
    if (free_places <= 1)
        return moved_onto(holdings, count, roll);
    size_t least = SIZE_MAX;
    for (unsigned i = 0; i < free_places; i++) {
        const size_t moved = least_by_brute_force(holdings, count, roll, free_places - 1);
        least = moved < least ? moved : least;
        struct place_share *other = &roll->shares[free_places % 2 ? 1 : 1 + i];
        const struct place_share share = *other;
        *other = roll->shares[free_places];
        roll->shares[free_places] = share;
    }
    return least;
}

Test(order, moves_as_few_as_brute_force)
{
    uint64_t seed = 5;
    struct place_share old_shares[10], shares[10];
    for (int round = 0; round < 300; round++) {
        const struct place_list old =
            random_places(&seed, old_shares, 1 + round % 8, 1 + round % 3);
        struct place_list coming = random_places(&seed, shares, round % 50 ? 3 + round % 4 : 8,
                                                 random_below(&seed, 2) ? 1 : 4);
        struct layout *layouts[2];
        struct holding holdings[2];
        for (size_t i = 0; i < 2; i++) {
            const claim_array_spec spec = random_spec(&seed, 3000);
            layouts[i] = lay_out(&spec, NULL, &old);
            holdings[i] = (struct holding){layouts[i], 1 + random_below(&seed, 3)};
        }
        order_places(holdings, 2, &coming);
        cr_assert_eq(shares[0].place.id, 1, "home stays first");
        const size_t moved = moved_onto(holdings, 2, &coming);
        cr_assert_eq(moved, least_by_brute_force(holdings, 2, &coming, coming.count - 1),
                     "round %d", round);
        free(layouts[0]);
        free(layouts[1]);
    }
}

Test(order, many_unequal_newcomers_are_spread_among_the_others)
{
    static struct place_share shares[MOST_PLACES];
    struct place_list coming = equal_places(shares, 220);
    for (unsigned i = 0; i < coming.count; i++)
        shares[i].cores = 2 + i % 3;
    const size_t size = 1000000;
    struct layout *layout = vector_on(size, &(struct place_list){.count = 200, .shares = shares});
    const struct holding holding = {layout, 1};
    cr_expect_gt(moved_onto(&holding, 1, &coming), size * 9 / 10);
    order_places(&holding, 1, &coming);
    cr_expect_lt(moved_onto(&holding, 1, &coming), size * 35 / 100);
    free(layout);
}
