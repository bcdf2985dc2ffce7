/* Views: their extents, copies and broadcasts. */
#include "tests/dist/model.h"
#include "tests/dist/specs.h"

TestSuite(views, .init = eight_tiles, .timeout = 60);

static claim_view matrix(claim_t claim, claim_split rows, claim_split columns)
{
    const claim_array_spec spec = {.dims = 2, .shape = {8, 8}, .split = {rows, columns}};
    return claim_view_of(make_numbered(claim, spec));
}

static claim_view_info seen_from(claim_view view, unsigned index)
{
    claim_view_info info;
    OK(claim_view_inspect(view, claim_nth_place(info_of(view.array).claim, index), &info));
    return info;
}

Test(views, a_view_knows_where_it_is)
{
    const claim_t claim = claim_of(4, 4);
    const claim_view rows = matrix(claim, CLAIM_BLOCK, CLAIM_WHOLE);
    const claim_view row = claim_view_row(rows, 5), column = claim_view_column(rows, 5);
    cr_expect(row.shape[0] == 1 && row.shape[1] == 8 && claim_view_size(column) == 8);
    for (unsigned place = 0; place < 4; place++) {
        cr_expect_eq(seen_from(row, place).presence, place == 2 ? CLAIM_LOCAL : CLAIM_EMPTY);
        cr_expect_eq(seen_from(row, place).count[1], place == 2 ? 8 : 0);
        cr_expect_eq(seen_from(column, place).presence, CLAIM_DISTRIBUTED);
        cr_expect_eq(seen_from(column, place).count[0], 2);
    }
    int64_t sum;
    OK(claim_view_reduce(claim_view_slice(column, 0, 1, 3), CLAIM_SUM, &sum));
    cr_expect_eq(sum, 13 + 21);
    OK(claim_retreat(claim));
}

static uint64_t sent_by_broadcast(claim_view from, claim_view to)
{
    claim_view copy;
    OK(claim_view_broadcast(from, to, &copy));
    const uint64_t fetched = info_of(copy.array).traffic.fetched;
    OK(claim_array_destroy(copy.array));
    return fetched;
}

/* The three cases of the MetaMP paper. */
Test(views, a_broadcast_sends_only_what_is_needed)
{
    const claim_t claim = claim_of(4, 4);
    const claim_view rows = matrix(claim, CLAIM_BLOCK, CLAIM_WHOLE);
    const claim_view columns = matrix(claim, CLAIM_WHOLE, CLAIM_BLOCK);
    const claim_view tiles = matrix(claim, CLAIM_BLOCK, CLAIM_BLOCK);
    cr_expect_eq(sent_by_broadcast(claim_view_row(rows, 5), rows), 24);
    cr_expect_eq(sent_by_broadcast(claim_view_row(rows, 5), claim_view_row(rows, 2)), 8);
    cr_expect_eq(sent_by_broadcast(claim_view_row(rows, 5), claim_view_row(rows, 4)), 0);
    cr_expect_eq(sent_by_broadcast(claim_view_row(columns, 5), columns), 0);
    cr_expect_eq(sent_by_broadcast(claim_view_row(tiles, 5), tiles), 8);
    cr_expect_eq(sent_by_broadcast(claim_view_row(tiles, 5), claim_view_slice(tiles, 0, 4, 8)), 0);
    OK(claim_retreat(claim));
}

static bool is_shared(claim_view from, claim_view to)
{
    claim_view view;
    int64_t expected, sum;
    OK(claim_view_share(from, to, &view));
    OK(claim_view_reduce(view, CLAIM_SUM, &sum));
    OK(claim_array_unshare(view.array));
    OK(claim_view_reduce(from, CLAIM_SUM, &expected));
    cr_expect_eq(sum, expected);
    const bool shared = view.array.id == from.array.id;
    cr_expect_eq(claim_view_reduce(view, CLAIM_SUM, &sum), shared ? CLAIM_OK : CLAIM_INVALID);
    return shared;
}

Test(views, only_a_source_that_lies_with_its_target_is_shared)
{
    const claim_t claim = claim_of(4, 4);
    const claim_view rows = matrix(claim, CLAIM_BLOCK, CLAIM_WHOLE);
    const claim_view columns = matrix(claim, CLAIM_WHOLE, CLAIM_BLOCK);
    cr_expect(is_shared(matrix(claim, CLAIM_BLOCK, CLAIM_WHOLE), rows));
    cr_expect(is_shared(claim_view_row(columns, 5), claim_view_row(columns, 2)));
    cr_expect(!is_shared(columns, rows));
    cr_expect(!is_shared(claim_view_row(rows, 5), claim_view_row(rows, 2)));
    cr_expect(!is_shared(claim_view_slice(columns, 0, 0, 4), claim_view_slice(columns, 0, 3, 7)));
    claim_view snapshot;
    OK(claim_view_broadcast(columns, rows, &snapshot));
    cr_expect(!is_shared(snapshot, rows));
    OK(claim_retreat(claim));
}

