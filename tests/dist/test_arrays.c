/* Making arrays, their blocks, loops, halos and misuse. */
#include "tests/dist/fixture.h"

#include <sys/wait.h>
#include <unistd.h>

TestSuite(arrays, .init = eight_tiles, .timeout = 30);

static claim_array_spec vector(size_t length)
{
    return (claim_array_spec){.type = CLAIM_I64, .dims = 1, .shape = {length}};
}

static void add_one(const claim_part *part, void *arg)
{
    (void)arg;
    REQUIRE(part->size > 0);
    for (size_t i = 0; i < part->size; i++)
        ((int64_t *)part->data)[i]++;
}

static int64_t sum_of(claim_array array)
{
    int64_t sum;
    OK(claim_array_reduce(array, CLAIM_SUM, &sum));
    return sum;
}

Test(arrays, few_elements_on_many_places)
{
    const claim_t claim = claim_of(6, 6);
    const claim_array ten = make_numbered(claim, vector(10));
    for (unsigned place = 0; place < 6; place++)
        cr_expect(held_at(ten, place) == 1 || held_at(ten, place) == 2);
    for (size_t length = 0; length < 2; length++) {
        claim_array_spec spec = vector(length);
        spec.halo[0] = 3;
        spec.periodic[0] = true;
        const claim_array tiny = make_array(claim, spec);
        cr_expect_eq(held_at(tiny, 0), length, "home is the first to get an element");
        OK(claim_array_for(1, &tiny, add_one, NULL, 0));
        OK(claim_array_exchange(tiny));
        resize(claim, 3 + (unsigned)length, 4);
        OK(claim_array_rebalance(tiny));
        cr_expect_eq(sum_of(tiny), (int64_t)length);
    }
    cr_expect(is_numbered(ten));
    OK(claim_retreat(claim));
}

Test(arrays, blocks_are_weighted_by_cores_and_name_their_owner)
{
    const claim_t claim = claim_of(3, 5);
    const claim_array array = make_array(claim, vector(500));
    size_t first = 0;
    for (unsigned index = 0; index < 3; index++) {
        claim_place_info place;
        OK(claim_place_inspect(claim_nth_place(claim, index), &place));
        cr_expect_eq(held_at(array, index), (size_t)100 * place.cores);
        cr_expect_eq(claim_array_owner(array, first).id, claim_nth_place(claim, index).id);
        first += held_at(array, index);
        cr_expect_eq(claim_array_owner(array, first - 1).id, claim_nth_place(claim, index).id);
    }
    cr_expect_eq(claim_array_owner(array, 500).id, 0);
    cr_expect_eq(sum_of(array), 0, "arrays start as zero");
    OK(claim_retreat(claim));
}

Test(arrays, a_new_array_joins_the_living_ones_and_they_move_together)
{
    const claim_t claim = claim_of(2, 2);
    const claim_array old = make_numbered(claim, vector(120));
    resize(claim, 4, 4);
    const claim_array young = make_numbered(claim, vector(120));
    const claim_array stranger = make_array(claim, vector(121));
    cr_expect_eq(info_of(old).places, 2, "arrays stay put when places arrive");
    cr_expect_eq(info_of(young).places, 2);
    cr_expect_eq(info_of(stranger).places, 4);
    OK(claim_array_rebalance(young));
    for (unsigned place = 0; place < 4; place++)
        cr_expect(held_at(old, place) == 30 && held_at(young, place) == 30);
    cr_expect(is_numbered(old) && is_numbered(young));
    OK(claim_retreat(claim));
}

