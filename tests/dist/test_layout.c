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
    struct place_list places = equal_places(shares, 10);
    for (unsigned i = 1; i < count; i++) {
        const size_t other = i + random_below(seed, 10 - i);
        const struct place_share share = shares[other];
        shares[other] = shares[i];
        shares[i] = share;
    }
    for (unsigned i = 0; i < count; i++)
        shares[i].cores = 1 + (unsigned)random_below(seed, most_cores);
    places.count = count;
    return places;
}

static struct array_layout *lay_out(const claim_array_spec *spec, const struct array_layout *parent,
                                    const struct place_list *places)
{
    struct array_pattern pattern;
    cr_assert_eq(pattern_from_spec(spec, parent ? &parent->pattern : NULL, &pattern), CLAIM_OK,
                 "%s", claim_error());
    return layout_create(&pattern, places);
}

static struct array_layout *vector_on(size_t length, const struct place_list *places)
{
    return lay_out(&(claim_array_spec){.type = CLAIM_U8, .dims = 1, .shape = {length}}, NULL,
                   places);
}

static bool is_member(const struct index_span *span, ptrdiff_t index)
{
    return index >= span->first && index < span->end &&
           (span->period == 0 || (index + span->phase) % span->period < span->length);
}

static struct index_span random_span(uint64_t *seed)
{
    const ptrdiff_t turns = 1 + (ptrdiff_t)random_below(seed, random_below(seed, 2) ? 5 : 16);
    const ptrdiff_t length = 1 + (ptrdiff_t)random_below(seed, random_below(seed, 3) ? 4 : 60);
    const ptrdiff_t offset = (ptrdiff_t)random_below(seed, 50);
    const struct index_span all = span_cyclic(
        SPAN_LIMIT, length, offset, (ptrdiff_t)random_below(seed, (uint64_t)turns), turns);
    const ptrdiff_t first = (ptrdiff_t)random_below(seed, SPAN_LIMIT / 4);
    return span_clip(&all, first, (ptrdiff_t)random_below(seed, SPAN_LIMIT));
}

/* For each local index of the target, the source's; -1 for none, and -2 for more than one. */
static void note_segment(const struct span_segment *segment, void *arg)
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
        const struct index_span to = random_span(&seed), from = random_span(&seed);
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
        const struct place_list places =
            random_places(&seed, shares, 1 + round % 10, 1 + round % 4);
        const size_t length = random_below(&seed, round % 2 ? 12 : UINT64_C(1) << 40);
        struct array_layout *layout = vector_on(length, &places);
        double cores = 0;
        for (unsigned part_index = 0; part_index < places.count; part_index++)
            cores += shares[part_index].cores;
        ptrdiff_t end = 0;
        for (unsigned part_index = 0; part_index < places.count; part_index++) {
            const struct index_block block = layout_block(layout, part_index);
            const double excess =
                (double)block.size - (double)length * shares[part_index].cores / cores;
            if (block.spans[0].first != end || excess <= -1 || excess >= 1 ||
                layout_part_of(layout, shares[part_index].place) != part_index)
                cr_assert_fail("round %d, part %u", round, part_index);
            end = block.spans[0].end;
        }
        cr_assert_eq((size_t)end, length);
        free(layout);
    }
}

Test(layout, grids_are_near_square)
{
    struct place_share shares[12];
    const struct place_list places = equal_places(shares, 12);
    claim_array_spec spec = {CLAIM_U8, 2, {600, 600}, .split = {CLAIM_BLOCK, CLAIM_CYCLIC}};
    struct array_layout *square = lay_out(&spec, NULL, &places);
    spec.shape[0] = 50;
    struct array_layout *flat = lay_out(&spec, NULL, &places);
    cr_expect(square->grid[0] == 3 && square->grid[1] == 4);
    cr_expect(flat->grid[0] == 1 && flat->grid[1] == 12);
    free(square);
    free(flat);
}