/* They are large enough for pages of their own, and more than are kept for reuse. */
Test(views, snapshots_that_reuse_pages_keep_their_own_elements)
{
    enum { ROWS = 24, COLUMNS = 1 << 15, ALIVE = 12 };
    const claim_t claim = claim_of(2, 2);
    const claim_array_spec spec = {
        .dims = 2, .shape = {ROWS, COLUMNS}, .split = {CLAIM_WHOLE, CLAIM_BLOCK}};
    const claim_view all = claim_view_of(make_numbered(claim, spec));
    for (size_t round = 0; round < 3; round++) {
        claim_view sources[ALIVE], snapshots[ALIVE];
        for (size_t i = 0; i < ALIVE; i++) {
            sources[i] = claim_view_slice(all, 0, i + round, i + round + 1 + i % 2);
            OK(claim_view_broadcast(sources[i], sources[i], &snapshots[i]));
        }
        for (size_t i = 0; i < ALIVE; i++) {
            int64_t expected, sum;
            OK(claim_view_reduce(sources[i], CLAIM_SUM, &expected));
            OK(claim_view_reduce(snapshots[i], CLAIM_SUM, &sum));
            cr_expect_eq(sum, expected);
            OK(claim_array_destroy(snapshots[i].array));
        }
    }
    OK(claim_retreat(claim));
}

static void expect_equal_cells(const claim_part *parts, void *arg)
{
    (void)arg;
    REQUIRE(memcmp(parts[0].count, parts[1].count, sizeof parts[0].count) == 0);
    for (unsigned dim = 0; dim < CLAIM_MAX_DIMS; dim++)
        for (size_t i = 0; i < parts[0].count[dim]; i++)
            REQUIRE(claim_part_index(&parts[0], dim, i) == claim_part_index(&parts[1], dim, i));
    REQUIRE(memcmp(parts[0].data, parts[1].data, parts[0].element_size) == 0);
}

Test(views, a_column_goes_to_a_row_and_a_vector_to_every_row)
{
    const claim_t claim = claim_of(4, 4);
    const claim_view tiles = matrix(claim, CLAIM_CYCLIC, CLAIM_BLOCK);
    int64_t got[64];
    OK(claim_view_copy(claim_view_row(tiles, 1), claim_view_column(tiles, 3)));
    OK(claim_view_get(claim_view_row(tiles, 1), got));
    for (int64_t i = 0; i < 8; i++)
        cr_expect_eq(got[i], 8 * i + 3);

    claim_view copies;
    const claim_array vector = make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {8}});
    OK(claim_view_broadcast(claim_view_of(vector), tiles, &copies));
    OK(claim_view_get(copies, got));
    for (int64_t i = 0; i < 64; i++)
        cr_expect_eq(got[i], i % 8);
    REFUSED(claim_view_put(copies, got), CLAIM_INVALID, "only be read");
    OK(claim_retreat(claim));
}

Test(views, two_rows_match_in_a_loop_only_where_they_always_lie_together)
{
    const claim_t claim = claim_of(1, 1);
    const claim_array_spec spec = {CLAIM_F64, 2, {8, 8}, .split = {CLAIM_WHOLE, CLAIM_BLOCK}};
    const claim_view columns = claim_view_of(make_array(claim, spec));
    const claim_view rows = matrix(claim, CLAIM_BLOCK, CLAIM_WHOLE);
    OK(claim_view_for(2, (claim_view[]){claim_view_row(columns, 1), claim_view_row(columns, 6)},
                      expect_equal_cells, NULL, 0));
    REFUSED(claim_view_for(2, (claim_view[]){claim_view_row(rows, 1), claim_view_row(rows, 6)},
                           expect_equal_cells, NULL, 0),
            CLAIM_INVALID, "broadcast");
    OK(claim_retreat(claim));
}

Test(views, a_bad_view_fails_where_it_is_used)
{
    const claim_t claim = claim_of(2, 2);
    const claim_view all = matrix(claim, CLAIM_BLOCK, CLAIM_WHOLE);
    const claim_array doubles =
        make_array(claim, (claim_array_spec){CLAIM_F64, 2, .shape = {8, 8}});
    int64_t got[64];
    claim_view out, forged = all;
    forged.first[1] = 1;
    REFUSED(claim_view_get(claim_view_column(claim_view_row(all, 8), 0), got), CLAIM_INVALID,
            "outside");
    REFUSED(claim_view_get(claim_view_row(all, SIZE_MAX), got), CLAIM_INVALID, "outside");
    REFUSED(claim_view_get(forged, got), CLAIM_INVALID, "outside");
    REFUSED(claim_view_get(claim_view_slice(all, 2, 0, 1), got), CLAIM_INVALID, "lacks");
    REFUSED(claim_view_get(claim_view_box(all, NULL, NULL), got), CLAIM_INVALID, "box");
    REFUSED(claim_view_copy(all, claim_view_row(all, 0)), CLAIM_INVALID, "1x8x1x1");
    REFUSED(claim_view_broadcast(claim_view_slice(all, 0, 0, 2), all, &out), CLAIM_INVALID, "fit");
    REFUSED(claim_array_copy(doubles, all.array), CLAIM_INVALID, "same type");
    OK(claim_retreat(claim));
}