Test(arrays, multigrid_levels_stay_aligned_and_coarse_ones_keep_to_few_places)
{
    const claim_t claim = claim_of(3, 4);
    claim_array levels[4] = {make_array(claim, vector(127))};
    for (unsigned level = 1; level < 4; level++) {
        claim_array_spec spec = vector(127 >> level);
        spec.align = (claim_alignment){levels[level - 1], .scale = {2}, .offset = {1}};
        spec.max_places = level == 2 ? 2 : 0;
        levels[level] = make_array(claim, spec);
    }
    resize(claim, 5, 7);
    OK(claim_array_rebalance(levels[3]));
    for (unsigned level = 0; level < 4; level++)
        cr_expect_eq(info_of(levels[level]).places, level < 2 ? 5 : 2);
    for (unsigned level = 1; level < 4; level += 2)
        for (size_t i = 0; i < 127U >> level; i++)
            cr_expect_eq(claim_array_owner(levels[level], i).id,
                         claim_array_owner(levels[level - 1], 2 * i + 1).id);
    const claim_array twin = make_array(claim, info_of(levels[1]).spec);
    OK(claim_array_for(2, (claim_array[]){twin, levels[1]}, add_one, NULL, 0));
    OK(claim_retreat(claim));
}

Test(arrays, a_loop_visits_every_replica_and_a_sum_counts_one)
{
    const claim_t claim = claim_of(3, 6);
    claim_array_spec spec = vector(100000);
    spec.split[0] = CLAIM_REPLICATED;
    const claim_array array = make_array(claim, spec);
    OK(claim_array_for(1, &array, add_one, NULL, 0));
    cr_expect_eq(sum_of(array), 100000);
    const claim_array blocks = make_array(claim, vector(100000));
    OK(claim_array_copy(blocks, array));
    cr_expect_eq(sum_of(blocks), 100000);
    cr_expect_eq(info_of(blocks).traffic.fetched, 0, "each place read its own replica");
    OK(claim_retreat(claim));
}

static void fail_late(const claim_part *part, void *arg)
{
    (void)arg;
    if (part->first[0] + part->count[0] == 100)
        claim_fail(CLAIM_FAILED, "the last piece failed");
}

Test(arrays, loops_refuse_mismatches_even_on_one_place_and_report_failures)
{
    const claim_t claim = claim_of(1, 1), other = claim_of(2, 2);
    claim_array_spec cyclic = vector(100), limited = vector(100), with_halo = vector(100);
    cyclic.split[0] = CLAIM_CYCLIC;
    limited.max_places = 1;
    with_halo.halo[0] = 2;
    with_halo.type = CLAIM_F32;
    claim_array pair[2] = {make_array(claim, vector(100)), make_array(claim, with_halo)};
    OK(claim_array_for(2, pair, add_one, NULL, 0));
    pair[1] = make_array(claim, vector(99));
    REFUSED(claim_array_for(2, pair, add_one, NULL, 0), CLAIM_INVALID, "100 and 99");
    pair[1] = make_array(claim, cyclic);
    REFUSED(claim_array_for(2, pair, add_one, NULL, 0), CLAIM_INVALID, "not distributed alike");
    pair[1] = make_array(claim, limited);
    REFUSED(claim_array_for(2, pair, add_one, NULL, 0), CLAIM_INVALID, "not distributed alike");
    pair[1] = make_array(other, vector(100));
    REFUSED(claim_array_for(2, pair, add_one, NULL, 0), CLAIM_INVALID, "different claims");
    REFUSED(claim_array_for(0, pair, add_one, NULL, 0), CLAIM_INVALID, "1 to 16");
    REFUSED(claim_array_for(1, pair, NULL, NULL, 0), CLAIM_INVALID, "body");
    REFUSED(claim_array_for(1, &pair[1], fail_late, NULL, 0), CLAIM_FAILED, "the last piece");
    cr_expect_eq(sum_of(pair[0]), 100);
    OK(claim_retreat(claim));
    OK(claim_retreat(other));
}

/* Each step takes the left neighbour's value, round a ring; the interior overlaps the exchange. */
static void rotate(void *arg)
{
    const claim_array *arrays = arg;
    claim_part parts[2];
    for (int i = 0; i < 2; i++) {
        REQUIRE(claim_array_open(arrays[i], &parts[i]) == CLAIM_OK);
        parts[i] = claim_part_share(&parts[i]);
    }
    for (int step = 0; step < 50; step++) {
        const int64_t *from = parts[step % 2].data;
        int64_t *to = parts[1 - step % 2].data;
        REQUIRE(claim_array_exchange_begin(arrays[step % 2]) == CLAIM_OK);
        for (size_t i = 1; i < parts[0].size; i++)
            to[i] = from[i - 1];
        REQUIRE(claim_array_exchange_end(arrays[step % 2]) == CLAIM_OK);
        if (parts[0].size > 0)
            to[0] = from[-1];
    }
    for (int i = 0; i < 2; i++)
        REQUIRE(claim_array_close(arrays[i]) == CLAIM_OK);
}