static void expect_aligned(const struct array_layout *coarse, const struct array_layout *fine,
                           const claim_alignment *align)
{
    for (unsigned dim = 0; dim < DIMS; dim++) {
        const ptrdiff_t last = fine->pattern.axes[dim].extent - 1;
        const bool cyclic = fine->pattern.axes[dim].split == CLAIM_CYCLIC;
        for (unsigned coordinate = 0; coordinate < fine->grid[dim] && last >= 0; coordinate++) {
            const struct index_span own = layout_span(coarse, dim, coordinate);
            const struct index_span parent = layout_span(fine, dim, coordinate);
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
        const struct place_list places = random_places(&seed, shares, 1 + round % 9, 3);
        claim_array_spec spec = random_spec(&seed, 300);
        spec.max_places = 0;
        struct array_layout *fine = lay_out(&spec, NULL, &places);
        for (int level = 0; level < 4; level++) {
            spec = random_aligned_spec(&seed, &spec, (claim_array){1});
            spec.max_places = 0;
            struct array_layout *coarse = lay_out(&spec, fine, &places);
            expect_aligned(coarse, fine, &spec.align);
            free(fine);
            fine = coarse;
        }
        free(fine);
    }
}

struct tally {
    const struct array_layout *before;
    claim_place receiver;
    size_t boxes, elements, from_others;
};

static void tally_box(const struct plan_box *box, void *arg)
{
    struct tally *tally = arg;
    tally->boxes++;
    tally->elements += box_size(box);
    if (tally->before->parts[box->from].place.id != tally->receiver.id)
        tally->from_others += box_size(box);
}

static struct tally tally_move(const struct array_layout *before, const struct array_layout *after)
{
    struct tally tally = {.before = before};
    for (unsigned part_index = 0; part_index < after->count; part_index++) {
        tally.receiver = after->parts[part_index].place;
        plan_move(before, after, part_index, tally_box, &tally);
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
        struct array_layout *before = lay_out(&spec, NULL, &old),
                            *after = lay_out(&spec, NULL, &new);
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
    struct array_layout *before = lay_out(&spec, NULL, &four), *same = lay_out(&spec, NULL, &five);
    spec.cycle[0] = length / 16;
    struct array_layout *coarse = lay_out(&spec, NULL, &five);
    cr_expect_eq(tally_move(before, same).elements, length);
    cr_expect_leq(tally_move(before, same).boxes, 40);
    cr_expect_eq(tally_move(before, coarse).elements, length);
    cr_expect_leq(tally_move(before, coarse).boxes, 200);
    free(before);
    free(same);
    free(coarse);
}

static size_t moved_onto(const struct array_usage *usages, size_t count,
                         const struct place_list *places)
{
    size_t moved = 0;
    for (size_t i = 0; i < count; i++) {
        struct array_layout *after = layout_create(&usages[i].layout->pattern, places);
        moved += usages[i].arrays * layout_moved(usages[i].layout, after);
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
        struct array_layout *layout = vector_on(size, &old);
        const struct array_usage usage = {layout, 1};
        struct place_list coming = equal_places(shares, (unsigned)p + 1);
        cr_expect_eq(moved_onto(&usage, 1, &coming), d * (p * p + p) / 2);
        order_places(&usage, 1, &coming);
        cr_expect_eq(moved_onto(&usage, 1, &coming),
                     p % 2 == 0 ? d * (p * p + 2 * p) / 4 : size * (p + 1) / (4 * p), "p = %zu", p);
        cr_expect(shares[p / 2].place.id == p + 1 || shares[(p + 1) / 2].place.id == p + 1);
        free(layout);
    }
}

/* Heap's algorithm over all places but the first. */
static size_t least_by_brute_force(const struct array_usage *usages, size_t count,
                                   const struct place_list *places, unsigned free_places)
{
    if (free_places <= 1)
        return moved_onto(usages, count, places);
    size_t least = SIZE_MAX;
    for (unsigned i = 0; i < free_places; i++) {
        const size_t moved = least_by_brute_force(usages, count, places, free_places - 1);
        least = moved < least ? moved : least;
        struct place_share *other = &places->shares[free_places % 2 ? 1 : 1 + i];
        const struct place_share share = *other;
        *other = places->shares[free_places];
        places->shares[free_places] = share;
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
        struct array_layout *layouts[2];
        struct array_usage usages[2];
        for (size_t i = 0; i < 2; i++) {
            const claim_array_spec spec = random_spec(&seed, 3000);
            layouts[i] = lay_out(&spec, NULL, &old);
            usages[i] = (struct array_usage){layouts[i], 1 + random_below(&seed, 3)};
        }
        order_places(usages, 2, &coming);
        cr_assert_eq(shares[0].place.id, 1, "home stays first");
        const size_t moved = moved_onto(usages, 2, &coming);
        cr_assert_eq(moved, least_by_brute_force(usages, 2, &coming, coming.count - 1), "round %d",
                     round);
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
    struct array_layout *layout =
        vector_on(size, &(struct place_list){.count = 200, .shares = shares});
    const struct array_usage usage = {layout, 1};
    cr_expect_gt(moved_onto(&usage, 1, &coming), size * 9 / 10);
    order_places(&usage, 1, &coming);
    cr_expect_lt(moved_onto(&usage, 1, &coming), size * 35 / 100);
    free(layout);
}