/* A box of `from` with the extents of `to`, or with extent 1 along some dimensions. Cuts `to`
 * down where `from` is too small. */
static claim_view source_for(claim_view *to, claim_view from, uint64_t *seed, bool may_repeat)
{
    for (unsigned dim = 0; dim < from.dims; dim++) {
        if (to->shape[dim] > from.shape[dim])
            *to = claim_view_slice(*to, dim, 0, from.shape[dim]);
        const bool repeats = may_repeat && to->shape[dim] > 1 && random_below(seed, 2) == 0;
        const size_t extent = repeats ? 1 : to->shape[dim];
        const size_t first = random_below(seed, from.shape[dim] - extent + 1);
        from = claim_view_slice(from, dim, first, first + extent);
    }
    return from;
}

static void copy_plainly(struct model *target, claim_view to, const struct model *source,
                         claim_view from)
{
    const size_t size = source->element_size;
    char *old = memcpy(malloc(source->size * size + 1), source->plain, source->size * size);
    for (size_t nth = 0; nth < claim_view_size(to); nth++) {
        size_t nth_from = 0;
        for (size_t dim = CLAIM_MAX_DIMS, rest = nth, stride = 1; dim-- > 0;) {
            nth_from += rest % to.shape[dim] % from.shape[dim] * stride;
            rest /= to.shape[dim];
            stride *= from.shape[dim];
        }
        memcpy(target->plain + model_position(target, to, nth) * size,
               old + model_position(source, from, nth_from) * size, size);
    }
    free(old);
}

static void copy_at_random(struct model *target, const struct model *source, uint64_t *seed)
{
    const bool by_broadcast = random_below(seed, 2) == 0;
    claim_view to = model_random_view(target, seed);
    const claim_view from = source_for(&to, claim_view_of(source->array), seed, by_broadcast);
    copy_plainly(target, to, source, from);
    if (!by_broadcast) {
        OK(claim_view_copy(to, from));
        return;
    }
    claim_view copy;
    OK(claim_view_broadcast(from, to, &copy));
    const unsigned places = 1 + (unsigned)random_below(seed, 5);
    resize(info_of(to.array).claim, places, places);
    OK(claim_array_rebalance(to.array));
    const uint64_t fetched = info_of(to.array).traffic.fetched;
    OK(claim_view_copy(to, copy));
    cr_assert_eq(info_of(to.array).traffic.fetched, fetched, "the broadcast lies with its target");
    OK(claim_view_for(2, (claim_view[]){to, copy}, expect_equal_cells, NULL, 0));
    OK(claim_array_destroy(copy.array));
}

Test(views, random_copies_and_broadcasts_within_and_between_claims)
{
    uint64_t seed = 1;
    const claim_t claims[2] = {claim_of(3, 3), claim_of(2, 2)};
    for (int story = 0; story < affordable(120); story++) {
        const size_t most = story % 40 == 0 ? 400000 : 1000;
        const claim_array_spec spec = random_spec(&seed, most);
        claim_array_spec other;
        do
            other = random_spec(&seed, most);
        while (other.dims != spec.dims);
        other.type = spec.type;
        other.record_size = spec.record_size;
        struct model target = model_create(claims[0], spec, &seed);
        struct model source = model_create(claims[story % 2], other, &seed);
        for (int i = 0; i < 3; i++)
            copy_at_random(&target, i == 1 ? &target : &source, &seed);
        model_check(&target, &seed, true);
        model_destroy(&target);
        model_destroy(&source);
    }
    OK(claim_retreat(claims[0]));
    OK(claim_retreat(claims[1]));
}

Test(views, a_large_copy_between_distributions)
{
    const claim_t claim = claim_of(3, 6);
    claim_array_spec spec = {.type = CLAIM_I64, .dims = 2, .shape = {1100, 1000}};
    const claim_array rows = make_numbered(claim, spec);
    spec.split[1] = CLAIM_CYCLIC;
    const claim_array columns = make_array(claim, spec);
    OK(claim_array_copy(columns, rows));
    resize(claim, 2, 4);
    cr_expect(is_numbered(columns));
    OK(claim_retreat(claim));
}