Test(arrays, a_split_exchange_overlaps_computation)
{
    const claim_t claim = claim_of(4, 7);
    for (size_t length = 2; length <= 50; length *= 5) {
        claim_array_spec spec = vector(length);
        spec.halo[0] = 1;
        spec.periodic[0] = true;
        claim_array arrays[2] = {make_numbered(claim, spec), make_array(claim, spec)};
        OK(in_team(claim, rotate, arrays, sizeof arrays));
        cr_expect(is_numbered(arrays[0]) && !is_numbered(arrays[1]));
    }
    OK(claim_retreat(claim));
}

static void report(claim_status status)
{
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

static void exchange_either(void *arrays)
{
    report(claim_array_exchange(((claim_array *)arrays)[claim_team_rank() % 2]));
}

static void exchange_unless_last(void *array)
{
    if (claim_team_rank() + 1 < claim_team_size())
        report(claim_array_exchange(*(claim_array *)array));
}

Test(arrays, an_exchange_that_members_disagree_about_fails_and_does_not_hang)
{
    const claim_t claim = claim_of(3, 4);
    claim_array_spec spec = vector(12);
    spec.halo[0] = 1;
    const claim_array arrays[2] = {make_array(claim, spec), make_array(claim, spec)};
    REFUSED(in_team(claim, exchange_either, arrays, sizeof arrays), CLAIM_INVALID, "different");
    REFUSED(in_team(claim, exchange_unless_last, arrays, sizeof arrays), CLAIM_INVALID, "returned");
    OK(in_team(claim, exchange_either, (claim_array[]){arrays[0], arrays[0]}, sizeof arrays));

    REFUSED(claim_array_exchange_end(arrays[0]), CLAIM_INVALID, "begun no exchange");
    OK(claim_array_exchange_begin(arrays[0]));
    REFUSED(claim_array_exchange(arrays[0]), CLAIM_INVALID, "not ended");
    REFUSED(claim_array_destroy(arrays[0]), CLAIM_BUSY, "exchange");
    OK(claim_array_exchange_end(arrays[0]));
    OK(claim_array_destroy(arrays[0]));
    OK(claim_retreat(claim));
}

struct peek {
    claim_array array;
    int64_t halo;
};

static void peek_right(void *arg)
{
    struct peek *peek = arg;
    claim_part part;
    REQUIRE(claim_array_open(peek->array, &part) == CLAIM_OK);
    peek->halo = ((const int64_t *)part.data)[part.count[0]];
    REQUIRE(claim_array_close(peek->array) == CLAIM_OK);
}

Test(arrays, only_an_exchange_changes_a_halo)
{
    const claim_t claim = claim_of(2, 2);
    claim_array_spec spec = vector(1 << 20);
    spec.halo[0] = 1;
    struct peek peek = {make_numbered(claim, spec), -1};
    OK(claim_infect(claim, peek_right, &peek, sizeof peek));
    cr_expect_eq(peek.halo, 0);
    OK(claim_array_exchange(peek.array));
    OK(claim_array_for(1, &peek.array, add_one, NULL, 0));
    OK(claim_infect(claim, peek_right, &peek, sizeof peek));
    cr_expect_eq(peek.halo, 1 << 19);
    OK(claim_retreat(claim));
}

Test(arrays, bad_specs_are_refused_with_the_cause)
{
    const claim_t claim = claim_of(2, 2), other = claim_of(1, 1);
    const claim_array blocks = make_array(claim, vector(8)), far = make_array(other, vector(8));
    const struct {
        claim_array_spec spec;
        const char *words;
    } cases[] = {
        {{.type = CLAIM_F64}, "1 to 4 dimensions"},
        {{.type = CLAIM_F64, .dims = 5}, "1 to 4 dimensions"},
        {{.dims = 1}, "not a claim_type"},
        {{.type = CLAIM_RECORD, .dims = 1}, "record_size"},
        {{.type = CLAIM_F64, .dims = 1, .record_size = 3}, "record_size"},
        {{.type = CLAIM_F64, .dims = 1, .shape = {4, 4}}, "its dims is 1"},
        {{.type = CLAIM_F64, .dims = 1, .split = {9}}, "not a claim_split"},
        {{.type = CLAIM_F64, .dims = 1, .cycle = {2}}, "not CLAIM_CYCLIC"},
        {{.type = CLAIM_F64, .dims = 1, .split = {CLAIM_CYCLIC}, .halo = {1}}, "halo"},
        {{.type = CLAIM_F64, .dims = 1, .split = {CLAIM_CYCLIC}, .align.with = blocks}, "aligned"},
        {{.type = CLAIM_F64, .dims = 1, .align.with = far}, "same claim"},
        {{.type = CLAIM_F64, .dims = 1, .align.with = {claim.id}}, "cannot align"},
    };
    claim_array array;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        REFUSED(claim_array_create(claim, &cases[i].spec, &array), CLAIM_INVALID, cases[i].words);
    const claim_array_spec huge = {.type = CLAIM_U8, .dims = 2, .shape = {1UL << 32, 1UL << 32}};
    REFUSED(claim_array_create(claim, &huge, &array), CLAIM_NO_MEMORY, "64 TiB");
    REFUSED(claim_array_create(claim, NULL, &array), CLAIM_INVALID, "spec");
    OK(claim_retreat(claim));
    OK(claim_retreat(other));
}

static void open_and_forget(void *array)
{
    claim_part part;
    REQUIRE(claim_array_open(*(claim_array *)array, &part) == CLAIM_OK);
}

Test(arrays, misuse_gets_a_status_and_a_sentence)
{
    const claim_t claim = claim_of(2, 2);
    const claim_array_spec spec = vector(8);
    claim_array array = make_array(claim, spec), gone = make_array(claim, spec);
    int64_t value = 0;
    claim_part part;
    REFUSED(claim_array_get(array, 8, 1, &value), CLAIM_INVALID, "array of 8");
    REFUSED(claim_array_put(array, 1, SIZE_MAX, &value), CLAIM_INVALID, "array of 8");
    REFUSED(claim_array_put(array, 0, 1, NULL), CLAIM_INVALID, "NULL");
    REFUSED(claim_array_open(array, &part), CLAIM_INVALID, "own claim");
    REFUSED(claim_array_close(array), CLAIM_INVALID, "open");
    REFUSED(claim_array_get((claim_array){0}, 0, 1, &value), CLAIM_INVALID, "never set");
    OK(claim_array_destroy(gone));
    make_array(claim, spec);
    REFUSED(claim_array_destroy(gone), CLAIM_INVALID, "destroyed");
    REFUSED(claim_array_copy(array, gone), CLAIM_INVALID, "destroyed");
    REFUSED(claim_array_exchange(gone), CLAIM_INVALID, "destroyed");
    REFUSED(claim_array_rebalance(gone), CLAIM_INVALID, "destroyed");

    const pid_t child = fork();
    if (child == 0)
        _exit(claim_array_get(array, 0, 1, &value));
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_expect_eq(WEXITSTATUS(status), CLAIM_INVALID, "the child of a fork has no arrays");

    REFUSED(claim_infect(claim, open_and_forget, &array, sizeof array), CLAIM_INVALID, "open");
    OK(claim_retreat(claim));
    REFUSED(claim_array_get(array, 0, 1, &value), CLAIM_INVALID, "retreated");
    REFUSED(claim_array_close(array), CLAIM_INVALID, "open");
    cr_expect_eq(claim_array_create(claim, &spec, &array), CLAIM_INVALID);
}
